import numpy as np
import pytest
from scipy import sparse

from textcls_spark.numerics import knn
from textcls_spark.numerics.knn import build_knn_graph, keep_top_k_per_row, propagate_values


def keep_top_k_dense(matrix, k):
    return np.where(matrix >= np.sort(matrix)[:, [-k]], matrix, 0)


@pytest.mark.parametrize("k", [1, 5, 60])
def test_top_k_matches_dense_sort(sparse_matrix, k):
    expected = keep_top_k_dense(sparse_matrix.toarray(), k)
    np.testing.assert_array_equal(keep_top_k_per_row(sparse_matrix, k).toarray(), expected)


def test_top_k_breaks_ties_by_storage_order():
    tied = sparse.csr_array(np.array([[1, 1, 2, 1]], np.float32))
    assert keep_top_k_per_row(tied, 2).toarray().tolist() == [[1, 0, 2, 0]]


@pytest.mark.parametrize("block_rows", [7, 4096])
@pytest.mark.parametrize("max_postings", [5, 120])
def test_graph_matches_brute_force_on_truncated_index(
    sparse_matrix, block_rows, max_postings, monkeypatch
):
    monkeypatch.setattr(knn, "QUERY_BLOCK_ROWS", block_rows)
    monkeypatch.setattr(knn, "MAX_POSTINGS_PER_TERM", max_postings)
    dense = sparse_matrix.toarray()
    similarities = dense @ keep_top_k_dense(dense.T, max_postings)
    np.fill_diagonal(similarities, 0)
    expected = keep_top_k_dense(similarities, 4)
    np.testing.assert_allclose(build_knn_graph(sparse_matrix, 4).toarray(), expected, rtol=1e-5)


def test_propagation_converges_to_closed_form():
    rng = np.random.default_rng(0)
    transitions, values = rng.dirichlet(np.ones(20), 20), rng.random((20, 3), np.float32)
    expected = np.linalg.solve(np.eye(20) - 0.7 * transitions, 0.3 * values)
    propagated = propagate_values(sparse.csr_array(transitions), values, alpha=0.7, step_count=60)
    np.testing.assert_allclose(propagated, expected, rtol=1e-5)
