import numpy as np
import pytest

from textcls_spark.metrics.precision_coverage import (
    CalibrationData,
    compute_precision_curve,
)


def make_calibrated_data(row_count):
    rng = np.random.default_rng(0)
    confidence = rng.random(row_count)
    return CalibrationData(confidence, rng.random(row_count) < confidence, np.ones(row_count))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_curve_matches_direct_computation_with_ties_and_zero_weights():
    data = make_calibrated_data(300)
    confidence = data.confidence.round(1)
    weight = np.random.default_rng(1).random(300) * (confidence < 1)
    points = compute_precision_curve(CalibrationData(confidence, data.correct, weight))
    assert len(points) == 10
    for point in points:
        accepted = confidence >= point["confidence"]
        precision = np.average(data.correct[accepted], weights=weight[accepted])
        assert point["coverage"] == pytest.approx(weight[accepted].sum())
        assert point["precision"] == pytest.approx(precision)
