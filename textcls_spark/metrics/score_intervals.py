"""Closed-form 95% intervals of scores between 0 and 1. They stay wide at 0% and at 100%."""

import math
from collections.abc import Iterable

import numpy as np

from textcls_spark.metrics.classification import Interval
from textcls_spark.schemas.estimate import Figure

Z_SCORE = 1.96


def compute_wilson_interval(score: float, row_count: float) -> Interval:
    """Return the Wilson interval of a proportion of ``row_count`` rows."""
    if not row_count:
        return Interval(score, 0, 1)
    prior = Z_SCORE**2 / row_count
    center = (score + prior / 2) / (1 + prior)
    margin = math.sqrt(prior * max(score * (1 - score), 0) + prior**2 / 4) / (1 + prior)
    return Interval(score, max(center - margin, 0), min(center + margin, 1))


def compute_macro_f1_interval(macro_f1: float, class_sizes: Iterable[int]) -> Interval:
    """Treat macro-F1 as a proportion, with the effective sample size of a mean over classes."""
    inverses = [1 / size for size in class_sizes if size]
    return compute_wilson_interval(macro_f1, len(inverses) ** 2 / (sum(inverses) or 1))


def build_figure(estimate: float, low: float, high: float) -> Figure:
    estimate, low, high = np.clip([estimate, low, high], 0, 1).round(4).tolist()
    return {"estimate": estimate, "low": low, "high": high}
