"""Seeded 64-bit text hashes, and the mixing functions that term hashes also use."""

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys
from textcls_spark.runtime.jit import inner_kernel, kernel
from textcls_spark.text.buffers import Texts, to_utf8

# Constants of the SplitMix64 generator.
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def hash_texts(texts: Texts, seed: int) -> Keys:
    """Return a platform-independent hash of each text's bytes. Null hashes like an empty text."""
    text = to_utf8(texts)
    hashes = np.empty(len(text.starts), np.uint64)
    hash_rows(*text, np.uint64(seed), hashes)
    return hashes


@inner_kernel
def update_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    """Combine ``value`` into ``state``: fast and bijective, but needs ``finalize_hash`` after."""
    state = (state ^ value) * FIRST_MULTIPLIER
    return state ^ state >> np.uint64(29)


@inner_kernel
def finalize_hash(state: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finalizer, so that each input bit affects every output bit."""
    state = (state ^ state >> np.uint64(30)) * FIRST_MULTIPLIER
    state = (state ^ state >> np.uint64(27)) * SECOND_MULTIPLIER
    return state ^ state >> np.uint64(31)


@inner_kernel
def read_little_endian(data: Ints, start: int, byte_count: int) -> np.uint64:
    value = np.uint64(0)
    for i in range(byte_count):
        value |= np.uint64(data[np.uint64(start + i)]) << np.uint64(8 * i)
    return value


@kernel
def hash_rows(data: Ints, starts: Ints, ends: Ints, seed: np.uint64, hashes: Keys) -> None:
    for row in range(len(starts)):
        length = ends[row] - starts[row]
        tail_start = ends[row] - length % 8
        state = finalize_hash(finalize_hash(seed + GOLDEN_GAMMA) + np.uint64(length))
        for i in range(starts[row], tail_start, 8):
            state = update_hash(state, finalize_hash(read_little_endian(data, i, 8)))
        hashes[row] = finalize_hash(state ^ read_little_endian(data, tail_start, length % 8))
