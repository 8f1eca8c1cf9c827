import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.reference import ReferenceTokenizer, normalize_text
from tests.text.texts import load_dictionary_words, make_alphabetic_texts, make_random_texts
from textcls_spark.runtime import jit
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.normalization import normalize_strings
from textcls_spark.text.tables import load_tables

USER_WORDS = (
    "酸汤鱼",
    "雲計算 50 n",
    "Ｘ战警 nz",
    "杭研 0",
    "中国科学院 0",
    "",
    "好 1",
    "iPhone12",
)


@pytest.fixture(scope="module")
def oracle():
    return ReferenceTokenizer()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("他来到了网易杭研大厦", "他 来到 了 网易 杭研 大厦"),
        ("好，不好。", "好 不好"),
        ("T恤涨了3.5%，C++和v1.2.3", "t恤 涨 了 3.5% c++ 和 v1.2 3"),
        ("Café naïve Привет 한국어", "café naïve привет 한국어"),
        ("これはテスト", "こ れ は テスト"),
        ("乾隆的後宮", "乾隆 的 后宫"),
        ("。。。😀 -- ", ""),
    ],
)
def test_tokens_match_examples(text, tokens):
    assert Analyzer().tokens(text) == tokens.split()


def test_tokens_match_jieba_on_random_chinese(oracle):
    for text in make_random_texts(seed=0, count=2000):
        assert Analyzer().tokens(text) == oracle.cut(normalize_text(text)), text


@settings(max_examples=300)
@given(st.text())
def test_tokens_match_jieba_on_arbitrary_unicode(oracle, text):
    [normalized] = normalize_strings([text], load_tables(())[0])
    assert Analyzer().tokens(text) == oracle.cut(normalized)


def test_tokens_match_jieba_with_random_user_dictionary():
    rng = random.Random(1)
    new_words = [
        text for text in make_random_texts(seed=1, count=400, max_fragments=4) if text.isalnum()
    ]
    words = [word + rng.choice("的鱼龘7") for word in new_words] + load_dictionary_words()[1][::20]
    words += [word[0] for word in words[::10] if "一" <= word[0] <= "龥"]
    suffixes = ["", "", " n", " 0", " 1", " 7 v", " 90000", " 50000000"]
    lines = tuple(word + rng.choice(suffixes) for word in words)
    analyzer, oracle = Analyzer(lines), ReferenceTokenizer(lines)
    for text in make_random_texts(seed=2, count=2000, extra_words=words):
        assert analyzer.tokens(text) == oracle.cut(normalize_text(text)), text


@pytest.mark.parametrize(
    "lines",
    [
        (),
        ("node.js", "e-mail 900", "snake_case", "b2b", "x86 0", "c++ 0", "7 5", "é٣", "at卡"),
    ],
)
def test_tokens_match_jieba_on_alphabetic_text(lines):
    analyzer, oracle = Analyzer(lines), ReferenceTokenizer(lines)
    texts = make_alphabetic_texts(5, 2000, [line.split()[0] for line in lines])
    for text in [*texts, "".join(texts), "".join(make_random_texts(seed=6, count=500))]:
        [normalized] = normalize_strings([text], load_tables(())[0])
        assert analyzer.tokens(text) == oracle.cut(normalized), text


@pytest.mark.parametrize(
    ("fragment", "max_bytes_per_character"), [("ﷺ", 24), ("<a href ", 16), ("今天天气，", 32)]
)
def test_memory_is_proportional_to_the_normalized_text(fragment, max_bytes_per_character):
    Analyzer().tokens(fragment * 100)  # loads the tables and the kernels
    text = fragment * 100_000
    tracemalloc.start()
    try:
        [words] = Analyzer().iter_words([text])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < max_bytes_per_character * len(words.codes)


def test_user_words_are_normalized_and_isolated_per_analyzer():
    text = "酸汤鱼，云计算，x战警，网易杭研大厦，IPHONE12"
    default_tokens = Analyzer().tokens(text)
    analyzer = Analyzer((*USER_WORDS, "AI", "++", "区块链\t20\tNZ"))
    expected = "酸汤鱼 云计算 x战警 网易 杭 研 大厦 iphone12"
    assert analyzer.tokens(text) == expected.split() != default_tokens
    assert analyzer.tokens("he said AI ++ 区块链") == ["he", "said", "ai", "区块链"]
    assert Analyzer().tokens(text) == default_tokens


def test_viterbi_takes_linear_time(oracle):
    """jieba's Viterbi is quadratic (it copies its paths), so only a prefix is compared with it."""
    rng = random.Random(3)
    text = "".join(rng.choices("龘齉靐爨灪麤鱻驫", k=200_000))
    assert "".join(Analyzer().tokens(text)) == normalize_text(text)
    assert Analyzer().tokens(text[:1000]) == oracle.cut(normalize_text(text[:1000]))


def test_interpreted_kernels_match_compiled_kernels():
    markup = ["<p a=1>", "&amp;", "<!--", "-->"]
    for text in make_random_texts(4, 100, markup) + make_alphabetic_texts(4, 100, markup):
        with jit.interpret_kernels():
            tokens = Analyzer().tokens(text)
        assert tokens == Analyzer().tokens(text)
