"""Approximate k-nearest-neighbor graphs of sparse rows, and label propagation over them.

The search uses an inverted index with truncated posting lists, so its time is linear in the rows.
"""

import numpy as np
from scipy import sparse

from textcls_spark.numerics.sparse_matmul import matmul
from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.runtime.jit import kernel
from textcls_spark.runtime.parallel import CPU_COUNT, parallel_map

MAX_POSTINGS_PER_TERM = 256  # a posting list keeps the rows in which its term has the most weight
QUERY_BLOCK_ROWS = 4096


def keep_top_k_per_row(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Keep the ``k`` largest entries of each row of a non-negative float32 matrix.

    Ties go to the entries that are stored first.
    """
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= k:
        return matrix
    keep = _compute_top_k_mask(matrix.indptr, matrix.data, k)
    indptr = np.append(0, np.minimum(lengths, k).cumsum()).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[keep], matrix.indices[keep], indptr), shape=matrix.shape)


def build_knn_graph(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Return ``(n_rows, n_rows)``: each row's ``k`` largest positive dot products with other rows.

    The result is exact if no column has more than ``MAX_POSTINGS_PER_TERM`` entries.
    """
    row_count = matrix.shape[0]
    index = keep_top_k_per_row(matrix.T.tocsr(), MAX_POSTINGS_PER_TERM)
    arrays = matrix.indptr, matrix.indices, matrix.data, index.indptr, index.indices, index.data
    neighbors = np.zeros((row_count, k), np.int32)
    similarities = np.zeros((row_count, k), np.float32)

    def search_block(first_row: int) -> None:
        block = slice(first_row, first_row + QUERY_BLOCK_ROWS)
        _search_index(*arrays, first_row, neighbors[block], similarities[block])

    list(parallel_map(search_block, range(0, row_count, QUERY_BLOCK_ROWS)))
    return build_neighbor_matrix(neighbors, similarities)


def build_neighbor_matrix(neighbors: Ints, similarities: Floats) -> sparse.csr_array:
    """Convert two ``(n_rows, k)`` arrays to ``(n_rows, n_rows)``, without the similarities of 0."""
    row_count, k = neighbors.shape
    indptr = np.arange(row_count + 1, dtype=np.int32) * k
    graph = sparse.csr_array(
        (similarities.ravel(), neighbors.ravel(), indptr), shape=(row_count, row_count)
    )
    graph.eliminate_zeros()
    return graph


def propagate_values(
    graph: sparse.csr_array, values: Floats, alpha: float, step_count: int
) -> Floats:
    """Label propagation: iterate ``F = alpha * graph @ F + (1 - alpha) * values``.

    ``graph`` is ``(n_rows, n_rows)``. F starts as ``values``, which is ``(n_rows, n_columns)``.
    """
    restart, propagated = (1 - alpha) * values, values
    for _ in range(step_count):
        propagated = matmul(graph, propagated, CPU_COUNT)
        propagated *= alpha
        propagated += restart
    return propagated


@kernel
def _compute_top_k_mask(indptr: Ints, values: Floats, k: int) -> Mask:
    keep = np.ones(len(values), np.bool_)
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        if stop - start > k:
            threshold = _find_kth_largest(values[start:stop], k)
            remaining_ties = k
            for entry in range(start, stop):
                remaining_ties -= values[entry] > threshold
            for entry in range(start, stop):
                is_tied = values[entry] == threshold
                keep[entry] = values[entry] > threshold or (is_tied and remaining_ties > 0)
                remaining_ties -= is_tied
    return keep


@kernel
def _find_kth_largest(values: Floats, k: int) -> float:
    """Binary radix selection. Non-negative float32 values sort in the order of their bits."""
    bits = values.view(np.int32)
    threshold = np.zeros(1, np.int32)
    for bit in range(30, -1, -1):
        candidate = np.int32(threshold[0] | (1 << bit))
        count_at_least = 0
        for entry in range(len(bits)):
            count_at_least += bits[entry] >= candidate
        if count_at_least >= k:
            threshold[0] = candidate
    kth_largest: float = threshold.view(np.float32)[0]
    return kth_largest


@kernel
def _search_index(
    indptr: Ints,
    terms: Ints,
    weights: Floats,
    posting_indptr: Ints,
    posting_rows: Ints,
    posting_weights: Floats,
    first_row: int,
    neighbors: Ints,
    similarities: Floats,
) -> None:
    """Fill ``neighbors`` and ``similarities``, ``(n_queries, k)``, starting at ``first_row``."""
    dot_products = np.zeros(len(indptr), np.float32)
    candidates = np.empty(len(indptr), np.int32)
    for query in range(len(neighbors)):
        row, candidate_count = first_row + query, 0
        for entry in range(indptr[row], indptr[row + 1]):
            term, weight = terms[entry], weights[entry]
            for posting in range(posting_indptr[term], posting_indptr[term + 1]):
                other = np.uint32(posting_rows[np.uint64(posting)])
                candidates[candidate_count] = other
                candidate_count += dot_products[other] == 0
                dot_products[other] += weight * posting_weights[np.uint64(posting)]
        dot_products[row] = 0
        min_similarity = similarities[query, -1]
        for other in candidates[:candidate_count]:
            if dot_products[other] > min_similarity:
                _insert_sorted(neighbors[query], similarities[query], other, dot_products[other])
                min_similarity = similarities[query, -1]
            dot_products[other] = 0


@kernel
def _insert_sorted(rows: Ints, values: Floats, row: int, value: float) -> None:
    """Insert into parallel arrays in descending order of ``values``, dropping the last element."""
    index = len(values) - 1
    while index > 0 and values[index - 1] < value:
        rows[index], values[index] = rows[index - 1], values[index - 1]
        index -= 1
    rows[index], values[index] = row, value
