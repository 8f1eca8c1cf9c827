"""Softmax, logit centering and scaling, and matching logits to class priors.

``logits`` has shape ``(n_rows, n_classes)`` and ``class_priors`` has shape ``(n_classes,)``.
"""

import numpy as np

from textcls_spark.runtime.array_types import Floats

MAX_ABS_LOGIT = 30  # keeps exp() finite and nonzero in float32
MIN_STD = 1e-6
LOGIT_DIFFERENCE_STD = 6.0


def softmax(logits: Floats) -> Floats:
    """Normalize over the last axis."""
    exponentials: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    exponentials /= exponentials.sum(axis=-1, keepdims=True)
    return exponentials


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -MAX_ABS_LOGIT, MAX_ABS_LOGIT)))
    return probabilities


def compute_margins(logits: Floats) -> Floats:
    """Return each row's largest value minus its second largest, ``(n_rows,)``."""
    second_largest, largest = np.partition(logits, -2, axis=1)[:, -2:].T
    margins: Floats = largest - second_largest
    return margins


def compute_column_means(values: Floats) -> Floats:
    """``mean(axis=0)`` as a matrix product, which is many times faster on a narrow matrix."""
    return np.full(len(values), 1 / len(values), values.dtype) @ values


def center_columns(values: Floats) -> Floats:
    return values - compute_column_means(values)


def center_rows(values: Floats) -> Floats:
    column_count = values.shape[1]
    return values - values @ np.full((column_count, 1), 1 / column_count, values.dtype)


def compute_floored_std(values: Floats) -> float:
    """Return the standard deviation of all entries, at least ``MIN_STD`` so that it can divide."""
    return max(float(values.std()), MIN_STD)


def compute_logit_std(logits: Floats) -> float:
    """Return the standard deviation of ``logits`` after centering both columns and rows."""
    return compute_floored_std(center_columns(center_columns(logits).T))


def fit_logit_scaler(logits: Floats) -> tuple[Floats, float]:
    """Return the column means ``(n_classes,)`` and the standard deviation around them.

    ``(logits - means) / std`` has centered columns and a standard deviation of 1.
    """
    means = logits.mean(axis=0)
    return means, compute_floored_std(logits - means)


def standardize_values(values: Floats) -> Floats:
    """Shift and scale all entries together, to a mean of 0 and a standard deviation of 1."""
    return np.asarray((values - values.mean()) / compute_floored_std(values), np.float32)


def standardize_logits(logits: Floats) -> Floats:
    """Center each row, then scale the whole matrix to a standard deviation of 1."""
    centered = center_rows(logits)
    centered /= max(float(np.sqrt(np.vdot(centered, centered) / centered.size)), 1e-9)
    return centered


def rescale_logits(logits: Floats, difference_std: float = LOGIT_DIFFERENCE_STD) -> Floats:
    """Center each row, then scale the whole matrix to a fixed difference between classes.

    The variance over the rows of the difference between two columns, averaged over the pairs of
    columns, becomes ``difference_std ** 2``. The scale is thus independent of ``n_classes``.
    """
    centered = center_rows(logits)
    total_variance = float(np.square(center_columns(centered)).sum()) / len(logits)
    difference_variance = 2 * total_variance / max(logits.shape[1] - 1, 1)
    return centered * np.float32(difference_std / np.sqrt(max(difference_variance, 1e-6)))


def sinkhorn_normalize(logits: Floats, class_priors: Floats) -> Floats:
    """Return probabilities whose column means approximate ``class_priors`` (Sinkhorn-Knopp)."""
    odds = np.exp(np.clip(logits, -MAX_ABS_LOGIT, MAX_ABS_LOGIT))
    odds *= _compute_sinkhorn_factors(odds, class_priors, iteration_count=8)
    odds /= odds @ np.ones((len(class_priors), 1), odds.dtype)
    return odds


def compute_balancing_bias(logits: Floats, class_priors: Floats) -> Floats:
    """Return the bias ``(n_classes,)`` that makes the mean softmax equal ``class_priors``."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -MAX_ABS_LOGIT))
    return np.log(_compute_sinkhorn_factors(odds, class_priors, iteration_count=50))


def _compute_sinkhorn_factors(odds: Floats, class_priors: Floats, iteration_count: int) -> Floats:
    """Return the column scaling factors ``(n_classes,)``, normalized to a maximum of 1."""
    factors = np.ones(len(class_priors), odds.dtype)
    for _ in range(iteration_count):
        column_mass = (1 / (odds @ factors)) @ odds / len(odds)
        ratios = class_priors.astype(np.float64) / column_mass
        factors = np.maximum(ratios / ratios.max(), 1e-12).astype(odds.dtype)
    return factors
