from itertools import combinations, pairwise

import numpy as np
import pytest

from tests.support import make_synthetic_texts
from textcls_spark.data.near_duplicates import find_near_duplicates, find_roots
from textcls_spark.data.similarity_search import Role, build_sketched_rows
from textcls_spark.engine.local import LocalEngine
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.hashing import hash_texts

HEADLINE = "央行宣布下调存款准备金率以支持小微企业融资"
CITIES = ["北京", "上海", "广州", "深圳", "杭州", "南京", "成都", "武汉"]
TEMPLATE = "{}办理贷款无抵押当天放款加微信{}"


def group_texts(texts, roles=Role.UNLABELED, engine=None, block_count=1):
    """Return the groups of more than one text, as a set of frozen sets."""
    keys = hash_texts(texts, 0)
    byte_lengths = np.array([len(text.encode()) for text in texts])
    rows = build_sketched_rows(roles, keys, byte_lengths, Analyzer().sketch(texts))
    blocks = [rows[start::block_count] for start in range(block_count)]
    groups = find_near_duplicates((engine or LocalEngine()).parallelize(blocks))
    text_by_key = dict(zip(keys.tolist(), texts, strict=True))
    members = (groups.rows["key"][groups.roots == root].tolist() for root in set(groups.roots))
    return {frozenset(map(text_by_key.get, keys)) for keys in members if len(keys) > 1}


def make_edited_corpus():
    """Return texts of 8 to 200 words, and the groups that trivial edits of a third of them form."""
    originals = [
        text
        for word_count in (8, 20, 200)
        for text in make_synthetic_texts(90, seed=word_count, word_count=word_count)[0]
    ]
    groups = {
        frozenset([text, f"{text} ", text.upper(), f"{text} via wire", f"No. {index} {text}"])
        for index, text in enumerate(originals[::3])
    }
    return sorted(set(originals).union(*groups)), groups


@pytest.mark.parametrize("block_count", [1, 7])
def test_groups_are_independent_of_order_and_partitioning(engine, block_count):
    texts, expected = make_edited_corpus()
    shuffled = np.random.default_rng(block_count).permutation(texts).tolist()
    assert group_texts(shuffled, engine=engine, block_count=block_count) == expected


def test_groups_match_all_pairs_reference():
    rng = np.random.default_rng(0)
    originals, _ = make_synthetic_texts(60, word_count=24)
    texts = originals + [" ".join(text.split()[: rng.integers(8, 24)]) for text in originals]
    bigrams = {text: set(pairwise(text.split())) for text in texts}
    similarities = {
        frozenset([left, right]): len(bigrams[left] & bigrams[right])
        / len(bigrams[left] | bigrams[right])
        for left, right in combinations(texts, 2)
    }
    groups = group_texts(texts)
    assert all(similarities[pair] >= 0.6 for pair in groups)
    assert {pair for pair, similarity in similarities.items() if similarity >= 0.7} <= groups


@pytest.mark.parametrize(
    "copy", [f"{HEADLINE} 来源：转载", f"{HEADLINE} 第4821期", f"<b>{HEADLINE}</b>！"]
)
def test_edited_headline_is_grouped(copy):
    assert group_texts([HEADLINE, copy]) == {frozenset([HEADLINE, copy])}


@pytest.mark.parametrize(
    "texts",
    [
        ["好", "不好", "很好", "很不好"],
        ["1 star", "5 stars", "rated 1 out of 5 stars", "rated 5 out of 5 stars"],
        [
            "the room was clean and the staff was kind",
            "the room was not clean and the staff was kind",
        ],
        [f"acme pro stainless steel dishwasher safe kitchen {noun}" for noun in ("knife", "sink")],
        ["10001 20002 30003 40004 50005 60006", "70007 80008 90009 11111 22222 33333"],
        ["。。。", "！！！"],
    ],
)
def test_texts_that_differ_in_a_decisive_word_are_distinct(texts):
    assert group_texts(texts) == set()


def test_template_variants_are_grouped_unless_one_is_labeled():
    texts = [TEMPLATE.format(city, 13800000000 + index) for index, city in enumerate(CITIES)]
    assert group_texts(texts) == {frozenset(texts)}
    roles = np.array([Role.LABELED] + [Role.UNLABELED] * (len(texts) - 1))
    assert group_texts(texts, roles) == set()


def test_chain_of_similar_texts_is_split():
    words = [f"w{index}x" for index in range(400)]
    windows = [" ".join(words[start : start + 100]) for start in range(0, 300, 3)]
    for group in group_texts(windows):
        assert set.intersection(*(set(text.split()) for text in group))


def test_roots_match_reference():
    rng = np.random.default_rng(0)
    parents = np.maximum(np.arange(200) - rng.integers(0, 20, 200), 0)
    roots, depths = [], []
    for node, parent in enumerate(parents):
        depths.append(0 if parent == node else (depths[parent] + 1) % 3)
        roots.append(roots[parent] if depths[-1] else node)
    assert find_roots(parents, max_depth=2).tolist() == roots
