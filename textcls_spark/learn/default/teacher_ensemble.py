"""Cross-fitted teachers, with their logits side by side for stacking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.hyperparameters import StackingHyperparameters
from textcls_spark.learn.default.stacking import StackingInputs, StackingModel, fit_stacking_model
from textcls_spark.learn.label_schema import LabelSchema
from textcls_spark.learn.teachers.base import Teacher, cross_fit_teacher
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.learning import LoopHistory


@dataclass(frozen=True)
class TeacherEnsemble:
    """The logits are ``(n_rows, n_columns, n_teachers)``, in the order of ``teachers``."""

    teachers: tuple[Teacher, ...]
    out_of_fold: Floats
    mean: Floats
    histories: tuple[LoopHistory, ...]

    @classmethod
    def cross_fit(cls, teachers: Sequence[Teacher], sample: DriverSample) -> "TeacherEnsemble":
        results = [
            cross_fit_teacher(teacher, sample.features, sample.seeds, sample.folds)
            for teacher in teachers
        ]
        histories: list[LoopHistory] = [
            {"name": f"{teacher.name.capitalize()}, fold {fold}", **history}
            for teacher, result in zip(teachers, results, strict=True)
            for fold, history in enumerate(result.details, 1)
            if history
        ]
        out_of_fold = np.dstack([result.out_of_fold for result in results])
        mean = np.dstack([result.mean for result in results])
        return cls(tuple(teachers), out_of_fold, mean, tuple(histories))

    def concatenate(self, other: "TeacherEnsemble", schema: LabelSchema) -> "TeacherEnsemble":
        return TeacherEnsemble(
            self.teachers + other.teachers,
            np.dstack([schema.pad_logits(part.out_of_fold) for part in (self, other)]),
            np.dstack([schema.pad_logits(part.mean) for part in (self, other)]),
            self.histories + other.histories,
        )

    def get_prior_weights(self, off_topic_rate: float) -> Floats:
        """Interpolate the closed-set and open-set priors; return ``(n_teachers,)``, with sum 1."""
        priors = np.array([teacher.prior for teacher in self.teachers])
        weights: Floats = priors / priors.sum(axis=0) @ [1 - off_topic_rate, off_topic_rate]
        return weights

    def predict_classes(self) -> Ints:
        """Return each row's best class under the prior weights, without any class bias."""
        predictions: Ints = (self.mean @ self.get_prior_weights(0).astype(np.float32)).argmax(1)
        return predictions

    def fit_stacker(
        self,
        sample: DriverSample,
        reference_rows: Ints,
        schema: LabelSchema,
        hyperparameters: StackingHyperparameters,
        off_topic_rate: float | None = None,
        fixed_priors: Floats | None = None,
    ) -> StackingModel:
        """Fit to the held-out seeds, with ``reference_rows`` as the pool that they come from.

        ``off_topic_rate`` selects the prior weights; it defaults to 1 with a background column.
        """
        seeds, priors = sample.seeds, sample.known_priors if fixed_priors is None else fixed_priors
        row_limit = max(
            hyperparameters.max_cells // seeds.class_count, hyperparameters.min_row_limit
        )
        unmarked_labels = sample.original_labels[sample.is_representative & ~sample.is_random]
        seed_counts = np.bincount(unmarked_labels, minlength=seeds.class_count) + 1.0
        rate = schema.has_background if off_topic_rate is None else off_topic_rate
        inputs = StackingInputs(
            seed_logits=schema.pad_logits(sample.select_held_out(self.out_of_fold)),
            y_true=sample.y_true,
            pool_logits=schema.pad_logits(self.out_of_fold[reference_rows[:row_limit]]),
            expected_priors=seed_counts if priors is None else priors,
            priors_are_known=priors is not None,
            default_weights=hyperparameters.total_weight * self.get_prior_weights(rate),
            prior_strength=0 if schema.has_background else hyperparameters.prior_strength,
            noise_rate=float(np.clip(1 - seeds.weights.mean(), *hyperparameters.noise_rate_range)),
            hyperparameters=hyperparameters,
            is_random=sample.is_random[sample.is_held_out],
        )
        return fit_stacking_model(inputs)
