"""TF-IDF weighting with sublinear term frequency."""

from typing import TYPE_CHECKING

import numpy as np

from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.runtime.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def compute_tfidf(counts: "csr_array", idf: Floats) -> "csr_array":
    """Return ``(1 + log(counts)) * idf`` with L2-normalized rows. Empty rows stay empty.

    ``counts`` and the result have shape (n_documents, n_terms), and ``idf`` has shape (n_terms,).
    """
    from scipy.sparse import csr_array

    if len(idf) != counts.shape[1]:
        raise ValueError(f"idf has {len(idf)} weights, but counts has {counts.shape[1]} columns")
    values = np.log(counts.data, dtype=np.float32)
    apply_tfidf_weights(values, counts.indices, counts.indptr, np.asarray(idf, np.float32))
    # SciPy sorts indices in place, which would corrupt ``counts`` if the array were shared.
    columns = counts.indices if counts.has_sorted_indices else counts.indices.copy()
    return csr_array((values, columns, counts.indptr), shape=counts.shape)


@kernel
def apply_tfidf_weights(log_counts: Floats, columns: Ints, row_offsets: Ints, idf: Floats) -> None:
    for row in range(len(row_offsets) - 1):
        values = log_counts[row_offsets[row] : row_offsets[row + 1]]
        row_columns = columns[row_offsets[row] : row_offsets[row + 1]]
        square_sum = 0.0
        for i in range(len(values)):
            values[i] = (np.float32(1) + values[i]) * idf[np.uint32(row_columns[i])]
            square_sum += float(values[i]) ** 2
        scale = np.float32(square_sum**-0.5 if square_sum else 0)
        for i in range(len(values)):
            values[i] *= scale
