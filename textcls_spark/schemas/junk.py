"""What the junk filter removed from the pool."""

from typing import TypedDict

from textcls_spark.schemas.inputs import TextReference


class JunkExample(TextReference):
    reason: str  # script, vocabulary or template


class JunkRecord(TypedDict):
    rows: dict[str, int]  # input rows by reason; extrapolated if the pool exceeds the sample
    templates: int
    scripts: list[str]  # of the labeled rows
    examples: list[JunkExample]
