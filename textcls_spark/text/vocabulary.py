"""The vocabulary of a model, and its distributed selection from corpora."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from textcls_spark.engine.corpus import Corpus, union_all
from textcls_spark.runtime.array_types import EMPTY_KEYS, Floats, Ints, Keys
from textcls_spark.runtime.search import isin_sorted, sort_unique
from textcls_spark.text.counts import TermCounts, TermStrings
from textcls_spark.text.index import ABSENT, KeyIndex
from textcls_spark.text.terms import KIND_SHIFT, NEWLINE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

IDENTIFIER_PATTERN = re.compile(r"(?:\D*\d){4}")  # a hash of a number is easy to invert


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Terms by descending document frequency. A term's index is its column in every matrix."""

    term_strings: TermStrings
    document_frequency: Ints
    document_count: int

    def __len__(self) -> int:
        return len(self.document_frequency)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.term_strings, self.document_frequency, self.document_count)

    @cached_property
    def terms(self) -> list[str]:
        """The term strings, which are empty for redacted terms.

        ``kinds`` distinguishes a character from a one-character word.
        """
        return self.term_strings.to_list()

    @cached_property
    def kinds(self) -> Ints:
        """``WORD``, ``CHARACTER`` or ``BIGRAM`` for each term."""
        return (self.term_strings.hashes >> KIND_SHIFT).astype(np.uint8)

    @cached_property
    def idf(self) -> Floats:
        """Smoothed inverse document frequency, of shape (n_terms,)."""
        ratio = (1 + self.document_count) / (1 + self.document_frequency)
        return np.asarray(1 + np.log(ratio), np.float32)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.term_strings.hashes)

    def project_counts(self, counts: TermCounts) -> "csr_array":
        """Map ``counts`` to shape (n_rows, n_terms), with sorted column indices in each row."""
        from scipy.sparse import csr_array

        columns = self.index.find(counts.terms.hashes)
        columns[columns == ABSENT] = len(self)  # a temporary column for unknown terms
        entries = counts.matrix.data, columns[counts.matrix.indices], counts.matrix.indptr
        by_column = csr_array(entries, shape=(len(counts), len(self) + 1)).tocsc()
        by_column.resize(len(counts), len(self))
        return by_column.tocsr()  # the round trip through CSC sorts the indices in linear time

    def redact_rare_terms(self, min_documents: int) -> "Vocabulary":
        """Remove the strings of the terms in fewer than ``min_documents`` documents."""
        kept_count = int(np.count_nonzero(self.document_frequency >= min_documents))
        if kept_count == len(self):
            return self
        terms = self.terms[:kept_count] + [""] * (len(self) - kept_count)
        return replace(self, term_strings=_join_terms(self.term_strings.hashes, terms))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "keys": self.term_strings.hashes,
            "lines": self.term_strings.utf8_lines,
            "document_frequency": self.document_frequency,
            "documents": np.array(self.document_count),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        hashes = arrays["keys"]
        utf8_lines = arrays["lines"]
        frequency = arrays["document_frequency"]
        if hashes.dtype != np.uint64 or utf8_lines.dtype != np.uint8 or utf8_lines.ndim != 1:
            raise ValueError(
                "the vocabulary needs uint64 keys and 1-D uint8 lines; "
                f"got {hashes.dtype} keys and {utf8_lines.ndim}-D {utf8_lines.dtype} lines"
            )
        line_count = np.count_nonzero(utf8_lines == NEWLINE)
        if not hashes.shape == frequency.shape == (line_count,):
            raise ValueError(
                f"the vocabulary's arrays differ in length: keys {hashes.shape}, "
                f"document_frequency {frequency.shape}, {line_count} lines"
            )
        return cls(TermStrings(hashes, utf8_lines), frequency, arrays["documents"].item())


class DocumentFrequencies(NamedTuple):
    hashes: Keys
    counts: Ints


class TermStatistics(NamedTuple):
    """Statistics of the candidate terms over a set of documents."""

    document_count: int
    frequency: Ints  # (n_candidates,): document frequency
    term_strings: TermStrings  # the candidates that occur in these documents
    candidate_indices: Ints  # candidate index of each entry of ``term_strings``


