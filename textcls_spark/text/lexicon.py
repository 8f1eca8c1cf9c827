"""jieba's dictionary, its hidden Markov model and the user's words, as arrays for the kernels."""

import math
import warnings
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.text.characters import (
    CLASS_SHIFT,
    HAN,
    JIEBA_HAN,
    JOINER,
    LETTER,
    UNSPACED,
    CharacterTable,
    get_character_class,
)
from textcls_spark.text.normalization import normalize_strings
from textcls_spark.text.trie import PARENT, VALUE, build_trie

# Symbols of characters that cannot occur in a word, and of those that occur in no dictionary word.
NON_WORD_SYMBOL, UNKNOWN_SYMBOL = 0, 1
# Trie values: a prefix that is not a word, and a word of frequency 0. Words have higher values, one
# for each distinct frequency.
PREFIX, BANNED = range(2)
LOG_PROBABILITY, FLOOR = range(2)  # columns of the score tables
STATES = "BMES"  # HMM states: beginning, middle and end of a word, and single-character word


class Lexicon(NamedTuple):
    symbols: Ints  # (n_code_points,); assigned by descending frequency for cache locality
    nodes: Ints  # (n_nodes, 4): double-array trie of the words
    pair_parents: Ints  # (n_nodes,): PARENT clipped to uint16; enough for depth 2, and compact
    word_scores: Floats  # (n_values, 2): see _build_score_tables
    symbol_scores: Floats  # (n_symbols, 2)
    initial: Floats  # (4,): log probability of each initial state
    transitions: Floats  # (4, 4): log probability by state and next state
    emissions: Floats  # (n_symbols, 4): log probability by symbol and state
    banned_count: Ints  # (1,): number of words with frequency 0
    anchor_mask: Ints  # (1,): see _compute_anchor_mask


def build_lexicon(user_words: Sequence[str], table: CharacterTable) -> Lexicon:
    # jieba warns about pkg_resources and invalid escape sequences.
    with warnings.catch_warnings(action="ignore"):
        import jieba
    hmm = jieba.finalseg
    frequencies, total = _load_word_frequencies(jieba, user_words, table)
    code_points = _to_code_points("".join(frequencies))
    lengths = np.fromiter(map(len, frequencies), np.int64)
    counts = np.fromiter(frequencies.values(), np.float64)

    emitted_code_points = {state: _to_code_points("".join(hmm.emit_P[state])) for state in STATES}
    character_counts = np.bincount(code_points, np.repeat(counts + 1, lengths), len(table.codes))
    character_counts[np.concatenate(list(emitted_code_points.values()))] += 1
    symbols = _assign_symbols(character_counts, table)
    alphabet_size = int(symbols.max()) + 1

    distinct_counts, ranks = np.unique(np.append(counts, 0), return_inverse=True)
    values = BANNED + ranks[:-1]
    is_reachable = (
        np.minimum.reduceat(symbols[code_points], np.cumsum(lengths) - lengths) != NON_WORD_SYMBOL
    )
    word_symbols = symbols[code_points[np.repeat(is_reachable, lengths)]]
    nodes = build_trie(word_symbols, lengths[is_reachable], values[is_reachable], alphabet_size)

    emissions = np.full((alphabet_size, len(STATES)), hmm.MIN_FLOAT)
    for column, state in enumerate(STATES):
        emissions[symbols[emitted_code_points[state]], column] = list(hmm.emit_P[state].values())
    return Lexicon(
        symbols,
        nodes,
        np.minimum(nodes[:, PARENT], 0xFFFF).astype(np.uint16),
        *_build_score_tables(distinct_counts[1:], total, nodes[:alphabet_size, VALUE]),
        np.array([hmm.start_P[state] for state in STATES]),
        np.array(
            [
                [hmm.trans_P[state].get(next_state, hmm.MIN_FLOAT) for next_state in STATES]
                for state in STATES
            ]
        ),
        emissions,
        np.array([np.count_nonzero(counts == 0)]),
        np.array([_compute_anchor_mask(frequencies)], np.uint32),
    )


