"""The label stage: one output row for each input row."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcls_spark.config.settings import LabelSettings
from textcls_spark.data.batches import BatchCorpus, to_mask
from textcls_spark.data.validation import check_rejected_share
from textcls_spark.errors import InputError, format_names
from textcls_spark.inference.predictor import (
    STATUS_VALUES,
    BatchPredictions,
    Predictor,
    Status,
    Threshold,
    iter_slices,
)
from textcls_spark.io.readers.aliased import AliasedInput
from textcls_spark.io.readers.base import Input
from textcls_spark.io.writers.input_changes import check_input_unchanged
from textcls_spark.io.writers.output import Output
from textcls_spark.io.writers.result import WriteResult
from textcls_spark.numerics.matrices import build_class_indicator
from textcls_spark.runtime.array_types import Mask
from textcls_spark.runtime.progress import log, time_step
from textcls_spark.schemas.commands import LabelResult
from textcls_spark.stages.context import RunContext
from textcls_spark.taxonomy import TAG_SEPARATOR

REJECTED_STATUS_PREFIX = "rejected: "
LARGE_INPUT_BYTES = 10 << 30


def label_input(context: RunContext, model: Predictor, data: Input, output: Output) -> LabelResult:
    """Label ``data`` part by part, and publish ``output`` unless too many rows are rejected."""
    engine, settings = context.start_engine(data, output.path), context.config.label
    min_confidence = get_min_confidence(model, settings)
    only = settings.only and resolve_class_name(model, settings.only, "--only")
    passthrough_columns = data.passthrough_columns
    if output.is_single_file or "text" in settings.keep:
        passthrough_columns = [*passthrough_columns, "text"]

    if output.is_single_file and (data.size or 0) > LARGE_INPUT_BYTES:
        log.warning("All rows of %s pass through the driver; Parquet is much faster.", output.path)

    joins_tags = model.is_multi_label and output.path.lower().endswith((".csv", ".xlsx"))
    separator = context.config.read.label_separator or TAG_SEPARATOR

    def label_part(part: Input) -> BatchCorpus:
        batches = part.read_batches(engine).flat_map(iter_slices, model.rows_per_batch)
        labeled = batches.map(
            _label_batch, model, min_confidence, settings.top_k, passthrough_columns
        )
        labeled = labeled.map(_filter_by_label, only) if only else labeled
        return labeled.map(_join_tags, separator) if joins_tags else labeled

    def check_result(result: WriteResult) -> None:
        check_input_unchanged(data, context.storage)
        rejected = {
            status.removeprefix(REJECTED_STATUS_PREFIX): count
            for status, count in result.counts.get("status", Counter()).items()
            if status.startswith(REJECTED_STATUS_PREFIX)
        }
        check_rejected_share(
            "input", result.row_count, Counter(rejected), context.config.read.max_rejected_share
        )

    schema = _build_output_schema(model, data.schema, settings.top_k, passthrough_columns)
    if joins_tags:
        schema = schema.set(schema.get_field_index("label"), pa.field("label", pa.string()))
    with time_step("Label"):
        parts = [
            partial(label_part, part)
            for part in (data.split_parts() if output.is_resumable else [data])
        ]
        result = output.write(parts, schema, engine, ("status", "label"), check_result)
    log.info("Wrote %s rows to %s", f"{result.row_count:,}", output.path)
    label_counts: Counter[str] = Counter()
    for label, count in result.counts.get("label", Counter()).items():
        label_counts.update(dict.fromkeys(label.split(separator) if joins_tags else [label], count))
    summary: LabelResult = {
        "rows": result.row_count,
        "statuses": dict(result.counts.get("status", {})),
        "labels": dict(label_counts),
        "min_confidence": settings.min_confidence or 0,
        "resumed_parts": result.resumed_parts,
        "skipped": list(data.skipped),
    }
    if isinstance(min_confidence, np.ndarray):
        thresholds = [None if np.isinf(value) else float(value) for value in min_confidence]
        summary["class_thresholds"] = dict(zip(model.classes, thresholds, strict=True))
    else:
        summary["min_confidence"] = min_confidence or 0
    return summary


def get_min_confidence(model: Predictor, settings: LabelSettings) -> Threshold:
    return model.get_confidence_threshold(settings.min_confidence, settings.target_precision)


def resolve_class_name(model: Predictor, name: str, flag: str) -> str:
    name = model.taxonomy.aliases.get(name, name)
    if name not in model.classes:
        raise InputError(
            f"{flag} {name} is not a class of the model, which has {format_names(model.classes)}."
        )
    return name


def apply_model_aliases(data: Input, model: Predictor) -> Input:
    return AliasedInput.wrap_input(data, model.taxonomy, False, model.is_multi_label)


def build_prediction_schema(model: Predictor, top_k: int) -> pa.Schema:
    types = {
        "label": pa.list_(pa.string()) if model.is_multi_label else pa.string(),
        "confidence": pa.float64(),
        "status": pa.string(),
        "model_version": pa.string(),
    }
    if model.taxonomy.parents:
        types |= {"parent_label": pa.string(), "parent_confidence": pa.float64()}
    for rank in range(1, min(top_k, len(model.classes)) + 1):
        types |= {f"class_{rank}": pa.string(), f"probability_{rank}": pa.float64()}
    return pa.schema(types)


def predict_columns(
    model: Predictor,
    texts: pa.Array,
    min_confidence: Threshold,
    top_k: int,
    rejection_reasons: pa.Array,
) -> list[pa.Array]:
    """Return the columns of ``build_prediction_schema``. A rejected or blank row has no scores."""
    predictions = model.score_texts(texts, min_confidence)
    classes = pa.array(model.classes, pa.string())
    is_unscored = to_mask(rejection_reasons.is_valid())
    has_no_terms = predictions.status == Status.NO_KNOWN_WORDS
    is_blank = ~to_mask(pc.match_substring_regex(texts.filter(has_no_terms), r"[^\s\pZ]"))
    is_unscored[has_no_terms] |= is_blank
    statuses = pa.array([STATUS_VALUES[status] for status in Status]).take(predictions.status)
    if rejection_reasons.null_count < len(rejection_reasons):
        rejections = pc.binary_join_element_wise(REJECTED_STATUS_PREFIX, rejection_reasons, "")
        statuses = pc.coalesce(rejections, statuses)
    has_no_label = is_unscored | (predictions.status != Status.LABELED)
    columns = [
        _build_label_column(classes, predictions, has_no_label),
        pa.array(predictions.confidence.astype(np.float64).round(6), mask=is_unscored),
        statuses,
        pa.repeat(model.version, len(texts)),
    ]
    if model.taxonomy.parents:
        columns += _predict_parents(model, predictions, is_unscored)
    if top_k:
        top_classes = np.argsort(-predictions.probabilities, axis=1, kind="stable")[:, :top_k]
        top_probabilities = np.take_along_axis(predictions.probabilities, top_classes, 1)
        for class_indices, probabilities in zip(top_classes.T, top_probabilities.T, strict=True):
            columns += [
                classes.take(pa.array(class_indices, mask=is_unscored)),
                pa.array(probabilities.astype(np.float64).round(6), mask=is_unscored),
            ]
    return columns


def _build_label_column(
    classes: pa.Array, predictions: BatchPredictions, has_no_label: Mask
) -> pa.Array:
    if not predictions.tags.shape[1]:
        return classes.take(pa.array(predictions.class_indices, mask=has_no_label))
    tags = predictions.tags & ~has_no_label[:, None]
    offsets = pa.array(np.append(0, tags.sum(axis=1).cumsum()), pa.int32())
    return pa.ListArray.from_arrays(
        offsets, classes.take(tags.nonzero()[1]), mask=pa.array(has_no_label)
    )


def _predict_parents(
    model: Predictor, predictions: BatchPredictions, is_unscored: Mask
) -> list[pa.Array]:
    """Return a labeled row's parent, or else the most probable. A class may be its own parent."""
    parents = model.taxonomy.parents
    names, indices = np.unique(
        [parents.get(name, name) for name in model.classes], return_inverse=True
    )
    membership = build_class_indicator(indices, np.ones(len(indices)), len(names))
    probabilities = np.minimum(predictions.probabilities @ membership.T, 1)  # tags may sum to more
    is_labeled = predictions.status == Status.LABELED
    best = np.where(is_labeled, indices[predictions.class_indices], probabilities.argmax(axis=1))
    has_parent = ~is_unscored & (is_labeled | (predictions.status == Status.LOW_CONFIDENCE))
    return [
        pa.array(names.tolist(), pa.string()).take(pa.array(best, mask=~has_parent)),
        pa.array(probabilities[np.arange(len(best)), best].round(6), mask=is_unscored),
    ]


