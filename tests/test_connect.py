"""The calls that work on Spark Connect, against a real server."""

import pyarrow as pa
import pyspark
import pytest

import textcls_spark as textcls
from tests.connect_server import open_connect_session
from tests.support import make_synthetic_table
from textcls_spark import InputError

pytestmark = [
    pytest.mark.spark,
    pytest.mark.skipif(pyspark.__version__.startswith("3."), reason="It has no Connect server."),
]

SEEDS = make_synthetic_table(30, signal=0.2)
POOL = make_synthetic_table(200, seed=1, signal=0.1).drop_columns("label")


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with open_connect_session(tmp_path_factory.mktemp("connect")) as session:
        session.createDataFrame(POOL).coalesce(1).write.saveAsTable("pages")
        yield session


@pytest.fixture(scope="module")
def model():
    return textcls.train(SEEDS, POOL, min_confidence=0.6)


def assert_labels_equal_predict(frame, model):
    expected = model.predict(POOL["text"])
    assert set(expected) == {"c0", "c1", "c2", None}
    assert frame.toArrow().sort_by("id")["label"].to_pylist() == expected


def test_transform_equals_predict(session, model):
    assert_labels_equal_predict(model.transform(session.table("pages")), model)


def test_sql_function_equals_predict(session, model):
    model.register(session, "classify")
    assert_labels_equal_predict(
        session.sql("SELECT id, classify(text).label AS label FROM pages"), model
    )


def test_label_from_table_to_table_equals_predict(session, model):
    assert textcls.label(model, "table:pages", "table:labels where dt = 'd1'")["rows"] == 200
    assert_labels_equal_predict(session.table("labels"), model)
    with pytest.raises(InputError, match="add overwrite=True"):
        textcls.label(model, "table:pages", "table:labels where dt = 'd1'")


def test_train_within_the_budget_equals_local_training(session, model):
    trained = textcls.train(SEEDS, session.table("pages"), min_confidence=0.6)
    assert trained.version == model.version
    assert trained.record["notes"] == model.record["notes"]


def test_train_samples_the_pool_keeps_labeled_rows_and_says_so(session, caplog):
    pool = make_synthetic_table(400, seed=3, word_count=500).drop_columns("label")
    frame = session.createDataFrame(pa.concat_tables([SEEDS, pool], promote_options="default"))
    record = textcls.train(frame, method="maxent", in_process_megabytes=1).record
    pool_size = record["rows"]["unlabeled"]["rows"]
    assert record["rows"]["labeled"]["used"] == 30
    assert pool_size == pytest.approx(400 * 1e6 / pool["text"].nbytes, rel=0.15)
    assert f"a sample of {pool_size + 30} of the 430 rows" in record["notes"][-1]
    assert record["notes"][-1] in caplog.text


def test_unsupported_calls_are_refused_and_local_calls_work(session, model, tmp_path):
    with pytest.raises(InputError, match="On Spark Connect, textcls can"):
        textcls.evaluate(model, session.createDataFrame(SEEDS))
    for name in "out", "out.csv":
        with pytest.raises(InputError, match="On Spark Connect, textcls can"):
            textcls.label(model, "table:pages", tmp_path / name)
    with pytest.raises(InputError, match="must be local to the client"):
        textcls.label(model, "viewfs://cluster/pages", "table:other")
    assert textcls.label(model, POOL, tmp_path / "out", in_process_megabytes=0)["rows"] == 200
