"""The result of ``audit``, and the audit section of a model record."""

from typing import NotRequired, TypedDict

from textcls_spark.schemas.inputs import InputRows


class ClassDensity(TypedDict):
    """Similarity statistics of one class. The ``_after`` keys exclude the flagged documents."""

    name: str
    documents: int
    flagged: int
    density: float | None
    density_after: float | None
    # Moments of the log similarity between the documents of the class.
    zero_share: float | None
    mean: float | None
    deviation: float | None
    skewness: float | None
    kurtosis: float | None
    normal: bool | None
    histogram: list[int]
    histogram_after: list[int]
    divergence: float | None
    limit: NotRequired[float | None]  # density method only
    panel: NotRequired[int]  # density method only: the size of the reference sample


class AuditStatistics(TypedDict, total=False):
    """The statistics of an audit method. The density method sets only the first three keys."""

    histogram_edges: list[float]  # of log similarity
    classes: list[ClassDensity]
    notes: list[str]
    flip_rate: float | None
    off_topic_rate: float | None
    agreement: float | None
    sample: int


class SeedChange(TypedDict):
    key: str
    label: str
    noise_score: float
    suggested_label: str | None
    reason: str | None
    trained_as: str
    weight: float


class SeedAudit(AuditStatistics, total=False):
    """The audit inside training. With ``repair = "off"`` it has no other key."""

    repair: str
    rows: int
    flagged: int
    relabelled: int
    unchecked: int
    changes: list[SeedChange]


class LabelConfusion(TypedDict):
    label: str
    suggested_label: str
    rows: int


class AuditRecord(AuditStatistics):
    method: str
    rows: int
    flagged: int
    reasons: dict[str, int]  # of all rows
    flagged_reasons: dict[str, int]  # these add up to ``flagged``
    confusions: list[LabelConfusion]
    inputs: dict[str, InputRows]
