"""Numeric Spark columns for the evaluators of ``pyspark.ml``.

A class's index is its position in ``model.classes``. The next index means no class: an abstention,
or the label ``(none)``. The one after that means a label that the model lacks.
"""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType, DataType, NumericType

from textcls_spark.config import Config
from textcls_spark.inference.predictor import Predictor
from textcls_spark.io.readers.raw_batch import WHITESPACE
from textcls_spark.stages.transform import build_text_udf, get_column, select_text
from textcls_spark.taxonomy import NO_CLASS


def index_predictions(model: Predictor, name: str) -> Column:
    """Return the index of the prediction column ``name``, or its indices if it holds lists."""
    if model.is_multi_label:
        indices = _index_tags(model, get_column(name), False)
        return functions.coalesce(indices, functions.array().cast("array<double>"))
    return _index_class(model, functions.coalesce(get_column(name), functions.lit(NO_CLASS)), False)


def index_labels(model: Predictor, frame: DataFrame, name: str, config: Config) -> Column:
    """Return the index or indices of the true labels in ``name``; null for an unlabeled row."""
    labels = get_column(name)
    data_type: DataType = frame.select(labels).schema[0].dataType
    if isinstance(data_type, ArrayType):
        is_numeric = isinstance(data_type.elementType, NumericType)
        if model.is_multi_label:
            return _index_tags(model, labels, is_numeric)
        return _index_class(model, functions.get(labels, 0), is_numeric)
    if model.is_multi_label:
        separator = re.escape(config.read.label_separator) or "(?!)"
        return _index_tags(model, functions.split(_trim_label(labels), separator), False)
    return _index_class(model, labels, isinstance(data_type, NumericType))


def predict_probability_vectors(model: Predictor, frame: DataFrame, config: Config) -> Column:
    """Return a vector of probabilities by index. With one label a row, it includes no class."""

    def predict_batch(model: Predictor, texts: pa.Array, _: pa.Array) -> pa.Array:
        values = model.score_texts(texts).probabilities.astype(np.float64)
        if not model.is_multi_label:
            values = np.column_stack([values, (1 - values.sum(axis=1)).clip(0)])
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return vectors.cast(pa.list_(pa.float64()))

    udf = build_text_udf(model, frame.sparkSession, config, predict_batch, pa.list_(pa.float64()))
    return array_to_vector(udf(select_text(frame, config)))


def _index_tags(model: Predictor, tags: Column, is_numeric: bool) -> Column:
    indices = functions.transform(tags, lambda tag: _index_class(model, tag, is_numeric))
    return functions.array_distinct(
        functions.filter(indices, lambda index: index != len(model.classes))
    )


def _index_class(model: Predictor, label: Column, is_numeric: bool) -> Column:
    indices: dict[Any, int] = {name: i for i, name in enumerate((*model.classes, NO_CLASS))}
    aliases = model.taxonomy.aliases
    indices |= {alias: indices[name] for alias, name in aliases.items() if name in indices}
    if is_numeric:  # Spark and Arrow format the same number differently: 1.0 and 1
        names, indices = indices, {}
        for name, index in names.items():
            with suppress(ValueError):
                indices[float(name)] = index
        key = functions.nanvl(label.cast("double"), functions.lit(None))
    else:
        key = _trim_label(label)
    index_map = functions.create_map(*map(functions.lit, chain.from_iterable(indices.items())))
    known_index = index_map[key] if indices else functions.lit(None)
    class_index = functions.coalesce(known_index, functions.lit(len(model.classes) + 1))
    return functions.when(key.isNotNull(), class_index).cast("double")


def _trim_label(label: Column) -> Column:
    trimmed = functions.btrim(label.cast("string"), functions.lit(WHITESPACE))
    return functions.when(trimmed != "", trimmed)
