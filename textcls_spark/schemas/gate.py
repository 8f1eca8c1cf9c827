"""The gate's record, and the registry's decisions and listing."""

from typing import NotRequired, TypedDict


class CheckRecord(TypedDict):
    name: str
    passed: bool | None  # None: skipped
    detail: str


class ComparisonRecord(TypedDict):
    """The scores are None when the holdout is too small to compare the models."""

    role: str  # "current" or "best"
    version: str
    rows: int
    macro_f1: float | None
    candidate_macro_f1: float | None
    low: float | None
    high: float | None
    changed: float | None


class ScoreInterval(TypedDict):
    """The 95% interval of a macro-F1."""

    low: float
    high: float
    holdout: str  # a digest of the scored rows


class GateRecord(TypedDict):
    macro_f1: float | None
    interval: NotRequired[ScoreInterval]
    checks: list[CheckRecord]
    rivals: list[ComparisonRecord]
    new_classes: list[str]
    lost_classes: list[str]
    source: str  # of the holdout: "test" or "frozen"
    rows: int
    added: int
    relabelled: int


class DecisionRecord(TypedDict, total=False):
    """Has every key, or none if the gate has not evaluated the version."""

    date: str
    previous: str | None
    gate: GateRecord
    objections: list[str]
    macro_f1: float | None


class VersionRecord(TypedDict):
    version: str
    date: str
    created: str
    status: str
    held: bool
    classes: int
    macro_f1: float | None
    interval: ScoreInterval | None
    gate_rows: int | None
    note: str


class ExportResult(TypedDict):
    version: str
    path: str
