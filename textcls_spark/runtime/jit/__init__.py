"""Kernels (Python functions compiled by numba) and the SIMD primitives that they can call."""

from textcls_spark.runtime.jit.constants import LANES
from textcls_spark.runtime.jit.kernels import inner_kernel, interpret_kernels, kernel
from textcls_spark.runtime.jit.primitives import (
    allocate_aligned,
    count_set_bits,
    count_trailing_zeros,
    horizontal_sum,
    load,
    load_int64,
    prefetch,
    select,
    store,
    zeros,
)

__all__ = [
    "LANES",
    "allocate_aligned",
    "count_set_bits",
    "count_trailing_zeros",
    "horizontal_sum",
    "inner_kernel",
    "interpret_kernels",
    "kernel",
    "load",
    "load_int64",
    "prefetch",
    "select",
    "store",
    "zeros",
]
