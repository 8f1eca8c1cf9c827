"""Hashes of vectorized documents, by which a classifier recognizes the rows it was fitted to."""

from typing import TYPE_CHECKING

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys
from textcls_spark.runtime.jit import kernel
from textcls_spark.text.hashing import finalize_hash

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def hash_term_sets(matrix: "csr_array") -> Keys:
    """Return a hash of each row's set of columns, ``(n_rows,)``, whatever their order.

    Models store these hashes, so a change to them is a change of the model format.
    """
    hashes = np.zeros(matrix.shape[0], np.uint64)
    _sum_column_hashes(matrix.indptr, matrix.indices, hashes)
    return hashes


@kernel
def _sum_column_hashes(row_offsets: Ints, columns: Ints, hashes: Keys) -> None:
    for row in range(len(hashes)):
        total = np.uint64(0)
        for column in columns[row_offsets[row] : row_offsets[row + 1]]:
            total += finalize_hash(np.uint64(column + 1))
        hashes[row] = total
