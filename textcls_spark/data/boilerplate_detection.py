"""Learn the boilerplate shingles from a sample of each input.

A shingle is boilerplate if it recurs in texts that also have words of their own. Copies of one
article or template have none, so they are left to near-duplicate detection.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcls_spark.runtime.array_types import EMPTY_KEYS, Floats, Ints, Keys, Mask
from textcls_spark.runtime.search import sort_unique
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.boilerplate import (
    SHINGLE_WIDTH,
    encode_shingles,
    find_covered_words,
    hash_affixes,
    match_boilerplate,
)
from textcls_spark.text.index import ABSENT, KeyIndex
from textcls_spark.text.shingles import ContentWords, hash_shingles, select_content_words


@dataclass(frozen=True)
class BoilerplateParameters:
    """Lengths are in words. A text's own words are those outside every recurring span."""

    min_texts: int = 6
    min_span: int = 12
    min_own_words: int = 20
    # Texts with fewer own words may be reprints with a comment, so more of them must agree.
    min_short_own_words: int = 6
    min_short_texts: int = 20
    min_short_share: float = 0.01
    # Not so if the own words are a typical text, and the rest is too long to be one.
    min_own_length_ratio: float = 0.5
    min_span_length_ratio: float = 2
    # A header or footer shorter than ``min_span`` must be on this share of an input's texts.
    min_edge_share: float = 0.2
    min_edge_own_words: int = 3
    min_class_texts: int = 2  # labeled texts of a single class that exempt a shingle from these
    # A prefix or suffix shorter than a shingle must be common in one input and rare in another.
    min_affix_share: float = 0.8
    max_other_affix_share: float = 0.1
    # Unless some input reaches one of these, the set is not worth a lookup for each word.
    min_word_share: float = 0.02
    min_text_share: float = 0.5
    max_shingles: int = 200_000


DEFAULT_BOILERPLATE = BoilerplateParameters()


@dataclass(frozen=True)
class Boilerplate:
    shingles: bytes  # the value of ``Analyzer.boilerplate``
    word_shares: dict[str, Floats]  # by input: the share of each sampled text that is boilerplate


@dataclass(frozen=True)
class _ShingledSample:
    """The arrays of shape ``(n_words,)`` describe the shingle that starts at each word."""

    content: ContentWords
    shingles: Keys
    rows: Ints
    is_counted: Mask  # within one row, and that row is the first with its words
    distinct_row_count: int

    @property
    def row_ends(self) -> Ints:
        return self.content.row_ends

    def sum_by_row(self, word_mask: Mask) -> Ints:
        return np.bincount(self.rows[word_mask], minlength=len(self.row_ends))

    @property
    def word_counts(self) -> Ints:
        return np.diff(self.row_ends, prepend=0)


def detect_boilerplate(
    samples: Mapping[str, pa.RecordBatch],
    analyzer: Analyzer,
    parameters: BoilerplateParameters = DEFAULT_BOILERPLATE,
) -> Boilerplate:
    """Learn from ``samples``, which have the columns text and label, each input separately.

    Labeled inputs must come first: they show how long a text is without boilerplate.
    """
    analyzer = replace(analyzer, boilerplate=b"")
    shingled = {name: _shingle_texts(rows["text"], analyzer) for name, rows in samples.items()}
    certain, uncertain, typical_length = EMPTY_KEYS, EMPTY_KEYS, 0.0
    for sample in shingled.values():
        from_long_texts, from_others, typical_length = _find_recurring_shingles(
            sample, typical_length, parameters
        )
        certain, uncertain = np.append(certain, from_long_texts), np.append(uncertain, from_others)
    for name, sample in shingled.items():
        uncertain = _remove_class_phrases(uncertain, sample, samples[name]["label"], parameters)
    labels = [rows["label"] for rows in samples.values()]
    affixes = _find_affixes(list(shingled.values()), labels, parameters)
    candidates = np.concatenate([affixes, certain, uncertain])
    first = np.sort(np.unique(candidates, return_index=True)[1])
    shingles = candidates[first[: parameters.max_shingles]]
    if len(shingles):
        index = KeyIndex(shingles)
        shares = {name: _measure_word_shares(sample, index) for name, sample in shingled.items()}
        if any(_is_significant(share, parameters) for share in shares.values()):
            return Boilerplate(encode_shingles(shingles), shares)
    return Boilerplate(b"", {name: np.zeros(len(rows)) for name, rows in samples.items()})


