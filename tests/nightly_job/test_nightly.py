import datetime
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.support import make_synthetic_table, mark_rows
from textcls_spark.config import load_config
from textcls_spark.errors import InputError
from textcls_spark.nightly_job import promotion
from textcls_spark.nightly_job.model_version import ModelVersion
from textcls_spark.nightly_job.run import expand_date_placeholders, get_run_date


def get_outcome(report):
    return report["verdict"]["outcome"], report["verdict"]["exit_status"]


def load_current_version(nightly):
    return ModelVersion.load(nightly.registry.versions, nightly.registry.read_state().current)


def read_output_versions(nightly):
    return set(nightly.read_output()["model_version"].to_pylist())


def get_failed_checks(report):
    return {check["name"] for check in report["gate"]["checks"] if check["passed"] is False}


def test_consecutive_runs_promote_label_and_report(nightly):
    first, second = nightly.run_next_day(method="auto"), nightly.run_next_day(method="auto")
    assert get_outcome(first) == get_outcome(second) == ("promoted", 0)
    assert second["verdict"]["previous"] == first["version"]
    assert (
        read_output_versions(nightly)
        == {second["version"]}
        == {load_current_version(nightly).model.version}
    )
    assert second["labeling"]["rows"] == len(nightly.read_output()) == 300
    assert second["scores"]["rows"] == second["gate"]["rivals"][0]["rows"] == 30
    assert second["drift"]["since"] == first["date"]
    stored_report = json.loads(Path(second["report"]).with_suffix(".json").read_text())
    assert stored_report["verdict"] == second["verdict"]


def test_near_duplicates_of_frozen_holdout_are_not_trained_on(nightly):
    nightly.run_next_day()
    frozen_rows = load_current_version(nightly).holdout_rows
    copies = {
        "id": [f"copy{index}" for index in range(len(frozen_rows))],
        "text": [f"{text} via wire" for text in frozen_rows["text"].to_pylist()],
        "label": frozen_rows["label"].to_pylist(),
    }
    nightly.set_labeled(pa.concat_tables([nightly.labeled, pa.table(copies)]))
    report = nightly.run_next_day()
    assert report["model"]["rows"]["labeled"]["used"] == 120
    assert report["scores"]["rows"] == report["gate"]["rivals"][0]["rows"] == 30


def test_rejected_test_rows_fail_before_promotion(nightly):
    rows = "".join(f"c0w{n} c0w1,c0\n" for n in range(50)) + "one,two,three\n" * 50
    (nightly.directory / "test.csv").write_text("text,label\n" + rows)
    with pytest.raises(InputError, match="50 of 100 test rows were rejected"):
        nightly.run_next_day(test=f"{nightly.directory}/test.csv")
    assert nightly.registry.read_state().current is None


def test_candidate_without_target_precision_is_not_promoted(nightly):
    settings = {"label.target_precision": 0.8}
    with pytest.raises(InputError, match="only from random labeled rows"):
        nightly.run_next_day(**settings)
    assert nightly.registry.read_state().current is None

    unmarked = nightly.labeled
    nightly.set_labeled(mark_rows(unmarked, "random"))
    first = nightly.run_next_day(**settings)
    nightly.set_labeled(unmarked)
    second = nightly.run_next_day(**settings)
    assert get_outcome(second) == ("refused", 3)
    assert "precision of 0.8" in second["verdict"]["reasons"][-1]
    assert read_output_versions(nightly) == {first["version"]}


@pytest.mark.parametrize("case", ["frozen rows", "test set", "ten labels per class"])
def test_shuffled_labels_are_refused(nightly, case):
    settings = {"method": "auto"}
    if case == "test set":
        settings["test"] = nightly.write_table("test.parquet", make_synthetic_table(90, seed=200))
    if case == "ten labels per class":
        nightly.set_labeled(nightly.labeled[:30])
    accepted = nightly.run_next_day(**settings)
    assert sum(accepted["model"]["class_sizes"].values()) == {"frozen rows": 120}.get(
        case, len(nightly.labeled)
    )
    labeled = nightly.labeled
    nightly.shuffle_labels()

    refused = nightly.run_next_day(**settings)
    assert get_outcome(refused) == ("refused", 3)
    assert refused["verdict"]["reasons"]
    assert (
        read_output_versions(nightly)
        == {accepted["version"]}
        == {load_current_version(nightly).model.version}
    )
    assert refused["version"] in nightly.registry.versions

    nightly.set_labeled(labeled)
    assert get_outcome(nightly.run_next_day(**settings)) == ("promoted", 0)


def test_holdout_texts_in_pool_are_excluded_from_training(nightly):
    nightly.add_day(pool=pa.concat_tables([make_synthetic_table(300), nightly.labeled]))
    rows = nightly.run_job(method="b-me")["model"]["rows"]
    assert (rows["labeled"]["used"], rows["unlabeled"]["used"]) == (120, 300)


