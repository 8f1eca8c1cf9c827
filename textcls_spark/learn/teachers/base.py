"""The teacher interface, and its cross-fitting."""

from typing import NamedTuple, Protocol

from textcls_spark.learn.cross_fitting import CrossFitResult, Seeds, cross_fit
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.learning import LoopHistory


class StackingPrior(NamedTuple):
    """A teacher's stacking weight before any evidence, relative to the other teachers'."""

    closed_set: float  # when every row belongs to a class
    open_set: float  # when some rows are off-topic


class TeacherOutput(NamedTuple):
    logits: Floats  # (n_rows, n_classes) or with a background column; standard deviation near 1
    history: LoopHistory | None = None  # of an iterative teacher


class Teacher(Protocol):
    """A frozen dataclass, whose fields are its hyperparameters in the model record."""

    @property
    def name(self) -> str:
        """The teacher's key in the model record."""

    @property
    def prior(self) -> StackingPrior: ...

    def fit_predict(self, features: SampleFeatures, seeds: Seeds) -> TeacherOutput:
        """Fit to the seeds of nonzero weight, and score every row. Folds call it concurrently."""


def cross_fit_teacher(
    teacher: Teacher, features: SampleFeatures, seeds: Seeds, folds: Ints
) -> CrossFitResult[LoopHistory | None]:
    return cross_fit(lambda fold_seeds: teacher.fit_predict(features, fold_seeds), seeds, folds)
