"""The result of ``topics``, and the topic sections of a model record."""

from typing import NotRequired, TypedDict

from textcls_spark.schemas.inputs import InputRows


class Topic(TypedDict):
    group: str
    topic: int
    share: float
    terms: list[str]
    weights: list[float]


class PlsaHistory(TypedDict):
    log_likelihood: list[float]
    stopped: str
    whole_corpus: NotRequired["PlsaHistory"]


class TopicSummary(TypedDict, total=False):
    topics: list[Topic]
    mapping: list[list[float]]  # source topics by target topics
    plsa: PlsaHistory


class TopicsRecord(TopicSummary):
    rows: dict[str, InputRows]
