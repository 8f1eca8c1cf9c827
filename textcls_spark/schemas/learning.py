"""The keys that a training method adds to the model record."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from textcls_spark.schemas.audit import SeedAudit
from textcls_spark.schemas.estimate import CorpusEstimate
from textcls_spark.schemas.junk import JunkRecord
from textcls_spark.schemas.topics import TopicSummary

# A way in which the seeds differ from a random sample of the pool.
SelectionBias: TypeAlias = Literal["length", "coverage", "easy", "hard"]


class LoopHistory(TypedDict):
    """One self-training loop: ``changed`` is the fraction of changed predictions per round."""

    name: NotRequired[str]
    changed: list[float]
    stop: str


class MacroF1Estimate(TypedDict):
    macro_f1: float
    low: float
    high: float
    seeds_only: float | None
    held_out: int
    basis: NotRequired[Literal["seeds", "random"]]  # the labeled rows that it rests on


class TransferRecord(TypedDict):
    source: str  # "used" or "switched off"
    notes: list[str]
    loops: NotRequired[list[LoopHistory]]
    weight: NotRequired[float]


class BootstrapRound(TypedDict):
    round: int
    added: int
    lowest_confidence: float
    class_counts: list[int]
    converged: bool


class TrLsaRecord(TypedDict):
    terms: int
    rank: int
    synonyms: int


class FitRecord(TopicSummary, total=False):
    notes: list[str]
    # auto
    model: str
    audit: SeedAudit
    teachers: dict[str, float]
    loops: list[LoopHistory]
    transfer: TransferRecord
    estimate: MacroF1Estimate | None
    estimate_reason: str
    corpus_estimate: CorpusEstimate  # with random rows
    class_shares: dict[str, float]
    junk: JunkRecord
    off_topic_share: float
    selection_bias: list[SelectionBias]
    hyperparameters: dict[str, Any]  # for information: its keys may change between releases
    # maxent, b-me and b-me-beta
    beta: float
    rounds: list[BootstrapRound]
    converged: bool
    stopped: str
    # tca, with the keys of TopicSummary
    agreement: float
    # tr-lsa
    tr_lsa: TrLsaRecord
