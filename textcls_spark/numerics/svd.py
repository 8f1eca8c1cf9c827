"""Randomized truncated SVD."""

import numpy as np
from scipy import sparse

from textcls_spark.numerics.sparse_matmul import SparseOperator
from textcls_spark.runtime.array_types import Floats

POWER_ITERATIONS = 2
MIN_EIGENVALUE_RATIO = 1e-6  # to the largest eigenvalue; smaller ones are float32 rounding error


def compute_randomized_svd(matrix: sparse.csr_array, rank: int, seed: int) -> Floats:
    """Return U Σ, ``(n_rows, rank)``, by randomized subspace iteration.

    Columns are in descending order of singular value. There are fewer than ``rank`` if the
    numerical rank of ``matrix`` is lower.
    """
    shape = matrix.shape[0], min(rank, *matrix.shape)
    basis: Floats = np.random.default_rng(seed).standard_normal(shape, np.float32)
    operator = SparseOperator(matrix)
    for _ in range(POWER_ITERATIONS):
        basis = operator.matmul(operator.transpose_matmul(basis))
        singular_values, axes = compute_principal_axes(basis)
        basis = basis @ (axes / singular_values)
    singular_values, axes = compute_principal_axes(operator.transpose_matmul(basis))
    return basis @ (axes * singular_values)


def compute_principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """Return descending singular values ``(rank,)`` and right vectors ``(n_columns, rank)``.

    They come from the Gram matrix, so ``matrix`` should be tall. ``rank`` is its numerical rank.
    """
    eigenvalues, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    kept = np.flatnonzero(eigenvalues > MIN_EIGENVALUE_RATIO * eigenvalues.max(initial=0))[::-1]
    return np.sqrt(eigenvalues[kept]).astype(np.float32), axes[:, kept].astype(np.float32)
