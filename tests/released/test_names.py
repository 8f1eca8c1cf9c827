"""The flags, settings and documented Python names of 0.1.0 still exist."""

import inspect
import re

import pytest

import textcls_spark
from tests.released.helpers import FIXTURES, read_json, run_command
from textcls_spark.cli import main

EXPECTED = read_json(FIXTURES / "interface.json")
PREDICT = "predict 比赛 --model models/calibrated.textcls"
PARAMETERS = {
    "train": ["labeled", "unlabeled", "source", "test"],
    "label": ["model", "data", "output"],
    "evaluate": ["model", "data"],
    "audit": ["labeled", "unlabeled", "method", "output"],
    "topics": ["data", "source", "output"],
    "Model.load": ["path"],
    "Model.save": ["self", "path", "overwrite"],
    "Model.predict": ["self", "texts"],
    "Model.classify": ["self", "texts"],
    "Model.explain": ["self", "text"],
    "Model.transform": ["self", "frame"],
}


@pytest.mark.parametrize("command", EXPECTED["flags"])
def test_help_lists_released_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert set(EXPECTED["flags"][command]) - set(flags) == set()


def test_version_flag_prints_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.strip() == textcls_spark.__version__


@pytest.mark.parametrize(("name", "value"), EXPECTED["settings"].items())
def test_released_setting_is_accepted(name, value, monkeypatch, capsys):
    monkeypatch.chdir(FIXTURES)
    if name == "label.target_precision":  # it now needs random rows: see the changelog
        run_command(PREDICT, "--set", f"{name}={value}", exit_status=2)
        assert "only from random labeled rows" in capsys.readouterr().err
    else:
        assert run_command(PREDICT, "--set", f"{name}={value}").count("\t") == 2


def test_unknown_setting_is_rejected(monkeypatch, capsys):
    monkeypatch.chdir(FIXTURES)
    run_command(PREDICT, "--set", "budget.unknown=1", exit_status=2)
    assert "budget.unknown" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "expected"), PARAMETERS.items())
def test_function_has_released_parameters(name, expected):
    function = textcls_spark
    for attribute in name.split("."):
        function = getattr(function, attribute)
    assert list(inspect.signature(function).parameters)[: len(expected)] == expected


def test_input_error_is_a_textcls_error():
    assert issubclass(textcls_spark.InputError, textcls_spark.TextclsError)


def test_documented_analyzer_import_tokenizes():
    from textcls_spark.text.analyzer import Analyzer

    tokens = Analyzer().tokens("<b>他來到了網易杭研大廈</b>，Café 涨了3.5%")
    assert tokens == ["他", "来到", "了", "网易", "杭研", "大厦", "café", "涨", "了", "3.5%"]


def test_documented_pipeline_import_accepts_released_parameters():
    from textcls_spark.ml import TextClassifier, TextClassifierModel

    stage = TextClassifier(textCol="body", labelCol="topic", settings={"seed": 1})
    assert stage.getOrDefault("textCol") == "body"
    assert stage.getLabelCol() == "topic"
    assert stage.getOrDefault("settings") == {"seed": 1}
    assert TextClassifierModel().hasParam("predictionCol")
