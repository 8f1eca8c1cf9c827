import pytest

import textcls_spark
from tests.support import make_synthetic_table
from textcls_spark.data.class_validation import check_test_classes, check_training_classes
from textcls_spark.errors import InputError


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Sports", "sports", "Food"], "'Sports' and 'sports' differ only"),
        (["1", "1.0", "2"], "'1' and '1.0' differ only"),
        (["a", "b", "a#b"], "5 rows have several tags.*read.label_separator"),
        (["a", "a|rare"], "several tags"),
        (["a|b", "b|c"], "several tags"),
        (["a", "b", "a, b"], "several tags"),
        (["['a']", "['a', 'b']"], "several tags"),
        (["-1", "0", "1", "2"], "5 of 20 rows have the label -1"),
    ],
)
def test_wrong_class_list_raises(names, message):
    with pytest.raises(InputError, match=message):
        check_training_classes(dict.fromkeys(names, 5), "|")


@pytest.mark.parametrize(
    "names",
    [
        ["01", "1", "-1", "NA"],
        ["-1", "0", "1"],
        ["C", "C#", "F#"],
        ["news|sport", "news|money"],
        ["sport|tennis", "sport|other", "other|other"],
        ["sport|other", "news|money|other"],
        ["Arts", "Arts, Crafts"],
        ["(none)", "(None)"],
    ],
)
def test_plausible_class_list_passes(names):
    check_training_classes(dict.fromkeys(names, 1), "|")


def test_empty_separator_takes_labels_literally():
    check_training_classes({"a": 5, "b": 5, "a|b": 5}, "")


def test_class_for_each_row_raises():
    with pytest.raises(InputError, match="30 in 30 rows"):
        check_training_classes({f"id{index}": 1 for index in range(30)} | {"(none)": 99}, "|")


def test_test_set_must_match_model_classes():
    check_test_classes({"a": 1, "new": 1}, ["a", "A"], "|")
    check_test_classes({"(none)": 1}, ["a", "b"], "|")
    with pytest.raises(InputError, match="shares no class"):
        check_test_classes({"x": 1, "(none)": 1}, ["a", "b"], "|")
    with pytest.raises(InputError, match=r"'0' and '0\.0'"):
        check_test_classes({"0": 1}, ["0.0", "1.0"], "|")


def test_train_and_evaluate_apply_checks():
    table = make_synthetic_table(30)
    test = make_synthetic_table(30, seed=1).set_column(2, "label", [["other"] * 30])
    with pytest.raises(InputError, match="shares no class"):
        textcls_spark.train(table, test=test)
    model = textcls_spark.train(table, method="maxent")
    with pytest.raises(InputError, match="nearly a class for each row"):
        textcls_spark.evaluate(model, table, label_column="id")
    labels = table.slice(0, 3).set_column(1, "text", [[b"a", b"b", b"\xff"]])
    assert textcls_spark.evaluate(model, labels)["unlabeled"] == 0
