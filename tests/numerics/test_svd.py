import numpy as np
from scipy import sparse

from textcls_spark.numerics.svd import compute_principal_axes, compute_randomized_svd


def test_svd_preserves_dot_products_of_low_rank_matrix(sparse_matrix):
    repeated = sparse_matrix[np.arange(100) % 10]
    reduced = compute_randomized_svd(repeated, 30, seed=0)
    assert reduced.shape == (100, 9)
    np.testing.assert_allclose(reduced @ reduced.T, (repeated @ repeated.T).toarray(), atol=1e-2)


def test_leading_components_match_exact_svd():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, 20)))[0] for size in (80, 40))
    scaled_left = left * 0.8 ** np.arange(20)
    matrix = sparse.csr_array((scaled_left @ right.T).astype(np.float32))
    reduced = compute_randomized_svd(matrix, 10, seed=0)
    np.testing.assert_allclose(abs(reduced[:, :3]), abs(scaled_left[:, :3]), atol=1e-3)


def test_principal_axes_match_exact_svd():
    matrix = np.random.default_rng(0).standard_normal((50, 6), np.float32)
    _, expected_values, expected_axes = np.linalg.svd(matrix)
    singular_values, axes = compute_principal_axes(matrix)
    np.testing.assert_allclose(singular_values, expected_values, rtol=1e-5)
    np.testing.assert_allclose(abs(expected_axes @ axes), np.eye(6), atol=1e-4)


def test_zero_matrix_has_no_components():
    zero_matrix = sparse.csr_array((5, 4), dtype=np.float32)
    assert compute_randomized_svd(zero_matrix, 3, seed=0).shape == (5, 0)
