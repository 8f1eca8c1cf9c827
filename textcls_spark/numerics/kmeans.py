"""Spherical k-means, and approximate nearest neighbors of dense rows through its clusters."""

import numpy as np
from scipy import sparse

from textcls_spark.numerics.knn import build_neighbor_matrix
from textcls_spark.numerics.matrices import build_class_indicator, l2_normalize_rows
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.runtime.parallel import parallel_map

ROWS_PER_CLUSTER = 250
CLUSTERS_PER_ROW = 4  # a row is a candidate neighbor in this many of its nearest clusters
MAX_BLOCK_CELLS = 4_000_000


def fit_spherical_kmeans(
    rows: Floats, cluster_count: int, iteration_count: int = 8
) -> tuple[Floats, Ints]:
    """Return unit centroids ``(n_clusters, rank)``, and the cluster of each of the unit ``rows``.

    The first rows are the initial centroids, so the rows must be in random order.
    """
    centroids, weights = rows[:cluster_count], np.ones(len(rows), rows.dtype)
    for _ in range(iteration_count):
        assignments = (rows @ centroids.T).argmax(axis=1)
        membership = build_class_indicator(assignments, weights, len(centroids))
        centroids = l2_normalize_rows(membership @ rows)
    return centroids, assignments


def build_dense_knn_graph(rows: Floats, k: int) -> sparse.csr_array:
    """Return ``(n_rows, n_rows)``: each unit row's ``k`` largest positive cosines to other rows.

    This is an inverted-file index. It is exact up to ``ROWS_PER_CLUSTER * CLUSTERS_PER_ROW`` rows.
    """
    # Reversed, because the first rows are the seeds, which may be few distinct texts.
    centroids, _ = fit_spherical_kmeans(rows[::-1].copy(), -(-len(rows) // ROWS_PER_CLUSTER), 3)
    nearest = np.argsort(-rows @ centroids.T, axis=1)[:, :CLUSTERS_PER_ROW]
    neighbors, cosines = np.zeros((len(rows), k), np.int32), np.zeros((len(rows), k), np.float32)

    def search_cluster(cluster: int) -> None:
        queries = np.flatnonzero(nearest[:, 0] == cluster)
        candidates = np.flatnonzero((nearest == cluster).any(axis=1))
        if not len(queries):
            return
        count, block_rows = min(k, len(candidates)), max(MAX_BLOCK_CELLS // len(candidates), 1)
        for block in np.split(queries, range(block_rows, len(queries), block_rows)):
            products = rows[block] @ rows[candidates].T
            products[np.arange(len(block)), candidates.searchsorted(block)] = 0
            top = np.argpartition(products, -count, axis=1)[:, -count:]
            neighbors[block, :count] = candidates[top]
            cosines[block, :count] = np.take_along_axis(products, top, 1).clip(min=0)

    list(parallel_map(search_cluster, range(len(centroids))))
    return build_neighbor_matrix(neighbors, cosines)
