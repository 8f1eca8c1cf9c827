"""Count an input's rejected rows, and enforce ``read.max_rejected_share``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from textcls_spark.data.batches import count_values, find_usable_rows
from textcls_spark.errors import InputError
from textcls_spark.runtime.progress import log
from textcls_spark.schemas.inputs import RejectedRows

UNDECODABLE_REASON = "does not decode (see --encoding)"
MAX_EXAMPLES = 20
MIN_REJECTED_ROWS_ALLOWED = 10  # a share is too noisy a limit for a small input


@dataclass(frozen=True)
class RowCounts:
    row_count: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    examples: tuple[str, ...] = ()  # "id (reason)" of the first MAX_EXAMPLES rejected rows
    empty_count: int = 0  # rows without a text that are not rejected

    @staticmethod
    def from_batch(batch: pa.RecordBatch) -> "RowCounts":
        rejected = batch.select(["id", "rejected"]).filter(batch["rejected"].is_valid())
        examples = (
            f"{row['id']} ({row['rejected']})" for row in rejected[:MAX_EXAMPLES].to_pylist()
        )
        empty_count = len(batch) - len(rejected) - int(find_usable_rows(batch).sum())
        return RowCounts(
            len(batch), count_values(rejected["rejected"]), tuple(examples), empty_count
        )

    def __add__(self, other: "RowCounts") -> "RowCounts":
        examples = (self.examples + other.examples)[:MAX_EXAMPLES]
        return RowCounts(
            self.row_count + other.row_count,
            self.rejected + other.rejected,
            examples,
            self.empty_count + other.empty_count,
        )

    def check_and_log(self, input_name: str, max_rejected_share: float) -> RejectedRows:
        """Raise ``InputError`` above ``max_rejected_share``; otherwise log the rejected rows."""
        check_rejected_share(
            input_name, self.row_count, self.rejected, max_rejected_share, self.examples
        )
        if self.rejected:
            log.warning(
                "Rejected %d of %d %s rows: %s",
                *(self.rejected.total(), self.row_count, input_name, ", ".join(self.examples)),
            )
        return {
            "rows": self.row_count,
            "rejected": dict(self.rejected),
            "examples": [*self.examples],
        }


def check_rejected_share(
    input_name: str,
    row_count: int,
    rejected: Counter[str],
    max_share: float,
    examples: Sequence[str] = (),
) -> None:
    min_allowed = min(MIN_REJECTED_ROWS_ALLOWED, row_count - 1) if max_share else 0
    if rejected.total() > max(max_share * row_count, min_allowed):
        reason, _ = rejected.most_common(1)[0]
        first_rows = f" The first: {', '.join(examples[:3])}." if examples else ""
        fix = (
            "Name the encoding, as in --encoding gb18030"
            if reason == UNDECODABLE_REASON
            else "Repair the input"
        )
        raise InputError(
            f"{rejected.total():,} of {row_count:,} {input_name} rows were rejected, "
            f"mostly for: {reason}.{first_rows} "
            f"{fix}, or raise read.max_rejected_share from {max_share:g}."
        )
