"""Exceptions whose messages are shown to the user."""

from collections.abc import Sequence


class TextclsError(Exception):
    """A failure with a known cause. The message is one line: the cause, then the fix."""

    exit_status = 1


class InputError(TextclsError, ValueError):
    """Invalid input data or configuration."""

    exit_status = 2


class MissingRandomRowsError(InputError):
    """The request needs labeled rows that were drawn at random. ``suggest --random`` draws them."""


def format_names(names: Sequence[str], limit: int = 30) -> str:
    """List the first ``limit`` of ``names`` for a message, and count the others."""
    omitted_count = len(names) - limit
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(map(repr, names[:limit])) + suffix
