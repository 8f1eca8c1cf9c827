"""Measure a newly trained model on its random labeled rows, out of fold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from textcls_spark.data.selected_rows import MIN_SUFFICIENT_RANDOM_ROWS, draw_row_keys
from textcls_spark.data.similarity_search import Role
from textcls_spark.data.training_data import TrainingData
from textcls_spark.engine.corpus import add_summaries
from textcls_spark.inference.predictor import Predictor
from textcls_spark.inference.training_rows import TrainingRows
from textcls_spark.learn.cross_fitting import assign_stratified_folds
from textcls_spark.learn.fit_result import FitResult, OutOfFoldProbabilities
from textcls_spark.metrics.prediction_powered import (
    Decisions,
    DecisionSums,
    RandomSample,
    estimate_corpus,
)
from textcls_spark.numerics.matrices import EPSILON
from textcls_spark.runtime.array_types import EMPTY_KEYS, Keys
from textcls_spark.runtime.progress import mute_nested_steps, time_step
from textcls_spark.runtime.search import find_sorted_keys
from textcls_spark.schemas.estimate import CorpusEstimate
from textcls_spark.schemas.model import ModelRecord
from textcls_spark.stages.estimate import summarize_batch
from textcls_spark.stages.prepare import PreparedData
from textcls_spark.taxonomy import NO_CLASS
from textcls_spark.text.hashing import hash_texts

CORPUS_SAMPLE_ROWS = 20_000

Trainer = Callable[[TrainingData], FitResult]


def attach_training_rows(
    model: Predictor, prepared: PreparedData, fit_result: FitResult, trainer: Trainer
) -> Predictor:
    """Return ``model`` with its ``training_rows`` and, from random ones, its estimates."""
    data, rows, class_count = prepared.training_data, prepared.random_rows, len(model.classes)
    keys, empty = _list_trained_keys(prepared), np.empty((0, class_count), bool)
    trained = TrainingRows(
        data.config.seed, keys, EMPTY_KEYS, empty, empty, empty.astype(np.float32)
    )
    if rows is None:
        return replace(model, training_rows=trained)

    text_keys = hash_texts(rows["text"], data.config.seed)
    rows, text_keys = rows.take(np.argsort(text_keys, kind="stable")), np.sort(text_keys)
    labels = model.encode_labels(rows["label"].to_pylist())
    group_keys = prepared.groups.map_labeled_keys().map_keys(text_keys)
    out_of_fold = fit_result.out_of_fold or _refit_without_folds(data, trainer)
    counts = model.analyzer.vectorize(rows["text"], model.vocabulary)
    probabilities = model.classifier.predict_probabilities(counts, data.idf)
    is_held_out, indices = find_sorted_keys(out_of_fold.keys, group_keys)
    probabilities[is_held_out] = out_of_fold.probabilities[indices, : probabilities.shape[1]]
    # A class's only row is never held out. Without that row, the class could not be predicted.
    is_only_row = np.isin(group_keys, data.seeds.keys) & ~is_held_out
    probabilities[:, :class_count][labels & is_only_row[:, None]] = 0
    if not model.is_multi_label:
        probabilities[is_only_row] /= (
            probabilities[is_only_row].sum(axis=1, keepdims=True) + EPSILON
        )

    predictions = model.rescore_texts(rows["text"], probabilities)
    decisions = Decisions(predictions.assigned, predictions.probabilities, model.is_multi_label)
    sample = RandomSample(labels, np.zeros(len(labels), bool), decisions)
    trained = TrainingRows(
        data.config.seed, keys, text_keys, labels, decisions.assigned, decisions.probabilities
    )
    model = replace(model, training_rows=trained)
    estimate = estimate_corpus(model.classes, _summarize_corpus(model, prepared, sample), sample)
    return replace(model, record=_record_estimate(model.record, estimate))


def _list_trained_keys(prepared: PreparedData) -> Keys:
    data, groups = prepared.training_data, prepared.groups
    is_member = np.isin(groups.roles, (Role.LABELED, Role.SOURCE)) & ~groups.is_held_out
    parts = [data.seeds.keys, data.source.sample.keys, groups.rows["key"][is_member]]
    return np.unique(np.concatenate(parts))


def _refit_without_folds(data: TrainingData, trainer: Trainer) -> OutOfFoldProbabilities:
    seeds = data.seeds
    is_random = np.isin(seeds.keys, data.random_keys)
    folds = assign_stratified_folds(seeds.labels, seeds.keys, is_eligible=is_random)
    probabilities = np.zeros((len(seeds), len(data.classes)), np.float32)
    with time_step("Cross-validate on the random rows"), mute_nested_steps():
        for fold in np.unique(folds[folds >= 0]):
            rows = folds == fold
            classifier = trainer(data.filter_seeds(seeds.keys[rows])).classifier
            predicted = classifier.predict_probabilities(seeds.counts[rows], data.idf)
            probabilities[rows, : predicted.shape[1]] = predicted
    return OutOfFoldProbabilities(seeds.keys[folds >= 0], probabilities[folds >= 0])


def _summarize_corpus(
    model: Predictor, prepared: PreparedData, sample: RandomSample
) -> DecisionSums:
    """Score a uniform sample of the corpus's rows. Without a corpus, ``sample`` stands for it."""
    if prepared.corpus is not None:
        row_count = max(prepared.input_rows["unlabeled"]["rows"], 1)
        max_key = np.uint64(min(CORPUS_SAMPLE_ROWS * 2**64 // row_count, 2**64 - 1))

        def summarize_sample(batch: pa.RecordBatch, model: Predictor) -> DecisionSums:
            return summarize_batch(batch.filter(draw_row_keys(batch, 0) <= max_key), model)

        with time_step("Estimate"):
            summary: DecisionSums = prepared.corpus.map_reduce(
                summarize_sample, add_summaries, model
            )
        if summary.row_count > len(sample.labels):
            return summary
    return DecisionSums.from_decisions(sample.decisions)


def _record_estimate(record: ModelRecord, estimate: CorpusEstimate) -> ModelRecord:
    """Replace the figures that rest on seeds, unless the random rows are few and those exist."""
    record, seed_estimate = {**record, "corpus_estimate": estimate}, record.get("estimate")
    is_sufficient = estimate["random_rows"] >= MIN_SUFFICIENT_RANDOM_ROWS
    if seed_estimate and not is_sufficient and seed_estimate["held_out"] > estimate["random_rows"]:
        return record
    record.pop("estimate_reason", None)
    macro_f1 = estimate["macro_f1"]
    record["estimate"] = {
        "macro_f1": macro_f1["estimate"],
        "low": macro_f1["low"],
        "high": macro_f1["high"],
        "seeds_only": seed_estimate["seeds_only"] if seed_estimate else None,
        "held_out": estimate["random_rows"],
        "basis": "random",
    }
    shares = {name: figure["estimate"] for name, figure in estimate["class_shares"].items()}
    record["off_topic_share"] = shares.pop(NO_CLASS)
    total = sum(shares.values()) + EPSILON
    record["class_shares"] = {name: round(share / total, 4) for name, share in shares.items()}
    return record
