"""Jinja filters that format values. The numeric filters render None as a dash."""

from collections.abc import Callable
from functools import partial


def format_percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def format_percentage_points(difference: float) -> str:
    text = f"{100 * difference:+.1f}"
    return "0.0" if float(text) == 0 else text.replace("-", "−")


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def format_heading(identifier: str) -> str:
    """Convert a key or a status to sentence case: ``off_topic`` becomes ``Off topic``."""
    return identifier[:1].upper() + identifier[1:].replace("_", " ")


def _format_optional(format_number: Callable[[float], str], value: float | None) -> str:
    # float() raises UndefinedError for a missing key, so only an explicit null becomes a dash.
    return "–" if value is None else format_number(float(value))


FILTERS: dict[str, Callable[..., str]] = {
    "percent": partial(_format_optional, format_percent),
    "percentage_points": partial(_format_optional, format_percentage_points),
    "duration": partial(_format_optional, format_duration),
    "integer": partial(_format_optional, "{:,.0f}".format),
    "two_decimals": partial(_format_optional, "{:.2f}".format),
    "three_decimals": partial(_format_optional, "{:.3f}".format),
    "heading": format_heading,
}
