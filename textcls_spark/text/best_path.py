"""Maximum-probability path through the word lattice: the first stage of jieba's accurate mode.

Whether a word starts at a position is unpredictable for the branch predictor. The trie is therefore
searched breadth-first for all positions at once, without branches, which also overlaps their cache
misses. The assertions on array widths let LLVM compute addresses without multiplications.
"""

from typing import NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.runtime.jit import inner_kernel, prefetch, select
from textcls_spark.text.characters import CODE_POINT_MASK
from textcls_spark.text.lexicon import BANNED, FLOOR, LOG_PROBABILITY, Lexicon
from textcls_spark.text.normalization import PADDING
from textcls_spark.text.trie import BASE, NO_NODE, NODE_SIZE, VALUE, get_child, may_have_child


class Lattice(NamedTuple):
    """Work buffers for one region at a time, indexed by position in the region."""

    symbols: Ints
    pair_nodes: Ints  # trie node of the two characters at this position
    lengths: Ints  # length of the first word on the best path from this position
    scores: Floats  # log probability of the best path from this position
    # The shrinking list of active prefix matches, indexed by match.
    match_starts: Ints
    match_nodes: Ints


def allocate_lattice(capacity: int) -> Lattice:
    pair_nodes, lengths, match_starts, match_nodes = np.empty((4, capacity), np.uint32)
    symbols, scores = np.empty(capacity, np.uint16), np.empty(capacity)
    return Lattice(symbols, pair_nodes, lengths, scores, match_starts, match_nodes)


@inner_kernel
def find_best_path(codes: Ints, lexicon: Lexicon, lattice: Lattice) -> None:
    """Fill ``lattice`` for a region's ``codes``, which include ``PADDING`` codes of lookahead."""
    symbols, pair_nodes, lengths, scores, match_starts, match_nodes = lattice
    symbols = symbols[: len(codes)]
    match_pairs(codes, lexicon, symbols, pair_nodes)
    match_long_words(symbols, pair_nodes, lexicon.nodes, match_starts, match_nodes, lengths)
    select_word_lengths(symbols, pair_nodes, lexicon, scores, lengths)


@inner_kernel
def match_pairs(codes: Ints, lexicon: Lexicon, symbols: Ints, pair_nodes: Ints) -> None:
    """Fill ``symbols`` and ``pair_nodes``, both of shape (n_codes,), from ``codes``."""
    nodes, pair_parents = lexicon.nodes, lexicon.pair_parents
    assert nodes.shape[1] == NODE_SIZE
    symbols[0] = first = lexicon.symbols[np.uint32(codes[0] & CODE_POINT_MASK)]
    for i in range(len(codes) - 1):
        symbols[i + 1] = second = lexicon.symbols[np.uint32(codes[i + 1] & CODE_POINT_MASK)]
        pair_nodes[i] = slot = nodes[first, BASE] + second
        prefetch(pair_parents, slot)
        first = second
    for i in range(len(codes) - 1):
        slot = pair_nodes[i]
        pair_nodes[i] = node = select(pair_parents[slot] == symbols[i], slot, NO_NODE)
        prefetch(nodes, node)


@inner_kernel
def match_long_words(
    symbols: Ints, pair_nodes: Ints, nodes: Ints, starts: Ints, match_nodes: Ints, max_lengths: Ints
) -> None:
    """Set ``max_lengths[i]`` to the length of the longest word of 3 or more characters at ``i``.

    ``starts`` and ``match_nodes`` are work buffers for the shrinking list of active prefix matches.
    """
    assert nodes.shape[1] == NODE_SIZE
    max_lengths[: len(symbols)] = 0
    match_count, length = 0, 2
    for i in range(len(symbols) - PADDING):
        starts[np.uintp(match_count)] = i
        match_count += int(may_have_child(nodes, pair_nodes[i], symbols[i + 2]))
    for match in range(match_count):
        match_nodes[match] = pair_nodes[starts[match]]
    while match_count:
        previous_count, match_count, length = match_count, 0, length + 1
        for match in range(previous_count):
            symbol = symbols[np.uintp(starts[match] + length - 1)]
            prefetch(nodes, nodes[match_nodes[match], BASE] + symbol)
        for match in range(previous_count):
            start = starts[match]
            node = get_child(nodes, match_nodes[match], symbols[np.uintp(start + length - 1)])
            is_word = nodes[node, VALUE] > BANNED
            max_lengths[start] = select(is_word, length, max_lengths[start])
            starts[np.uintp(match_count)], match_nodes[np.uintp(match_count)] = start, node
            match_count += int(may_have_child(nodes, node, symbols[np.uintp(start + length)]))


@inner_kernel
def select_word_lengths(
    symbols: Ints, pair_nodes: Ints, lexicon: Lexicon, scores: Floats, lengths: Ints
) -> None:
    """Replace the maximum word lengths in ``lengths`` with the optimal ones.

    Dynamic programming from right to left, with ``scores`` as the work buffer. Ties go to the
    longer word.
    """
    nodes, word_scores, symbol_scores = lexicon.nodes, lexicon.word_scores, lexicon.symbol_scores
    assert nodes.shape[1] == NODE_SIZE
    assert word_scores.shape[1] == symbol_scores.shape[1] == 2
    next_score = second_score = 0.0
    for position in range(len(symbols) - PADDING - 1, -1, -1):
        i = np.uintp(position)
        symbol, node, max_length = symbols[i], pair_nodes[i], lengths[i]
        pair_value, single_score = nodes[node, VALUE], symbol_scores[symbol, LOG_PROBABILITY]
        if not max_length:
            single_score = max(single_score, word_scores[pair_value, FLOOR])
        single_score += next_score
        pair_score = word_scores[pair_value, LOG_PROBABILITY] + second_score
        score = max(single_score, max(pair_score, symbol_scores[symbol, FLOOR]))
        length = 1 + int(pair_score >= single_score)
        end = position + 2
        while max_length and end < position + max_length:
            node = get_child(nodes, node, symbols[np.uintp(end)])
            end += 1
            longer_score = word_scores[nodes[node, VALUE], LOG_PROBABILITY] + scores[np.uintp(end)]
            length = select(longer_score >= score, end - position, length)
            score = max(score, longer_score)
        scores[i], lengths[i] = score, length
        next_score, second_score = score, next_score
