"""The result of the gate, and its conversion to and from the stored JSON."""

from dataclasses import dataclass
from typing import Self

from textcls_spark.schemas.gate import CheckRecord, ComparisonRecord, GateRecord


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None  # None: skipped for insufficient data
    message: str

    def to_record(self) -> CheckRecord:
        return {"name": self.name, "passed": self.passed, "detail": self.message}

    @classmethod
    def from_record(cls, record: CheckRecord) -> Self:
        return cls(name=record["name"], passed=record["passed"], message=record["detail"])


@dataclass(frozen=True)
class ComparisonSummary:
    """The candidate against one baseline. Without the minimum support, the scores are None."""

    baseline_version: str
    row_count: int
    churn: float | None
    baseline_macro_f1: float | None = None
    candidate_macro_f1: float | None = None
    gain_low: float | None = None  # bounds of the 95% interval of the macro-F1 difference
    gain_high: float | None = None

    def to_record(self, role: str) -> ComparisonRecord:
        return {
            "role": role,
            "version": self.baseline_version,
            "rows": self.row_count,
            "macro_f1": self.baseline_macro_f1,
            "candidate_macro_f1": self.candidate_macro_f1,
            "low": self.gain_low,
            "high": self.gain_high,
            "changed": self.churn,
        }

    @classmethod
    def from_record(cls, record: ComparisonRecord) -> Self:
        return cls(
            baseline_version=record["version"],
            row_count=record["rows"],
            churn=record["changed"],
            baseline_macro_f1=record["macro_f1"],
            candidate_macro_f1=record["candidate_macro_f1"],
            gain_low=record["low"],
            gain_high=record["high"],
        )


@dataclass(frozen=True)
class HoldoutSummary:
    source: str  # "test" or "frozen"
    row_count: int
    added_count: int = 0
    relabeled_count: int = 0
    digest: str = ""  # of the rows; only scores with the same digest are comparable


@dataclass(frozen=True)
class GateResult:
    macro_f1: float | None  # of the candidate on the whole holdout; None if that is empty
    checks: list[Check]
    comparisons: dict[str, ComparisonSummary]  # by the baseline's role
    new_classes: list[str]
    lost_classes: list[str]
    holdout: HoldoutSummary
    macro_f1_bounds: tuple[float, float] | None = None  # its 95% interval
    is_new_best: bool = False  # a promotion also updates ``RegistryState.best``; not stored

    @property
    def failure_reasons(self) -> list[str]:
        return [check.message for check in self.checks if check.passed is False]

    def to_record(self) -> GateRecord:
        record: GateRecord = {
            "macro_f1": self.macro_f1,
            "checks": [check.to_record() for check in self.checks],
            "rivals": [summary.to_record(role) for role, summary in self.comparisons.items()],
            "new_classes": self.new_classes,
            "lost_classes": self.lost_classes,
            "source": self.holdout.source,
            "rows": self.holdout.row_count,
            "added": self.holdout.added_count,
            "relabelled": self.holdout.relabeled_count,
        }
        if self.macro_f1_bounds:
            low, high = self.macro_f1_bounds
            record["interval"] = {"low": low, "high": high, "holdout": self.holdout.digest}
        return record

    @classmethod
    def from_record(cls, record: GateRecord) -> Self:
        interval = record.get("interval")
        return cls(
            macro_f1=record["macro_f1"],
            macro_f1_bounds=(interval["low"], interval["high"]) if interval else None,
            checks=[Check.from_record(check) for check in record["checks"]],
            comparisons={
                comparison["role"]: ComparisonSummary.from_record(comparison)
                for comparison in record["rivals"]
            },
            new_classes=record["new_classes"],
            lost_classes=record["lost_classes"],
            holdout=HoldoutSummary(
                record["source"],
                record["rows"],
                record["added"],
                record["relabelled"],
                interval["holdout"] if interval else "",
            ),
        )
