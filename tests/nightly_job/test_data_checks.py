import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.nightly_job.test_nightly import get_outcome
from tests.report.parsed_page import ParsedPage
from tests.report.schema_validation import find_schema_errors
from tests.support import make_synthetic_table
from textcls_spark.nightly_job.novelty import find_novel_texts
from textcls_spark.schemas.report import NightlyReport

OVERRULE = {"nightly.checks.overrule": True}


def make_day(seed, junk_texts=(), row_count=400):
    texts = [*make_synthetic_table(row_count, seed=seed)["text"].to_pylist(), *junk_texts]
    return pa.table({"id": [f"{index:05}" for index in range(len(texts))], "text": texts})


def make_reviews(seed):
    """Other words are added to normal texts, so the model's predictions do not change."""
    rng = np.random.default_rng(seed)
    return [
        " ".join([text, *(f"review{word}" for word in rng.integers(40, size=10))])
        for text in make_synthetic_table(400, seed=seed + 50)["text"].to_pylist()
    ]


def get_failed_checks(report):
    return {check["name"] for check in report["data_checks"]["checks"] if not check["passed"]}


def test_bad_days_publish_nothing_and_stay_out_of_the_baseline(nightly):
    first = nightly.run_next_day(400)
    assert first["data_checks"] is None
    captchas = [
        f"Please prove that you are a human to go on, ticket {n}" for n in range(10**5, 10**5 + 35)
    ]
    unknown_words = [f"x{n} y{n} z{n}" for n in range(200)]
    for check_name, pool in [
        ("row count", make_day(2, row_count=60)),
        ("near-duplicates", make_day(3, captchas)),
        ("off-topic and junk", make_day(4, unknown_words)),
        ("unfamiliar text", make_day(5, make_reviews(5))),
        ("confidence", make_synthetic_table(400, seed=6, signal=0.02)),
    ]:
        nightly.add_day(pool=pool)
        report = nightly.run_job()
        assert get_outcome(report) == ("bad_input", 4)
        assert check_name in get_failed_checks(report)
        assert not nightly.output_directory.exists()
        stored = json.loads(Path(report["report"]).with_suffix(".json").read_text())
        del stored["generator"]
        assert find_schema_errors(stored, NightlyReport) == []
        text = ParsedPage(stored).text
        assert text.index("failed a data check") < text.index("nightly.checks.overrule=true")
        assert ("Please prove" in text) == (check_name == "near-duplicates")
    assert [row["version"] for row in nightly.registry.list_versions()] == [first["version"]]

    report = nightly.run_next_day(400)
    assert get_outcome(report) == ("promoted", 0)
    assert report["verdict"]["warnings"] == []
    assert report["data_checks"]["baseline_dates"] == [first["date"]] == [report["drift"]["since"]]
    assert [point["outcome"] for point in report["trend"]].count("bad_input") == 5


def test_lasting_change_needs_one_overrule(nightly):
    for _ in range(3):
        nightly.run_next_day(400)
    nightly.add_day(pool=make_day(7, row_count=60))
    assert get_outcome(nightly.run_job(**{"nightly.promote": False})) == ("bad_input", 4)
    overruled = nightly.run_job(**OVERRULE)
    assert overruled["verdict"]["warnings"][0].startswith("Overruled: The input has 60 rows")
    assert nightly.run_job()["verdict"] == overruled["verdict"]
    assert [get_failed_checks(nightly.run_next_day(rows)) for rows in (60, 400)] == [set()] * 2


def test_accepted_quiet_weekday_allows_the_next_one(nightly):
    nightly.run_next_day(50)
    nightly.day_index += 3
    for _ in range(3):
        nightly.run_next_day(400)
    assert [get_failed_checks(nightly.run_next_day(50)) for _ in range(2)] == [set(), {"row count"}]


def test_surge_in_one_class_passes_with_a_warning(nightly):
    nightly.run_next_day(400)
    surge = make_synthetic_table(1800, seed=9)["text"].to_pylist()[::3]
    nightly.add_day(pool=make_day(8, surge))
    report = nightly.run_job()
    assert get_outcome(report) == ("promoted", 0)
    assert "class c0 is 7" in report["verdict"]["warnings"][0]


def test_gradual_drift_is_reported_against_the_baseline(nightly):
    for day in range(6):
        extra_texts = make_synthetic_table(150 * day + 3, seed=day + 20)["text"].to_pylist()[::3]
        nightly.add_day(pool=make_day(day, extra_texts, 900))
        report = nightly.run_job(output=None)
    assert report["drift"]["distance"] < 0.05
    assert "class c0" in report["verdict"]["warnings"][0]


@pytest.mark.parametrize("outcome", ["promoted", "refused", "bad_input"])
def test_chinese_report_has_no_english_phrase(nightly, outcome):
    nightly.run_next_day()
    if outcome == "refused":
        nightly.set_labels(
            [name.replace("c0", "c9") for name in nightly.labeled["label"].to_pylist()]
        )
    settings = {"report": str(nightly.directory / "latest.html"), "report.language": "zh"}
    report = nightly.run_next_day(30 if outcome == "bad_input" else 300, **settings)
    assert report["verdict"]["outcome"] == outcome
    assert '<html lang="zh">' in Path(settings["report"]).read_text()
    phrases = [
        text
        for text in ParsedPage(report, "zh").text_nodes
        if re.search(r"[a-z]{2} [a-z]+\b|^[A-Z][a-z]+$", text.replace("--set ", ""))
        and not text.startswith("textcls")
    ]
    assert phrases == []


def test_day_of_empty_texts_fails_the_row_count(nightly):
    nightly.run_next_day()
    nightly.add_day(pool=make_day(2, [""] * 300, row_count=3)[3:])
    report = nightly.run_job()
    assert get_outcome(report) == ("bad_input", 4)
    assert report["verdict"]["reasons"] == ["The input has 0 rows with text, against a usual 300."]
    assert not nightly.output_directory.exists()
    assert get_outcome(nightly.run_job(**OVERRULE)) == ("empty", 0)


def test_repeated_texts_are_not_novel():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in rng.zipf(1.2, 15)) for _ in range(1200)]
    repeated, baseline = pa.array(texts[:400] * 2), pa.array(texts[400:])
    class_indices = np.zeros(800, np.int64)
    is_novel = find_novel_texts(repeated, class_indices, baseline, class_indices, baseline[:0])
    assert is_novel.mean() < 0.05
