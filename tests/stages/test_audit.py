"""End-to-end tests of the audit stage."""

import json

import openpyxl
import pyarrow as pa
import pytest

import textcls_spark
from tests.support import make_synthetic_table, make_synthetic_texts
from textcls_spark.cli import main
from textcls_spark.config import load_config
from textcls_spark.errors import InputError
from textcls_spark.stages.audit import run_audit
from textcls_spark.stages.context import RunContext

OUTPUT_COLUMNS = [
    "id",
    "label",
    "flagged",
    "noise_score",
    "suggested_label",
    "reason",
    "verified",
    "text",
]


def make_noisy_rows(row_count=150):
    """Return rows with every tenth label flipped, and the true labels of those rows by id."""
    rows = make_synthetic_table(row_count, signal=0.5, word_count=30).to_pylist()
    true_labels = {row["id"]: row["label"] for row in rows[::10]}
    for row in rows[::10]:
        row["label"] = f"c{(int(row['label'][1]) + 1) % 3}"
    return rows, true_labels


def audit_rows(rows, **settings):
    return textcls_spark.audit(pa.Table.from_pylist(rows), **settings).to_pylist()


def get_suggestions(audited):
    return {row["id"]: row["suggested_label"] for row in audited if row["flagged"]}


def index_by_id(audited):
    return {row["id"]: row for row in audited}


def test_wrong_labels_are_sorted_first_with_correct_suggestions():
    rows, true_labels = make_noisy_rows()
    audited = audit_rows(rows)
    assert list(audited[0]) == OUTPUT_COLUMNS
    assert get_suggestions(audited) == true_labels
    assert {row["reason"] for row in audited[: len(true_labels)]} == {"wrong class"}
    scores = [row["noise_score"] for row in audited]
    assert scores == sorted(scores, reverse=True)


def test_output_is_independent_of_input_order():
    rows, _ = make_noisy_rows()
    assert audit_rows(rows[::-1]) == audit_rows(rows)


@pytest.mark.parametrize("method", ["auto", "density"])
def test_all_input_rows_are_returned_unchanged(method):
    rows, _ = make_noisy_rows()
    rows += [
        rows[0] | {"id": "copy"},
        {"id": "empty", "text": "", "label": "c0"},
        {"id": "null", "text": None, "label": "only here"},
        {"id": "punctuation", "text": "。。。", "label": "c0"},
        {"id": "unlabeled", "text": rows[1]["text"], "label": None},
    ]
    audited = audit_rows(rows, method=method)
    rows_by_id = index_by_id(audited)
    assert len(audited) == len(rows)
    assert all(row.items() <= rows_by_id[row["id"]].items() for row in rows)
    assert rows_by_id["copy"] == rows_by_id["00000"] | {"id": "copy"}
    assert {row["id"]: (row["reason"], row["noise_score"]) for row in audited[-4:]} == {
        "empty": ("no text", None),
        "null": ("no text", None),
        "punctuation": ("no known words", None),
        "unlabeled": ("no label", None),
    }


