from itertools import combinations

import numpy as np
import pytest
from scipy import special

from textcls_spark.numerics.logits import (
    compute_balancing_bias,
    compute_logit_std,
    fit_logit_scaler,
    rescale_logits,
    sinkhorn_normalize,
    softmax,
    standardize_logits,
)

LOGITS = np.random.default_rng(0).standard_normal((500, 3)).astype(np.float32)
SHIFTED_LOGITS = LOGITS + np.float32([5, 0, -1])


@pytest.mark.parametrize("scale", [1, 1000])
def test_softmax_matches_scipy(scale):
    expected = special.softmax(scale * LOGITS, axis=1)
    np.testing.assert_allclose(softmax(scale * LOGITS), expected, atol=1e-6)


def test_standardization_matches_numpy():
    centered = SHIFTED_LOGITS - SHIFTED_LOGITS.mean(axis=1, keepdims=True)
    expected = centered / centered.std()
    np.testing.assert_allclose(standardize_logits(SHIFTED_LOGITS), expected, atol=1e-5)


def test_logit_std_ignores_row_and_column_offsets():
    centered = LOGITS - LOGITS.mean(axis=0) - LOGITS.mean(axis=1, keepdims=True) + LOGITS.mean()
    row_offsets = np.linspace(-3, 3, len(LOGITS), dtype=np.float32)[:, None]
    std = compute_logit_std(SHIFTED_LOGITS + row_offsets)
    assert std == pytest.approx(centered.std(), rel=1e-4)


def test_scaler_gives_centered_columns_and_unit_std():
    means, std = fit_logit_scaler(SHIFTED_LOGITS)
    scaled = (SHIFTED_LOGITS - means) / std
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-4)
    assert scaled.std() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("class_count", [2, 3])
def test_rescaling_sets_std_of_pairwise_differences(class_count):
    logits = SHIFTED_LOGITS[:, :class_count]
    rescaled = rescale_logits(logits, difference_std=4)
    variances = [np.var(first - second) for first, second in combinations(rescaled.T, 2)]
    assert np.mean(variances) == pytest.approx(16, rel=1e-4)
    np.testing.assert_array_equal(rescaled.argmax(axis=1), logits.argmax(axis=1))


@pytest.mark.parametrize("scale_logits", [standardize_logits, rescale_logits])
def test_scaling_maps_constant_logits_to_zero(scale_logits):
    np.testing.assert_array_equal(scale_logits(np.ones((4, 2), np.float32)), 0)


def test_balanced_probabilities_match_class_priors():
    priors = np.array([0.7, 0.2, 0.1])
    np.testing.assert_allclose(sinkhorn_normalize(LOGITS, priors).mean(axis=0), priors, atol=1e-3)
    probabilities = softmax(LOGITS + compute_balancing_bias(LOGITS, priors))
    np.testing.assert_allclose(probabilities.mean(axis=0), priors, atol=1e-3)
