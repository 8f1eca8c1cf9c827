"""Write a report as an HTML page, and as a sibling JSON file for monitoring."""

import re
from collections.abc import Sequence

from textcls_spark.io.readers.base import Input
from textcls_spark.io.writers.output import OutputFile
from textcls_spark.registry.json_files import encode_json
from textcls_spark.schemas.report import TrainingReport
from textcls_spark.storage.storage import Storage


def check_report_path(
    storage: Storage, path: str, overwrite: bool, inputs: Sequence[Input | str | None]
) -> None:
    """Raise ``InputError`` if either file would overlap ``inputs`` or replace a non-report."""
    for file_path in (path, _get_json_path(path)):
        OutputFile(file_path, storage, overwrite, inputs, _is_report_file)


def write_report(storage: Storage, path: str, record: TrainingReport, language: str = "en") -> None:
    from textcls_spark.report.page import render_report  # defers the import of Jinja

    storage.write_bytes(_get_json_path(path), encode_json({"generator": "textcls", **record}))
    storage.write_bytes(path, render_report(record, language).encode())


def _get_json_path(html_path: str) -> str:
    return re.sub(r"\.html?$", "", html_path) + ".json"


def _is_report_file(prefix: bytes) -> bool:
    return b"<title>textcls " in prefix or b'"generator": "textcls"' in prefix
