"""The ``nightly`` section."""

import datetime

from pydantic import Field, PositiveInt, field_validator

from textcls_spark.config.section import Section


class GateSettings(Section):
    # fraction of predictions that may change without a significant gain
    max_changed: float = Field(0.35, ge=0, le=1)
    tolerance: float = Field(0.01, ge=0, le=1)  # macro-F1 loss that never rejects a model

    # Without a test set, a holdout is taken from the labeled rows.
    share: float = Field(0.2, ge=0, lt=1)  # fraction of each class to hold out
    min_seeds: PositiveInt = 10  # minimum training rows left in each class
    max_rows: PositiveInt = 2000
    refreeze: bool = False  # replace the frozen holdout labels with the current ones


class DataCheckSettings(Section):
    """Limits on the night's text, relative to the baseline nights."""

    overrule: bool = False  # accept a night that fails, and add it to the baseline
    min_row_ratio: float = Field(0.3, ge=0, le=1)
    max_duplicate_increase: float = Field(0.04, ge=0, le=1)  # as a share of the rows
    max_off_topic_increase: float = Field(0.15, ge=0, le=1)  # also of unfamiliar text
    min_confidence_ratio: float = Field(0.8, ge=0, le=1)


class NightlySettings(Section):
    date: datetime.date | None = None  # date to backfill
    # without ``date``: days before today that {date} refers to
    days_back: int = Field(0, ge=0, le=36_500)
    promote: bool = False  # with ``date``: do a full run, for schedulers that always pass a date
    keep_versions: int = Field(10, ge=2)
    gate: GateSettings = Field(default_factory=GateSettings)
    checks: DataCheckSettings = Field(default_factory=DataCheckSettings)

    @field_validator("date", mode="before")
    @classmethod
    def _parse_iso_date(cls, value: object) -> object:
        """Parse explicitly, because pydantic reads 20260301 as a Unix timestamp."""
        try:
            return value and datetime.date.fromisoformat(str(value))
        except ValueError:
            raise ValueError("use an ISO date such as 2026-03-01") from None
