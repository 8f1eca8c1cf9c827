"""The report of a training run or a nightly run."""

from typing import NotRequired, TypedDict

from textcls_spark.schemas.audit import SeedChange
from textcls_spark.schemas.commands import EvaluationResult, LabelResult
from textcls_spark.schemas.gate import CheckRecord, GateRecord, ScoreInterval
from textcls_spark.schemas.model import ModelRecord


class CurvePoint(TypedDict):
    confidence: float
    coverage: float
    precision: float


class Coverage(TypedDict):
    source: str  # "test", "frozen" or "cross-validation"
    points: list[CurvePoint]
    rows: NotRequired[int]  # that the curve is measured on


class Excerpt(TypedDict):
    id: str | int | None
    text: str


class SuspectLabel(SeedChange, Excerpt):
    pass


class LabelSuggestion(Excerpt):
    label: str
    runner_up: str
    confidence: float


class SetAsideExample(Excerpt):
    kind: str  # junk, near_duplicates or boilerplate
    detail: str


class CorpusSummary(TypedDict):
    rows: int
    class_shares: dict[str, float]
    statuses: dict[str, float]
    mean_confidence: float


class CorpusSections(TypedDict, total=False):
    """Empty if the sample of unlabeled text is empty."""

    corpus: CorpusSummary
    label_next: list[LabelSuggestion]
    set_aside: list[SetAsideExample]


class ModelSections(TypedDict):
    version: str
    classes: list[str]
    model: ModelRecord
    suspects: list[SuspectLabel | SeedChange]  # no excerpt if the row was not found
    scores: NotRequired[EvaluationResult]
    coverage: NotRequired[Coverage]


class TrainingReport(ModelSections, CorpusSections):
    pass


class Change(TypedDict):
    before: float
    after: float


class Drift(TypedDict):
    since: str
    distance: float  # total variation distance between the class distributions
    class_shares: dict[str, Change]
    statuses: dict[str, Change]
    mean_confidence: Change


class DataCheckRecord(CheckRecord):
    value: float
    usual: float  # on the baseline nights
    examples: list[Excerpt]  # empty unless the check failed


class DataChecks(TypedDict):
    checks: list[DataCheckRecord]
    overruled: bool  # a check failed, and ``nightly.checks.overrule`` was set
    baseline_dates: list[str]


class TrendPoint(TypedDict):
    """One night. The shares are of its sample, as labeled by the model that served it."""

    date: str
    outcome: str
    rows: int
    near_duplicate_share: float | None
    novel_share: float | None
    labeled_share: float | None
    mean_confidence: float | None
    class_shares: dict[str, float]
    macro_f1: float | None  # of the night's candidate
    interval: ScoreInterval | None


class NightRecord(TypedDict):
    """Stored in the registry as ``history/DATE.json``."""

    input_key: str
    accepted: bool  # the night is part of later baselines
    data_checks: DataChecks | None
    trend: TrendPoint


class RunSummary(TypedDict):
    outcome: str
    exit_status: int
    summary: str
    reasons: list[str]
    warnings: list[str]
    candidate: str | None
    previous: str | None
    serving: str


class NightlySections(TrainingReport):
    verdict: RunSummary
    date: str
    engine: str
    resumed: list[str]
    gate: GateRecord | None
    drift: Drift | None
    labeling: LabelResult | None
    data_checks: NotRequired[DataChecks | None]  # None without a baseline
    trend: NotRequired[list[TrendPoint]]  # oldest first; the last is this night


class NightlyReport(NightlySections):
    started: str
    timings: dict[str, float]  # seconds by step
    report: str  # path of the HTML page
    workbook: NotRequired[str | None]  # path of the rows to label next
