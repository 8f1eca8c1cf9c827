"""A uniform sample of the rows that a nightly run labels, and their count, from one pass."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textcls_spark.data.batches import find_usable_rows
from textcls_spark.data.deduplication import sample_rows
from textcls_spark.engine.corpus import Engine, compute_partition_quota, tree_reduce
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.io.readers.base import Input
from textcls_spark.io.readers.combined import CombinedInput
from textcls_spark.io.readers.files import FileInput
from textcls_spark.io.schema import STANDARD_SCHEMA
from textcls_spark.report.builder import SAMPLE_ROWS
from textcls_spark.runtime.array_types import Floats


class InputSample(NamedTuple):
    rows: pa.RecordBatch  # usable rows in random order, with their duplicates
    row_count: int  # of the input, without empty texts; extrapolated if only some files were read

    def get_distinct_rows(self, seed: int) -> pa.RecordBatch:
        return sample_rows(LocalCorpus.from_blocks([self.rows]), SAMPLE_ROWS, seed)


class _PartialSample(NamedTuple):
    priorities: Floats
    rows: pa.RecordBatch
    row_count: int


def sample_input_rows(data: Input | None, engine: Engine, seed: int) -> InputSample:
    if data is None:
        return InputSample(pa.RecordBatch.from_pylist([], STANDARD_SCHEMA), 0)
    subset = data.sample_files()
    batches = subset.read_batches(engine)
    quota = compute_partition_quota(SAMPLE_ROWS, batches.get_partition_count())
    sample = batches.map_partitions(_sample_partition, quota, seed).map_reduce(
        lambda sample: sample, partial(_merge_samples, size=SAMPLE_ROWS)
    )
    scale = (_count_bytes(data) + 1) / (_count_bytes(subset) + 1)
    return InputSample(sample.rows, round(scale * sample.row_count))


def _count_bytes(data: Input) -> int:
    if isinstance(data, CombinedInput):
        return sum(map(_count_bytes, data.inputs))
    return sum(file.size for file in data.files) if isinstance(data, FileInput) else 0


def _sample_partition(
    index: int, batches: Iterable[pa.RecordBatch], size: int, seed: int
) -> Iterator[_PartialSample]:
    rng = np.random.default_rng([seed, index])

    def sample_batch(batch: pa.RecordBatch) -> _PartialSample:
        rows = batch.select(STANDARD_SCHEMA.names).filter(find_usable_rows(batch))
        row_count = len(rows) + len(batch) - batch["rejected"].null_count
        return _take_first(_PartialSample(rng.random(len(rows)), rows, row_count), size)

    yield from tree_reduce(map(sample_batch, batches), partial(_merge_samples, size=size))


def _merge_samples(left: _PartialSample, right: _PartialSample, size: int) -> _PartialSample:
    rows = pa.concat_batches([left.rows, right.rows.cast(left.rows.schema)])
    priorities = np.append(left.priorities, right.priorities)
    return _take_first(_PartialSample(priorities, rows, left.row_count + right.row_count), size)


def _take_first(sample: _PartialSample, size: int) -> _PartialSample:
    order = np.argsort(sample.priorities)[:size]
    return _PartialSample(sample.priorities[order], sample.rows.take(order), sample.row_count)
