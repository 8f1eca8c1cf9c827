"""Batch size limits, and coalescing of small batches."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

BATCH_BYTES, BATCH_ROWS = 16 << 20, 100_000


def coalesce_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Concatenate consecutive small batches, and drop empty ones."""
    pending: list[pa.RecordBatch] = []
    byte_count = row_count = 0
    for batch in filter(len, batches):
        # Concatenation copies the data, so it stops at half of BATCH_BYTES.
        if pending and (
            byte_count + batch.nbytes > BATCH_BYTES // 2 or row_count + len(batch) > BATCH_ROWS
        ):
            yield _concatenate_batches(pending)
            pending, byte_count, row_count = [], 0, 0
        pending.append(batch)
        byte_count, row_count = byte_count + batch.nbytes, row_count + len(batch)
    if pending:
        yield _concatenate_batches(pending)


def _concatenate_batches(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
