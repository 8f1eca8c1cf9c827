"""Every JSON key that 0.1.0 produced is still produced. New keys are allowed."""

import pytest

import textcls_spark
from tests.released.helpers import FIXTURES, collect_key_paths, read_json, run_json_command

EXPECTED = read_json(FIXTURES / "key_paths.json")

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("name", EXPECTED["commands"])
def test_command_produces_released_keys(name):
    case = EXPECTED["commands"][name]
    assert set(case["stdout"]) - collect_key_paths(run_json_command(case["command"])) == set()
    if "report" in case:
        assert set(case["report"]) - collect_key_paths(read_json("report.json")) == set()


def test_python_label_returns_released_keys():
    result = textcls_spark.label("models/calibrated.textcls", "inputs/unlabeled.csv", "new-output")
    assert set(EXPECTED["python_label"]) - collect_key_paths(result) == set()
