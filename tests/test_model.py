"""The methods of ``Model``, its stored threshold, and notebook display."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textcls_spark as textcls
from tests.support import make_off_topic_table, make_synthetic_table, mark_rows
from textcls_spark import InputError, Model
from textcls_spark.cli import main

SEEDS = make_synthetic_table(30, signal=0.2)
TEST = make_synthetic_table(90, seed=2, signal=0.1)
TEXTS = TEST["text"].to_pylist()


@pytest.fixture(scope="module")
def model():
    return textcls.train(SEEDS, TEXTS)


def test_predict_proba_agrees_with_classify(model):
    probabilities = model.predict_proba(pd.Series(TEXTS))
    assert probabilities.shape == (90, 3)
    assert (probabilities.sum(axis=1) < 1 + 1e-6).all()
    for row, prediction in zip(probabilities, model.classify(TEXTS), strict=True):
        assert row.max() == prediction.confidence
        assert prediction.label in (None, model.classes[row.argmax()])
    assert model.predict_proba([]).shape == (0, 3)


def test_pandas_transform_equals_label_and_keeps_the_frame(model, tmp_path):
    texts = [*TEXTS[:2], None, "", "c0w1 " + "\ufffd" * 20]
    frame = pd.DataFrame(
        {"body": texts, "label": range(5), "input_label": 0.5, 7: [{1}] * 5}, index=[*"bbaac"]
    )
    original, settings = frame.copy(), {"text_column": "body", "top_k": 1}
    result = model.transform(frame, **settings)

    pd.testing.assert_frame_equal(frame, original)
    pd.testing.assert_frame_equal(
        result.iloc[:, :4], original.rename(columns={"label": "input_input_label"})
    )
    rows = pa.table({"body": texts})
    textcls.label(model, rows, tmp_path / "out", max_rejected_share=1, **settings)
    expected = pd.read_parquet(tmp_path / "out").drop(columns="id").set_axis(frame.index)
    pd.testing.assert_frame_equal(result.iloc[:, 4:].rename(columns=str), expected)
    assert list(model.transform(frame[:0], **settings)) == list(result)


def test_transform_takes_a_series_or_list(model):
    result = model.transform(pd.Series(TEXTS[:2], index=[5, 3], name="body"))
    assert result["label"].to_dict() == dict(zip([5, 3], model.predict(TEXTS[:2]), strict=True))
    assert model.transform(TEXTS[:2])["text"].tolist() == TEXTS[:2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("c0w1", "given a str"),
        (["c0w1", 3], "one is int"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "name it with text_column="),
    ],
)
def test_transform_rejects_invalid_input(model, data, message):
    with pytest.raises(InputError, match=message):
        model.transform(data)


@pytest.mark.parametrize("container", [tuple, pd.Series, np.array, pa.array])
def test_texts_are_equivalent_to_a_table(model, tmp_path, container):
    result = textcls.label(model, container(TEXTS), tmp_path / "out")
    assert result["rows"] == 90
    assert pq.read_table(tmp_path / "out")["label"].to_pylist() == model.predict(TEXTS)


def test_texts_fill_the_named_text_columns():
    seeds = SEEDS.rename_columns(["title", "body", "label"])
    trained = textcls.train(seeds, TEXTS, text_column=["title", "body"], method="maxent")
    assert trained.record["rows"]["unlabeled"]["used"] == 90


@pytest.mark.parametrize("paths", [["a.csv", "my b.csv"], ["data/a", "missing"]])
def test_a_list_of_missing_paths_is_not_read_as_texts(paths):
    with pytest.raises(InputError, match="no file or directory"):
        textcls.train(SEEDS, paths)


def test_stored_threshold_applies_unless_overridden(model, tmp_path, capsys):
    path = tmp_path / "model"
    textcls.train(SEEDS, TEXTS, min_confidence=0.8, output=path)
    loaded, expected = Model.load(path), model.classify(TEXTS, 0.8)
    statuses = [prediction.status for prediction in expected]
    assert {"labeled", "low_confidence"} <= set(statuses)
    assert loaded.version != model.version

    assert loaded.classify(TEXTS) == expected
    assert loaded.predict(TEXTS) == [prediction.label for prediction in expected]
    assert loaded.transform(TEXTS)["status"].tolist() == statuses
    assert textcls.evaluate(path, TEST) == textcls.evaluate(model, TEST, min_confidence=0.8)
    result = textcls.label(path, TEXTS, tmp_path / "out")
    assert (result["min_confidence"], result["statuses"]["labeled"]) == (
        0.8,
        statuses.count("labeled"),
    )
    assert main(["predict", f"--model={path}", *TEXTS]) == 0
    assert [line.split("\t")[2] for line in capsys.readouterr().out.splitlines()] == statuses

    assert loaded.classify(TEXTS, 0) == model.classify(TEXTS)
    assert textcls.evaluate(path, TEST, min_confidence=0) == textcls.evaluate(model, TEST)


@pytest.mark.parametrize("report_name", [None, "report.html"])
def test_test_scores_use_the_stored_threshold(tmp_path, report_name):
    report = report_name and tmp_path / report_name
    trained = textcls.train(
        SEEDS, test=TEST, report=report, method="maxent", label={"min_confidence": 0.5}
    )
    assert trained.test_scores["abstained"] == textcls.evaluate(trained, TEST)["abstained"] > 0


def test_train_stores_the_flag_but_not_the_config_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pq.write_table(SEEDS, "seeds.parquet")
    (tmp_path / "shared.toml").write_text("method = 'maxent'\nlabel.target_precision = 0.9")
    argv = ["train", "--labeled=seeds.parquet", "--config=shared.toml", "--model=m", "--overwrite"]
    for flags, threshold, format_version in ([], 0, 1), (["--min-confidence=0.7"], 0.7, 2):
        assert main([*argv, *flags]) == 0
        assert Model.load("m").threshold == threshold
        header = json.loads(zipfile.ZipFile("m").read("textcls-model.json"))
        assert header["format_version"] >= format_version
    assert main([*argv, "--target-precision=0.9"]) == 2
    assert "use --min-confidence. To draw random rows" in capsys.readouterr().err


def test_target_precision_is_stored_for_each_class(tmp_path):
    corpus = make_off_topic_table(200, seed=1).to_pandas()
    rows = corpus[(corpus["label"] != "c2") | (corpus.index < 24)].assign(selection="random")
    trained = textcls.train(rows, target_precision=0.9, output=tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert loaded.threshold.tolist() == trained.get_confidence_threshold(None, 0.9).tolist()
    assert set(loaded.predict(corpus["text"])) == {"c0", "c1", None}
    assert "never labeled" in loaded._repr_html_()


def test_model_and_estimate_display_escaped_tables():
    corpus = make_synthetic_table(120, seed=3).to_pandas().replace({"c0": "<script>"})
    rows = mark_rows(pa.table(corpus[:60]), "random")
    trained = textcls.train(rows, method="maxent")
    estimate = textcls.estimate(trained, corpus["text"], rows)
    for page in trained._repr_html_(), estimate._repr_html_():
        assert "<th>&lt;script&gt;</th>" in page
        assert "<script>" not in page
    assert trained.record["top_terms"]["c1"][0]["term"] in trained._repr_html_()
    assert f"{estimate['class_shares']['c1']['low']:.1%}" in estimate._repr_html_()
    assert json.loads(json.dumps(estimate)) == pickle.loads(pickle.dumps(estimate)) == estimate


@pytest.mark.spark
@pytest.mark.parametrize("udf_type", ["default", "pandas"])
def test_sql_function_equals_classify(spark, model, monkeypatch, udf_type):
    if udf_type == "pandas":  # as before Spark 4.1
        monkeypatch.delattr("pyspark.sql.functions.arrow_udf", raising=False)
    texts = [*TEXTS, None, "'); DROP TABLE pages; --"]
    frame = spark.createDataFrame([(text,) for text in texts], "text string")
    model.register(spark, "topic", min_confidence=0.8)
    rows = spark.sql("SELECT topic(text) AS result FROM {frame}", frame=frame).collect()
    assert rows[0].result.asDict().keys() == {"label", "confidence", "status"}
    assert [(row.result.label, row.result.status) for row in rows] == [
        (prediction.label, prediction.status) for prediction in model.classify(texts, 0.8)
    ]
    with pytest.raises(InputError, match="SQL identifier"):
        model.register(spark, "a b")


def test_register_requires_a_session(model):
    with pytest.raises(InputError, match="must be a SparkSession"):
        model.register("classify")


def test_multi_label_model_transforms_and_displays():
    rows = make_synthetic_table(60, signal=0.9, words_per_class=10).to_pandas()
    rows.loc[42::3, "text"] += " " + rows["text"].shift(-1)
    rows.loc[42::3, "label"] = "c0|c1"
    rows["selection"] = "random"
    trained = textcls.train(rows, multi_label=True, min_confidence=0.3)
    labels = trained.transform(rows)["label"].map(list).tolist()
    assert labels == trained.predict(rows["text"]) == rows["label"].str.split("|").tolist()
    assert "<th>c1</th>" in trained._repr_html_()
    assert "<th>c1</th>" in textcls.estimate(trained, rows, rows)._repr_html_()