def test_comparison_excludes_test_texts_seen_by_baseline(nightly):
    nightly.run_next_day()
    seen_rows = make_synthetic_table(300, seed=nightly.day_index)[:40]
    test = nightly.write_table(
        "test.parquet", pa.concat_tables([seen_rows, make_synthetic_table(60, seed=200)])
    )
    gate = nightly.run_next_day(test=test)["gate"]
    assert (gate["rows"], gate["rivals"][0]["rows"]) == (100, 60)


def test_frozen_labels_change_only_with_refreeze(nightly):
    correct_table = nightly.labeled
    nightly.shuffle_labels()
    first = nightly.run_next_day()
    assert get_outcome(first) == ("promoted", 0)
    assert "not significantly above chance" in first["verdict"]["warnings"][0]

    nightly.set_labeled(correct_table)
    corrected = nightly.run_next_day()
    assert get_outcome(corrected) == ("refused", 3)
    assert "refreeze" in corrected["verdict"]["warnings"][-1]
    refrozen = nightly.run_next_day(**{"nightly.gate.refreeze": True})
    assert get_outcome(refrozen) == ("promoted", 0)
    assert "refreeze" not in str(refrozen["verdict"]["warnings"])
    assert nightly.run_next_day()["gate"]["relabelled"] == 0


def test_new_class_is_promoted_and_lost_class_is_refused(nightly):
    three_classes = nightly.labeled
    nightly.run_next_day()
    table = make_synthetic_table(200, class_count=4, seed=101)
    nightly.set_labeled(pa.concat_tables([three_classes, table.take(np.arange(3, 200, 4))]))
    nightly.add_day(400, class_count=4)
    extended = nightly.run_job()
    assert get_outcome(extended) == ("promoted", 0)
    assert (extended["gate"]["new_classes"], extended["gate"]["added"]) == (["c3"], 10)
    assert extended["drift"]["class_shares"]["c3"] == {
        "before": 0,
        "after": pytest.approx(0.25, 0.1),
    }

    nightly.set_labeled(three_classes)
    assert "keeps every class" in get_failed_checks(nightly.run_next_day())


def test_empty_input_keeps_model_and_writes_empty_output(nightly):
    first = nightly.run_next_day()
    nightly.add_day(pool=nightly.labeled[:0])
    assert get_outcome(nightly.run_job()) == ("empty", 0)
    assert len(nightly.read_output()) == 0
    assert [row["version"] for row in nightly.registry.list_versions()] == [first["version"]]
    assert nightly.run_next_day()["drift"]["since"] == first["date"]


def test_missing_input_raises_and_small_input_is_refused(nightly):
    nightly.run_next_day(3000)
    nightly.day_index += 1
    with pytest.raises(InputError, match=nightly.date):
        nightly.run_job()
    assert get_outcome(nightly.run_next_day(5)) == ("bad_input", 4)
    assert get_failed_checks(nightly.run_job(**{"nightly.checks.overrule": True})) == {"steady"}


def test_rerun_is_idempotent(nightly):
    nightly.run_next_day()
    first = nightly.run_next_day()
    files = [
        *nightly.directory.glob("labels/*/*"),
        *nightly.directory.glob("registry/[pv]*/**/*.*"),
    ]
    modified_times = [file.stat().st_mtime_ns for file in files]
    rerun = nightly.run_job()
    assert (rerun["verdict"], rerun["gate"]) == (first["verdict"], first["gate"])
    assert rerun["resumed"] == ["train", "label"]
    assert [file.stat().st_mtime_ns for file in files] == modified_times
    assert nightly.registry.read_state().sequence == 2


@pytest.mark.parametrize("change", ["labels", "dictionary", "setting"])
def test_changed_input_or_setting_triggers_training(nightly, change):
    user_dict = nightly.directory / "words.txt"
    user_dict.write_text("酸汤鱼\n")
    settings = {"text.user_dict": str(user_dict), "overwrite": True}
    first = nightly.run_next_day(**settings)
    if change == "labels":
        nightly.set_labeled(nightly.labeled[:-3])
    elif change == "dictionary":
        user_dict.write_text("螺蛳粉\n")
    else:
        settings["seed"] = 1
    rerun = nightly.run_job(**settings)
    assert rerun["resumed"] == []
    assert read_output_versions(nightly) == {rerun["version"]} != {first["version"]}


def test_unchanged_inputs_keep_current_model(nightly):
    pool = nightly.write_table("pool.parquet", make_synthetic_table(300))
    first, second = nightly.run_next_day(unlabeled=pool), nightly.run_next_day(unlabeled=pool)
    assert get_outcome(second) == ("unchanged", 0)
    assert read_output_versions(nightly) == {first["version"]}


