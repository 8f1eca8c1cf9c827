"""Row and column operations on dense and sparse matrices."""

import numpy as np
from scipy import sparse

from textcls_spark.runtime.array_types import Floats, Ints, Mask

EPSILON = 1e-12


def l2_normalize_rows(matrix: Floats) -> Floats:
    """Scale each row to unit norm. A zero row stays zero."""
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return matrix / np.maximum(norms, EPSILON)[:, None]


def l2_normalize_sparse_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return divide_rows(matrix, np.sqrt(matrix.power(2).sum(axis=1)))


def divide_rows(matrix: sparse.csr_array, divisors: Floats) -> sparse.csr_array:
    """Divide row ``i`` by ``max(divisors[i], EPSILON)``."""
    values = matrix.data / np.repeat(np.maximum(divisors, EPSILON), np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def find_used_columns(matrix: sparse.csr_array) -> Mask:
    """Return the mask ``(n_columns,)`` of the columns that have a stored entry."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0


def drop_empty_columns(matrix: sparse.csr_array, is_used: Mask | None = None) -> sparse.csr_array:
    """Remove the columns without a stored entry, so that dense factors stay small.

    ``is_used`` is ``find_used_columns(matrix)``, if the caller has already computed it.
    """
    if is_used is None:
        is_used = find_used_columns(matrix)
    indices = (is_used.cumsum(dtype=matrix.indices.dtype) - 1)[matrix.indices]
    shape = matrix.shape[0], int(is_used.sum())
    return sparse.csr_array((matrix.data, indices, matrix.indptr), shape=shape)


def take_first_k_per_class(labels: Ints, order: Ints, count: int) -> Ints:
    """Return the first ``count`` row indices of each class in ``order``, which sorts ``labels``."""
    ranks = compute_class_ranks(labels[order])
    return order[ranks < count]


def compute_class_ranks(sorted_labels: Ints) -> Ints:
    """Return each row's zero-based rank among the rows of its class."""
    return np.arange(len(sorted_labels)) - np.searchsorted(sorted_labels, sorted_labels)


def build_class_indicator(
    labels: Ints, weights: Floats | Ints, class_count: int
) -> sparse.csr_array:
    """Return the ``(n_classes, n_rows)`` matrix with each row's weight at its label."""
    entries = weights, (labels, np.arange(len(labels)))
    return sparse.csr_array(entries, shape=(class_count, len(labels)))


def sum_rows_by_class(
    rows: sparse.csr_array, labels: Ints, weights: Floats | Ints, class_count: int
) -> sparse.csr_array:
    """Return the ``(n_classes, n_columns)`` weighted sums of each class's ``rows``."""
    return build_class_indicator(labels, weights, class_count) @ rows
