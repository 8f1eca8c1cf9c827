"""Progress reporting on stderr: progress bars on a terminal, plain log lines otherwise."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

log = logging.getLogger("textcls")
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)
_timings: ContextVar[dict[str, float] | None] = ContextVar("timings", default=None)


@contextmanager
def configure_logging() -> Iterator[None]:
    """Within the context, write the log to stderr and, on a terminal, show progress bars."""
    if not sys.stderr.isatty():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        with _attach_handler(handler):
            yield
        return

    from rich.console import Console
    from rich.logging import RichHandler
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    rich_handler = RichHandler(
        console=console, show_level=False, show_path=False, log_time_format="%X"
    )
    token = _display.set(display)
    try:
        with display, _attach_handler(rich_handler):
            yield
    finally:
        _display.reset(token)


@contextmanager
def _attach_handler(handler: logging.Handler) -> Iterator[None]:
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def collect_timings() -> Iterator[dict[str, float]]:
    """Yield a dictionary that receives the seconds of each nested ``time_step``, by name."""
    parent_timings = _timings.get()
    timings: dict[str, float] = {}
    token = _timings.set(timings)
    try:
        yield timings
    finally:
        _timings.reset(token)
        if parent_timings is not None:
            parent_timings.update(timings)


@contextmanager
def time_step(name: str) -> Iterator[None]:
    """Show a progress bar for step ``name``, then log and record its duration."""
    start_time = time.perf_counter()
    with show_progress_bar(name):
        yield
    seconds = time.perf_counter() - start_time
    log.info("%s: %.1f s", name, seconds)
    if (timings := _timings.get()) is not None:
        timings[name] = round(timings.get(name, 0) + seconds, 2)


@contextmanager
def mute_nested_steps() -> Iterator[None]:
    """Neither log nor record the steps inside the block. Warnings still pass."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    token = _timings.set(None)
    log.addFilter(is_warning)
    try:
        yield
    finally:
        log.removeFilter(is_warning)
        _timings.reset(token)


class ProgressBar:
    """One bar of the progress display. It is a no-op if there is no terminal."""

    def __init__(self, name: str, total: int | None) -> None:
        self.display = _display.get()
        if self.display:
            self.task_id = self.display.add_task(name, total=total)

    def update(self, completed: int, total: int | None = None) -> None:
        if self.display:
            self.display.update(self.task_id, completed=completed, total=total)


@contextmanager
def show_progress_bar(name: str, total: int | None = None) -> Iterator[ProgressBar]:
    progress_bar = ProgressBar(name, total)
    try:
        yield progress_bar
    finally:
        if progress_bar.display:
            progress_bar.display.remove_task(progress_bar.task_id)


def track_progress(items: Iterable[T], name: str, total: int) -> Iterator[T]:
    """Yield ``items``, advancing a progress bar after each one."""
    with show_progress_bar(name, total) as progress_bar:
        for completed, item in enumerate(items, 1):
            yield item
            progress_bar.update(completed)
