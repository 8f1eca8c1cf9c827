"""Terms (words, Han characters and word bigrams), each identified by a 64-bit hash.

Models store these hashes, so changing their computation changes the model format.
"""

from typing import NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Ints, Keys, Mask
from textcls_spark.runtime.jit import inner_kernel, kernel, select
from textcls_spark.text.characters import CLASS_SHIFT, CODE_POINT_MASK, HAN, decode_codes
from textcls_spark.text.hashing import GOLDEN_GAMMA, finalize_hash, update_hash

WORD, CHARACTER, BIGRAM = range(3)
KIND_SHIFT = np.uint64(62)  # the top two bits of a hash hold the term kind
MAX_WORD_LENGTH = 40  # in characters, and even; the term of a longer word is truncated
NEWLINE, SPACE = b"\n "


class Words(NamedTuple):
    """The words of several rows, as spans of ``codes``."""

    codes: Ints
    starts: Ints
    ends: Ints
    hashes: Keys
    row_ends: Ints  # offsets into the word arrays


class Terms(NamedTuple):
    """All term occurrences in several rows."""

    hashes: Keys
    source_indices: Ints  # index of the (first) word, or position of the character
    row_ends: Ints


def compute_word_hashes(codes: Ints, starts: Ints, ends: Ints) -> Keys:
    hashes = np.empty(len(starts), np.uint64)
    hash_words(codes, starts, ends, np.empty(len(starts), np.uint32), hashes)
    return hashes


def remove_words(words: Words, is_removed: Mask) -> Words:
    """Return the other words. The arrays of ``words`` are overwritten."""
    if not is_removed.any():
        return words
    count = compact_words(words, is_removed)
    codes, starts, ends, hashes, row_ends = words
    return Words(codes, starts[:count], ends[:count], hashes[:count], row_ends)


def extract_terms(words: Words, characters: bool, bigrams: bool) -> Terms:
    if not (characters or bigrams):
        return Terms(words.hashes, np.arange(len(words.hashes), dtype=np.uint32), words.row_ends)
    han_count = count_han_characters(words.codes) if characters else 0
    capacity = (1 + bigrams) * len(words.hashes) + han_count + 1
    terms = Terms(
        np.empty(capacity, np.uint64), np.empty(capacity, np.uint32), words.row_ends.copy()
    )
    term_count = write_terms(words, han_count > 0, bigrams, terms)
    return Terms(terms.hashes[:term_count], terms.source_indices[:term_count], terms.row_ends)


def encode_terms(words: Words, hashes: Keys, source_indices: Ints) -> bytes:
    """Return the terms as UTF-8, one per line. A space separates the words of a bigram."""
    output_codes = np.empty(len(hashes) * (2 * MAX_WORD_LENGTH + 2), np.uint32)
    return decode_codes(
        output_codes[: copy_term_codes(words, hashes, source_indices, output_codes)]
    ).encode()


@inner_kernel
def finalize_term_hash(state: np.uint64, kind: int) -> np.uint64:
    return finalize_hash(state) >> np.uint64(2) | np.uint64(kind) << KIND_SHIFT


@kernel
def hash_words(codes: Ints, starts: Ints, ends: Ints, pending_words: Ints, hashes: Keys) -> None:
    """Hash all words two characters at a time, because a loop over one word mispredicts its end.

    ``pending_words`` is a work buffer for the shrinking list of the words with characters left.
    """
    pending_count = 0
    for word in range(len(starts)):
        start, end = int(starts[word]), int(ends[word])
        second = select(end > start + 1, int(codes[np.uintp(start + 1)]) & CODE_POINT_MASK, 0)
        first_two = np.uint64(second << 32 | int(codes[np.uintp(start)]) & CODE_POINT_MASK)
        hashes[word] = update_hash(GOLDEN_GAMMA, first_two)
        pending_words[np.uintp(pending_count)] = word
        pending_count += int(end > start + 2)
    for offset in range(2, MAX_WORD_LENGTH, 2):
        previous_count, pending_count = pending_count, 0
        for pending in range(previous_count):
            index = pending_words[pending]
            i, end = int(starts[index]) + offset, int(ends[index])
            state = update_hash(hashes[index], np.uint64(codes[np.uintp(i)] & CODE_POINT_MASK))
            next_state = update_hash(state, np.uint64(codes[np.uintp(i + 1)] & CODE_POINT_MASK))
            hashes[index] = select(end > i + 1, next_state, state)
            pending_words[np.uintp(pending_count)] = index
            pending_count += int(end > i + 2)
    for word in range(len(starts)):
        hashes[word] = finalize_term_hash(hashes[word], WORD)