def test_output_conflict_prevents_promotion(nightly):
    output = str(nightly.directory / "undated")
    first = nightly.run_next_day(output=output)
    nightly.set_labeled(nightly.labeled[:-3])
    for run_job in (nightly.run_job, nightly.run_next_day):
        with pytest.raises(InputError, match="overwrite=True"):
            run_job(output=output)
    assert nightly.registry.read_state().current == first["version"]


@pytest.mark.parametrize("promote", [False, True])
def test_backfill_labels_past_date_with_current_model(nightly, promote):
    nightly.add_day()
    latest = nightly.run_next_day()
    nightly.day_index -= 1
    (nightly.directory / "labeled.parquet").unlink()
    assert get_outcome(nightly.run_job(**{"nightly.promote": promote})) == ("backfill", 0)
    assert (
        read_output_versions(nightly)
        == {latest["version"]}
        == {nightly.registry.read_state().current}
    )


def test_rerun_of_past_date_keeps_newer_model(nightly):
    nightly.add_day()
    undated = {
        "nightly.date": None,
        "unlabeled": f"{nightly.directory}/{nightly.date}",
        "output": None,
    }
    today = nightly.run_job(**undated)
    nightly.set_labeled(make_synthetic_table(150, seed=7))
    assert get_outcome(nightly.run_job(**undated, **{"nightly.days_back": 1})) == ("backfill", 0)
    assert nightly.registry.read_state().current == today["version"]


def test_backfill_does_not_promote_into_empty_registry(nightly):
    report = nightly.run_next_day(**{"nightly.promote": False})
    assert read_output_versions(nightly) == {report["version"]}
    assert nightly.registry.read_state().current is None


def test_rollback_pins_model_until_release(nightly):
    first = nightly.run_next_day()
    nightly.run_next_day()
    nightly.registry.roll_back_version()
    assert [get_outcome(nightly.run_next_day()) for _ in range(2)] == [("held", 3)] * 2
    assert read_output_versions(nightly) == {first["version"]}
    nightly.registry.release_hold()
    assert get_outcome(nightly.run_next_day()) == ("promoted", 0)


def test_rollback_during_gate_prevents_promotion(nightly, monkeypatch):
    first = nightly.run_next_day()
    nightly.run_next_day()
    evaluate_gate, pending_actions = promotion.evaluate_gate, [nightly.registry.roll_back_version]

    def roll_back_and_evaluate(*arguments):
        while pending_actions:
            pending_actions.pop()()
        return evaluate_gate(*arguments)

    monkeypatch.setattr(promotion, "evaluate_gate", roll_back_and_evaluate)
    assert get_outcome(nightly.run_next_day()) == ("held", 3)
    assert read_output_versions(nightly) == {first["version"]}


def test_cumulative_regression_is_refused(nightly):
    nightly.set_labeled(make_synthetic_table(600, seed=100, signal=0.15))
    test = nightly.write_table("test.parquet", make_synthetic_table(1500, seed=200, signal=0.15))
    settings = {"test": test, "output": None, "nightly.gate.tolerance": 0.04}
    best = report = nightly.run_next_day(**settings)
    while get_outcome(report) == ("promoted", 0):
        nightly.set_labeled(nightly.labeled[: int(0.9 * len(nightly.labeled))])
        report = nightly.run_next_day(**settings, **{"nightly.keep_versions": 2})
    assert get_failed_checks(report) == {"no slow decline"}
    assert best["scores"]["macro_f1"] - report["scores"]["macro_f1"] < 0.08


def test_destinations_are_validated_before_training(nightly):
    nightly.add_day()
    (nightly.directory / "notes.json").write_text("{}")
    invalid_settings = {
        "did not write": {"report": f"{nightly.directory}/notes.html"},
        "overlaps": {"output": str(nightly.directory)},
        "must not contain {date}": {"registry": "models-{date}"},
    }
    for message, settings in invalid_settings.items():
        with pytest.raises(InputError, match=message):
            nightly.run_job(**settings)
    assert not nightly.registry.list_versions()


def test_example_config_loads_and_expands_dates():
    config = load_config((Path(__file__).parents[2] / "conf/nightly.toml").read_text("utf-8"))
    assert (datetime.date.today() - get_run_date(config)).days == 1
    expanded = expand_date_placeholders(config, datetime.date(2026, 3, 1))
    assert expanded.unlabeled.endswith("dt=2026-03-01")
    assert "{date" not in expanded.model_dump_json()
    assert config.nightly.gate == load_config().nightly.gate  # the example lists the defaults


def test_rejected_input_rows_raise_instead_of_empty_outcome(nightly):
    nightly.run_next_day()
    (malformed_path := nightly.directory / "broken.jsonl").write_text(
        '{"text": ""}\n' + "{broken\n" * 20
    )
    with pytest.raises(InputError, match="20 of 21 input rows were rejected"):
        nightly.run_job(unlabeled=str(malformed_path), output=None)
