"""Model averaging separates weak signals from label errors."""

import numpy as np
import pytest
from scipy import sparse

from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.learn.label_noise.model_averaging import AveragedNoiseModel, fit_averaged_model
from textcls_spark.learn.label_noise.noise_model import NoiseSignals

DRAW_COUNT = 8


def audit_synthetic_labels(class_count, row_count, separation, flip_rate, seed):
    """Return three masks: flipped, flagged by the average, and flagged by the sharp model."""
    rng = np.random.default_rng(seed)
    true_labels = np.arange(row_count) % class_count
    is_flipped = rng.random(row_count) < flip_rate
    labels = (true_labels + is_flipped * rng.integers(1, class_count, row_count)) % class_count
    scores = (
        rng.normal(size=(1, row_count, class_count)) + separation * np.eye(class_count)[true_labels]
    )
    signals = NoiseSignals(scores, rng.normal(size=(row_count, 1)))
    documents = LabeledDocuments(
        np.arange(row_count, dtype=np.uint64),
        sparse.csr_array((row_count, 0)),
        labels,
        np.zeros(row_count, bool),
    )
    averaged = fit_averaged_model(signals, labels, documents.verified)
    sharp = AveragedNoiseModel(averaged.models[:1], np.ones(1))
    return is_flipped, *(
        model.compute_posterior(signals, documents, documents[:0]).get_probabilities(labels) < 0.5
        for model in (averaged, sharp)
    )


def audit_draws(*arguments):
    return np.hstack([audit_synthetic_labels(*arguments, seed) for seed in range(DRAW_COUNT)])


@pytest.mark.parametrize(("class_count", "row_count"), [(2, 40), (8, 80), (20, 200)])
def test_correct_labels_with_weak_signals_are_rarely_flagged(class_count, row_count):
    _, flagged, flagged_by_sharp_model = audit_draws(class_count, row_count, 1.0, 0)
    assert flagged.mean() < 0.05
    assert flagged_by_sharp_model.mean() > 0.1


@pytest.mark.parametrize(("class_count", "row_count"), [(2, 200), (8, 80), (20, 200)])
def test_flips_with_strong_signals_are_flagged(class_count, row_count):
    is_flipped, flagged, _ = audit_draws(class_count, row_count, 3.5, 0.2)
    assert 2 * (flagged & is_flipped).sum() / (flagged.sum() + is_flipped.sum()) > 0.85
