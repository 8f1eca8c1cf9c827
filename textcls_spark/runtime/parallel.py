"""A thread pool for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CPU_COUNT = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)


def parallel_map(fn: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Apply ``fn`` on ``CPU_COUNT`` threads, in order, at most ``CPU_COUNT`` items ahead."""
    with ThreadPoolExecutor(CPU_COUNT) as executor:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(executor.submit(fn, item))
            if len(pending) > CPU_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
