"""Distributed sort by range partitioning. No process holds more than one partition."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcls_spark.data.batches import BatchCorpus
from textcls_spark.runtime.array_types import Keys

RANK_COLUMN = "_rank"
RANK_SAMPLE_SIZE = 10_000  # the sample's quantiles are the split points
BATCH_ROWS = 10_000


def sort_by_rank(rows: BatchCorpus, row_count: int) -> BatchCorpus:
    """Sort by the unsigned ``RANK_COLUMN``, then by label and id, and drop ``RANK_COLUMN``."""
    stride = row_count // RANK_SAMPLE_SIZE + 1
    rank_sample = np.sort(
        rows.map_reduce(lambda batch: batch[RANK_COLUMN].to_numpy()[::stride], np.append)
    )
    partitions = rows.shuffle(partial(_partition_batch, rank_sample), list.__add__)
    return partitions.flat_map(_sort_partition)


def _partition_batch(
    rank_sample: Keys, batch: pa.RecordBatch, partition_count: int
) -> list[list[pa.RecordBatch]]:
    split_points = rank_sample[np.arange(1, partition_count) * len(rank_sample) // partition_count]
    partition_ids = np.searchsorted(split_points, batch[RANK_COLUMN].to_numpy())
    return [[batch.filter(partition_ids == index)] for index in range(partition_count)]


def _sort_partition(batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    batch = pa.concat_batches(batches)
    tiebreakers = [name for name in ("label", "id") if name in batch.schema.names]
    order = pc.sort_indices(batch, [(name, "ascending") for name in (RANK_COLUMN, *tiebreakers)])
    batch = batch.drop_columns(RANK_COLUMN)
    for start in range(0, max(len(batch), 1), BATCH_ROWS):
        yield batch.take(order[start : start + BATCH_ROWS])
