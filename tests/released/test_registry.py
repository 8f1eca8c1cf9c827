"""A registry written by 0.1.0 supports every ``models`` action and further nightly runs."""

import csv
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.released.helpers import (
    FIXTURES,
    collect_key_paths,
    read_json,
    run_command,
    run_json_command,
)
from textcls_spark import Model

LISTING = read_json(FIXTURES / "versions.json")
CURRENT, PREVIOUS = (row["version"] for row in LISTING)
NIGHTLY = read_json(FIXTURES / "key_paths.json")["commands"]["nightly-third"]["command"]
TEXT = "主队在加时赛中绝杀对手"

pytestmark = pytest.mark.usefixtures("working_directory")


def get_version_file(version, name):
    (path,) = Path("registry/versions", version).glob(f"*-{name}")
    return path


def read_gate_rows(version):
    rows = pq.read_table(get_version_file(version, "gate.parquet")).to_pylist()
    return {(row["text"], row["label"]) for row in rows}


def run_models_action(action):
    """Return the current version, and whether it is held, after ``action``."""
    rows = run_json_command(f"models {action} --registry registry")
    (current,) = (row for row in rows if row["status"] == "current")
    return current["version"], current["held"]


def assert_same_keys(new_path, stored_path):
    new, stored = read_json(f"registry/{new_path}"), read_json(FIXTURES / "registry" / stored_path)
    assert collect_key_paths(new) == collect_key_paths(stored)


def test_list_shows_both_versions():
    rows = run_json_command("models list --registry registry")
    assert [{key: row[key] for key in LISTING[0]} for row in rows] == LISTING


@pytest.mark.parametrize(("argument", "version"), [("", CURRENT), (PREVIOUS, PREVIOUS)])
def test_export_copies_stored_model(argument, version):
    run_command(f"models export {argument} --registry registry --output exported.textcls")
    expected = get_version_file(version, "model.textcls").read_bytes()
    assert Path("exported.textcls").read_bytes() == expected


def test_rollback_release_and_promote_append_promotions():
    assert run_models_action("rollback") == (PREVIOUS, True)
    assert Model.load("registry").version == PREVIOUS
    assert run_models_action("release") == (PREVIOUS, False)
    assert run_models_action(f"promote {CURRENT}") == (CURRENT, False)
    for sequence, action in enumerate(["rollback", "release", "promote"], start=3):
        assert read_json(f"registry/promotions/{sequence:08}.json")["action"] == action
        assert_same_keys(f"promotions/{sequence:08}.json", "promotions/00000002.json")


def test_predict_uses_current_version():
    (expected,) = Model.load(get_version_file(CURRENT, "model.textcls")).classify([TEXT])
    result = run_json_command("predict --model registry", TEXT)
    assert result["label"] == expected.label == "体育"
    assert result["confidence"] == pytest.approx(expected.confidence, abs=1e-4)


def test_nightly_reuses_frozen_gate_rows():
    frozen_rows = read_gate_rows(CURRENT)
    with Path("inputs/labeled.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    assert frozen_rows & set(rows)
    # With the gate rows removed from the input, the registry is their only source.
    with Path("inputs/labeled.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *(r for r in rows if r not in frozen_rows)])

    report = run_json_command(NIGHTLY, "--set", "nightly.gate.share=0")
    assert read_gate_rows(report["verdict"]["candidate"]) == frozen_rows
    assert (report["scores"]["source"], report["scores"]["rows"]) == ("frozen", len(frozen_rows))


def test_nightly_reports_drift_since_stored_report():
    assert run_json_command(NIGHTLY)["drift"]["since"] == "2026-03-02"


def test_nightly_writes_files_with_stored_keys():
    verdict = run_json_command(NIGHTLY)["verdict"]
    version = verdict["candidate"]
    assert (verdict["outcome"], verdict["previous"]) == ("promoted", CURRENT)
    assert_same_keys("promotions/00000003.json", "promotions/00000002.json")
    assert_same_keys(f"versions/{version}/manifest.json", f"versions/{CURRENT}/manifest.json")
    assert_same_keys(f"decisions/{version}.json", f"decisions/{CURRENT}.json")
