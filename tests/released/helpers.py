"""Fixture readers and a command runner that use only the released public interface."""

import io
import json
import zipfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from textcls_spark.cli import main

FIXTURES = Path(__file__).parent / "fixtures"
MODEL_HEADER = "textcls-model.json"
CLASS_NAMES = {"体育", "财经", "科技", "美食"}


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def run_command(command, *arguments, exit_status=0):
    """Run ``command``, split on whitespace, with ``arguments``, and return standard output."""
    with redirect_stdout(io.StringIO()) as output:
        actual_status = main([*command.split(), *map(str, arguments)])
    assert actual_status == exit_status, output.getvalue()
    return output.getvalue()


def run_json_command(command, *arguments, exit_status=0):
    return json.loads(run_command(command, *arguments, "--json", exit_status=exit_status))


def collect_key_paths(value, prefix=""):
    """Return paths such as ``gate.checks[].name``. Class names and terms become ``*``."""
    paths = set()
    if isinstance(value, list):
        for item in value:
            paths |= collect_key_paths(item, f"{prefix}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            name = "*" if key in CLASS_NAMES or prefix == "terms" else key
            path = f"{prefix}.{name}" if prefix else name
            paths |= {path} | collect_key_paths(item, path)
    return paths


def read_model_file(path):
    """Return the JSON header, and the arrays by zip member name."""
    with zipfile.ZipFile(path) as archive:
        arrays = {
            name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name != MODEL_HEADER
        }
        return json.loads(archive.read(MODEL_HEADER)), arrays
