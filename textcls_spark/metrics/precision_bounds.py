"""A confidence threshold whose precision is guaranteed at a finite sample size."""

import numpy as np
from scipy import special

from textcls_spark.runtime.array_types import Floats, Ints, Mask

ERROR_PROBABILITY = 0.1  # that the precision above the chosen threshold misses the target


def select_precision_threshold(
    confidence: Floats, is_correct: Mask, target_precision: float
) -> float | None:
    """Return the lowest provable threshold for one class's held-out predictions, or None.

    This is fixed-sequence testing (Angelopoulos et al., 2021, "Learn then Test"): thresholds are
    tried in descending order by an exact binomial test until one fails, which needs no correction
    for the search. The sequence depends on the confidences alone. It starts where they promise the
    most power, and visits only the row counts that first allow another error, and the last.
    """
    order = np.argsort(-confidence, kind="stable")
    confidence, row_counts = confidence[order], np.arange(1, len(order) + 1)
    error_counts, expected_errors = np.cumsum(~is_correct[order]), np.cumsum(1 - confidence)
    allowed_errors = _count_allowed_errors(row_counts, 1 - target_precision)
    candidates = np.flatnonzero((np.diff(confidence, append=-1) < 0) & (allowed_errors >= 0))
    if not len(candidates):
        return None
    is_step = np.diff(allowed_errors[candidates], prepend=-1) > 0
    candidates = candidates[is_step | (candidates == candidates[-1])]
    # The confidences are pulled toward the target, because their extremes are too optimistic.
    expected_errors = 0.85 * expected_errors + 0.15 * (1 - target_precision) * row_counts
    power = special.pdtr(allowed_errors[candidates], expected_errors[candidates])
    candidates = candidates[np.argmax(power >= power.max() - 0.01) :]
    passed_count = int(np.cumprod(error_counts[candidates] <= allowed_errors[candidates]).sum())
    return float(confidence[candidates[passed_count - 1]]) if passed_count else None


def _count_allowed_errors(row_counts: Ints, error_rate: float) -> Ints:
    """Return the most errors that reject ``error_rate`` at each row count; -1 if even 0 do not."""
    from scipy.stats import binom

    quantiles = binom.ppf(ERROR_PROBABILITY, row_counts, error_rate)
    allowed: Ints = (
        quantiles - (binom.cdf(quantiles, row_counts, error_rate) > ERROR_PROBABILITY)
    ).astype(np.int64)
    return allowed
