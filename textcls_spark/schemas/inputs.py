"""Row accounting for an input, and what training set aside."""

from typing import TypedDict


class RejectedRows(TypedDict):
    rows: int
    rejected: dict[str, int]  # by reason
    examples: list[str]


class NearDuplicateRows(TypedDict, total=False):
    near_duplicates: int  # absent from the records of 0.1.0


class InputRows(RejectedRows, NearDuplicateRows):
    """With the rejected rows, these counts add up to ``rows``."""

    empty_or_set_aside: int
    duplicates: int
    over_budget: int
    no_known_words: int
    used: int


class TextReference(TypedDict):
    """Identifies an input text, because a model stores none."""

    role: str  # labeled, source or unlabeled; an unlabeled text may be in the labeled input
    key: str  # the text's hash under the ``seed`` setting, as 16 hexadecimal digits


class GroupExample(TextReference):
    rows: int  # input rows of all roles in the group


class NearDuplicateSummary(TypedDict):
    groups: int  # that have more than one distinct row
    held_out_rows: int  # distinct rows dropped as near-duplicates of a test or holdout text
    examples: list[GroupExample]


class BoilerplateSummary(TypedDict):
    """The shares are by role, measured on a sample. A role without boilerplate is absent."""

    shingles: int
    text_shares: dict[str, float]  # of texts that have any
    word_shares: dict[str, float]  # the mean share of a text's words
    examples: list[TextReference]


class SetAsideRecord(TypedDict, total=False):
    """Absent from the records of 0.1.0."""

    near_duplicates: NearDuplicateSummary
    boilerplate: BoilerplateSummary
