"""Training from class names, keywords, aliases and parents."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import textcls_spark as textcls
from tests.support import compute_table_accuracy, make_synthetic_table
from textcls_spark import InputError, Model
from textcls_spark.cli import main
from textcls_spark.config.class_file import parse_class_file

POOL, TEST = (
    make_synthetic_table(450, seed=1).drop_columns("label"),
    make_synthetic_table(150, seed=2),
)
SEEDS = make_synthetic_table(30, seed=3)
KEYWORDS = {f"c{k}": {"keywords": [f"c{k}w0", f"c{k}w1"]} for k in range(3)}


def replace_labels(table, names):
    labels = [names.get(label, label) for label in table["label"].to_pylist()]
    return table.set_column(2, "label", pa.array(labels))


def test_keywords_alone_train_a_model_that_has_no_estimate(tmp_path, capsys):
    (tmp_path / "classes.toml").write_text(
        "".join(
            f'["{name}"]\nkeywords = {json.dumps(entry["keywords"])}\n'
            for name, entry in KEYWORDS.items()
        ),
        encoding="utf-8-sig",
    )
    pq.write_table(POOL, tmp_path / "pool.parquet")
    paths = {"classes": "classes.toml", "unlabeled": "pool.parquet", "model": "m"}
    assert main(["train", *(f"--{flag}={tmp_path / name}" for flag, name in paths.items())]) == 0
    output = capsys.readouterr().out
    assert "No estimate of macro-F1: There are no labeled rows" in output
    assert f"textcls suggest --unlabeled {tmp_path}/pool.parquet" in output
    assert compute_table_accuracy(Model.load(tmp_path / "m"), TEST) > 0.95


@pytest.mark.parametrize("role", ["labeled", "source"])
def test_a_class_without_labeled_rows_is_learned_from_its_keywords(role):
    rows = make_synthetic_table(90, seed=3)
    rows = rows.filter(pc.not_equal(rows["label"], "c2"))
    model = textcls.train(unlabeled=POOL, classes=KEYWORDS, **{role: rows})
    assert compute_table_accuracy(model, TEST) > 0.9


@pytest.mark.parametrize("label", ["c0", "(none)"])
def test_labels_of_one_class_neither_shrink_the_others_nor_give_an_estimate(label):
    rows = make_synthetic_table(60, class_count=4, seed=4).take(
        np.arange(0 if label == "c0" else 3, 60, 4)
    )
    model = textcls.train(replace_labels(rows, {"c3": "（None）"}), POOL, classes=KEYWORDS)
    assert compute_table_accuracy(model, TEST) > 0.95
    assert model.record["estimate"] is None


def test_without_a_pool_a_description_is_a_seed():
    rows = SEEDS.filter(pc.not_equal(SEEDS["label"], "c2"))
    model = textcls.train(rows, classes=KEYWORDS | {"c2": {"keywords": ["common1", "common2"]}})
    assert model.predict(["common1 common2"]) == ["c2"]


def test_labels_overrule_wrong_keywords():
    wrong = {f"c{k}": KEYWORDS[f"c{(k + 1) % 3}"] for k in range(3)}
    assert compute_table_accuracy(textcls.train(SEEDS, POOL, classes=wrong), TEST) > 0.95


def test_useless_keywords_are_named():
    pool = pa.table({"text": [f"{text} everywhere" for text in POOL["text"].to_pylist()]})
    classes = KEYWORDS | {"c0": {"keywords": ["c0w0", "absent", "everywhere"]}}
    notes = " ".join(textcls.train(None, pool, classes=classes).record["notes"])
    assert "or only one: 'absent'." in notes
    assert "teach little: 'everywhere'." in notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"unlabeled": POOL, "classes": ["x", "y"]},
            "No class name, description or keyword occurs",
        ),
        ({"classes": KEYWORDS}, "needs a corpus"),
        ({"unlabeled": POOL[:50], "classes": KEYWORDS}, "at least 100 distinct unlabeled"),
        (
            {"labeled": replace_labels(SEEDS, {"c1": "C1"}), "classes": KEYWORDS},
            "Did you mean 'c1'",
        ),
        ({"unlabeled": POOL, "classes": KEYWORDS, "method": "maxent"}, "needs labeled text"),
    ],
)
def test_training_that_cannot_work_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        textcls.train(**arguments)


def test_a_saved_model_applies_its_aliases_and_parents(tmp_path):
    classes = {"c0": {"aliases": ["zero", 0], "parent": "p"}, "c1": {"parent": "p"}, "c2": {}}
    textcls.train(
        replace_labels(SEEDS, {"c0": "zero"}), POOL, classes=classes, output=tmp_path / "m"
    )
    scores = textcls.evaluate(tmp_path / "m", replace_labels(TEST, {"c0": "0"}))
    assert (scores["classes"], scores["accuracy"] > 0.95) == (["c0", "c1", "c2"], True)

    texts = pa.table({"text": ["c0w1 c1w1 c0w2 c1w2", "c2w1 c2w2 c2w3", ""]})
    textcls.label(tmp_path / "m", texts, tmp_path / "out", min_confidence=0.99999, top_k=3)
    mixed, own, empty = pq.read_table(tmp_path / "out").to_pylist()
    assert (mixed["label"], mixed["parent_label"]) == (None, "p")
    assert mixed["parent_confidence"] == pytest.approx(
        mixed["probability_1"] + mixed["probability_2"], abs=1e-5
    )
    assert (own["parent_label"], empty["parent_label"]) == ("c2", None)


def test_a_renamed_class_passes_the_gate_with_an_alias(nightly):
    nightly.run_next_day()
    nightly.set_labeled(replace_labels(nightly.labeled, {"c0": "new"}))
    report = nightly.run_next_day(classes={"new": {"aliases": ["c0"]}, "c1": {}, "c2": {}})
    assert report["verdict"]["outcome"] == "promoted"
    assert report["gate"]["macro_f1"] > 0.9
    assert report["drift"]["distance"] < 0.1


def test_a_plain_list_equals_empty_tables():
    assert parse_class_file("b\r\n\r\n a \r\n", "f") == parse_class_file('["a"]\n["b"]', "f")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[体育]", "not valid TOML"),
        ('["a"]\nkeyword = ["x"]', "invalid a.keyword"),
        ('["a"]\naliases = ["b"]\n["b"]', "uses 'b' for 2 classes"),
        ('{\n  "a": {}\n}', "as in JSON"),
        ("- a\n- b", "as in JSON"),
        ("a\n(none)", "cannot be a class"),
        (" \n", "lists no class"),
    ],
)
def test_a_wrong_class_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_class_file(text, "classes.toml")
