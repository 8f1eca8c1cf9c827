"""The model record: how a model was trained."""

from typing import Any, TypedDict

from textcls_spark.schemas.inputs import InputRows, SetAsideRecord
from textcls_spark.schemas.learning import FitRecord


class FeatureSettings(TypedDict):
    characters: bool
    pairs: bool
    vocabulary: int


class TermWeight(TypedDict):
    term: str
    weight: float


class ModelRecord(FitRecord, SetAsideRecord):
    method: str
    textcls_version: str
    settings: dict[str, Any]  # sections of the configuration
    features: FeatureSettings
    rows: dict[str, InputRows]  # by role
    class_sizes: dict[str, int]
    top_terms: dict[str, list[TermWeight]]
