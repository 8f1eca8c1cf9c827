import random
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from tests.text import reference
from textcls_spark.runtime import jit
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.buffers import to_utf8
from textcls_spark.text.characters import decode_codes
from textcls_spark.text.normalization import normalize_strings, normalize_text
from textcls_spark.text.tables import load_tables


@pytest.fixture(scope="module")
def table():
    return load_tables(())[0]


def normalize_bytes(rows, table):
    codes, row_ends = normalize_text(to_utf8(pa.array(rows, pa.binary())), table)
    return [decode_codes(row) for row in np.split(codes, row_ends)[:-1]]


def test_normalization_matches_unicodedata(table):
    all_characters = map(chr, range(sys.maxunicode + 1))
    assigned = [c for c in all_characters if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    assert normalize_strings(assigned, table) == [reference.normalize_text(c) for c in assigned]


def test_decomposed_text_is_composed(table):
    texts = ["Tiếng Việt", "한국어 값", "がぎパ", "Ångström", "йё"]
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert normalize_strings(decomposed, table) == [text.lower() for text in texts]


def test_composition_does_not_cross_rows(table):
    assert normalize_strings(["e", "\u0301"], table) == ["e", "\u0301"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ('<P class="x">one</P><br/>two<br />', "one two"),
        ("<!DOCTYPE html><?xml version='1'?>one<!-- a > b -->two", "one two"),
        ("one<SCRIPT src=x>if (a<b) f('<p>')</Script >two<style>p {}</style>", "one two"),
        ("one&nbsp;two&#160;three&#xA0;four&nbsp&nbspfive", "one two three four five"),
        ("a<b", "a b"),
        ("a<b and c>d", "a b and c d"),
        ("1<2>0 x<y且y=3>z", "1 2 0 x y 且 y 3 z"),
        ("<ann@example.org> <http://a.b/?c=d>", "ann example org http a b c d"),
        ("AT&T; R&D; this & that;", "at&t r d this that"),
        ("a <script> tag that never closes", "a tag that never closes"),
        ("<scripture>one</scripture></script>", "one"),
        ("＜b＞", "b"),
    ],
)
def test_markup_is_removed_and_plain_text_is_preserved(text, tokens):
    assert Analyzer().tokens(text) == tokens.split()


def test_markup_does_not_cross_rows(table):
    rows = ["<script>a", "<script>b</script>c", "<p", ">", "&amp", ";"]
    assert normalize_strings(rows, table) == [" a", " c", "<p", ">", "&amp", ";"]


@pytest.mark.parametrize("delimiter", ["<a ", "<script>", "<!--", "&a"])
def test_unclosed_delimiters_take_linear_time(table, delimiter):
    assert normalize_strings([delimiter * 1_000_000 + "end"], table)[0].endswith("end")


@pytest.mark.parametrize("is_interpreted", [False, True])
def test_expansions_fit_at_any_density(table, is_interpreted):
    for count in range(12):
        texts = ["ﷺ" * count + "Plain ASCII text" * 20, "½" * count]
        with jit.interpret_kernels(is_interpreted):
            assert normalize_strings(texts, table) == list(map(reference.normalize_text, texts))


def test_malformed_bytes_become_spaces(table):
    rng = random.Random(0)
    alphabet = b"a \x80\x8f\x90\x9f\xa0\xad\xb8\xbf\xc0\xc1\xc3\xe0\xe4\xed\xf0\xf4\xf5\xff"
    rows = [bytes(rng.choices(alphabet, k=rng.randrange(9))) for _ in range(20_000)]
    repaired = [row.decode(errors="replace").replace("\ufffd", " ") for row in rows]
    actual, expected = normalize_bytes(rows, table), normalize_strings(repaired, table)
    assert [row.split() for row in actual] == [row.split() for row in expected]


def test_kernels_stay_in_bounds_on_truncated_text():
    """Interpreted kernels are bounds-checked, and each prefix ends at the end of its buffer."""
    encoded = "<style>é</style><!--a--></a b=c>&nbsp;𠮷ﷺ中华人民共和国1.5%".encode()
    analyzer = Analyzer(characters=True, pairs=True)
    for end in range(len(encoded) + 1):
        texts = pa.Array.from_buffers(
            pa.string(), 1, [None, pa.py_buffer(np.int32([0, end])), pa.py_buffer(encoded[:end])]
        )
        with jit.interpret_kernels():
            interpreted = analyzer.count_terms(texts)
        assert interpreted.terms.to_list() == analyzer.count_terms(texts).terms.to_list()
