"""SIMD and branch-free primitives for kernels, with their reference semantics in Python.

A *vector* is ``LANES`` float32 values that the CPU processes at once. LLVM auto-vectorizes only
long loops, and a loop over a row of 9 classes or 12 topics is too short.
"""

import struct
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.runtime.jit.constants import LANES
from textcls_spark.runtime.jit.numba_compat import NumbaCallable

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def allocate_aligned(row_count: int) -> Floats:
    """Return float32 zeros of shape (row_count, LANES), each row aligned to one cache line."""
    buffer = np.zeros((row_count + 1) * LANES, np.float32)
    offset = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[offset : offset + row_count * LANES].reshape(row_count, LANES)


class Primitive(NumbaCallable):
    """Calls ``function`` when interpreted, and the same-named ``llvm`` intrinsic when compiled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)

    def get_compiled_function(self) -> Any:
        from textcls_spark.runtime.jit import llvm

        return getattr(llvm, self.function.__name__)


def primitive(function: F) -> F:
    return cast(F, Primitive(function))


@primitive
def select(condition: Any, if_true: T, if_false: T) -> T:
    """Select a value with a conditional move, for a ``condition`` that is hard to predict."""
    return if_true if condition else if_false


@primitive
def count_set_bits(mask: np.uint64) -> int:
    return int(mask).bit_count()


@primitive
def count_trailing_zeros(mask: np.uint64) -> int:
    """Return the index of the lowest set bit, or 64 if ``mask`` is 0."""
    return count_set_bits(~mask & mask - np.uint64(1))


@primitive
def load_int64(data: Ints, offset: int) -> int:
    """Return the 8 bytes of the uint8 ``data`` from ``offset`` on, as a little-endian integer."""
    return int(struct.unpack_from("<q", data.data, offset)[0])


@primitive
def prefetch(array: NDArray[Any], index: int) -> None:
    """Start loading ``array[index]``, of a C-contiguous ``array``, into the CPU cache."""


@primitive
def zeros() -> Floats:
    return np.zeros(LANES, np.float32)


@primitive
def load(table: Floats, row: int, column: int) -> Floats:
    """Return ``table[row, column : column + LANES]``, zero-padded past the end of the row."""
    vector, values = zeros(), table[row, column : column + LANES]
    vector[: len(values)] = values
    return vector


@primitive
def store(table: Floats, row: int, column: int, vector: Floats) -> None:
    """Write ``vector`` to ``table[row]`` from ``column`` on, truncated at the end of the row."""
    table[row, column : column + LANES] = vector[: table.shape[1] - column]


@primitive
def horizontal_sum(vector: Floats) -> np.float32:
    return np.float32(vector.sum())