def _is_significant(word_shares: Floats, parameters: BoilerplateParameters) -> bool:
    return len(word_shares) > 0 and bool(
        word_shares.mean() >= parameters.min_word_share
        or (word_shares > 0).mean() >= parameters.min_text_share
    )


def _shingle_texts(texts: pa.Array, analyzer: Analyzer) -> _ShingledSample:
    chunks = [select_content_words(words) for words in analyzer.iter_words(texts)]
    word_counts = np.concatenate([np.diff(chunk.row_ends, prepend=0) for chunk in chunks])
    hashes, row_ends = np.concatenate([chunk.hashes for chunk in chunks]), np.cumsum(word_counts)
    content = ContentWords(hashes, np.arange(len(hashes), dtype=np.int32), row_ends)
    shingles = hash_shingles(hashes, SHINGLE_WIDTH)
    is_counted = np.ones(len(shingles), bool)
    for offset in range(1, SHINGLE_WIDTH):
        is_counted[row_ends[word_counts >= offset] - offset] = False
    sums = np.append(np.uint64(0), np.cumsum(shingles * is_counted))
    is_first = np.zeros(len(row_ends), bool)
    is_first[np.unique(sums[row_ends] - sums[row_ends - word_counts], return_index=True)[1]] = True
    is_counted &= np.repeat(is_first, word_counts)
    rows = np.repeat(np.arange(len(row_ends), dtype=np.int32), word_counts)
    return _ShingledSample(content, shingles, rows, is_counted, int(is_first.sum()))


def _find_recurring_shingles(
    sample: _ShingledSample, typical_length: float, parameters: BoilerplateParameters
) -> tuple[Keys, Keys, float]:
    """Return the shingles of long spans in long texts, commonest first, and the other shingles.

    Also return ``typical_length``, raised to the median own word count of ``sample``.
    """
    ordered, lag = np.sort(sample.shingles[sample.is_counted]), parameters.min_texts - 1
    candidates = sort_unique(ordered[lag:][ordered[lag:] == ordered[: max(len(ordered) - lag, 0)]])
    if not len(candidates):
        median_length = float(np.median(sample.word_counts)) if len(sample.row_ends) else 0
        return EMPTY_KEYS, EMPTY_KEYS, max(typical_length, median_length)
    columns = KeyIndex(candidates, capacity=4 * len(candidates)).find(sample.shingles)
    positions = np.flatnonzero(sample.is_counted & (columns != ABSENT))
    columns, rows = columns[positions], sample.rows[positions].astype(np.int64)

    def count_texts(mask: Mask) -> Ints:
        pairs = sort_unique(rows[mask] << 32 | columns[mask])
        return np.bincount(pairs & 0xFFFFFFFF, minlength=len(candidates))

    def find_spans(mask: Mask, min_edge_span: int) -> tuple[Mask, Ints]:
        """Return whether each position is in a span, and the own word count of each text."""
        is_match = np.zeros(len(sample.shingles), bool)
        is_match[positions[mask]] = True
        is_covered = find_covered_words(
            is_match, sample.row_ends, parameters.min_span, min_edge_span
        )
        own_counts = sample.word_counts - sample.sum_by_row(is_covered)
        return is_covered[positions] & mask, own_counts

    text_counts = count_texts(np.ones(len(positions), bool))[columns]
    is_recurring = text_counts >= parameters.min_texts
    in_long_span, _ = find_spans(is_recurring, parameters.min_span)
    _, own_counts = find_spans(is_recurring, SHINGLE_WIDTH)
    typical_length = max(typical_length, float(np.median(own_counts)))
    is_short_page = own_counts >= parameters.min_short_own_words
    is_wrapped = (
        is_short_page
        & (own_counts >= parameters.min_own_length_ratio * typical_length)
        & (sample.word_counts - own_counts >= parameters.min_span_length_ratio * typical_length)
    )
    long_votes, short_votes, wrapped_votes = (
        count_texts(in_long_span & is_voter[rows])
        for is_voter in (own_counts >= parameters.min_own_words, is_short_page, is_wrapped)
    )
    row_count = sample.distinct_row_count
    min_short_votes = max(parameters.min_short_texts, parameters.min_short_share * row_count)

    min_edge_votes = max(parameters.min_texts, parameters.min_edge_share * row_count)
    in_common_span, own_counts = find_spans(text_counts >= min_edge_votes, SHINGLE_WIDTH)
    edge_votes = count_texts(in_common_span & (own_counts >= parameters.min_edge_own_words)[rows])

    order = np.argsort(-long_votes, kind="stable")
    return (
        candidates[order[long_votes[order] >= parameters.min_texts]],
        candidates[
            (short_votes >= min_short_votes)
            | (wrapped_votes >= parameters.min_texts)
            | (edge_votes >= min_edge_votes)
        ],
        typical_length,
    )


