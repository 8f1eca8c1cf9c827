from itertools import groupby

import numpy as np
import pytest

from textcls_spark.runtime.jit import interpret_kernels
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.boilerplate import (
    MIN_INTERIOR_SPAN,
    SHINGLE_WIDTH,
    encode_shingles,
    hash_affixes,
)
from textcls_spark.text.shingles import hash_shingles, select_content_words

MENU = "home news sport money travel video login register help about"


def get_content_words(text):
    [words] = Analyzer().iter_words([text])
    return select_content_words(words)


def build_analyzer(span):
    shingles = hash_shingles(get_content_words(span).hashes, SHINGLE_WIDTH)
    return Analyzer(boilerplate=encode_shingles(shingles[: 1 - SHINGLE_WIDTH]))


def remove_menu(words):
    """The reference implementation, for texts without numbers."""
    menu, is_covered = MENU.split(), [False] * len(words)
    shingles = [menu[i : i + SHINGLE_WIDTH] for i in range(len(menu) - SHINGLE_WIDTH + 1)]
    for i in range(len(words)):
        if words[i : i + SHINGLE_WIDTH] in shingles:
            is_covered[i : i + SHINGLE_WIDTH] = [True] * SHINGLE_WIDTH
    kept = []
    for is_span, run in groupby(range(len(words)), is_covered.__getitem__):
        indices = list(run)
        is_at_edge = indices[0] == 0 or indices[-1] == len(words) - 1
        if not (is_span and (is_at_edge or len(indices) >= MIN_INTERIOR_SPAN)):
            kept += [words[i] for i in indices]
    return kept or words


def test_removal_matches_reference():
    rng, menu = np.random.default_rng(0), MENU.split()

    def draw_piece():
        start = rng.integers(6)
        return menu[start : start + rng.integers(11)] if rng.random() < 0.7 else ["body"]

    rows = [[word for _ in range(rng.integers(5)) for word in draw_piece()] for _ in range(500)]
    actual = build_analyzer(MENU).count_terms([" ".join(row) for row in rows])
    expected = Analyzer().count_terms([" ".join(remove_menu(row)) for row in rows])
    assert actual.terms.to_list() == expected.terms.to_list()
    assert (actual.matrix != expected.matrix).nnz == 0


@pytest.mark.parametrize("is_interpreted", [False, True])
def test_numbers_in_and_next_to_a_span_are_removed(is_interpreted):
    analyzer, menu = build_analyzer(MENU), MENU.replace("money", "money 2024-01-07")
    with interpret_kernels(is_interpreted):
        assert analyzer.tokens(f"12 {menu} 34 won 5 games") == ["won", "5", "games"]
        assert analyzer.find_boilerplate(f"Goal!\n{menu.upper()}") == [menu]


def test_affix_matches_only_at_its_edge():
    analyzer = Analyzer(
        boilerplate=encode_shingles(hash_affixes(get_content_words("re x"))[0, 0, :1])
    )
    assert analyzer.tokens("Re: re match re") == ["re", "match", "re"]
    assert analyzer.tokens("re") == ["re"]


def test_stored_hashes_are_stable():
    content = get_content_words("首页 新闻 体育 娱乐")
    assert hash_shingles(content.hashes, SHINGLE_WIDTH)[0] == 2617657082574072658
    assert hash_affixes(content)[0, :, 1].tolist() == [5473465014459610209, 1691864547020954800]
