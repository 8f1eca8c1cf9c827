"""Predictions as Spark columns and as a SQL function. Only the text column leaves the JVM."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_type

from textcls_spark.config import Config
from textcls_spark.engine.connect import share_value
from textcls_spark.errors import InputError
from textcls_spark.inference.predictor import Predictor
from textcls_spark.io.readers.columns import ReadOptions
from textcls_spark.io.readers.dataframe import get_frame_columns, list_frame_paths
from textcls_spark.io.readers.raw_batch import validate_texts
from textcls_spark.io.tables import quote_identifier
from textcls_spark.stages.label import build_prediction_schema, get_min_confidence, predict_columns
from textcls_spark.stages.transform_pandas import rename_conflicts

STRUCT_COLUMN = "textcls prediction"  # temporary; holds the UDF's result

# (model, texts, rejection reasons) to one value for each text
BatchFunction = Callable[[Predictor, pa.Array, pa.Array], pa.Array]


def transform_frame(
    model: Predictor, frame: DataFrame, config: Config, label_column: str = "label"
) -> DataFrame:
    """Append the predictions. An input column with a conflicting name gets the prefix ``input_``.

    An oversized, undecodable or garbled text gets a ``rejected`` status, as in the label stage.
    """
    field_names = build_prediction_schema(model, config.label.top_k).names
    aliases = {name: label_column if name == "label" else name for name in field_names}
    new_names = rename_conflicts(frame.columns, aliases.values())
    predict = _build_prediction_udf(model, frame.sparkSession, config, field_names)
    scored = frame.withColumn(STRUCT_COLUMN, predict(select_text(frame, config)))
    return scored.select(
        *(
            get_column(name).alias(new_names[name]) if name in new_names else get_column(name)
            for name in frame.columns
        ),
        *(get_column(STRUCT_COLUMN)[name].alias(alias) for name, alias in aliases.items()),
    )


def register_function(model: Predictor, session: SparkSession, name: str, config: Config) -> None:
    """Register the SQL function ``name``: a struct of the predictions, without the version."""
    if not (isinstance(session, SparkSession) or hasattr(type(session), "udf")):
        raise InputError(f"spark must be a SparkSession, but is a {type(session).__name__}.")
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
        raise InputError(f"name must be a SQL identifier, such as 'classify', but is {name!r}.")
    field_names = build_prediction_schema(model, config.label.top_k).names
    field_names.remove("model_version")
    session.udf.register(name, _build_prediction_udf(model, session, config, field_names))


def select_text(frame: DataFrame, config: Config) -> Column:
    """Return the joined text columns as binary, because pandas fails on invalid UTF-8."""
    paths = list(list_frame_paths(frame))
    names = ReadOptions(config.read, False).select_columns(paths, "the DataFrame").text
    columns = [column.cast("string") for column in get_frame_columns(frame, names)]
    return (columns[0] if len(columns) == 1 else functions.concat_ws("\n", *columns)).cast("binary")


def get_column(name: str) -> Column:
    return functions.col(quote_identifier(name))


def build_text_udf(
    model: Predictor,
    session: SparkSession,
    config: Config,
    function: BatchFunction,
    result_type: pa.DataType,
) -> Any:
    """Return a UDF that applies ``function`` to a string or binary column. Rejects are null."""
    shared_model, max_bytes = share_value(session, model), ReadOptions(config.read, False).max_bytes

    def apply_to_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for batch in batches:
            texts, reasons = validate_texts(_encode_texts(batch), max_bytes)
            yield function(shared_model.value, pc.if_else(reasons.is_null(), texts, None), reasons)

    def apply_to_pandas(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for result in apply_to_arrow(pa.array(batch, from_pandas=True) for batch in batches):
            is_struct = pa.types.is_struct(result.type)
            yield (pa.RecordBatch.from_struct_array(result) if is_struct else result).to_pandas()

    spark_functions: Any = functions
    if hasattr(functions, "arrow_udf"):  # since Spark 4.1; it skips both pandas conversions
        return spark_functions.arrow_udf(apply_to_arrow, from_arrow_type(result_type))
    return spark_functions.pandas_udf(apply_to_pandas, from_arrow_type(result_type))


def _build_prediction_udf(
    model: Predictor, session: SparkSession, config: Config, field_names: Sequence[str]
) -> Any:
    min_confidence, top_k = get_min_confidence(model, config.label), config.label.top_k
    schema = build_prediction_schema(model, top_k)

    def predict_batch(model: Predictor, texts: pa.Array, reasons: pa.Array) -> pa.Array:
        columns = predict_columns(model, texts, min_confidence, top_k, reasons)
        return pa.record_batch(columns, schema=schema).select(field_names).to_struct_array()

    result_type = pa.struct(map(schema.field, field_names))
    return build_text_udf(model, session, config, predict_batch, result_type)


def _encode_texts(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if not re.fullmatch(r"(large_)?(string|binary)|null", str(texts.type)):
        raise InputError(f"The text must be a STRING or BINARY, but is {texts.type}: cast it.")
    return texts.cast(pa.large_binary())
