"""The configuration schema: ``Config``, and one section class for each TOML table."""

from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from textcls_spark.config.input_settings import InputSettings
from textcls_spark.config.nightly_settings import NightlySettings
from textcls_spark.config.section import Section


class TextSettings(Section):
    user_dict: str | None = None
    stopwords: str | None = None
    characters: bool | None = None  # None: selected from the text
    pairs: bool | None = None


class BudgetSettings(Section):
    vocabulary: PositiveInt = 300_000  # terms
    sample: PositiveInt = 50_000  # documents on the driver
    sample_terms: PositiveInt = 8_000_000  # nonzero counts in the pool sample; limits long texts
    pool: PositiveInt = 5_000_000  # documents cached on the executors
    in_process_megabytes: NonNegativeInt = 256  # larger inputs run on Spark


class AutoSettings(Section):
    # class priors of on-topic text; None: estimated
    class_shares: dict[str, PositiveFloat] | None = None
    off_topic: bool = True  # detect text that belongs to no class
    rounds: NonNegativeInt = 2  # passes over a pool that is larger than the driver sample


class BootstrapSettings(Section):
    """Settings of the ME, B-ME and B-ME-β baselines."""

    rounds: NonNegativeInt = 5
    beta: float = Field(0.5, ge=0, le=1)
    prior_variance: PositiveFloat = 1.0


class AuditSettings(Section):
    method: Literal["auto", "density"] = "auto"
    threshold: float = Field(0.5, gt=0, lt=1)  # auto: flag rows with a noise score above this
    repair: Literal["weigh", "relabel", "off"] = "weigh"  # how train handles suspect labels

    # Settings of the density method. "interval" is the limit exactly as published; it flags about a
    # third of a noise-free class.
    limit: Literal["deviation", "interval"] = "deviation"
    deviations: NonNegativeFloat = 1.0  # "deviation" limit: standard deviations below the mean
    # fraction of low-similarity pairs that marks a document as noise
    epsilon: float = Field(0.5, gt=0, lt=1)
    panel: int = Field(2048, ge=8)  # maximum size of a class's reference sample


class TransferSettings(Section):
    topics: int | None = Field(None, ge=2, le=256)  # None: 12 for `topics`, an ensemble for tca
    top_terms: PositiveInt = 15  # terms listed per topic
    terms: PositiveInt = 30_000  # columns used by PLSA and Tr_LSA; bounds a block summary's size
    iterations: PositiveInt = 40  # EM iterations on the driver sample
    passes: NonNegativeInt = 1  # EM passes over a corpus that is larger than the sample
    rank: int = Field(16, ge=2)  # Tr_LSA dimensions; raised to twice the class count


class LabelSettings(Section):
    min_confidence: float | None = Field(None, ge=0, le=1)
    target_precision: float | None = Field(None, gt=0, lt=1)
    keep: tuple[str, ...] = ()  # input columns to copy to the output
    top_k: NonNegativeInt = 0
    only: str | None = None  # write only the rows of this class


class SuggestSettings(Section):
    rows: int = Field(100, ge=1, le=100_000)
    class_name: str | None = None  # search for rows of this class
    random: bool = False  # draw every row at random


class Config(Section):
    labeled: str | tuple[str, ...] | None = None
    unlabeled: str | None = None
    source: str | None = None
    test: str | None = None
    input: str | None = None
    output: str | None = None
    model: str | None = None
    registry: str | None = None
    report: str | None = None
    report_language: Literal["en", "zh"] = "en"  # also written report.language

    # A classes file, a list of names, or the file's tables.
    classes: str | tuple[str, ...] | dict[str, dict[str, Any]] | None = None
    encoder: str | None = None
    one_class: bool = False
    multi_label: bool = False

    method: Literal["auto", "maxent", "b-me", "b-me-beta", "tca", "tr-lsa"] = "auto"
    master: str | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    overwrite: bool = False

    read: InputSettings = Field(default_factory=InputSettings)
    text: TextSettings = Field(default_factory=TextSettings)
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    auto: AutoSettings = Field(default_factory=AutoSettings)
    bootstrap: BootstrapSettings = Field(default_factory=BootstrapSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    transfer: TransferSettings = Field(default_factory=TransferSettings)
    suggest: SuggestSettings = Field(default_factory=SuggestSettings)
    label: LabelSettings = Field(default_factory=LabelSettings)
    nightly: NightlySettings = Field(default_factory=NightlySettings)
