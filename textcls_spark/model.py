"""The public model class: a predictor that can be loaded, saved and applied to a DataFrame."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from textcls_spark.inference.predictor import Predictor
from textcls_spark.inference.serialization import is_model_file, serialize_model
from textcls_spark.registry.loading import load_predictor
from textcls_spark.runtime.array_types import Floats

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    from textcls_spark.schemas.commands import EvaluationResult


@dataclass(frozen=True, eq=False)
class Model(Predictor):
    """A trained model. Methods import the stages lazily, so that loading a model stays fast."""

    # The scores on the ``test`` argument of ``train``. They are not stored in the model file.
    test_scores: "EvaluationResult | None" = field(default=None, repr=False)

    @classmethod
    def from_predictor(
        cls, predictor: Predictor, test_scores: "EvaluationResult | None" = None
    ) -> Self:
        values = {item.name: getattr(predictor, item.name) for item in fields(Predictor)}
        return cls(**values, test_scores=test_scores)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Load a model file, or the current version of the registry at ``path``."""
        return cls.from_predictor(load_predictor(os.fspath(path)))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        from textcls_spark.io.writers.output import OutputFile
        from textcls_spark.stages.context import open_run

        with open_run({}) as context:
            output = OutputFile(path, context.storage, overwrite, (), is_model_file)
            output.write(serialize_model(self))

    def predict_proba(self, texts: Iterable[str | None]) -> Floats:
        """Return an ``(n_texts, n_classes)`` array. What a row lacks of 1 is off-topic."""
        batches = [scores.probabilities for scores in self.iter_scores(texts)]
        return np.concatenate([np.empty((0, len(self.classes))), *batches])

    @overload
    def transform(self, frame: "DataFrame", **settings: Any) -> "DataFrame": ...

    @overload
    def transform(self, frame: Iterable[Any], **settings: Any) -> "pd.DataFrame": ...

    def transform(self, frame: Any, **settings: Any) -> Any:
        """Return a Spark or pandas ``frame`` with the prediction columns added; on Spark, lazily.

        A Series or list of texts gives a pandas DataFrame.
        """
        from textcls_spark.stages.context import open_run

        with open_run(settings) as context:
            if hasattr(type(frame), "sparkSession"):
                from textcls_spark.stages.transform import transform_frame

                return transform_frame(self, frame, context.config)
            from textcls_spark.stages.transform_pandas import transform_pandas

            return transform_pandas(self, frame, context.config)

    def register(self, spark: "SparkSession", name: str = "classify", **settings: Any) -> None:
        """Register the SQL function ``name(text)``: a struct of label, confidence and status."""
        from textcls_spark.stages.context import open_run
        from textcls_spark.stages.transform import register_function

        with open_run(settings) as context:
            register_function(self, spark, name, context.config)

    def _repr_html_(self) -> str:
        from textcls_spark.report.notebook import render_model

        return render_model(self, self.test_scores)
