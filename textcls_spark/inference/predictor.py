"""Predict labels from text with a trained model. Nothing here needs Spark."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import compress, islice
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

import numpy as np

from textcls_spark.errors import InputError, MissingRandomRowsError, format_names
from textcls_spark.inference.classifiers import Classifier, MultiLabelClassifier
from textcls_spark.inference.junk_filter import JunkFilter, JunkReason
from textcls_spark.inference.training_rows import TrainingRows
from textcls_spark.metrics.precision_coverage import CalibrationData
from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.runtime.jit import interpret_kernels
from textcls_spark.taxonomy import NO_CLASS, Taxonomy, join_tags, split_tags
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.buffers import Texts
from textcls_spark.text.scripts import vectorize_with_scripts
from textcls_spark.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array

    from textcls_spark.schemas.model import ModelRecord

ArrowRows = TypeVar("ArrowRows", bound="pa.Array | pa.RecordBatch")

Label: TypeAlias = str | list[str] | None  # a list from a multi-label model; None for an abstention
Threshold: TypeAlias = "float | Floats"  # for all classes, or (n_classes,)

MAX_BATCH_CELLS = 2_000_000  # of the (n_documents, n_classes) probability matrix
MAX_BATCH_ROWS = 50_000
# Up to this many characters or non-zero counts, interpreting a kernel is faster than loading it.
MAX_INTERPRETED_SIZE = 5_000
MIN_ON_TOPIC_PROBABILITY = 0.5
JUNK_ON_TOPIC_PROBABILITY = 0.05  # scales the class probabilities of junk


class Status(IntEnum):
    LABELED = 0
    LOW_CONFIDENCE = 1
    OFF_TOPIC = 2
    NO_KNOWN_WORDS = 3


# The released values of the ``status`` column and of ``Prediction.status``.
STATUS_VALUES: dict[int, str] = {
    Status.LABELED: "labeled",
    Status.LOW_CONFIDENCE: "low_confidence",
    Status.OFF_TOPIC: "off_topic",
    Status.NO_KNOWN_WORDS: "no_known_words",
}


class BatchPredictions(NamedTuple):
    class_indices: Ints  # (n_documents,) the most probable class, even for an abstention
    confidence: Floats  # (n_documents,)
    status: Ints  # (n_documents,) members of Status
    probabilities: Floats  # (n_documents, n_classes)
    tags: Mask  # (n_documents, n_classes) from a multi-label model; otherwise it has no column

    @property
    def assigned(self) -> Mask:
        """``(n_documents, n_classes)``: the labels that each row gets."""
        if self.tags.shape[1]:
            return self.tags
        return np.asarray(self.decisions[:, None] == np.arange(self.probabilities.shape[1]))

    @property
    def decisions(self) -> Ints:
        """``class_indices``, with ``n_classes`` for an abstention."""
        class_count = self.probabilities.shape[1]
        return np.where(self.status == Status.LABELED, self.class_indices, class_count)


class Prediction(NamedTuple):
    """The result for one text. The field names and their order are public API."""

    label: Label
    confidence: float
    status: str


@dataclass(frozen=True, eq=False)
class Predictor:
    version: str
    classes: tuple[str, ...]
    analyzer: Analyzer = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    classifier: Classifier = field(repr=False)
    calibration_data: CalibrationData | None = field(repr=False)
    record: "ModelRecord" = field(repr=False)
    junk_filter: JunkFilter | None = field(default=None, repr=False)
    taxonomy: Taxonomy = field(default=Taxonomy(), repr=False)
    training_rows: TrainingRows | None = field(default=None, repr=False)
    threshold: Threshold = field(default=0, repr=False)  # applies unless a call gives its own

    @property
    def is_multi_label(self) -> bool:
        return isinstance(self.classifier, MultiLabelClassifier)

    def decode_labels(self, predictions: BatchPredictions) -> list[Label]:
        names = np.array([*self.classes, None])
        if self.is_multi_label:
            return [names[:-1][tags].tolist() or None for tags in predictions.tags]
        return list(names[predictions.decisions])

    def format_labels(self, predictions: BatchPredictions) -> list[str]:
        """Return labels as in a labeled input: tags joined, and ``NO_CLASS`` for an abstention."""
        labels = self.decode_labels(predictions)
        return [join_tags(x) if isinstance(x, list) else x or NO_CLASS for x in labels]

    def encode_labels(self, labels: Sequence[str | None]) -> Mask:
        """Convert an input's labels to ``(n_rows, n_classes)``, ignoring unknown ones."""
        indices = {name: index for index, name in enumerate(self.classes)}
        indicators = np.zeros((len(labels), len(self.classes)), bool)
        for row, label in enumerate(labels):
            names = split_tags(label) if self.is_multi_label else [label or NO_CLASS]
            indicators[row, [indices[name] for name in names if name in indices]] = True
        return indicators

    def predict(self, texts: Iterable[str | None]) -> list[Label]:
        """Return each text's label, or None where the model abstains."""
        return [prediction.label for prediction in self.classify(texts)]

    def classify(
        self, texts: Iterable[str | None], min_confidence: "Threshold | None" = None
    ) -> list[Prediction]:
        """Return each text's label, confidence and status; abstain below ``min_confidence``."""
        if isinstance(min_confidence, int | float) and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1; got {min_confidence}.")
        threshold = self.threshold if min_confidence is None else min_confidence
        predictions: list[Prediction] = []
        for scores in self.iter_scores(texts, threshold):
            statuses = [STATUS_VALUES[status] for status in scores.status.tolist()]
            predictions += map(
                Prediction, self.decode_labels(scores), scores.confidence.tolist(), statuses
            )
        return predictions

    def iter_scores(
        self, texts: Iterable[str | None], min_confidence: Threshold = 0
    ) -> Iterator[BatchPredictions]:
        """Score Python strings, ``rows_per_batch`` at a time."""
        if isinstance(texts, str):
            raise InputError("Give a list of texts, not one string: predict([text]).")
        if texts is None:
            raise InputError("Give a list of texts; got None.")
        if hasattr(texts, "columns") or isinstance(texts, dict):
            raise InputError('Give a column of texts, not the whole table: predict(frame["text"]).')
        remaining = iter(texts.to_pylist() if hasattr(texts, "to_pylist") else texts)
        while batch := list(islice(remaining, self.rows_per_batch)):
            yield self._score_counts(*self._vectorize_texts(batch), min_confidence)

    def explain(self, text: str, size: int = 5) -> list[tuple[str, float]]:
        """Return the ``size`` largest positive ``(term, contribution)`` pairs.

        A contribution is to the logit margin of the most probable class over the runner-up.
        """
        text = _to_text(text)
        counts, _ = self._vectorize_texts([text])
        with interpret_kernels(counts.nnz <= MAX_INTERPRETED_SIZE):
            [probabilities] = self.classifier.predict_probabilities(counts, self.vocabulary.idf)
            runner_up, best = np.argsort(probabilities)[-2:]
            contributions = self.classifier.compute_contributions(counts, self.vocabulary.idf)
        margins = contributions[:, best] - contributions[:, runner_up]
        # A character and a one-character word are two columns with the same string.
        with interpret_kernels(len(text) <= MAX_INTERPRETED_SIZE):
            terms = self.analyzer.spell_terms(text, self.vocabulary)
        margin_by_term: dict[str, float] = defaultdict(float)
        for column, margin in zip(counts.indices, margins.tolist(), strict=True):
            margin_by_term[terms[column]] += margin
        top_terms = sorted(margin_by_term.items(), key=lambda item: -item[1])[:size]
        return [(term, margin) for term, margin in top_terms if margin > 0]

    def get_confidence_threshold(
        self, min_confidence: float | None, target_precision: float | None
    ) -> Threshold:
        """Return ``min_confidence``, raised for each class as ``target_precision`` requires.

        The threshold is infinite for a class whose random rows cannot prove the precision.
        Without either argument, it is the model's own ``threshold``.
        """
        if target_precision is None:
            return self.threshold if min_confidence is None else min_confidence
        from textcls_spark.metrics.precision_bounds import select_precision_threshold
        from textcls_spark.runtime.progress import log

        rows, thresholds = self.training_rows, np.full(len(self.classes), np.inf)
        if rows is None or not len(rows.labels):
            raise MissingRandomRowsError(
                f"A precision of {target_precision} can be promised only from random labeled rows, "
                "and this model was trained without any. Label some and train again, or use "
                "--min-confidence."
            )
        for index in np.flatnonzero(rows.predictions.any(axis=0)):
            is_predicted = rows.predictions[:, index]
            confidence, is_correct = (
                rows.probabilities[is_predicted, index],
                rows.labels[is_predicted, index],
            )
            threshold = select_precision_threshold(confidence, is_correct, target_precision)
            thresholds[index] = np.inf if threshold is None else max(threshold, min_confidence or 0)
        if np.isinf(thresholds).all():
            raise MissingRandomRowsError(
                f"The model's {len(rows.labels):,} random rows prove a precision of "
                f"{target_precision} for no class. Label more and train again, lower "
                "--target-precision, or use --min-confidence."
            )
        if names := list(compress(self.classes, np.isinf(thresholds))):
            log.warning(
                "These classes get no labels, as their random rows do not prove a precision of "
                "%s: %s",
                *(target_precision, format_names(names, len(names))),
            )
        return thresholds

    def rescore_texts(self, texts: "pa.Array", probabilities: Floats) -> BatchPredictions:
        """Decide as for ``texts``, but from ``probabilities`` instead of the classifier's."""
        return self._decide_labels(probabilities.copy(), *self._vectorize_and_detect_junk(texts), 0)

    def score_texts(self, texts: "pa.Array", min_confidence: Threshold = 0) -> BatchPredictions:
        """Score an Arrow string array, ``rows_per_batch`` rows at a time."""
        batches = [
            self._score_counts(*self._vectorize_and_detect_junk(part), min_confidence)
            for part in iter_slices(texts, self.rows_per_batch)
        ]
        if len(batches) == 1:
            return batches[0]
        return BatchPredictions(*map(np.concatenate, zip(*batches, strict=True)))

    @property
    def rows_per_batch(self) -> int:
        """The number of rows whose probability matrix fits in ``MAX_BATCH_CELLS``."""
        return min(max(MAX_BATCH_CELLS // len(self.classes), 1), MAX_BATCH_ROWS)

    def _vectorize_texts(self, texts: Sequence[object]) -> tuple["csr_array", Mask]:
        strings = [_to_text(text) for text in texts]
        with interpret_kernels(sum(map(len, strings)) <= MAX_INTERPRETED_SIZE):
            return self._vectorize_and_detect_junk(strings)

    def _vectorize_and_detect_junk(self, texts: Texts) -> tuple["csr_array", Mask]:
        """Return the ``(n_documents, n_terms)`` counts, and which rows are junk."""
        if self.junk_filter is None:
            counts = self.analyzer.vectorize(texts, self.vocabulary)
            return counts, np.zeros(counts.shape[0], bool)
        counts, script_counts = vectorize_with_scripts(self.analyzer, texts, self.vocabulary)
        return counts, self.junk_filter.detect_junk(counts, script_counts) != JunkReason.NONE

    def _score_counts(
        self, counts: "csr_array", is_junk: Mask, min_confidence: Threshold = 0
    ) -> BatchPredictions:
        with interpret_kernels(counts.nnz <= MAX_INTERPRETED_SIZE):
            probabilities = self.classifier.predict_probabilities(counts, self.vocabulary.idf)
        return self._decide_labels(probabilities, counts, is_junk, min_confidence)

    def _decide_labels(
        self, probabilities: Floats, counts: "csr_array", is_junk: Mask, min_confidence: Threshold
    ) -> BatchPredictions:
        """A column of ``probabilities`` after the classes is the probability of ``NO_CLASS``."""
        is_off_topic = probabilities.sum(axis=1) < MIN_ON_TOPIC_PROBABILITY
        is_off_topic &= not self.is_multi_label
        if probabilities.shape[1] > len(self.classes):
            is_off_topic |= probabilities.argmax(axis=1) == len(self.classes)
            probabilities = probabilities[:, :-1]
        probabilities[is_junk] *= JUNK_ON_TOPIC_PROBABILITY
        class_indices = probabilities.argmax(axis=1)
        confidence = probabilities[np.arange(len(class_indices)), class_indices]
        status = np.full(len(class_indices), Status.LABELED, np.int8)
        thresholds = np.broadcast_to(
            np.asarray(min_confidence, probabilities.dtype), len(self.classes)
        )
        tags = np.empty((len(status), 0), bool)
        if isinstance(self.classifier, MultiLabelClassifier):
            tags = probabilities >= self.classifier.thresholds[: len(self.classes)]
            tags[np.arange(len(tags)), class_indices] = True
            tags &= probabilities >= thresholds
            status[~tags.any(axis=1)] = Status.LOW_CONFIDENCE
        else:
            status[confidence < thresholds[class_indices]] = Status.LOW_CONFIDENCE
        status[is_off_topic] = Status.OFF_TOPIC
        status[np.diff(counts.indptr) == 0] = Status.NO_KNOWN_WORDS
        if self.junk_filter is not None and self.junk_filter.abstains:
            status[is_junk] = Status.OFF_TOPIC
        tags &= (status == Status.LABELED)[:, None]
        return BatchPredictions(class_indices, confidence, status, probabilities, tags)


def iter_slices(rows: ArrowRows, max_rows: int) -> Iterator[ArrowRows]:
    """Yield zero-copy slices of at most ``max_rows`` rows; for no rows, one empty slice."""
    return (rows.slice(start, max_rows) for start in range(0, max(len(rows), 1), max_rows))


def _to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or str(value) in ("nan", "<NA>"):  # pandas's missing values
        return ""
    raise InputError(f"Texts must be strings, but one is {type(value).__name__}: {value!r:.40}.")