def _build_score_tables(counts: Floats, total: int, symbol_values: Ints) -> tuple[Floats, Floats]:
    """Return the scores by trie value and by symbol. ``counts`` are the distinct word frequencies.

    ``LOG_PROBABILITY`` is -inf for a string that is not a word. ``FLOOR`` replaces two branches:

    - By the value of a character pair, it bounds the first character's log probability. jieba
      gives frequency 1 to a character at which no word starts.
    - By symbol, it bounds the score of a path. jieba starts each span of word characters at 0, and
      rounding decides its ties. No score is positive, so a floor of 0 between spans resets the sum.
    """
    word_scores = np.full((BANNED + 1 + len(counts), 2), -np.inf)
    word_scores[BANNED + 1 :, LOG_PROBABILITY] = [math.log(n) - math.log(total) for n in counts]
    word_scores[: BANNED + 1, FLOOR] = -math.log(total)
    symbol_scores = np.full((len(symbol_values), 2), -np.inf)
    symbol_scores[:, LOG_PROBABILITY] = word_scores[symbol_values, LOG_PROBABILITY]
    symbol_scores[NON_WORD_SYMBOL, FLOOR] = 0
    return word_scores, symbol_scores


def _compute_anchor_mask(words: Iterable[str]) -> int:
    """Return a mask with bit ``code_point % 32`` set for the anchor of each word that has one.

    The anchor of a word without Han characters is its first digit or joiner: the ``+`` of ``c++``.
    No word has only letters, so a text without Han characters and anchors has no dictionary word.
    """
    mask = 0
    for word in words:
        if ord(word[0]) not in JIEBA_HAN and HAN not in map(get_character_class, word):
            anchor = next(c for c in word if get_character_class(c) != LETTER)
            mask |= 1 << ord(anchor) % 32
    return mask


def _to_code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _assign_symbols(character_counts: Floats | Ints, table: CharacterTable) -> Ints:
    classes = table.codes >> CLASS_SHIFT & 7
    is_word_character = (classes >= JOINER) & (classes <= HAN)
    used_code_points = np.flatnonzero(is_word_character & (character_counts > 0))
    symbols = np.where(is_word_character, UNKNOWN_SYMBOL, NON_WORD_SYMBOL).astype(np.uint16)
    symbols[used_code_points[np.argsort(-character_counts[used_code_points], kind="stable")]] = (
        UNKNOWN_SYMBOL + 1 + np.arange(len(used_code_points))
    )
    return symbols


def _load_word_frequencies(
    jieba: Any, user_words: Sequence[str], table: CharacterTable
) -> tuple[dict[str, int], int]:
    """Return word frequencies and their total. As in jieba, duplicates add to the total."""
    fields = resources.files(jieba).joinpath("dict.txt").read_text("utf-8").lower().split()
    counts = list(map(int, fields[1::3]))
    frequencies, total = dict(zip(fields[::3], counts, strict=True)), sum(counts)
    lines = (" ".join(line.lower().split()) for line in user_words)
    entries = [jieba.re_userdict.match(line) for line in lines if line]
    if not entries:
        return frequencies, total

    # jieba's add_word stores frequency-0 words in a global, so only suggest_freq is used.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ = {word[:end]: 0 for word in frequencies for end in range(1, len(word))}
    tokenizer.FREQ |= frequencies
    tokenizer.total, tokenizer.initialized = total, True
    words = normalize_strings([entry[1] for entry in entries], table)
    for word, entry in zip(words, entries, strict=True):
        if _is_valid_user_word(word):
            count = int(entry[2]) if entry[2] else tokenizer.suggest_freq(word)
            frequencies[word] = tokenizer.FREQ[word] = count
            tokenizer.total += count
            for end in range(1, len(word)):
                tokenizer.FREQ.setdefault(word[:end], 0)
    return frequencies, tokenizer.total


def _is_valid_user_word(word: str) -> bool:
    """Return False for a word of only punctuation or only letters.

    Runs of letters stay whole without an entry, and an entry such as "AI" would split "said".
    """
    classes = set(map(get_character_class, word))
    return classes != {LETTER} and any(JOINER < class_id <= UNSPACED for class_id in classes)
