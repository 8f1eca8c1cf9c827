import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.text.texts import make_random_texts
from textcls_spark.engine.local import LocalEngine
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.terms import BIGRAM, CHARACTER, WORD
from textcls_spark.text.tfidf import compute_tfidf
from textcls_spark.text.vocabulary import Vocabulary, build_vocabulary

WORD_ANALYZER = Analyzer()


def make_corpus(texts, block_count=1, engine=None, analyzer=WORD_ANALYZER):
    parts = [texts[i::block_count] for i in range(block_count)]
    return (engine or LocalEngine()).parallelize(parts).map(analyzer.count_terms)


def get_frequencies(vocabulary):
    return dict(zip(vocabulary.terms, vocabulary.document_frequency, strict=True))


def test_most_frequent_terms_are_selected_for_any_partitioning(engine):
    texts = make_random_texts(0, 1000)
    expected = Counter(word for text in texts for word in set(WORD_ANALYZER.tokens(text)))
    single_block = build_vocabulary([make_corpus(texts)], 300, 2, labeled_corpus_count=0)
    parts = [
        make_corpus(texts[:400], 7, engine),
        make_corpus(texts[400:], 2, engine),
        make_corpus([], 1, engine),
    ]
    partitioned = build_vocabulary(parts, 300, 2, labeled_corpus_count=0)
    assert partitioned.terms == single_block.terms
    assert partitioned.document_count == 1000
    assert get_frequencies(partitioned) == {term: expected[term] for term in partitioned.terms}
    assert partitioned.document_frequency.tolist() == sorted(expected.values(), reverse=True)[:300]


def test_rare_terms_are_pruned_unless_labeled():
    pool = [f"common unique{row}" for row in range(1000)] + ["shared"]
    corpora = [make_corpus(["seed common"]), make_corpus(["shared source"]), make_corpus(pool, 5)]
    assert get_frequencies(build_vocabulary(corpora, 100, 2)) == {
        "common": 1001,
        "shared": 2,
        "seed": 1,
    }


def test_half_of_vocabulary_is_reserved_for_labeled_terms():
    corpora = [make_corpus(["s t u v w"]), make_corpus(["a b c d e"] * 3)]
    assert sorted(build_vocabulary(corpora, 6, 2).document_frequency) == [1, 1, 1, 3, 3, 3]


def test_filtered_rows_are_not_counted():
    block = WORD_ANALYZER.count_terms(["kept", "gone", "kept"])[np.array([True, False, False])]
    vocabulary = build_vocabulary([LocalEngine().parallelize([block])], 10, 1)
    assert (get_frequencies(vocabulary), vocabulary.document_count) == ({"kept": 1}, 1)


@pytest.fixture
def mixed_vocabulary():
    analyzer = Analyzer(characters=True, pairs=True)
    return build_vocabulary([make_corpus(["好 ok"], analyzer=analyzer)], 10, 1)


def test_kinds_distinguish_equal_strings(mixed_vocabulary):
    expected = {("好", WORD), ("ok", WORD), ("好", CHARACTER), ("好 ok", BIGRAM)}
    assert set(zip(mixed_vocabulary.terms, mixed_vocabulary.kinds, strict=True)) == expected


def test_vocabulary_round_trips_through_arrays_and_pickle(mixed_vocabulary):
    for copy in (
        Vocabulary.from_arrays(mixed_vocabulary.to_arrays()),
        pickle.loads(pickle.dumps(mixed_vocabulary)),
    ):
        assert (copy.terms, copy.idf.tolist()) == (
            mixed_vocabulary.terms,
            mixed_vocabulary.idf.tolist(),
        )
        assert WORD_ANALYZER.vectorize(["ok ok"], copy)[0, mixed_vocabulary.terms.index("ok")] == 2


@pytest.mark.parametrize("name", ["keys", "lines", "document_frequency"])
def test_from_arrays_rejects_length_mismatch(mixed_vocabulary, name):
    arrays = mixed_vocabulary.to_arrays()
    with pytest.raises(ValueError, match="length"):
        Vocabulary.from_arrays(arrays | {name: arrays[name][:-1]})


def test_tfidf_matches_scikit_learn():
    texts = ["", *make_random_texts(1, 200)]
    vocabulary = build_vocabulary([make_corpus(texts)], 10_000, 1)
    reference = TfidfVectorizer(
        analyzer=WORD_ANALYZER.tokens, vocabulary=vocabulary.terms, sublinear_tf=True
    )
    counts = WORD_ANALYZER.vectorize(texts, vocabulary)
    original_counts = counts.toarray()
    weighted = compute_tfidf(counts, vocabulary.idf)
    weighted.sort_indices()
    assert weighted.dtype == np.float32
    np.testing.assert_allclose(
        weighted.toarray(), reference.fit_transform(texts).toarray(), rtol=1e-5
    )
    assert np.array_equal(counts.toarray(), original_counts)
