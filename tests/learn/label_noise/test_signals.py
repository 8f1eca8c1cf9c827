"""Noise signals match naive references, and do not depend on the row's own label."""

import numpy as np
import pytest
from scipy import sparse

from textcls_spark.learn.cross_fitting import Seeds
from textcls_spark.learn.features import build_sample_features
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.learn.label_noise.signals import (
    compute_noise_signals,
    compute_ridge_scores,
)

CLASS_COUNT, SEED_COUNT = 3, 45
RIDGE_PENALTY = AUDIT_HYPERPARAMETERS.signals.ridge_penalty


@pytest.fixture(scope="module")
def features():
    counts = np.random.default_rng(0).poisson(0.15, (80, 120)).astype(np.float32)
    counts[7] = 0
    return build_sample_features(sparse.csr_array(counts), np.ones(120, np.float32), seed=0)


@pytest.fixture
def seeds():
    weights = np.random.default_rng(1).uniform(0, 2, SEED_COUNT).astype(np.float32)
    return Seeds(np.arange(SEED_COUNT) % CLASS_COUNT, weights, CLASS_COUNT)


def exclude_row(seeds, row):
    return seeds.scale_weights(np.arange(SEED_COUNT) != row)


def test_ridge_scores_match_leave_one_out_refit(features, seeds):
    design = np.column_stack([features.embedding[:SEED_COUNT], np.ones(SEED_COUNT)])
    scores = compute_ridge_scores(features.embedding[:SEED_COUNT], seeds, RIDGE_PENALTY)
    for row in range(SEED_COUNT):
        weighted = design * exclude_row(seeds, row).weights[:, None]
        gram = design.T @ weighted + RIDGE_PENALTY * np.eye(design.shape[1])
        expected = design[row] @ np.linalg.solve(gram, weighted.T @ seeds.one_hot)
        np.testing.assert_allclose(scores[row], expected, atol=1e-4)


@pytest.mark.parametrize("row", [0, 7, 31])
def test_row_signals_are_independent_of_own_label(features, seeds, row):
    folds = np.arange(SEED_COUNT) % 5
    labels = seeds.labels.copy()
    labels[row] = (labels[row] + 1) % CLASS_COUNT
    before = compute_noise_signals(features, seeds, folds)
    after = compute_noise_signals(features, Seeds(labels, seeds.weights, CLASS_COUNT), folds)
    np.testing.assert_allclose(after.scores[:, row], before.scores[:, row], atol=1e-3)
    np.testing.assert_allclose(after.outlier_features[row], before.outlier_features[row], atol=1e-3)
    assert not np.allclose(after.scores, before.scores, atol=1e-3)
