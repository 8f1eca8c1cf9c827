import pyarrow as pa

from textcls_spark.data.batches import filter_labeled_rows, find_usable_rows


def test_usable_rows_have_text_and_no_rejection():
    batch = pa.record_batch(
        {
            "text": ["a", "b", "", None, "c"],
            "label": ["x", None, "x", "x", "x"],
            "rejected": [None, None, None, None, "too long"],
        }
    )
    assert find_usable_rows(batch).tolist() == [True, True, False, False, False]
    assert filter_labeled_rows(batch)["text"].to_pylist() == ["a"]
