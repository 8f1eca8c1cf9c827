import csv
import datetime
import json

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from textcls_spark.engine.local import LocalEngine
from textcls_spark.errors import InputError
from textcls_spark.io.writers import file_formats
from textcls_spark.io.writers.output import Output
from textcls_spark.storage.storage import Storage

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "'=1", "''-", "{=1}", "http://example.com"]
LONG_TEXTS = ["长" * 70_000, "😀" * 20_000, "=" * 40_000, "短"]


@pytest.fixture
def write_audit_file(tmp_path):
    def write_audit_file(name, texts, **extra_columns):
        row_count = len(texts)
        columns = {
            "id": [f"{index:03}" for index in range(row_count)],
            "label": ["-1"] * row_count,
            "noise_score": pa.array([0.9] * row_count, pa.float32()),
            "suggested_label": pa.nulls(row_count, pa.string()),
            "verified": [False] * row_count,
            "text": texts,
        }
        table, engine = pa.table(columns | extra_columns), LocalEngine()
        rows = engine.parallelize(table.to_batches(2))
        Output(tmp_path / name, Storage(), overwrite=True).write(rows, table.schema, engine)
        return tmp_path / name

    return write_audit_file


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx", "a"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(st.text(max_size=8) | st.text("='\"\\,\r\n -1", max_size=8), min_size=1, max_size=9)
)
@example(FORMULAS)
@example(LONG_TEXTS)
@example(["<r>&</r>", "_x000D_", "_x005F_", "a\r\nb\0c\x1b\u2028", " a ", "007", "\ufffe"])
def test_output_round_trips(read_rows, write_audit_file, name, texts):
    expected = [(f"{index:03}", text, "-1") for index, text in enumerate(texts)]
    options = {"text_column": "the original's", "encoding": "utf-8"}
    assert read_rows(write_audit_file(name, texts), **options) == expected


def test_csv_has_no_formula_or_oversized_cell(write_audit_file):
    path = write_audit_file("a.csv", FORMULAS + LONG_TEXTS)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row.pop("label") for row in rows} == {"-1"}
    for cell in (cell for row in rows for cell in row.values()):
        assert not cell.startswith(("=", "+", "-", "@", "\t"))
        assert len(cell.encode("utf-16-le")) // 2 <= 32_767


def test_edited_workbook_round_trips(read_rows, write_audit_file):
    path = write_audit_file("a.xlsx", FORMULAS + LONG_TEXTS)
    workbook = openpyxl.load_workbook(path)
    assert not any(cell.data_type == "f" for row in workbook.active for cell in row)
    workbook.active["B2"], workbook.active["E2"] = " 体育", "是"
    workbook.save(path)
    rows = read_rows(path, columns="text label verified")
    assert rows == [
        (FORMULAS[0], "体育", True),
        *((text, "-1", False) for text in FORMULAS[1:] + LONG_TEXTS),
    ]


def test_csv_resaved_as_gbk_round_trips(read_rows, write_audit_file):
    texts = ["=今天的比赛非常精彩", "股市还会上涨。" * 10_000]
    path = write_audit_file("a.csv", texts)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [[cell[:32_767] for cell in row] for row in csv.reader(file)]
    with path.open("w", encoding="gbk", newline="") as file:
        csv.writer(file).writerows(rows)
    assert read_rows(path, columns="text") == [(text,) for text in texts]


def test_column_flags_apply_to_textcls_output(read_rows, write_audit_file):
    path = write_audit_file("a.csv", ["a"], corrected=["体育"], english=LONG_TEXTS[:1])
    options = {"label_column": "corrected", "text_column": "english", "id_column": "url"}
    assert read_rows(path, **options) == [("000", LONG_TEXTS[0], "体育")]


def test_csv_bom_overrides_encoding_setting(read_rows, write_audit_file):
    assert read_rows(write_audit_file("a.csv", ["比赛"]), columns="text", encoding="gb18030") == [
        ("比赛",)
    ]


def test_apostrophe_is_preserved_in_unmanaged_file(read_rows, write_file):
    assert read_rows(write_file("a.csv", "text,label\n'=1,x\n"), columns="text") == [("'=1",)]


def test_passthrough_columns_of_any_type_are_serialized(write_audit_file):
    extra_columns = {
        "tags": [["甲"]],
        "day": [datetime.date(2027, 1, 4)],
        "big": [2**60],
        "nan": [float("nan")],
    }
    record = json.loads(write_audit_file("a.jsonl", ["a"], **extra_columns).read_bytes())
    assert [record[name] for name in ("noise_score", *extra_columns)] == [
        0.9,
        ["甲"],
        "2027-01-04",
        2**60,
        None,
    ]
    _, row = openpyxl.load_workbook(
        write_audit_file("a.xlsx", ["a"], **extra_columns)
    ).active.values
    assert row[6:] == ('["甲"]', "2027-01-04", str(2**60), None)
    assert '"[""甲""]",2027-01-04' in write_audit_file("a.csv", ["a"], **extra_columns).read_text(
        "utf-8"
    )


def test_exceeding_sheet_row_limit_raises(write_audit_file, tmp_path, monkeypatch):
    monkeypatch.setattr(file_formats, "MAX_SHEET_ROWS", 2)
    with pytest.raises(InputError, match="An Excel sheet holds 2 rows"):
        write_audit_file("a.xlsx", ["a", "b", "c"])
    assert not any(tmp_path.iterdir())
