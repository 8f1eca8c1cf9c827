"""Per-character segmentation tags, and their conversion to the offsets of words."""

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys
from textcls_spark.runtime.jit import count_set_bits, count_trailing_zeros, inner_kernel, kernel

DROPPED, BEGINS, CONTINUES = range(3)

GROUP_SIZE = 8  # tags that are read at once, as one little-endian uint64
BLOCK_SIZE = 64  # tags that are packed into one bit mask
BATCH_SIZE = 8  # offsets that are written without a branch
LOW_BITS = np.uint64(0x0101010101010101)  # bit 0 of each tag in a group
PACKING_MULTIPLIER = np.uint64(0x0102040810204080)  # moves those bits into the top byte
ONE = np.uint64(1)


def allocate_tags(length: int) -> Ints:
    """Return ``DROPPED`` tags: ``length`` rounded up to whole blocks, with two groups to spare."""
    return np.zeros(((length + 2 * GROUP_SIZE) // BLOCK_SIZE + 1) * BLOCK_SIZE, np.uint8)


def find_word_spans(tags: Ints) -> tuple[Ints, Ints]:
    """Return the start and end offsets of the words in ``tags``, from ``allocate_tags``."""
    word_count = np.count_nonzero(tags == BEGINS)
    starts, ends = np.empty((2, word_count + BATCH_SIZE), np.uint32)
    write_word_spans(tags.view("<u8"), starts, ends)
    return starts[:word_count], ends[:word_count]


@kernel
def write_word_spans(tag_groups: Keys, starts: Ints, ends: Ints) -> None:
    start_count = end_count = 0
    carry = np.uint64(0)  # 1 if the previous block ends inside a word
    for block in range(len(tag_groups) * GROUP_SIZE // BLOCK_SIZE):
        begins = continues = np.uint64(0)
        for group in range(BLOCK_SIZE // GROUP_SIZE):
            tags = tag_groups[np.uintp(block * (BLOCK_SIZE // GROUP_SIZE) + group)]
            begins |= pack_low_bits(tags) << np.uint64(GROUP_SIZE * group)
            continues |= pack_low_bits(tags >> ONE) << np.uint64(GROUP_SIZE * group)
        in_word = begins | continues
        follows_word = (in_word << ONE | carry) & ~continues
        carry = in_word >> np.uint64(BLOCK_SIZE - 1)
        start_count = append_bit_positions(begins, block * BLOCK_SIZE, starts, start_count)
        end_count = append_bit_positions(follows_word, block * BLOCK_SIZE, ends, end_count)


@inner_kernel
def pack_low_bits(tags: np.uint64) -> np.uint64:
    return (tags & LOW_BITS) * PACKING_MULTIPLIER >> np.uint64(56)


@inner_kernel
def append_bit_positions(mask: np.uint64, offset: int, positions: Ints, count: int) -> int:
    """Append ``offset`` plus the index of each set bit to ``positions``; return the new ``count``.

    Up to ``BATCH_SIZE - 1`` more entries are overwritten, which makes the branch predictable.
    """
    new_count = count + count_set_bits(mask)
    while mask:
        for i in range(BATCH_SIZE):
            positions[np.uintp(count + i)] = offset + count_trailing_zeros(mask)
            mask &= mask - ONE
        count += BATCH_SIZE
    return new_count
