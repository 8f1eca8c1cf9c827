import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from tests.text.reference import count_terms
from tests.text.texts import make_random_texts
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.runtime import jit
from textcls_spark.text import analyzer as analyzer_module
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.terms import KIND_SHIFT
from textcls_spark.text.vocabulary import build_vocabulary

FULL_ANALYZER = Analyzer(stopwords=("的", "The"), characters=True, pairs=True)


def to_dicts(counts):
    terms = list(zip(counts.terms.hashes >> KIND_SHIFT, counts.terms.to_list(), strict=True))
    rows = (counts.matrix[[row]] for row in range(len(counts)))
    return [{terms[i]: n for i, n in zip(row.indices, row.data, strict=True)} for row in rows]


def make_vocabulary(analyzer, texts):
    return build_vocabulary([LocalCorpus.from_blocks([analyzer.count_terms(texts)])], 10_000, 1)


@pytest.mark.parametrize("characters", [False, True])
@pytest.mark.parametrize("pairs", [False, True])
def test_count_terms_matches_reference(characters, pairs, monkeypatch):
    monkeypatch.setattr(analyzer_module, "CHUNK_BYTES", 500)
    analyzer = Analyzer(stopwords=("的",), characters=characters, pairs=pairs)
    texts = [*make_random_texts(0, 300), "", "ﷺ" * 300, "x" * 100 + " " + "x" * 99, "a " * 999]
    expected = [count_terms(analyzer.tokens(text), characters, pairs) for text in texts]
    assert to_dicts(analyzer.count_terms(texts)) == expected


def test_stopwords_are_normalized():
    analyzer = Analyzer(stopwords=("THE", " 我們 ", "", "the", "，"))
    assert analyzer.tokens("The cat，我们不好") == ["cat", "不好"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda texts: pa.array(texts, pa.string()),
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.array(["x", None, "y", *texts, "z"])[3:-1],
        lambda texts: pa.chunked_array([texts[:2], [], texts[2:]], pa.string()),
        lambda texts: pa.array(texts).dictionary_encode(),
    ],
)
def test_arrow_column_types_give_equal_counts(convert):
    texts = ["今天天气好", None, "", "a\0b\u2028c", "今天", None, None, None, None, "好"]
    assert to_dicts(FULL_ANALYZER.count_terms(convert(texts))) == to_dicts(
        FULL_ANALYZER.count_terms(texts)
    )


def test_bytes_of_null_rows_are_ignored():
    _, offsets, data = pa.array(["seen", "hidden"]).buffers()
    texts = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x01"), offsets, data])
    assert to_dicts(Analyzer().count_terms(texts)) == [{(0, "seen"): 1}, {}]


@pytest.mark.parametrize("texts", [[], [None], ["", "。"], pa.array([], pa.string()), pa.nulls(2)])
def test_empty_input_gives_empty_matrix(texts):
    assert FULL_ANALYZER.count_terms(texts).matrix.shape == (len(texts), 0)
    assert FULL_ANALYZER.vectorize(texts, make_vocabulary(FULL_ANALYZER, ["a"])).shape == (
        len(texts),
        1,
    )
    assert FULL_ANALYZER.vectorize(["a"], make_vocabulary(FULL_ANALYZER, texts)).shape == (1, 0)


def test_vectorize_equals_projected_counts():
    vocabulary = make_vocabulary(FULL_ANALYZER, make_random_texts(1, 200))
    texts = make_random_texts(2, 100)
    projected = vocabulary.project_counts(FULL_ANALYZER.count_terms(texts))
    with jit.interpret_kernels():
        interpreted = FULL_ANALYZER.vectorize(texts, vocabulary)
    assert projected.nnz > 500
    assert projected.has_canonical_format
    for matrix in (FULL_ANALYZER.vectorize(texts, vocabulary), interpreted):
        assert matrix.dtype == projected.dtype == np.float32
        assert np.array_equal(matrix.toarray(), projected.toarray())


def test_vectorize_is_thread_safe():
    texts = make_random_texts(3, 2000)
    vocabulary = make_vocabulary(FULL_ANALYZER, texts)
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(lambda _: FULL_ANALYZER.vectorize(texts, vocabulary), range(8))
    assert all((first != other).nnz == 0 for other in others)


def test_pickled_analyzer_excludes_tables():
    FULL_ANALYZER.tokens("你好")
    assert len(pickle.dumps(FULL_ANALYZER)) < 300
    assert pickle.loads(pickle.dumps(FULL_ANALYZER)) == FULL_ANALYZER


def test_term_hashes_are_stable():
    """Model files store these hashes."""
    assert FULL_ANALYZER.count_terms(["好 word"]).terms.hashes.tolist() == [
        4317506389306777418,
        3618277559517256557,
        9998806937989762339,
        5153567753685429505,
    ]
