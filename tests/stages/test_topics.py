"""End-to-end tests of the topics stage and of transfer models."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import textcls_spark
from tests.learn.transfer.synthetic_domains import cycle_labels, make_domain_table
from textcls_spark import api
from textcls_spark.errors import InputError

SOURCE, TARGET = (make_domain_table(name, cycle_labels(range(3), 450)) for name in ("old", "fresh"))


def get_top_stems(terms):
    return {term.split("w")[0] for term in terms.split()[:3]}


def test_writes_one_row_per_topic(tmp_path):
    api.topics(TARGET, output=tmp_path / "topics.csv", transfer={"topics": 3})
    table = pd.read_csv(tmp_path / "topics.csv")
    assert list(table.columns) == ["group", "topic", "share", "terms"]
    assert sorted(map(list, map(get_top_stems, table.terms))) == [
        ["fresh0"],
        ["fresh1"],
        ["fresh2"],
    ]
    assert table.share.sum() == pytest.approx(1, abs=1e-3)


def test_source_adds_domain_topics_and_mapping(tmp_path):
    output = tmp_path / "topics"
    record = api.topics(TARGET, SOURCE.select(["text"]), output=output, transfer={"topics": 3})
    table = pd.read_parquet(output)
    source, target = (table[table.group == group] for group in ("source", "target"))

    assert table.group.tolist() == ["shared"] * 3 + ["source"] * 3 + ["target"] * 3
    assert json.loads((output / "_topics.json").read_text("utf-8")) == record
    mapping = source.filter(like="target_").to_numpy()
    np.testing.assert_array_equal(mapping, record["mapping"])
    assert "old" in " ".join(source.terms)
    assert "old" not in " ".join(target.terms)
    assert "fresh" in " ".join(target.terms)


@pytest.mark.parametrize("texts", [["one text", "another"], ["。。。", ""]])
def test_insufficient_text_raises_input_error(texts):
    with pytest.raises(InputError, match=r"Too few terms|no words"):
        api.topics(pa.table({"text": texts}))


@pytest.mark.parametrize("method", ["auto", "tca", "tr-lsa"])
def test_transfer_model_round_trips_and_explains(method, tmp_path):
    seeds = TARGET[:9] if method == "tr-lsa" else None
    model = textcls_spark.train(seeds, TARGET[:300], SOURCE, method=method)
    model.save(tmp_path / "model")
    loaded = textcls_spark.Model.load(tmp_path / "model")
    held_out = TARGET[300:].to_pydict()

    assert loaded.classify(held_out["text"]) == model.classify(held_out["text"])
    assert np.mean(np.array(loaded.predict(held_out["text"])) == held_out["label"]) > 0.9
    assert loaded.predict([held_out["text"][1], "", "unknown"]) == ["c1", None, None]
    assert "1w" in loaded.explain(held_out["text"][1])[0][0]


@pytest.mark.spark
@pytest.mark.parametrize("method", ["tca", "tr-lsa"])
def test_transfer_model_transforms_spark_dataframe(method, spark):
    model = textcls_spark.train(TARGET[:9], TARGET, SOURCE, method=method)
    texts = TARGET["text"].to_pylist()[:40]
    rows = model.transform(spark.createDataFrame([(text,) for text in texts], ["text"])).collect()
    assert [row.label for row in rows] == model.predict(texts)
