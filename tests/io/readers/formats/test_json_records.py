import json

import pytest

from textcls_spark.errors import InputError
from textcls_spark.io.schema import EMPTY_TAG_LIST

RECORDS = [{"id": "007", "text": "好\n看\u2028", "label": "体育"}, {"id": "8", "text": "b"}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
FILE_VARIANTS = {
    "lines": "\n".join(LINES),
    "crlf, bom and blank lines": "\ufeff" + "\r\n \r\n".join(LINES) + "\r\n\r\n",
    "escapes": "\n".join(map(json.dumps, RECORDS)),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped array": json.dumps({"data": RECORDS}),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "key case": LINES[0] + "\n" + LINES[1].replace('"text"', '"Text"'),
    "label in a list": "\n".join(LINES).replace('"体育"', '["体育"]'),
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.txt"])
@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_json_variants_yield_identical_rows(read_rows, write_file, variant, name):
    path = write_file(name, FILE_VARIANTS[variant])
    assert read_rows(path) == [("007", "好\n看\u2028", "体育"), ("8", "b", None)]
    assert read_rows(path, "unlabeled") == [("007", "好\n看\u2028", None), ("8", "b", None)]


def test_number_literals_are_read_verbatim(read_rows, write_file):
    labels = ["1", "1.50", "-1", "0", "12345678901234567890123", "true"]
    path = write_file(
        "a.jsonl",
        "".join(f'{{"id": {literal}, "text": "a", "label": {literal}}}\n' for literal in labels),
    )
    assert read_rows(path, columns="id label") == [(label, label) for label in labels]
    assert read_rows(path, "unlabeled", "id") == [(label,) for label in labels]


@pytest.mark.parametrize("role", ["labeled", "unlabeled"])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"text": "cut', "not one valid JSON value"),
        (b'{"text": "a", "label": 007}', "not one valid JSON value"),
        (b'{"text": "a"}{"text": "b"}', "not one valid JSON value"),
        (b"null", "not a JSON object"),
        (b'{"body text": "a"}', "no text field"),
        (b'{"text": ["a"]}', "the text is not a string"),
        (b'{"text": "\\ud800"}', "does not decode (see --encoding)"),
        (b'{"text": "\xff"}', "does not decode (see --encoding)"),
        pytest.param(b'{"text": %s}' % (b"[" * 100_000), "JSON nested too deeply", id="deep"),
    ],
)
def test_malformed_line_rejects_one_row(read_rows, write_file, role, line, reason):
    valid_line = '{"text": "今天的比赛非常精彩", "label": "x"}\n'.encode()
    path = write_file("a.jsonl", valid_line + line + b"\n" + valid_line)
    assert read_rows(path, role, "id rejected") == [
        ("a.jsonl:1", None),
        ("a.jsonl:2", reason),
        ("a.jsonl:3", None),
    ]


def test_raw_tab_null_and_long_string_are_accepted(read_rows, write_file):
    long_text = "a" * 21_000_000
    path = write_file(
        "a.jsonl", f'{{"text": "a\tb"}}\n{{"text": null}}\n{{"text": "{long_text}"}}\n'
    )
    assert read_rows(path, "unlabeled", "text rejected") == [
        ("a\tb", None),
        (None, None),
        (long_text, None),
    ]


def test_keys_absent_from_first_records_are_resolved(read_rows, write_file):
    lines = '{"text": "a"}\n' * 50 + '{"text": "b", "label": "x", "verified": true}\n'
    assert read_rows(write_file("a.jsonl", lines), columns="label verified")[-1] == ("x", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n]', "not valid JSON at line 3"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("[" + "0," * 6_000_000 + "0]", "save it as JSON Lines", id="huge"),
        ('{"text": {"0": "a"}, "label": {"0": "x"}}', "orient='records'"),
        ('["a", "x"]\n["b", "y"]\n', "several JSON arrays"),
        ('{"total": 1, "data": [{"text": "a"}]}', "records under 'data'"),
        ("```\n[\n{\n", "no JSON records"),
    ],
)
def test_malformed_or_oversized_array_raises(read_rows, write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file("a.json", content))


def format_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_dotted_paths_apply_to_every_flag(read_rows, write_file):
    record = {"doc": {"body": "a", "key": 7, "tags": {"topic": 1.5}}, "doc.key": "literal"}
    path = write_file("a.jsonl", format_lines([record, {"doc": None}]))
    options = {"text_column": "doc.body", "label_column": "doc.tags.topic", "id_column": "doc.key"}
    assert read_rows(path, columns="id text label rejected", **options) == [
        ("literal", "a", "1.5", None),
        ("a.jsonl:2", None, None, "no text field"),
    ]


@pytest.mark.parametrize("role", ["labeled", "unlabeled"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None], [1, None]),
        ([1, 0.5], [1.0, 0.5]),
        ([True, False], [True, False]),
        ([{"n": 0}, {"s": [0.5]}], [{"n": 0, "s": None}, {"n": None, "s": [0.5]}]),
        ([1, "a", {"n": 2}], ["1", "a", '{"n": 2}']),
    ],
)
def test_kept_values_keep_their_types(read_rows, write_file, role, values, expected):
    lines = format_lines({"text": "a", "label": "x", "meta": value} for value in values)
    rows = read_rows(write_file("a.jsonl", lines), role, "meta", keep=["meta"])
    assert repr([value for (value,) in rows]) == repr(expected)


@pytest.mark.parametrize(("first", "second"), [(1, 0.5), (1, True), ({"a": 1}, {"a": 1, "b": 2})])
def test_kept_value_of_another_type_is_never_truncated(
    read_rows, write_file, tmp_path, first, second
):
    write_file("a.jsonl", format_lines([{"text": "a", "meta": first}]))
    write_file("b.jsonl", format_lines([{"text": "a", "meta": second}]))
    with pytest.raises(InputError, match=r"b\.jsonl.*read\.json_types"):
        read_rows(tmp_path, "unlabeled", keep=["meta"])
    rows = read_rows(tmp_path, "unlabeled", "meta", keep=["meta"], json_types=False)
    assert rows == [(json.dumps(first),), (json.dumps(second),)]


def test_tag_lists_are_joined_by_label_separator(read_rows, write_file):
    labels = [["a", "b"], {"choices": ["a", "c"]}, [], [[0, 2, "PER"]]]
    path = write_file("a.jsonl", format_lines({"id": 1, "data": "t", "label": x} for x in labels))
    assert read_rows(path, columns="label rejected", label_separator="#") == [
        ("a#b", None),
        ("a#c", None),
        (EMPTY_TAG_LIST, None),
        (None, "the label is not a class name"),
    ]
    assert read_rows(path, columns="rejected", label_separator="")[0] == ("several labels",)
