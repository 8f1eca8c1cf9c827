from collections import Counter

import numpy as np
import pyarrow as pa

from tests.support import make_synthetic_texts
from textcls_spark.config.nightly_settings import GateSettings
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.gate.holdout import EMPTY_HOLDOUT_ROWS, select_holdout
from textcls_spark.io.schema import STANDARD_SCHEMA
from textcls_spark.runtime.array_types import EMPTY_KEYS
from textcls_spark.text.hashing import hash_texts


def make_pairs(**sizes):
    return [(f"{name} {index}", name) for name, size in sizes.items() for index in range(size)]


def select_from_pairs(
    pairs, frozen_rows=EMPTY_HOLDOUT_ROWS, training_keys=EMPTY_KEYS, block_count=1, **settings
):
    rows = [{"text": text, "label": label} for text, label in pairs]
    batches = [
        pa.RecordBatch.from_pylist(rows[index::block_count], STANDARD_SCHEMA)
        for index in range(block_count)
    ]
    return select_holdout(
        LocalCorpus.from_blocks(batches),
        frozen_rows,
        training_keys,
        GateSettings(**settings),
        seed=0,
    )


def count_by_class(holdout):
    return Counter(holdout.rows["label"].to_pylist())


def test_each_class_keeps_min_seeds_distinct_rows():
    pairs = make_pairs(one=1, ten=10, eleven=11, twenty=20, hundred=100)
    assert count_by_class(select_from_pairs(pairs * 3, block_count=4)) == {
        "eleven": 1,
        "twenty": 4,
        "hundred": 20,
    }


def test_selection_is_independent_of_order_and_partitioning():
    pairs = make_pairs(a=60, b=40)
    assert select_from_pairs(pairs).rows == select_from_pairs(pairs[::-1], block_count=7).rows


def test_holdout_grows_only_with_new_labels_up_to_max_rows():
    first = select_from_pairs(make_pairs(a=50, b=50))
    assert select_from_pairs(make_pairs(a=50, b=50), first.rows).added_count == 0
    extended = select_from_pairs(make_pairs(a=5000, b=100), first.rows, max_rows=200)
    assert count_by_class(extended) == {"a": 100, "b": 20}
    assert set(first.rows["text"]) < set(extended.rows["text"])


def test_frozen_rows_persist_when_absent_from_input():
    first = select_from_pairs(make_pairs(a=50, b=50))
    assert select_from_pairs([("new", "a")], first.rows).rows == first.rows


def test_unseen_texts_are_selected_first():
    pairs = make_pairs(a=100)
    training_keys = np.sort(hash_texts(pa.array([text for text, _ in pairs[:80]]), 0))
    assert (
        set(select_from_pairs(pairs, training_keys=training_keys).rows["text"].to_pylist())
        == dict(pairs[80:]).keys()
    )


def test_conflicting_and_incomplete_rows_are_excluded():
    conflicting = [(f"text {index}", label) for index in range(50) for label in "ab"]
    incomplete = [(None, "a"), ("", "a"), *((f"unlabeled {index}", None) for index in range(50))]
    assert not len(select_from_pairs(conflicting + incomplete).rows)


def test_near_duplicates_count_as_one_row():
    pairs = list(zip(*make_synthetic_texts(90), strict=True))
    copies = [(f"{text} via wire", label) for text, label in pairs]
    holdout = select_from_pairs(pairs)
    assert select_from_pairs(pairs + copies, block_count=3).rows == holdout.rows
    assert select_from_pairs(pairs + copies, holdout.rows).added_count == 0
    assert not len(select_from_pairs(pairs + [(text, "other") for text, _ in copies]).rows)


def test_frozen_row_is_seen_by_model_trained_on_its_near_duplicate():
    pairs = list(zip(*make_synthetic_texts(90), strict=True))
    frozen_rows = select_from_pairs(pairs).rows
    copy = frozen_rows["text"][0].as_py().upper(), frozen_rows["label"][0].as_py()
    holdout = select_from_pairs([*pairs, copy], frozen_rows)
    is_seen = holdout.related_texts.find_seen_texts(
        hash_texts(holdout.rows["text"], 0), hash_texts([copy[0]], 0)
    )
    assert np.flatnonzero(is_seen).tolist() == [0]


def test_pages_with_common_boilerplate_are_distinct():
    menu = " ".join(f"menu{index}" for index in range(400))
    texts, labels = make_synthetic_texts(90)
    pairs = [(f"{menu} {text}", label) for text, label in zip(texts, labels, strict=True)]
    assert count_by_class(select_from_pairs(pairs)) == {"c0": 6, "c1": 6, "c2": 6}
