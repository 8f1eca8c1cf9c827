"""A Parquet output directory written by 0.1.0 is recognised, replaceable and readable."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

import textcls_spark
from tests.released.helpers import FIXTURES, collect_key_paths, read_json, run_command

LABEL = "label --model models/calibrated.textcls --input inputs/test.csv --output output"
MANIFEST = read_json(FIXTURES / "output" / "_textcls.json")

pytestmark = pytest.mark.usefixtures("working_directory")


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def test_output_is_refused_without_overwrite(capsys):
    run_command(LABEL, exit_status=2)
    assert "--overwrite" in capsys.readouterr().err
    assert read_files("output") == read_files(FIXTURES / "output")


def test_output_is_replaced_with_overwrite():
    run_command(LABEL, "--overwrite")
    table, manifest = pq.read_table("output"), read_json("output/_textcls.json")
    assert table.num_rows == manifest["rows"] == 72
    assert table.schema == pq.read_table(FIXTURES / "output").schema
    assert MANIFEST.keys() <= manifest.keys()
    assert {"counts.status.labeled", "counts.label.*"} <= collect_key_paths(manifest)
    assert Path("output/_SUCCESS").exists()


def test_output_is_readable_as_input():
    # The output has no text column, so another string column is read as the text.
    result = textcls_spark.label(
        "models/calibrated.textcls", "output", "new-output", text_column="status"
    )
    assert result["rows"] == MANIFEST["rows"]
    assert pq.read_table("new-output")["id"] == pq.read_table("output")["id"]
