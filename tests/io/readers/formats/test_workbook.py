import datetime

import openpyxl
import pytest

from textcls_spark.errors import InputError

TABLE = [["ID", "文本", "标签"], ["007", "比赛\n精彩", "01"], [], [8, "股市", 1]]
ROWS = [("007", "比赛\n精彩", "01"), ("8", "股市", "1")]


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(edit=lambda sheet: None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(sheet)
        workbook.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write_workbook


def test_data_sheet_and_offset_header_are_detected(read_rows, write_workbook):
    shifted = [["标注"], [], *([None, *row] for row in TABLE)]
    assert read_rows(write_workbook(notes=[["Read me"]], data=shifted, blank=[])) == ROWS


def test_cell_values_are_read_as_displayed(read_rows, write_workbook):
    rows = [["id", "text", "label", "verified"], [datetime.date(2027, 1, 4), 1.5, -1, True]]
    actual = read_rows(write_workbook(data=rows), columns="id text label verified")
    assert actual == [("2027-01-04", "1.5", "-1", True)]


def test_merged_label_applies_to_all_merged_rows(read_rows, write_workbook):
    rows = [["text", "label"], ["a", "x"], ["b"], ["c"]]
    path = write_workbook(lambda sheet: sheet.merge_cells("B2:B3"), data=rows)
    assert read_rows(path, columns="label") == [("x",), ("x",), (None,)]


def test_multiple_data_sheets_require_sheet_setting(read_rows, write_workbook):
    path = write_workbook(old=TABLE[:2], new=TABLE)
    with pytest.raises(InputError, match=r"read\.sheet"):
        read_rows(path)
    assert read_rows(path, sheet="new") == ROWS


@pytest.mark.parametrize("position", [(1_000_000, 16_000), (1_000_000, 20)])
def test_oversized_sheet_area_raises_before_loading(read_rows, write_workbook, position):
    path = write_workbook(lambda sheet: sheet.cell(*position, "x"), data=TABLE)
    with pytest.raises(InputError, match="spans more than"):
        read_rows(path)


def test_truncated_workbook_raises(read_rows, write_file, write_workbook):
    with pytest.raises(InputError, match="not a readable workbook"):
        read_rows(write_file("cut.xlsx", write_workbook(data=TABLE).read_bytes()[:2000]))


def test_file_signature_overrides_suffix(read_rows, write_file, write_workbook):
    assert read_rows(write_file("a.csv", write_workbook(data=TABLE).read_bytes())) == ROWS
    assert read_rows(write_file("b.xls", "id\ttext\tlabel\n1\ta\tx\n")) == [("1", "a", "x")]


def test_stray_cell_and_leading_empty_columns_keep_positions(read_rows, write_workbook):
    rows = [[], [None, "a", "x"], [None, "b"]]
    path = write_workbook(lambda sheet: sheet.cell(900, 500, "note"), data=rows)
    assert read_rows(path, text_column="2", label_column="3")[:2] == [
        ("a.xlsx:2", "a", "x"),
        ("a.xlsx:3", "b", None),
    ]
