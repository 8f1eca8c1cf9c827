import numpy as np

from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.scripts import SCRIPT_RANGES, vectorize_with_scripts
from textcls_spark.text.vocabulary import Vocabulary


def test_counts_equal_vectorize_and_scripts_include_unknown_words():
    analyzer, texts = Analyzer(characters=True, pairs=True), ["比赛 iPhone 15", "", "été мир です"]
    terms = analyzer.count_terms(texts[:1]).terms
    vocabulary = Vocabulary(terms, np.ones(len(terms.hashes), np.int64), 1)
    counts, script_counts = vectorize_with_scripts(analyzer, texts, vocabulary)
    np.testing.assert_array_equal(counts.toarray(), analyzer.vectorize(texts, vocabulary).toarray())
    assert [
        {name: count for name, count in zip(SCRIPT_RANGES, row, strict=True) if count}
        for row in script_counts
    ] == [{"han": 1, "latin": 1, "none": 1}, {}, {"latin": 1, "cyrillic": 1, "kana": 2}]
