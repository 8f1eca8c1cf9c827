import numpy as np
import pytest

from textcls_spark.metrics.precision_bounds import select_precision_threshold


@pytest.mark.parametrize("row_count", [40, 300])
def test_the_search_keeps_its_error_probability_when_confidences_mislead(row_count):
    rng = np.random.default_rng(0)
    thresholds = [
        select_precision_threshold(
            rng.uniform(0.8, 1, row_count), rng.random(row_count) < 0.899, 0.9
        )
        for _ in range(400)
    ]
    assert np.mean([threshold is not None for threshold in thresholds]) <= 0.13


def test_calibrated_confidences_give_nearly_the_lowest_valid_threshold():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 5000)
    thresholds = np.array(
        [
            select_precision_threshold(confidence, rng.random(5000) < confidence, 0.9)
            for _ in range(100)
        ]
    )
    assert np.mean(thresholds >= 0.8) >= 0.85  # the precision above t is (1 + t) / 2
    assert np.median(thresholds) < 0.83


@pytest.mark.parametrize(("row_count", "expected"), [(0, None), (21, None), (22, 0.95)])
def test_error_free_rows_must_be_enough_for_the_binomial_test(row_count, expected):
    confidence = np.full(row_count, 0.95)
    assert select_precision_threshold(confidence, np.ones(row_count, bool), 0.9) == expected
