import numpy as np
import pytest

from textcls_spark.numerics.kmeans import build_dense_knn_graph
from textcls_spark.numerics.matrices import l2_normalize_rows


@pytest.mark.parametrize(("row_count", "min_recall"), [(3, 1), (900, 1), (3000, 0.9)])
def test_dense_neighbors_match_an_exhaustive_search(row_count, min_recall):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(20, 12))[rng.integers(20, size=row_count)]
    rows = l2_normalize_rows((centers + rng.normal(size=centers.shape) + 1).astype(np.float32))
    cosines = rows @ rows.T - 2 * np.eye(row_count)
    expected = (cosines >= np.sort(cosines, axis=1)[:, -5:][:, :1]) & (cosines > 0)
    actual = build_dense_knn_graph(rows, 5).toarray()
    assert (actual[expected] > 0).mean() >= min_recall
    np.testing.assert_allclose(actual[actual > 0], cosines[actual > 0], atol=1e-5)
