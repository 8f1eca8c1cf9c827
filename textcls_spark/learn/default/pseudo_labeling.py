"""Pseudo-labels for the driver sample: teachers, class priors, self-training, then stacking."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textcls_spark.learn.cross_fitting import FOLD_COUNT
from textcls_spark.learn.default.class_priors import (
    PriorEstimate,
    estimate_class_priors,
    estimate_priors_from_descriptions,
)
from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.hyperparameters import (
    Hyperparameters,
    SelectionBiasHyperparameters,
)
from textcls_spark.learn.default.selection_bias import compute_margin_shift, match_seed_lengths
from textcls_spark.learn.default.teacher_ensemble import TeacherEnsemble
from textcls_spark.learn.label_schema import LabelSchema
from textcls_spark.learn.teachers.base import Teacher
from textcls_spark.learn.teachers.descriptions import (
    DescriptionTeacher,
    FilledTeacher,
)
from textcls_spark.learn.teachers.self_training import SelfTrainingTeacher
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.learning import FitRecord, LoopHistory, SelectionBias


@dataclass(frozen=True)
class PseudoLabels:
    """The teachers' combined logits on a ``DriverSample``."""

    schema: LabelSchema
    logits: Floats  # (n_rows, n_columns), averaged over the folds
    out_of_fold_logits: Floats  # (n_rows, n_columns), from the fit that held out each row
    class_priors: Floats  # (n_columns,), in the pool
    record: FitRecord
    baseline_logits: Floats | None = None  # (n_rows, n_classes): the first teacher, out of fold
    log_prior_stderr: Floats | float = 0  # (n_classes,)
    is_calibrated: bool = False  # whether the logits' scale was fitted to the held-out seeds
    uncovered_rate: float = 0  # the fraction of the pool that is on-topic but unlike the seeds
    selection_biases: list[SelectionBias] = field(default_factory=list)


def generate_pseudo_labels(
    sample: DriverSample, detect_off_topic: bool, hyperparameters: Hyperparameters
) -> PseudoLabels:
    """Cross-fit the teachers, self-train toward the class priors that they imply, and stack all."""
    base = TeacherEnsemble.cross_fit(_list_teachers(sample, hyperparameters), sample)
    predictions = base.predict_classes()
    reference_rows = _select_reference_rows(sample, predictions, hyperparameters.selection_bias)
    estimate = estimate_class_priors(
        sample, base, reference_rows, detect_off_topic, hyperparameters
    )
    schema, pool_priors = estimate.schema, estimate.class_priors

    sample_priors = _compute_sample_priors(sample, pool_priors, predictions)
    self_training = SelfTrainingTeacher(
        hyperparameters.self_training, schema, sample_priors, sample.descriptions
    )
    ensemble = base.concatenate(TeacherEnsemble.cross_fit([self_training], sample), schema)
    stacker = ensemble.fit_stacker(
        sample,
        reference_rows,
        schema,
        hyperparameters.stacking,
        off_topic_rate=float(schema.get_background_mass(pool_priors)),
        fixed_priors=pool_priors if estimate.is_fixed else None,
    )

    out_of_fold_logits = stacker.predict_logits(ensemble.out_of_fold)
    biases = _find_selection_biases(
        sample, reference_rows, estimate, out_of_fold_logits, hyperparameters.selection_bias
    )
    out_of_fold_logits[np.flatnonzero(sample.is_held_out)] = stacker.jackknife_logits
    names = [teacher.name for teacher in ensemble.teachers]
    weights = dict(zip(names, stacker.weights.astype(float).round(3).tolist(), strict=True))
    return PseudoLabels(
        schema,
        stacker.predict_logits(ensemble.mean),
        out_of_fold_logits,
        stacker.class_priors,
        record={"teachers": weights, "loops": list(ensemble.histories), "selection_bias": biases},
        baseline_logits=base.out_of_fold[:, :, 0].copy(),
        log_prior_stderr=stacker.log_prior_stderr,
        is_calibrated=len(sample.y_true) > 0,
        uncovered_rate=estimate.uncovered_rate,
        selection_biases=biases,
    )


def generate_description_pseudo_labels(
    sample: DriverSample,
    descriptions: DescriptionTeacher,
    hyperparameters: Hyperparameters,
) -> PseudoLabels:
    """Self-train from the descriptions alone, toward the class priors that they imply."""
    priors = estimate_priors_from_descriptions(sample, descriptions, hyperparameters)
    teacher = SelfTrainingTeacher(
        hyperparameters.self_training, sample.schema, priors, descriptions
    )
    logits, history = teacher.fit_predict(sample.features, sample.seeds)
    loops: list[LoopHistory] = [{"name": "Self-training", **history}] if history else []
    return PseudoLabels(sample.schema, logits, logits, priors, {"loops": loops})


def _list_teachers(sample: DriverSample, hyperparameters: Hyperparameters) -> Sequence[Teacher]:
    if not sample.descriptions:
        return hyperparameters.teachers
    filled = [FilledTeacher(teacher, sample.descriptions) for teacher in hyperparameters.teachers]
    return [*filled, sample.descriptions]


def _select_reference_rows(
    sample: DriverSample, predictions: Ints, hyperparameters: SelectionBiasHyperparameters
) -> Ints:
    """Return the uniform rows with which the seeds are compared: those of similar lengths."""
    uniform = np.arange(sample.rows.uniform.stop)[sample.rows.uniform]
    seeds = np.flatnonzero(sample.is_representative)
    if sample.is_random[seeds].all():
        return uniform
    classes = np.append(sample.original_labels[seeds], predictions[uniform])
    tfidf = sample.features.tfidf[np.append(seeds, uniform)]
    return uniform[match_seed_lengths(tfidf, classes, len(seeds), hyperparameters)]


def _compute_sample_priors(sample: DriverSample, pool_priors: Floats, predictions: Ints) -> Floats:
    """Return the priors ``(n_columns,)`` over all rows, including seeds and retrieved documents."""
    totals = pool_priors * sample.rows.uniform_count
    totals += np.bincount(predictions[sample.rows.retrieved], minlength=len(totals))
    totals[: sample.schema.class_count] += sample.seeds.class_weights
    priors: Floats = totals / totals.sum()
    return priors


def _find_selection_biases(
    sample: DriverSample,
    reference_rows: Ints,
    estimate: PriorEstimate,
    out_of_fold_logits: Floats,
    hyperparameters: SelectionBiasHyperparameters,
) -> list[SelectionBias]:
    """List the ways in which the seeds differ from a random sample of the on-topic pool."""
    if sample.has_random_sample:
        return []
    class_count = sample.schema.class_count
    seed_logits, pool_logits = (
        logits[logits.argmax(axis=1) < class_count, :class_count]
        for logits in (
            sample.select_held_out(out_of_fold_logits),
            out_of_fold_logits[reference_rows],
        )
    )
    # With fewer seeds per class than folds, holding one out weakens its own class the most.
    is_comparable = len(sample.seeds) >= FOLD_COUNT * class_count
    margin_shift = is_comparable and compute_margin_shift(seed_logits, pool_logits, hyperparameters)
    findings: dict[SelectionBias, bool] = {
        "length": len(reference_rows) < sample.rows.uniform_count,
        "coverage": estimate.has_coverage_gap,
        "easy": margin_shift > 0,
        "hard": margin_shift < 0,
    }
    return [bias for bias, is_found in findings.items() if is_found]