@kernel
def compact_words(words: Words, is_removed: Mask) -> int:
    _, starts, ends, hashes, row_ends = words
    count = row_start = 0
    for row in range(len(row_ends)):
        row_end = row_ends[row]
        for word in range(row_start, row_end):
            source, target = np.uintp(word), np.uintp(count)
            starts[target], ends[target] = starts[source], ends[source]
            hashes[target] = hashes[source]
            count += 1 - int(is_removed[source])
        row_ends[row], row_start = count, row_end
    return count


@kernel
def write_terms(words: Words, characters: bool, bigrams: bool, terms: Terms) -> int:
    """Write each row's words, bigrams and characters to ``terms``; return the term count."""
    codes, starts, ends, hashes, row_ends = words
    term_count = row_start = 0
    for row in range(len(row_ends)):
        row_end = row_ends[row]
        for word in range(row_start, row_end):
            term_count = append_term(terms, term_count, hashes[np.uintp(word)], word)
        for word in range(row_start, row_end - 1 if bigrams else row_start):
            state = update_hash(
                update_hash(GOLDEN_GAMMA, hashes[np.uintp(word)]), hashes[np.uintp(word + 1)]
            )
            term_count = append_term(terms, term_count, finalize_term_hash(state, BIGRAM), word)
        if characters:
            row_starts, row_word_ends = starts[row_start:row_end], ends[row_start:row_end]
            term_count = append_han_characters(codes, row_starts, row_word_ends, terms, term_count)
        terms.row_ends[row], row_start = term_count, row_end
    return term_count


@inner_kernel
def append_han_characters(
    codes: Ints, starts: Ints, ends: Ints, terms: Terms, term_count: int
) -> int:
    """Append a term for each Han character of the words; return the new ``term_count``."""
    positions, first_term = terms.source_indices, term_count
    for word in range(len(starts)):
        i, end = int(starts[word]), int(ends[word])
        while True:  # two characters at a time, so that most Chinese words take one iteration
            for position in (i, i + 1):
                positions[np.uintp(term_count)] = position
                is_han = codes[np.uintp(position)] >> CLASS_SHIFT == HAN
                term_count += int(is_han & (position < end))
            i += 2
            if i >= end:
                break
    for term in range(first_term, term_count):
        code_point = np.uint64(codes[positions[np.uintp(term)]] & CODE_POINT_MASK)
        terms.hashes[np.uintp(term)] = finalize_term_hash(GOLDEN_GAMMA + code_point, CHARACTER)
    return term_count


@kernel
def count_han_characters(codes: Ints) -> int:
    count = 0
    for i in range(len(codes)):
        count += int(codes[i] >> CLASS_SHIFT == HAN)
    return count


@inner_kernel
def append_term(terms: Terms, term_count: int, term_hash: np.uint64, source_index: int) -> int:
    terms.hashes[np.uintp(term_count)], terms.source_indices[np.uintp(term_count)] = (
        term_hash,
        source_index,
    )
    return term_count + 1


@kernel
def copy_term_codes(words: Words, hashes: Keys, source_indices: Ints, output_codes: Ints) -> int:
    length = 0
    for term in range(len(hashes)):
        kind, source_index = hashes[term] >> KIND_SHIFT, int(source_indices[term])
        if kind == CHARACTER:
            output_codes[length] = words.codes[source_index]
            length += 2
        else:
            for word in range(source_index, source_index + 1 + int(kind == BIGRAM)):
                start = int(words.starts[word])
                for i in range(start, min(int(words.ends[word]), start + MAX_WORD_LENGTH)):
                    output_codes[length] = words.codes[i]
                    length += 1
                output_codes[length] = SPACE
                length += 1
        output_codes[length - 1] = NEWLINE
    return length