def _filter_by_label(batch: pa.RecordBatch, name: str) -> pa.RecordBatch:
    labels = batch["label"]
    if pa.types.is_list(labels.type):
        return batch.take(pc.list_parent_indices(labels).filter(pc.equal(labels.flatten(), name)))
    return batch.filter(pc.equal(labels, name))


def _join_tags(batch: pa.RecordBatch, separator: str) -> pa.RecordBatch:
    index = batch.schema.get_field_index("label")
    return batch.set_column(index, "label", pc.binary_join(batch["label"], separator))


def _build_output_schema(
    model: Predictor, input_schema: pa.Schema, top_k: int, passthrough_columns: Sequence[str]
) -> pa.Schema:
    passthrough_fields = map(input_schema.field, passthrough_columns)
    return pa.schema(
        [input_schema.field("id"), *build_prediction_schema(model, top_k), *passthrough_fields]
    )


def _label_batch(
    batch: pa.RecordBatch,
    model: Predictor,
    min_confidence: Threshold,
    top_k: int,
    passthrough_columns: Sequence[str],
) -> pa.RecordBatch:
    predictions = predict_columns(model, batch["text"], min_confidence, top_k, batch["rejected"])
    columns = [batch["id"], *predictions, *(batch[name] for name in passthrough_columns)]
    schema = _build_output_schema(model, batch.schema, top_k, passthrough_columns)
    return pa.record_batch(columns, schema=schema)