def build_vocabulary(
    corpora: Sequence[Corpus[TermCounts]],
    max_terms: int,
    min_documents: int,
    labeled_corpus_count: int = 1,
    *,
    keep_rare_labeled: bool = True,
    required_terms: Keys = EMPTY_KEYS,
    drop_rare_numbers: bool = False,
    max_complete_terms: int = 0,
) -> Vocabulary:
    """Select at most ``max_terms`` terms, independently of partitioning, in several passes.

    Terms that occur in at least ``min_documents`` documents are ranked by document frequency. The
    first ``labeled_corpus_count`` corpora are labeled: their terms have priority for half of
    ``max_terms``, and with ``keep_rare_labeled`` need only one document. ``required_terms``, which
    are sorted hashes, need only one too, and have priority for a quarter. So does every term if
    there are at most ``max_complete_terms``. With ``drop_rare_numbers``, a term with 4 digits
    always needs ``min_documents``.
    """
    combined_corpus = union_all(corpora)
    frequent_terms = _select_candidate_terms(
        combined_corpus, max_terms, 1 if max_complete_terms else min_documents
    )
    is_complete = len(frequent_terms.hashes) <= min(max_complete_terms, max_terms - 1)
    labeled_terms = (
        _select_candidate_terms(union_all(corpora[:labeled_corpus_count]), max_terms, 1)
        if labeled_corpus_count
        else _select_most_frequent(frequent_terms, 0)
    )
    candidates = KeyIndex(
        sort_unique(np.concatenate([frequent_terms.hashes, labeled_terms.hashes, required_terms]))
    )
    statistics = combined_corpus.map_reduce(
        _compute_term_statistics, _merge_term_statistics, candidates
    )
    # String indices, by descending frequency and then by hash.
    frequency = statistics.frequency[statistics.candidate_indices]
    order = np.lexsort((statistics.candidate_indices, -frequency))
    hashes, counts = statistics.term_strings.hashes[order], frequency[order]
    strings = statistics.term_strings.to_list()
    is_labeled = KeyIndex(labeled_terms.hashes).find(hashes) != ABSENT
    is_required = isin_sorted(required_terms, hashes)
    is_eligible = (
        (counts >= min_documents) | is_required | (is_labeled & keep_rare_labeled) | is_complete
    )
    if drop_rare_numbers:
        for rank in np.flatnonzero(is_eligible & (counts < min_documents)).tolist():
            is_eligible[rank] = not IDENTIFIER_PATTERN.match(strings[order[rank]])
    is_labeled, is_required = is_labeled & is_eligible, is_required & is_eligible
    is_reserved = is_labeled & (np.cumsum(is_labeled) <= (max_terms + 1) // 2)
    is_reserved |= is_required & (np.cumsum(is_required) <= max_terms // 4)
    ranking = np.argsort(~is_reserved, kind="stable")
    selected = np.sort(ranking[is_eligible[ranking]][:max_terms])

    term_strings = _join_terms(hashes[selected], [strings[i] for i in order[selected].tolist()])
    return Vocabulary(term_strings, counts[selected], statistics.document_count)


def _join_terms(hashes: Keys, terms: list[str]) -> TermStrings:
    lines = "".join([f"{term}\n" for term in terms])
    return TermStrings(hashes, np.frombuffer(lines.encode(), np.uint8))


def _select_candidate_terms(
    corpus: Corpus[TermCounts], max_terms: int, min_documents: int
) -> DocumentFrequencies:
    """Select the most frequent terms. After a shuffle by hash, each group can be pruned locally."""

    def prune_group(group: DocumentFrequencies) -> DocumentFrequencies:
        is_frequent = group.counts >= min_documents
        return _select_most_frequent(
            DocumentFrequencies(group.hashes[is_frequent], group.counts[is_frequent]), max_terms
        )

    def merge_groups(left: DocumentFrequencies, right: DocumentFrequencies) -> DocumentFrequencies:
        return _select_most_frequent(_add_frequencies(left, right), max_terms)

    return corpus.shuffle(_partition_frequencies, _add_frequencies).map_reduce(
        prune_group, merge_groups
    )


def _partition_frequencies(block: TermCounts, group_count: int) -> list[DocumentFrequencies]:
    hashes, counts = block.terms.hashes, block.count_document_frequency()
    order = np.argsort(hashes)
    order = order[counts[order] > 0]
    group_indices = (hashes[order] % np.uint64(group_count)).astype(np.min_scalar_type(group_count))
    boundaries = np.cumsum(np.bincount(group_indices, minlength=group_count))[:-1]
    shards = np.split(order[np.argsort(group_indices, kind="stable")], boundaries)
    return [DocumentFrequencies(hashes[shard], counts[shard]) for shard in shards]


def _add_frequencies(left: DocumentFrequencies, right: DocumentFrequencies) -> DocumentFrequencies:
    """Return the sum, sorted by hash. For sorted inputs the stable sort is a linear merge."""
    hashes = np.concatenate([left.hashes, right.hashes])
    order = np.argsort(hashes, kind="stable")
    hashes, counts = hashes[order], np.concatenate([left.counts, right.counts])[order]
    is_first = np.ones(len(hashes), np.bool_)
    is_first[1:] = hashes[1:] != hashes[:-1]
    return DocumentFrequencies(hashes[is_first], np.add.reduceat(counts, np.flatnonzero(is_first)))


def _select_most_frequent(
    frequencies: DocumentFrequencies, max_terms: int | None
) -> DocumentFrequencies:
    """Return the top ``max_terms``. Input sorted by hash breaks ties as word, character, bigram."""
    order = np.argsort(-frequencies.counts, kind="stable")[:max_terms]
    return DocumentFrequencies(frequencies.hashes[order], frequencies.counts[order])


def _compute_term_statistics(block: TermCounts, candidates: KeyIndex) -> TermStatistics:
    candidate_indices = candidates.find(block.terms.hashes)
    document_counts = block.count_document_frequency()
    is_candidate = (candidate_indices != ABSENT) & (document_counts > 0)
    frequency = np.zeros(len(candidates.keys), np.int64)
    frequency[candidate_indices[is_candidate]] = document_counts[is_candidate]
    return TermStatistics(
        len(block), frequency, block.terms[is_candidate], candidate_indices[is_candidate]
    )


def _merge_term_statistics(left: TermStatistics, right: TermStatistics) -> TermStatistics:
    is_new = left.frequency[right.candidate_indices] == 0
    return TermStatistics(
        left.document_count + right.document_count,
        left.frequency + right.frequency,
        left.term_strings + right.term_strings[is_new],
        np.append(left.candidate_indices, right.candidate_indices[is_new]),
    )
