"""Precision-coverage curves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Floats, Mask
from textcls_spark.schemas.report import CurvePoint

CURVE_POINT_COUNT = 50


@dataclass(frozen=True)
class CalibrationData:
    """Held-out predictions. Each field has shape ``(n_rows,)``."""

    confidence: Floats
    correct: Mask
    weight: Floats  # reweights the rows to the class priors of the corpus


class _CumulativePrecision(NamedTuple):
    """Element ``i`` of each field describes the ``i + 1`` most confident rows."""

    threshold: Floats
    coverage: Floats  # total weight
    precision: Floats


def compute_precision_curve(calibration_data: CalibrationData) -> list[CurvePoint]:
    """Return up to ``CURVE_POINT_COUNT`` points, in descending order of threshold."""
    curve = _compute_cumulative_precision(calibration_data)
    row_count = len(curve.threshold)
    ranks = np.linspace(row_count - 1, 0, min(CURVE_POINT_COUNT, row_count), False).astype(int)
    # A threshold accepts all tied rows, so each point moves to the last of its ties.
    indices = np.unique(np.searchsorted(-curve.threshold, -curve.threshold[ranks], "right") - 1)
    return [
        {
            "confidence": float(curve.threshold[index]),
            "coverage": float(curve.coverage[index]),
            "precision": float(curve.precision[index]),
        }
        for index in indices
        if curve.coverage[index]
    ]


def _compute_cumulative_precision(data: CalibrationData) -> _CumulativePrecision:
    order = np.argsort(-data.confidence, kind="stable")
    weight = data.weight[order]
    coverage = weight.cumsum()
    with np.errstate(invalid="ignore"):  # the ratio is NaN while the coverage is 0
        precision = (weight * data.correct[order]).cumsum() / coverage
    return _CumulativePrecision(data.confidence[order], coverage, precision)
