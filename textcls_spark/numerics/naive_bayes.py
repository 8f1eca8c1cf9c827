"""Multinomial naive Bayes. A class *profile* is the sum of the class's rows, normalized to 1.

Shapes: ``features`` is ``(n_rows, n_terms)`` and ``targets`` is ``(n_rows, n_classes)``.
"""

import numpy as np
from scipy import sparse

from textcls_spark.numerics.sparse_matmul import matmul, transpose_matmul
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.runtime.jit import kernel

EPSILON = np.float32(1e-9)


def fit_class_profiles(features: sparse.csr_array, targets: Floats) -> Floats:
    """Return P(term | class), ``(n_terms, n_classes)``. A class without rows gets zeros."""
    term_sums = transpose_matmul(features, targets)
    term_sums /= _compute_column_totals(term_sums)
    return term_sums


def compute_leave_one_out_scores(
    features: sparse.csr_array, targets: Floats, prior: Floats | float
) -> Floats:
    """Return the log-likelihoods ``(n_rows, n_classes)`` under ``profile + prior``.

    A row contributes only to the class of its largest target. That contribution is subtracted when
    the row is scored, because otherwise its rare terms would confirm any label. ``prior`` must be
    positive and broadcast to ``(n_terms, n_classes)``.
    """
    labels = targets.argmax(axis=1)
    weights = targets[np.arange(len(labels)), labels].astype(np.float32)
    csr_arrays = features.indptr, features.indices, features.data
    profiles = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    _accumulate_class_sums(*csr_arrays, labels, weights, profiles)
    totals = _compute_column_totals(profiles)
    profiles /= totals
    profiles += prior
    scores = matmul(features, np.log(profiles))

    corrections = _compute_remaining_ratios(*csr_arrays, labels, weights / totals[labels], profiles)
    np.log(corrections, out=corrections)  # NumPy vectorizes the logarithm; the kernel would not
    corrections *= features.data
    scores[np.arange(len(labels)), labels] += sparse.csr_array(
        (corrections, features.indices, features.indptr), shape=features.shape
    ).sum(axis=1)
    return scores


def _compute_column_totals(sums: Floats) -> Floats:
    return np.ones(len(sums), np.float32) @ sums + EPSILON


@kernel
def _accumulate_class_sums(
    indptr: Ints, columns: Ints, values: Floats, labels: Ints, weights: Floats, sums: Floats
) -> None:
    for row in range(len(labels)):
        class_sums, weight = sums[:, labels[row]], weights[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            class_sums[np.uint32(columns[entry])] += weight * values[entry]


@kernel(error_model="numpy")
def _compute_remaining_ratios(
    indptr: Ints, columns: Ints, values: Floats, labels: Ints, weights: Floats, profiles: Floats
) -> Floats:
    """For each stored entry, return its class's profile without the row over that with the row."""
    ratios = np.empty(len(values), np.float32)
    for row in range(len(labels)):
        profile, weight = profiles[:, labels[row]], weights[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            contribution = weight * values[entry] / profile[np.uint32(columns[entry])]
            ratios[entry] = max(np.float32(1) - contribution, EPSILON)
    return ratios