def test_malformed_row_is_returned_with_rejection_reason(tmp_path):
    path = tmp_path / "labeled.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in make_noisy_rows()[0]) + "{broken\n")
    audited = textcls_spark.audit(path).to_pylist()
    assert len(audited) == 151
    assert audited[-1]["reason"].startswith("rejected: ")


def test_label_conflict_flags_only_wrong_label():
    rows, _ = make_noisy_rows()
    rows_by_id = index_by_id(audit_rows([*rows, rows[1] | {"id": "conflict", "label": "c2"}]))
    correct, conflicting = rows_by_id["00001"], rows_by_id["conflict"]
    assert correct["reason"] == conflicting["reason"] == "same text under two labels"
    assert (correct["flagged"], conflicting["flagged"], conflicting["suggested_label"]) == (
        False,
        True,
        "c1",
    )


def test_off_topic_texts_get_off_topic_reason():
    rows = make_synthetic_table(300, signal=0.5, word_count=30).to_pylist()
    off_topic_texts, _ = make_synthetic_texts(24, class_count=1, signal=0, word_count=30, seed=1)
    rows += [
        {"id": f"x{i}", "text": text, "label": f"c{i % 3}"}
        for i, text in enumerate(off_topic_texts)
    ]
    off_topic_ids = {row["id"] for row in audit_rows(rows) if row["reason"] == "off-topic"}
    assert len(off_topic_ids) >= 16
    assert all(row_id.startswith("x") for row_id in off_topic_ids)


@pytest.mark.parametrize("method", ["auto", "density"])
def test_classes_below_minimum_size_are_unchecked(method):
    rows = make_synthetic_table(200, class_count=4, signal=0.5, word_count=40).to_pylist()
    audited = audit_rows(rows[0::4] + rows[1::4] + rows[2::4][:2] + rows[3::4][:1], method=method)
    small_class_rows = [row for row in audited if row["label"] in ("c2", "c3")]
    assert [(row["reason"], row["flagged"]) for row in small_class_rows] == [
        ("too few to check", False)
    ] * 3
    assert sum(row["noise_score"] is not None for row in audited) == 100


def test_low_agreement_adds_note():
    def get_notes(signal):
        with RunContext(load_config()) as context:
            labeled = context.open_input(make_synthetic_table(90, signal=signal), "labeled")
            return run_audit(context, labeled).record["notes"]

    assert get_notes(0.5) == []
    assert "false positives" in get_notes(0)[0]


def test_label_conflict_is_detected_without_noise_model():
    pairs = [("好", "正"), ("好", "负"), ("差", "负")]
    audited = audit_rows([{"text": text, "label": label} for text, label in pairs])
    assert [(row["text"], row["flagged"], row["reason"]) for row in audited] == [
        ("好", True, "same text under two labels"),
        ("好", True, "same text under two labels"),
        ("差", False, "too few to check"),
    ]


def test_input_without_usable_rows_raises_input_error():
    with pytest.raises(InputError):
        audit_rows([{"text": "", "label": "a"}, {"text": "some words", "label": None}])


def test_rows_outside_sample_are_audited_and_sorted_on_executors(engine, tmp_path):
    rows, true_labels = make_noisy_rows(1500)
    rows.append(rows[1] | {"id": "conflict", "label": "c2"})
    for part in range(3):
        lines = (json.dumps(row) + "\n" for row in rows[part::3])
        (tmp_path / f"{part}.jsonl").write_text("".join(lines))
    with RunContext(load_config(values={"budget.sample": 450})) as context:
        context.engine = engine
        result = run_audit(context, context.open_input(str(tmp_path), "labeled"))
        audited = pa.Table.from_batches(result.rows, result.schema).to_pylist()
    assert (result.record["sample"], result.record["rows"]) == (450, 1501)
    actual, expected = get_suggestions(audited), true_labels | {"conflict": "c1"}
    assert actual.items() <= expected.items()
    assert len(actual) >= 0.95 * len(expected)
    assert sum(entry["flagged"] for entry in result.record["classes"]) == len(actual)
    assert index_by_id(audited)["00001"]["reason"] == "same text under two labels"
    assert audited == audit_rows(rows, budget={"sample": 450})


def test_corrected_workbook_is_valid_training_input(tmp_path):
    rows, true_labels = make_noisy_rows()
    rows[1]["text"] = "=1+1 中文 " + rows[1]["text"]
    rows[2]["text"] = " ".join([rows[2]["text"]] * 200)  # exceeds Excel's cell size limit
    input_path, workbook_path = tmp_path / "labeled.jsonl", tmp_path / "audit.xlsx"
    input_path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert main(["audit", "--labeled", str(input_path), "--output", str(workbook_path)]) == 0

    workbook = openpyxl.load_workbook(workbook_path)
    header, *sheet_rows = workbook.active.rows
    assert not any(cell.data_type == "f" for sheet_row in sheet_rows for cell in sheet_row)
    for sheet_row in sheet_rows:
        cells = {name.value: cell for name, cell in zip(header, sheet_row, strict=True)}
        if cells["id"].value == "00000":
            cells["verified"].value = "是"
        elif cells["flagged"].value:
            cells["label"].value = cells["suggested_label"].value
    workbook.save(workbook_path)

    reaudited = index_by_id(textcls_spark.audit(workbook_path).to_pylist())
    assert all(reaudited[row["id"]]["text"] == row["text"] for row in rows)
    assert [
        row_id for row_id, label in true_labels.items() if reaudited[row_id]["label"] != label
    ] == ["00000"]
    assert reaudited["00000"]["verified"]
    record = textcls_spark.train(workbook_path).record
    assert (record["audit"]["rows"], record["audit"]["flagged"]) == (len(rows), 0)


def test_near_duplicates_share_a_verdict_and_conflict_across_labels():
    rows = make_synthetic_table(150, signal=0.5).to_pylist()
    copies = [
        {**rows[0], "id": "copy", "text": f"{rows[0]['text']} via wire"},
        {"id": "conflict", "text": f"{rows[1]['text']} ", "label": "c2"},
    ]
    audited = {row["id"]: row for row in audit_rows(rows + copies)}
    assert len(audited) == 152
    assert audited["copy"]["noise_score"] == audited["00000"]["noise_score"] is not None
    assert (
        audited["conflict"]["reason"] == audited["00001"]["reason"] == "same text under two labels"
    )
