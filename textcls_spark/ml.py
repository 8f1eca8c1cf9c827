"""A ``pyspark.ml`` Estimator and Model that wrap the Python API for use in a Pipeline."""

from typing import Any, Self

from pyspark import ml
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLWritable,
)
from pyspark.sql import DataFrame

from textcls_spark.api import train
from textcls_spark.errors import InputError
from textcls_spark.model import Model
from textcls_spark.registry.loading import load_predictor
from textcls_spark.stages import evaluator_columns
from textcls_spark.stages.context import open_run
from textcls_spark.stages.transform import transform_frame

MODEL_FILE_NAME = "model.textcls"


def _declare_column(name: str, content: str) -> Param[str]:
    return Param(Params._dummy(), name, f"column name for {content}.", TypeConverters.toString)


class _TextParams(HasLabelCol, HasPredictionCol):
    textCol: Param[str] = Param(
        Params._dummy(), "textCol", "text column name.", TypeConverters.toString
    )
    settings: Param[dict[str, Any]] = Param(
        Params._dummy(), "settings", "any keyword arguments of textcls_spark.train."
    )
    # The numeric columns that evaluators read. Each is added only if it has a name.
    predictionIndexCol = _declare_column("predictionIndexCol", "the prediction's class index")
    labelIndexCol = _declare_column("labelIndexCol", "the true label's class index")
    probabilityCol = _declare_column("probabilityCol", "the probabilities by class index")

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(textCol="text", settings={})
        self._setDefault(predictionIndexCol="", labelIndexCol="", probabilityCol="")
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        return self._set(**params)

    def _get_settings(self) -> dict[str, Any]:
        columns = {
            "text_column": self.getOrDefault(self.textCol),
            "label_column": self.getLabelCol(),
        }
        return columns | self.getOrDefault(self.settings)


class TextClassifier(
    _TextParams,
    ml.Estimator["TextClassifierModel"],
    DefaultParamsReadable["TextClassifier"],
    DefaultParamsWritable,
):
    """Trains on a DataFrame. The rows whose label is null are the unlabeled pool."""

    def _fit(self, dataset: DataFrame) -> "TextClassifierModel":
        fitted = TextClassifierModel()
        fitted.model = train(dataset, **self._get_settings())
        self._copyValues(fitted)
        return fitted


class TextClassifierModel(
    _TextParams, ml.Model, DefaultParamsReadable["TextClassifierModel"], MLWritable
):
    """Adds the prediction, ``confidence``, ``status`` and ``model_version`` columns."""

    model: Model

    def _transform(self, dataset: DataFrame) -> DataFrame:
        with open_run(self._get_settings()) as context:
            model, config, columns = self.model, context.config, {}
            label, prediction = self.getLabelCol(), self.getPredictionCol()
            # The labels are absent when a fitted Pipeline serves new text.
            has_labels = label.lower() in map(str.lower, dataset.columns)
            if has_labels and (name := self._get_new_column(self.labelIndexCol, dataset)):
                columns[name] = evaluator_columns.index_labels(model, dataset, label, config)
            if name := self._get_new_column(self.probabilityCol, dataset):
                columns[name] = evaluator_columns.predict_probability_vectors(
                    model, dataset, config
                )
            result = transform_frame(model, dataset.withColumns(columns), config, prediction)
            if name := self._get_new_column(self.predictionIndexCol, result):
                return result.withColumn(
                    name, evaluator_columns.index_predictions(model, prediction)
                )
            return result

    def _get_new_column(self, param: Param[str], frame: DataFrame) -> str:
        name = self.getOrDefault(param)
        if name and name.lower() in map(str.lower, frame.columns):
            raise InputError(f"{param.name}={name!r} is already a column: use another name.")
        return name

    def write(self) -> "_ModelWriter":
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> "_ModelReader":
        return _ModelReader(cls)


class _ModelWriter(DefaultParamsWriter):
    instance: TextClassifierModel

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.model.save(f"{path}/{MODEL_FILE_NAME}")


class _ModelReader(DefaultParamsReader[TextClassifierModel]):
    def load(self, path: str) -> TextClassifierModel:
        loaded = super().load(path)
        with open_run({}) as context:
            loaded.model = Model.from_predictor(
                load_predictor(f"{path}/{MODEL_FILE_NAME}", context.storage)
            )
        return loaded
