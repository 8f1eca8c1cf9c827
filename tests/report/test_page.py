import re
from functools import reduce
from operator import getitem

import pytest
from jinja2 import UndefinedError

from tests.report.parsed_page import ParsedPage
from tests.report.synthetic_report import make_synthetic_report
from textcls_spark.config import load_config
from textcls_spark.report.page import render_report

CLASSES = ["体育", "财经", "科技"]


def test_outcome_and_reasons_precede_metrics():
    text = ParsedPage(make_synthetic_report(CLASSES)).text
    assert text.index("was refused") < text.index("lost the classes 科技") < text.index("%")


def test_values_are_rendered_in_their_table_rows():
    report = make_synthetic_report(CLASSES)
    rows = ParsedPage(report).rows
    assert ["体育", *(str(count) for count in report["scores"]["confusion"][0] if count)] in rows
    assert ["Supervised baseline", "65.0%"] in rows
    assert ["Final model", "80.0%", "+15.0"] in rows
    assert ["Off topic", "1,000,000", "10.0%"] in rows
    assert ["Mean confidence", "90.0%", "80.0%", "−10.0"] in rows
    assert ["Rejected: no text", "3", "0"] in rows
    assert ["Label", "1 h 6 min"] in rows


@pytest.mark.parametrize("markup", ['<b>"a"&amp;', '" x="1', "' x='1", "<!--", "{{ 7 * 7 }}%s"])
def test_input_text_is_escaped(markup):
    placeholder = "x" * len(markup)
    expected = ParsedPage(make_synthetic_report([placeholder, "y", "z"], placeholder))
    page = ParsedPage(make_synthetic_report([markup, "y", "z"], markup))
    assert page.elements == expected.elements
    assert page.text_nodes.count(markup) >= 10


@pytest.mark.parametrize("classes", [["items", "keys", "values"], ["get", "pop", "copy"]])
def test_class_names_may_equal_dict_method_names(classes):
    expected = ParsedPage(make_synthetic_report(["aaaaa", "bbbb", "cccccc"]))
    assert ParsedPage(make_synthetic_report(classes)).elements == expected.elements


def test_page_loads_no_external_resources():
    html = render_report(make_synthetic_report(CLASSES))
    assert not re.search(r'<script|<link|src=|url\(|@import|href="[^#]', html)


@pytest.mark.parametrize("section", list(make_synthetic_report(CLASSES)))
def test_null_section_is_omitted(section):
    report = make_synthetic_report(CLASSES)
    page = ParsedPage(report | {section: None})
    assert len(page.text) < len(ParsedPage(report).text)
    assert "None" not in page.text


@pytest.mark.parametrize(
    "key_path",
    [
        *("version", "model", "suspects", "verdict", "date", "engine", "resumed", "gate"),
        *("drift", "labeling", "timings", "verdict.reasons", "verdict.warnings", "gate.checks"),
        *("gate.rivals", "gate.lost_classes", "gate.checks.0.passed", "gate.rivals.0.low"),
        *("gate.rivals.0.changed", "scores.macro_f1", "scores.per_class", "scores.confusion"),
        *("coverage.points", "drift.statuses", "labeling.rows", "labeling.skipped"),
        *("model.top_terms", "model.rows", "model.rows.labeled.used", "model.class_sizes"),
        *("model.settings", "model.features.pairs", "model.estimate.seeds_only"),
        *("model.loops.0.changed", "suspects.0.weight", "label_next.0.text"),
    ],
)
def test_missing_required_key_raises(key_path):
    report = make_synthetic_report(CLASSES)
    *parents, key = (int(part) if part.isdigit() else part for part in key_path.split("."))
    del reduce(getitem, parents, report)[key]
    with pytest.raises((UndefinedError, KeyError), match=key):
        render_report(report)


def test_section_without_data_is_omitted():
    model = {
        "method": "maxent",
        "textcls_version": "0.1.0",
        "settings": {},
        "features": {"characters": False, "pairs": False, "vocabulary": 1},
        "rows": {},
        "class_sizes": {},
        "top_terms": {"好": [{"term": "满意", "weight": 1}]},
    }
    text = ParsedPage({"version": "v1", "model": model, "suspects": []}).text
    assert "满意" in text
    assert "Model quality" not in text
    assert "Confusion" not in text


def test_many_classes_render_top_confusions_instead_of_matrix():
    report = make_synthetic_report([f"类别{index}" for index in range(200)])
    page = ParsedPage(report)
    assert any(row[:3] == ["类别0", "abstained", "3"] for row in page.rows)
    assert "200 rows: scroll" in page.text
    assert len(render_report(report).encode()) < 400_000


def test_translation_keeps_input_text_escaped_and_untranslated():
    report = make_synthetic_report(["Settings", "<b>{text}", "z"], "<b>{text}")
    report["labeling"]["output"] = "<i>{path}"
    report["verdict"]["warnings"] = ["New classes: <b>{text}."]
    page = ParsedPage(report, "zh")
    assert page.elements == ParsedPage(report).elements
    assert {"Settings", "设置", "<i>{path}", "新增类别：<b>{text}。"} <= set(page.text_nodes)


@pytest.mark.parametrize(
    "toml", ["report = 'a'\nreport_language = 'zh'", "[report]\npath = 'a'\nlanguage = 'zh'"]
)
def test_report_is_a_path_or_a_table(toml):
    config = load_config(toml)
    assert (config.report, config.report_language) == ("a", "zh")
    config = load_config(toml, ["report.language=en"], {"report": "b"})
    assert (config.report, config.report_language) == ("b", "en")
