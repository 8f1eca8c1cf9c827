"""The part of the corpus interface that needs no RDD, for Spark Connect: frame to frame."""

import pickle
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Generic, NoReturn

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from textcls_spark.engine.corpus import B, Corpus, T
from textcls_spark.engine.session import is_connect_session
from textcls_spark.engine.spark import SparkEngine, add_partition_index, conform_batch
from textcls_spark.engine.worker import Step, run_frame_steps
from textcls_spark.errors import InputError


class ClosureValue(Generic[T]):
    """Has the ``value`` of a broadcast, but is serialized with the function that uses it."""

    def __init__(self, value: T) -> None:
        self._payload = cloudpickle.dumps(value)

    @cached_property
    def value(self) -> T:
        value: T = pickle.loads(self._payload)
        return value


def share_value(session: SparkSession, value: object) -> Any:
    """Return a handle whose ``value`` executors can read. Spark Connect has no broadcasts."""
    if is_connect_session(session):
        return ClosureValue(value)
    return session.sparkContext.broadcast(value)


def _raise_unsupported(*args: Any, **kwargs: Any) -> NoReturn:
    raise InputError(
        "On Spark Connect, textcls can train, transform, register, and label from one table or "
        "DataFrame to a table. For this call, pass frame.toArrow() and a local output, or use a "
        "classic session."
    )


class ConnectEngine(SparkEngine):
    @property
    def description(self) -> str:
        return f"Spark Connect {self.session.version}"

    cores = property(_raise_unsupported)
    parallelize = write_parquet = _raise_unsupported

    def read_batches(self, frame: DataFrame) -> Corpus[pa.RecordBatch]:
        return ConnectCorpus(frame)

    def to_frame(self, corpus: Corpus[pa.RecordBatch], schema: pa.Schema) -> DataFrame:
        conformed = corpus.map(conform_batch, schema)
        assert isinstance(conformed, ConnectCorpus)
        return add_partition_index(conformed.frame).mapInArrow(
            partial(run_frame_steps, share_value(self.session, conformed.steps)),
            from_arrow_schema(schema),
        )


class ConnectCorpus(Corpus[B]):
    """A DataFrame with pending steps, which only ``ConnectEngine.to_frame`` can run."""

    def __init__(self, frame: DataFrame, steps: tuple[Step, ...] = ()) -> None:
        self.frame, self.steps = frame, steps

    def map_partitions(self, fn: Callable[..., Iterable[T]], *broadcast_values: Any) -> Corpus[T]:
        return ConnectCorpus(self.frame, (*self.steps, (fn, broadcast_values)))

    map_reduce = shuffle = union = get_partition_count = coalesce = _raise_unsupported
    cache = unpersist = __iter__ = _raise_unsupported