def _find_affixes(
    samples: list[_ShingledSample], labels: list[pa.Array], parameters: BoilerplateParameters
) -> Keys:
    """Return the affixes that tell one input from another, and do not mark a single class."""
    inputs = [
        (hash_affixes(sample.content), input_labels)
        for sample, input_labels in zip(samples, labels, strict=True)
        if sample.distinct_row_count >= parameters.min_texts
    ]
    selected = []
    for affixes, _ in inputs:
        values, counts = np.unique(affixes[affixes != 0], return_counts=True)
        for value in values[counts >= parameters.min_affix_share * len(affixes)]:
            masks = [(other == value).any(axis=(1, 2)) for other, _ in inputs]
            is_class_phrase = any(
                mask.sum() >= parameters.min_class_texts
                and pc.count_distinct(input_labels.filter(mask)).as_py() == 1
                for mask, (_, input_labels) in zip(masks, inputs, strict=True)
            )
            smallest_share = min(mask.mean() for mask in masks)
            if smallest_share <= parameters.max_other_affix_share and not is_class_phrase:
                selected.append(value)
    return np.array(selected, np.uint64)


def _remove_class_phrases(
    shingles: Keys, sample: _ShingledSample, labels: pa.Array, parameters: BoilerplateParameters
) -> Keys:
    """Remove the shingles that occur in several labeled texts, all of one class."""
    if not len(shingles) or labels.null_count == len(labels):
        return shingles
    shingles = sort_unique(shingles)
    columns = KeyIndex(shingles).find(sample.shingles)
    is_match = sample.is_counted & (columns != ABSENT)
    pairs = sort_unique(sample.rows[is_match].astype(np.int64) << 32 | columns[is_match])
    class_indices = pc.fill_null(labels.dictionary_encode().indices, -1).to_numpy().astype(np.int64)
    class_pairs = sort_unique(class_indices[pairs >> 32] << 32 | pairs & 0xFFFFFFFF)
    text_counts = np.bincount(pairs & 0xFFFFFFFF, minlength=len(shingles))
    class_counts = np.bincount(class_pairs & 0xFFFFFFFF, minlength=len(shingles))
    return np.asarray(shingles[(text_counts < parameters.min_class_texts) | (class_counts > 1)])


def _measure_word_shares(sample: _ShingledSample, index: KeyIndex) -> Floats:
    is_covered = match_boilerplate(sample.content, index)
    shares = sample.sum_by_row(is_covered) / np.maximum(sample.word_counts, 1)
    return np.where(shares < 1, shares, 0)  # a text is never removed entirely
