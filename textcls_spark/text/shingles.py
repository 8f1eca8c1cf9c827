"""Word shingles: hashes of consecutive words, which ignore the numbers between them."""

from typing import NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys
from textcls_spark.runtime.jit import inner_kernel, kernel
from textcls_spark.text.characters import CLASS_SHIFT, DIGIT
from textcls_spark.text.hashing import GOLDEN_GAMMA
from textcls_spark.text.terms import Words

IDENTIFIER_DIGITS = 4  # a word that ends in this many digits is a number, such as wx20481


class ContentWords(NamedTuple):
    """The words that are not numbers."""

    hashes: Keys
    word_indices: Ints  # into the arrays of ``Words``
    row_ends: Ints  # offsets into ``hashes``


def select_content_words(words: Words) -> ContentWords:
    hashes, indices = np.empty_like(words.hashes), np.empty(len(words.hashes), np.int32)
    row_ends = np.empty(len(words.row_ends), np.int64)
    count = copy_content_words(words, hashes, indices, row_ends)
    return ContentWords(hashes[:count], indices[:count], row_ends)


@inner_kernel
def is_number(codes: Ints, start: int, end: int) -> bool:
    if codes[np.uintp(start)] >> CLASS_SHIFT == DIGIT:
        return True
    if codes[np.uintp(end - 1)] >> CLASS_SHIFT != DIGIT or end - start <= IDENTIFIER_DIGITS:
        return False
    digit_count = 0
    for i in range(end - IDENTIFIER_DIGITS, end):
        digit_count += int(codes[np.uintp(i)] >> CLASS_SHIFT == DIGIT)
    return digit_count == IDENTIFIER_DIGITS


@kernel
def copy_content_words(words: Words, hashes: Keys, indices: Ints, row_ends: Ints) -> int:
    codes, starts, ends, word_hashes, word_row_ends = words
    count = row_start = 0
    for row in range(len(row_ends)):
        for word in range(row_start, word_row_ends[row]):
            hashes[np.uintp(count)], indices[np.uintp(count)] = word_hashes[np.uintp(word)], word
            count += 1 - int(
                is_number(codes, int(starts[np.uintp(word)]), int(ends[np.uintp(word)]))
            )
        row_ends[row], row_start = count, word_row_ends[row]
    return count


def hash_shingles(hashes: Keys, width: int) -> Keys:
    """Return the polynomial hash of the ``width`` words from each index on, ``(n_words,)``.

    Row boundaries are ignored, so the last ``width - 1`` values of each row are meaningless.
    Models store these hashes, so changing their computation changes the model format.
    """
    shingles = hashes.copy()
    for offset in range(1, width):
        shingles *= GOLDEN_GAMMA
        shingles[:-offset] += hashes[offset:]
    return shingles
