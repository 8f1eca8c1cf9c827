import numpy as np
import pyarrow as pa
import pytest

from tests.support import make_synthetic_texts
from textcls_spark.data.boilerplate_detection import detect_boilerplate
from textcls_spark.text.analyzer import Analyzer

SEEDS, LABELS = make_synthetic_texts(30, seed=1, word_count=30)
POOL, _ = make_synthetic_texts(600, seed=2, word_count=30)


def learn_analyzer(seeds=SEEDS, pool=POOL):
    samples = {
        "labeled": pa.record_batch({"text": seeds, "label": LABELS}),
        "unlabeled": pa.record_batch(
            {"text": pa.array(pool, pa.string()), "label": pa.nulls(len(pool), pa.string())}
        ),
    }
    return Analyzer(boilerplate=detect_boilerplate(samples, Analyzer()).shingles)


def measure_exact_share(analyzer, pages, bodies):
    pairs = zip(pages, bodies, strict=True)
    return np.mean([analyzer.tokens(page) == body.split() for page, body in pairs])


@pytest.mark.parametrize("word_count", [10, 30])
def test_site_menus_with_dates_are_removed_without_line_breaks(word_count):
    seeds, _ = make_synthetic_texts(30, seed=1, word_count=word_count)
    bodies, _ = make_synthetic_texts(700, seed=3, word_count=word_count)

    def wrap_page(index, body):
        links = [f"site{index % 50}link{number}" for number in range(40)]
        return " ".join([*links[:7], f"2024-01-{index % 28}", *links[7:15], body, *links[15:]])

    pages = [wrap_page(*item) for item in enumerate(bodies)]
    analyzer = learn_analyzer(seeds, pages[:600])
    assert measure_exact_share(analyzer, pages[600:], bodies[600:]) == 1


@pytest.mark.parametrize("header", ["Sample:", "Exported from the review tool on {}:"])
def test_header_of_seeds_is_removed(header):
    seeds = [f"{header.format(index)} {text}" for index, text in enumerate(SEEDS)]
    assert measure_exact_share(learn_analyzer(seeds), seeds, SEEDS) == 1


@pytest.mark.parametrize("pool", [POOL, []])
def test_clean_texts_have_no_boilerplate(pool):
    assert learn_analyzer(pool=pool).boilerplate == b""


def test_reprints_are_not_boilerplate():
    comments = iter(make_synthetic_texts(200, seed=4, word_count=8)[0])
    reprints = [f"{text} {next(comments)}" for text in POOL[:20] for _ in range(10)]
    serials = [f"{POOL[20]} issue {number}" for number in range(300)]
    assert learn_analyzer(pool=POOL + reprints + serials).boilerplate == b""


def test_phrase_of_one_class_is_not_boilerplate():
    def add_phrase(texts):
        phrase = "would not buy this again"
        return [text if index % 3 else f"{text} {phrase}" for index, text in enumerate(texts)]

    assert learn_analyzer(add_phrase(SEEDS), add_phrase(POOL)).boilerplate == b""
