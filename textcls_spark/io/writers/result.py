"""Row counts, value counts and file names of a written output."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa

from textcls_spark.data.batches import count_values
from textcls_spark.schemas.output import OutputManifest, WriteSummary

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class WriteResult:
    row_count: int = 0
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # by column; excludes nulls
    files: tuple[str, ...] = ()
    resumed_parts: int = 0  # parts reused from a previous run

    def __add__(self, other: "WriteResult") -> "WriteResult":
        counts = {
            name: self.counts.get(name, Counter()) + other.counts.get(name, Counter())
            for name in self.counts | other.counts
        }
        files, resumed_parts = self.files + other.files, self.resumed_parts + other.resumed_parts
        return WriteResult(self.row_count + other.row_count, counts, files, resumed_parts)

    @staticmethod
    def from_batch(batch: pa.RecordBatch, count_by: Sequence[str]) -> "WriteResult":
        return WriteResult(len(batch), {name: count_values(batch[name]) for name in count_by})

    @staticmethod
    def from_frame(frame: "DataFrame", count_by: Sequence[str]) -> "WriteResult":
        """Count the rows that Spark wrote. Accumulators would count a retried task twice."""
        counts = {name: Counter[str]() for name in count_by}
        is_list = {item.name: item.dataType.typeName() == "array" for item in frame.schema}
        columns = (
            frame[name].cast("array<string>" if is_list[name] else "string") for name in count_by
        )
        groups = frame.groupBy(*columns).count().collect()
        for *values, row_count in groups:
            for name, value in zip(count_by, values, strict=True):
                for item in [] if value is None else value if is_list[name] else [value]:
                    counts[name][item] += row_count
        return WriteResult(sum(group[-1] for group in groups), counts)

    def to_summary(self) -> WriteSummary:
        return {"rows": self.row_count, "counts": self.counts, "files": self.files}

    def to_manifest(self, key: str | None) -> OutputManifest:
        return {"key": key, "rows": self.row_count, "counts": self.counts, "files": self.files}

    @staticmethod
    def from_summary(summary: WriteSummary) -> "WriteResult":
        counts = {name: Counter(values) for name, values in summary["counts"].items()}
        return WriteResult(summary["rows"], counts, tuple(summary["files"]), resumed_parts=1)
