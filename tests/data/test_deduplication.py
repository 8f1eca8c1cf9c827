import numpy as np
import pyarrow as pa
import pytest

from textcls_spark.data.deduplication import sample_rows, select_distinct_rows
from textcls_spark.io.schema import STANDARD_SCHEMA
from textcls_spark.text.hashing import hash_texts


def make_corpus(engine, rows, block_count):
    table = [dict(id=str(index), **{"verified": False, **row}) for index, row in enumerate(rows)]
    parts = [
        pa.RecordBatch.from_pylist(table[start::block_count], STANDARD_SCHEMA)
        for start in range(block_count)
    ]
    return engine.parallelize(parts)


def collect_selected_rows(selection):
    return [row for part in selection.parts for block in part for row in block.rows.to_pylist()]


@pytest.mark.parametrize("block_count", [1, 7])
def test_selection_keeps_distinct_texts_with_smallest_keys(engine, block_count):
    texts = [f"text {index}" for index in np.random.default_rng(0).zipf(1.2, 600)]
    inputs = [
        make_corpus(engine, [{"text": text} for text in half], block_count)
        for half in (texts[:300], texts[300:])
    ]
    distinct = sorted(set(texts), key=lambda text: hash_texts([text], 3)[0])

    selection = select_distinct_rows(inputs, budget=50, seed=3, exclude=hash_texts(distinct[:5], 3))

    assert sorted(row["text"] for row in collect_selected_rows(selection)) == sorted(distinct[5:55])
    assert (selection.distinct_count, selection.statistics.row_counts.row_count) == (
        len(distinct) - 5,
        600,
    )


def test_selection_keeps_each_label_and_prefers_verified_duplicate(engine):
    rows = [
        {"text": "好", "label": "a"},
        {"text": "好", "label": "a", "verified": True},
        {"text": "好", "label": "b"},
        {"text": "好", "label": "a"},
        {"text": "", "label": "a"},
        {"text": None, "label": "a"},
        {"text": "坏", "label": "a", "rejected": "too long"},
    ]
    selection = select_distinct_rows([make_corpus(engine, rows, 3)], budget=10, seed=0)
    assert sorted((row["label"], row["verified"]) for row in collect_selected_rows(selection)) == [
        ("a", True),
        ("b", False),
    ]
    assert selection.statistics.row_counts.rejected == {"too long": 1}


def test_row_sample_is_invariant_to_order_and_partitioning(engine):
    rows = [{"text": f"text {index % 40}"} for index in range(90)]
    first = sample_rows(make_corpus(engine, rows, 1), 10, seed=0)["text"].to_pylist()
    assert first == sample_rows(make_corpus(engine, rows[::-1], 5), 10, seed=0)["text"].to_pylist()
    assert len(set(first)) == 10
