import pyarrow as pa
import pytest

from textcls_spark.text.feature_selection import select_features


@pytest.mark.parametrize(
    ("text", "class_count", "expected"),
    [
        ("不好吃", 2, (True, True)),
        ("球队夺冠", 10, (True, False)),
        ("长文" * 500, 2, (False, False)),
    ],
)
def test_features_depend_on_text_length_and_class_count(text, class_count, expected):
    assert select_features(pa.array([text, None]), class_count) == expected


@pytest.mark.parametrize(("class_count", "expected"), [(2, True), (3, True), (4, False)])
def test_source_enables_bigrams_on_long_texts_with_few_classes(class_count, expected):
    texts = pa.array(["not good " * 500])
    assert select_features(texts, class_count, adapts_source=True) == (False, expected)
