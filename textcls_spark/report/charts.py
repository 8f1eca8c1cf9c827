"""Chart geometry, in percent of the plot area. The templates render it as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from textcls_spark.schemas.gate import ScoreInterval

MIN_TREND_SPAN = 0.1


class Axis(NamedTuple):
    ticks: list[float]

    @classmethod
    def from_range(cls, low: float, high: float) -> "Axis":
        """Cover the range in about five steps of 1, 2 or 5 times a power of ten."""
        span = high - low or 1
        unit = 10 ** math.floor(math.log10(span / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) < 5.001)
        first, last = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
        return cls([round(index * step, 9) for index in range(first, max(last, first + 1) + 1)])

    def to_position(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


class LineChart(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    points: str  # the ``points`` attribute of an SVG polyline


def build_precision_chart(coverage: Sequence[float], precision: Sequence[float]) -> LineChart:
    """The y axis spans at least 0.9 to 1, so that small variations are not exaggerated."""
    x_axis, y_axis = Axis.from_range(0, 1), Axis.from_range(min(*precision, 0.9), 1)
    points = (
        f"{x_axis.to_position(x)},{100 - y_axis.to_position(y):.2f}"
        for x, y in sorted(zip(coverage, precision, strict=True))
    )
    return LineChart(x_axis, y_axis, " ".join(points))


class TrendChart(NamedTuple):
    ticks: list[tuple[float, float]]  # value and y
    points: list[tuple[int, float, float]]  # index of the night, x and y
    error_bars: list[tuple[float, float, float]]  # x, and y of each bound


def build_trend_chart(
    values: Sequence[float | None], intervals: Sequence[ScoreInterval | None] = ()
) -> TrendChart | None:
    """Return None if every value is None. The y axis starts at 0, so that noise looks small."""
    known = {index: value for index, value in enumerate(values) if value is not None}
    bounds = {index: (item["low"], item["high"]) for index, item in enumerate(intervals) if item}
    if not known:
        return None
    maximum = max(MIN_TREND_SPAN, *known.values(), *(high for _, high in bounds.values()))
    x_axis, y_axis = Axis([0, max(len(values) - 1, 1)]), Axis.from_range(0, maximum)

    def to_y(value: float) -> float:
        return round(100 - y_axis.to_position(value), 2)

    top = y_axis.ticks[-1]
    return TrendChart(
        [(tick, to_y(tick)) for tick in (0, top / 2, top)],
        [(index, x_axis.to_position(index), to_y(value)) for index, value in known.items()],
        [
            (x_axis.to_position(index), to_y(low), to_y(high))
            for index, (low, high) in bounds.items()
        ],
    )


def build_histogram_path(counts: Sequence[int], max_count: int) -> str:
    """Return the SVG path of equal-width bars, scaled so that ``max_count`` is the full height."""
    segments = (
        f"V{100 - 100 * count / (max_count or 1):.1f}H{100 * bin_number / len(counts):.1f}"
        for bin_number, count in enumerate(counts, 1)
    )
    return f"M0,100{''.join(segments)}V100Z"


def compute_log_ticks(log_edges: Sequence[float]) -> list[tuple[str, float]]:
    """Return the label and position of each power of ten within the natural-log ``log_edges``."""
    axis = Axis([log_edges[0] / math.log(10), log_edges[-1] / math.log(10)])
    exponents = range(math.ceil(axis.ticks[0]), math.floor(axis.ticks[-1]) + 1)
    return [(f"{10.0**exponent:g}", axis.to_position(exponent)) for exponent in exponents]
