import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import (
    MulticlassClassificationEvaluator,
    MultilabelClassificationEvaluator,
)
from pyspark.ml.linalg import Vectors

from tests.support import make_synthetic_texts
from textcls_spark import InputError, train
from textcls_spark.ml import TextClassifier, TextClassifierModel

pytestmark = pytest.mark.spark


def test_pipeline_round_trip_preserves_input_columns(spark, tmp_path):
    texts, labels = make_synthetic_texts(90, signal=0.9, words_per_class=10)
    input_labels = labels[:30] + [None] * 60
    rows = [*zip(texts, input_labels, [Vectors.dense(1, 2)] * 90, strict=True), (None, None, None)]
    frame = spark.createDataFrame(rows, ["the.body", "label", "features"])
    estimator = TextClassifier(
        textCol="the.body", settings={"method": "b-me", "bootstrap.rounds": 1}
    )
    estimator.save(str(tmp_path / "estimator"))

    fitted = Pipeline(stages=[TextClassifier.load(str(tmp_path / "estimator"))]).fit(frame)
    fitted.save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    result = loaded.transform(frame).collect()

    model = loaded.stages[0].model
    assert model.record["rows"]["unlabeled"]["used"] == 60
    assert [tuple(row[:3]) for row in result] == rows
    assert [row.prediction for row in result] == [*labels, None]

    transformed = model.transform(frame, text_column="the.body", top_k=1).collect()
    assert [row.input_label for row in transformed] == [*input_labels, None]
    assert (
        [row.label for row in transformed]
        == [row.class_1 for row in transformed]
        == [*labels, None]
    )


@pytest.mark.parametrize("classes", [("b", "a ", "c"), (1.0, 10.0, 2.5)])
def test_index_columns_feed_evaluators(spark, classes):
    texts, _ = make_synthetic_texts(30, signal=0.9, words_per_class=10)
    rows = [*zip(texts, classes * 10, strict=True)]
    fitted = TextClassifierModel(
        predictionIndexCol="predicted", labelIndexCol="actual", probabilityCol="probability"
    )
    fitted.model = train(pd.DataFrame(rows, columns=["text", "label"]), method="maxent")
    misses = [("unknown", classes[0]), (texts[0], classes[1])]
    frame = spark.createDataFrame([*rows, *misses, (texts[0], None)], ["text", "label"])
    result = fitted.transform(frame).where("actual IS NOT NULL").coalesce(1).cache()

    evaluator = MulticlassClassificationEvaluator(predictionCol="predicted", labelCol="actual")
    assert evaluator.setMetricName("accuracy").evaluate(result) == pytest.approx(30 / 32)
    assert 0 < evaluator.setMetricName("logLoss").evaluate(result) < 1
    assert dict(result.dtypes)["prediction"] == "string"
    assert "actual" not in fitted.transform(frame.drop("label")).columns
    with pytest.raises(InputError, match="labelIndexCol='text' is already a column"):
        fitted.setParams(labelIndexCol="text").transform(frame)


def test_multi_label_index_columns_feed_the_evaluator(spark):
    texts, labels = make_synthetic_texts(60, signal=0.9, words_per_class=10)
    rows = [*zip(texts[:42], labels, strict=False)]
    rows += [(f"{texts[i]} {texts[i + 1]}", "c0|c1") for i in range(42, 60, 3)]
    fitted = TextClassifierModel(predictionIndexCol="predicted", labelIndexCol="actual")
    fitted.model = train(pd.DataFrame(rows, columns=["text", "label"]), multi_label=True)
    frame = spark.createDataFrame([*rows, ("unknown", "(none)")], ["text", "label"])
    result = fitted.transform(frame).coalesce(1).cache()
    assert [row.prediction for row in result.collect()][-2:] == [["c0", "c1"], None]
    evaluator = MultilabelClassificationEvaluator(predictionCol="predicted", labelCol="actual")
    assert evaluator.setMetricName("subsetAccuracy").evaluate(result) == 1
