"""Reports from real runs, and from released files, match their schemas and render."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.helpers import FIXTURES, read_json, run_command
from tests.report.parsed_page import ParsedPage
from tests.report.schema_validation import find_schema_errors
from tests.support import make_synthetic_table
from textcls_spark.config import load_config
from textcls_spark.registry.loading import load_predictor
from textcls_spark.registry.registry import Registry
from textcls_spark.report.builder import build_training_report
from textcls_spark.schemas.gate import DecisionRecord, GateRecord, VersionRecord
from textcls_spark.schemas.report import NightlyReport, TrainingReport
from textcls_spark.stages.context import RunContext
from textcls_spark.storage.storage import Storage

TRAINING_HEADINGS = {"A model was trained", "Top terms", "Model properties", "Rows", "Settings"}
SCORE_HEADINGS = {"Scores by class", "Confusion matrix", "Precision against coverage"}
AUTO_HEADINGS = {"Out-of-fold macro-F1", "Similarity within each class", "Bootstrap rounds"}
LABELED, UNLABELED = "--labeled inputs/labeled.csv", "--unlabeled inputs/unlabeled.csv"
SOURCE = "--source inputs/test.csv"


def read_report(path):
    report = read_json(path)
    assert report.pop("generator") == "textcls"
    return report


def assert_valid_report(report, schema, expected_headings):
    assert find_schema_errors(report, schema) == []
    page = ParsedPage(report)
    assert expected_headings - set(page.text_nodes) == set()
    assert "None" not in page.text


def assert_valid_registry(registry):
    versions = registry.list_versions()
    assert versions
    assert find_schema_errors(versions, list[VersionRecord]) == []
    for version in versions:
        decision = registry.read_decision(version["version"])
        assert decision.keys() == DecisionRecord.__annotations__.keys()
        assert find_schema_errors(decision, DecisionRecord) == []


def test_validation_detects_missing_extra_and_mistyped_keys():
    gate = read_json(FIXTURES / "registry/reports/2026-03-02.json")["gate"]
    gate["baselines"] = gate.pop("rivals")
    gate["checks"][0]["passed"] = 1
    assert find_schema_errors(gate, GateRecord) == [
        "$.rivals: missing",
        "$.baselines: not in the schema",
        "$.checks.0.passed: expected bool, got 1",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_headings"),
    [
        (f"{LABELED} {UNLABELED}", AUTO_HEADINGS | {"Labeling suggestions", "Predicted shares"}),
        (f"{LABELED} --test inputs/test.csv --set audit.repair=off", SCORE_HEADINGS),
        (f"{LABELED} {UNLABELED} {SOURCE}", AUTO_HEADINGS | {"Source domain"}),
        (f"{UNLABELED} {SOURCE}", {"Source domain"}),
        (f"{LABELED} --method maxent", set()),
        (f"{LABELED} {UNLABELED} --method b-me", {"Bootstrap rounds"}),
        (f"{LABELED} {UNLABELED} --method b-me-beta", {"Bootstrap rounds"}),
        (f"{LABELED} {UNLABELED} {SOURCE} --method tca", {"Shared topics", "Topic mapping"}),
        (f"{LABELED} {UNLABELED} {SOURCE} --method tr-lsa", set()),
    ],
    ids=[
        *("auto", "auto-supervised", "auto-source", "auto-source-only"),
        *("maxent", "b-me", "b-me-beta", "tca", "tr-lsa"),
    ],
)
def test_training_report_is_valid(arguments, expected_headings, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "inputs", tmp_path / "inputs")
    monkeypatch.chdir(tmp_path)
    run_command(f"train --config inputs/settings.toml {arguments} --model m --report report.html")
    report = read_report("report.json")
    assert_valid_report(report, TrainingReport, TRAINING_HEADINGS | expected_headings)


def test_nightly_report_is_valid_for_every_outcome(nightly):
    def assert_outcome(result, outcome, *expected_headings):
        report = read_report(Path(result["report"]).with_suffix(".json"))
        assert report["verdict"]["outcome"] == outcome
        assert_valid_report(report, NightlyReport, {"Timings", "Top terms", *expected_headings})

    assert_outcome(nightly.run_next_day(), "promoted", "Promotion gate", *SCORE_HEADINGS)
    pool = nightly.write_table("pool.parquet", make_synthetic_table(300))
    result = nightly.run_next_day(unlabeled=pool)
    assert_outcome(result, "promoted", "Churn", "Drift in class shares", "Predicted labels")
    assert_outcome(nightly.run_next_day(unlabeled=pool), "unchanged")
    assert_outcome(nightly.run_next_day(**{"nightly.promote": False}), "backfill")
    nightly.add_day(pool=nightly.labeled[:0])
    assert_outcome(nightly.run_job(), "empty")
    nightly.shuffle_labels()
    assert_outcome(nightly.run_next_day(output=None), "refused", "failed", "Predicted shares")
    nightly.registry.roll_back_version()
    assert_outcome(nightly.run_next_day(), "held", "Macro-F1 of the candidate")
    assert_valid_registry(nightly.registry)


def test_nightly_report_is_valid_without_holdout_or_unlabeled_input(nightly):
    nightly.set_labeled(nightly.labeled[:30])
    for seed in range(2):
        result = nightly.run_job(unlabeled=None, output=None, seed=seed)
        report = read_report(Path(result["report"]).with_suffix(".json"))
        assert_valid_report(report, NightlyReport, {"Promotion gate", "skipped"})
    assert_valid_registry(nightly.registry)


@pytest.mark.parametrize("name", ["calibrated", "latent", "linear", "topic"])
def test_report_of_released_model_is_valid(name):
    model = load_predictor(str(FIXTURES / f"models/{name}.textcls"))
    with RunContext(load_config()) as context:
        labeled, unlabeled, test = (
            context.open_input(str(FIXTURES / f"inputs/{stem}.csv"), role)
            for stem, role in [("labeled",) * 2, ("unlabeled",) * 2, ("test", "labeled")]
        )
        context.start_engine()
        report = build_training_report(context, model, unlabeled, test, labeled)
    stored_report = json.loads(json.dumps(report))
    assert_valid_report(stored_report, TrainingReport, TRAINING_HEADINGS | SCORE_HEADINGS)


@pytest.mark.parametrize("date", ["2026-03-01", "2026-03-02"])
def test_released_nightly_report_is_valid(date):
    report = read_report(FIXTURES / f"registry/reports/{date}.json")
    assert_valid_report(report, NightlyReport, {"Promotion gate", "Timings"} | SCORE_HEADINGS)


def test_released_registry_matches_schemas():
    assert_valid_registry(Registry(str(FIXTURES / "registry"), Storage()))
