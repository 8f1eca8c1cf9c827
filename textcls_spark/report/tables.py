"""Compute the table rows that the templates cannot read directly from the report."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any

from textcls_spark.schemas.inputs import InputRows
from textcls_spark.schemas.learning import FitRecord, LoopHistory
from textcls_spark.schemas.report import Change, CurvePoint, TrendPoint

TARGET_PRECISIONS = (0.8, 0.9, 0.95, 0.99)
MAX_CLASS_TRENDS = 12


def select_operating_points(points: list[CurvePoint]) -> list[CurvePoint]:
    """Return the point of maximum coverage overall, then for each reachable target precision."""
    get_coverage = itemgetter("coverage")
    selected = [max(points, key=get_coverage)]
    for target in TARGET_PRECISIONS:
        feasible = [point for point in points if point["precision"] >= target]
        if feasible and (best := max(feasible, key=get_coverage)) not in selected:
            selected.append(best)
    return selected


def sort_by_absolute_change(changes: dict[str, Change]) -> list[tuple[str, Change]]:
    """Return the items of ``changes``, largest change first."""
    return sorted(changes.items(), key=lambda item: -abs(item[1]["after"] - item[1]["before"]))


def list_class_trends(trend: list[TrendPoint]) -> list[tuple[str, list[float | None]]]:
    """Return the nightly shares of the latest classes, by descending range."""
    nights = [{} if point["outcome"] == "bad_input" else point["class_shares"] for point in trend]

    def compute_range(name: str) -> float:
        shares = [night[name] for night in nights if name in night]
        return max(shares) - min(shares)

    names = sorted(next(filter(None, reversed(nights)), ()), key=compute_range, reverse=True)
    return [(name, [night.get(name) for night in nights]) for name in names[:MAX_CLASS_TRENDS]]


def list_self_training_loops(fit: FitRecord) -> list[LoopHistory]:
    """Return the loops that ran at least one round, including transfer loops, sorted by name."""
    transfer_loops = fit["transfer"].get("loops", []) if "transfer" in fit else []
    loops = [loop for loop in [*fit.get("loops", []), *transfer_loops] if loop["changed"]]
    return sorted(loops, key=lambda loop: loop.get("name", "").lower())


def flatten_settings(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each non-null setting under the dotted name that ``--set`` accepts."""
    for name, value in section.items():
        if isinstance(value, dict):
            yield from flatten_settings(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value


def build_row_count_table(inputs: Iterable[InputRows]) -> list[tuple[str, list[int]]]:
    """Return rows read, each exclusion reason that occurred, and rows used, by input."""
    columns = [
        {name: count for name, count in input_rows.items() if isinstance(count, int)}
        | {f"rejected: {reason}": count for reason, count in input_rows["rejected"].items()}
        for input_rows in inputs
    ]
    nonzero = dict.fromkeys(name for column in columns for name, count in column.items() if count)
    reasons = [name for name in nonzero if name not in ("rows", "used")]
    return [
        ("read", [column["rows"] for column in columns]),
        *((reason, [column.get(reason, 0) for column in columns]) for reason in reasons),
        ("used", [column["used"] for column in columns]),
    ]
