"""Bottom-k MinHash sketches of each text's set of word bigrams, without numbers.

A sketch holds the whole set of a short text, so short texts are compared exactly.
"""

from typing import NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys
from textcls_spark.runtime.jit import inner_kernel, kernel
from textcls_spark.text.hashing import GOLDEN_GAMMA, finalize_hash, update_hash
from textcls_spark.text.shingles import ContentWords, is_number, select_content_words
from textcls_spark.text.terms import Words

SKETCH_SIZE = 32
EMPTY_SLOT = 0xFFFFFFFF
MIN_SHINGLED_WORDS = 6  # every word of a shorter text matters, so the text is a single element
MIN_MASKED_WORDS = 3  # a text with this many other words ignores its serial numbers
MIN_SERIAL_LENGTH = 5  # characters; a shorter number may be a rating or a model


class Sketches(NamedTuple):
    values: Ints  # (n_rows, SKETCH_SIZE) uint32, ascending and padded with EMPTY_SLOT
    shingle_counts: Ints  # (n_rows,) with repetitions; 0 for a text without words


def compute_sketches(words: Words) -> Sketches:
    row_count = len(words.row_ends)
    values = np.full((row_count, SKETCH_SIZE), EMPTY_SLOT, np.uint32)
    sketches = Sketches(values, np.zeros(row_count, np.int32))
    sketch_rows(words, select_content_words(words), *sketches)
    return sketches


def concatenate_sketches(parts: list[Sketches]) -> Sketches:
    return Sketches(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def sketch_rows(words: Words, content: ContentWords, values: Ints, shingle_counts: Ints) -> None:
    start = content_start = 0
    for row in range(len(values)):
        end, content_end = words.row_ends[row], content.row_ends[row]
        content_count = content_end - content_start
        is_numeric = 2 * content_count < end - start  # then the numbers are the content
        if is_numeric and end - start >= MIN_SHINGLED_WORDS:
            shingle_counts[row] = insert_bigrams(words.hashes, start, end, values[row])
        elif content_count >= MIN_SHINGLED_WORDS:
            shingle_counts[row] = insert_bigrams(
                content.hashes, content_start, content_end, values[row]
            )
        elif end > start:
            # Two 32-bit values, because millions of short texts would collide on one.
            text_hash = hash_short_text(words, start, end, content_count >= MIN_MASKED_WORDS)
            insert_value(values[row], np.uint32(text_hash >> np.uint64(33)))
            insert_value(values[row], np.uint32(text_hash & np.uint64(0x7FFFFFFF)))
            shingle_counts[row] = 1
        start, content_start = end, content_end


@inner_kernel
def hash_short_text(words: Words, start: int, end: int, ignore_serials: bool) -> np.uint64:
    state = GOLDEN_GAMMA
    for word in range(start, end):
        first, stop = int(words.starts[word]), int(words.ends[word])
        is_serial = stop - first >= MIN_SERIAL_LENGTH and is_number(words.codes, first, stop)
        if not (ignore_serials and is_serial):
            state = update_hash(state, words.hashes[word])
    return finalize_hash(state)


@inner_kernel
def insert_bigrams(hashes: Keys, start: int, end: int, sketch: Ints) -> int:
    for i in range(start, end - 1):
        state = (hashes[np.uintp(i)] * GOLDEN_GAMMA + hashes[np.uintp(i + 1)]) * GOLDEN_GAMMA
        value = np.uint32(state >> np.uint64(32))
        if value < sketch[SKETCH_SIZE - 1]:
            insert_value(sketch, value)
    return end - start - 1


@inner_kernel
def insert_value(sketch: Ints, value: np.uint32) -> None:
    """Insert ``value`` into the sorted ``sketch`` unless it is present, dropping the largest."""
    match_count = 0
    for i in range(SKETCH_SIZE):
        match_count += int(sketch[i] == value)
    if match_count == 0:
        for i in range(SKETCH_SIZE - 1, 0, -1):  # branch-free, so that LLVM vectorizes it
            sketch[i] = min(sketch[i], max(sketch[i - 1], value))
        sketch[0] = min(sketch[0], value)


@inner_kernel
def count_overlap(left: Ints, right: Ints) -> tuple[int, int, int]:
    """Count the shared, left-only and right-only values in the range that both sketches cover."""
    i = j = shared_count = 0
    while i < SKETCH_SIZE and j < SKETCH_SIZE and min(left[i], right[j]) != EMPTY_SLOT:
        left_value, right_value = left[i], right[j]
        shared_count += int(left_value == right_value)
        i += int(left_value <= right_value)
        j += int(right_value <= left_value)
    return shared_count, i - shared_count, j - shared_count
