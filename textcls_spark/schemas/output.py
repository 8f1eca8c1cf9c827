"""The manifest and the part checkpoints that are stored with an output."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict


class WriteSummary(TypedDict):
    """The contents of an output, or of one part of it in a checkpoint."""

    rows: int
    counts: Mapping[str, Mapping[str, int]]  # by column, then by value
    files: Sequence[str]  # the data files of a Parquet directory


class OutputManifest(WriteSummary):
    """Stored in ``_textcls.json``, a single file's sidecar, or a table property."""

    key: str | None  # a rerun with the same key reuses the output
    side_files: NotRequired[list[str]]  # Parquet directory only
    replaced_files: NotRequired[list[str]]  # owned until the directory has ``_SUCCESS``
    sha256: NotRequired[str]  # single file only
    replaced_sha256: NotRequired[str]  # of the file that was there when this one was published
    stamp: NotRequired[list[int]]  # single file of 0.1.0: size in bytes and mtime in nanoseconds
