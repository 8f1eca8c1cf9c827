import bz2
import gzip
import json
import lzma
import os
from random import Random

import pandas as pd
import pyarrow as pa
import pytest

from textcls_spark.data.validation import UNDECODABLE_REASON
from textcls_spark.engine.local import LocalEngine
from textcls_spark.errors import InputError
from textcls_spark.io import batching
from textcls_spark.io.readers import files, raw_batch
from textcls_spark.io.readers.file_split import zstd

TEXTS = [f"第{index}篇" + "长" * (index % 50) for index in range(120)]
CSV = "text,label\n今天的比赛非常精彩,体育\n"
COMPRESSORS = {
    "gz": gzip.compress,
    "GZ": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compression_is_detected_and_truncation_raises(read_rows, write_file, suffix):
    compressed = COMPRESSORS[suffix](CSV.encode("gbk"))
    for name in f"a.csv.{suffix}", "misnamed.csv":
        assert read_rows(write_file(name, compressed), columns="text label") == [
            ("今天的比赛非常精彩", "体育")
        ]
    with pytest.raises(InputError, match=r"Cannot read cut\.csv"):
        read_rows(write_file(f"cut.csv.{suffix}", compressed[:-12]))


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_line_numbers_are_continuous_across_splits(
    read_rows, write_file, small_block_size, encoding
):
    path = write_file("a.txt", "\r\n".join(TEXTS), encoding)
    expected = [(f"a.txt:{index}", text) for index, text in enumerate(TEXTS, 1)]
    assert read_rows(path, "unlabeled", "id text", encoding=encoding) == expected


def test_id_column_skips_line_counting(read_rows, write_file, small_block_size):
    lines = [json.dumps({"id": index, "text": text}) for index, text in enumerate(TEXTS)]
    *valid_rows, (rejected_id, _) = read_rows(
        write_file("a.jsonl", "\n".join([*lines, "{"])), "unlabeled", "id text"
    )
    assert valid_rows == [(str(index), text) for index, text in enumerate(TEXTS)]
    assert rejected_id.startswith("a.jsonl@")


def test_large_file_defaults_to_utf8_and_rejects_undecodable_rows(
    read_rows, write_file, small_block_size
):
    rows = read_rows(write_file("a.txt", "\n".join(TEXTS), "gbk"), "unlabeled", "text rejected")
    assert rows == [(None, "does not decode (see --encoding)")] * len(TEXTS)


def test_mojibake_is_rejected(read_rows):
    texts = [
        TEXTS[30].encode("gbk").decode(errors="replace"),
        "h\0e\0l\0l\0o\0 \0a\0l\0l",
        "一个\ufffd字",
    ]
    rows = read_rows({"text": texts}, "unlabeled", "rejected")
    assert rows == [(raw_batch.GARBLED_REASON,), (raw_batch.GARBLED_REASON,), (None,)]


def test_validate_texts_returns_strings_and_rejection_reasons():
    cells = [b"valid", None, b"\xff", b"a" * 21, "\ufffd".encode() * 6]
    strings, reasons = raw_batch.validate_texts(pa.array(cells, pa.binary()), max_bytes=20)
    assert strings.to_pylist() == ["valid", None, None, "a" * 21, "\ufffd" * 6]
    assert reasons.to_pylist() == [
        None,
        None,
        UNDECODABLE_REASON,
        raw_batch.TOO_LONG_REASON,
        raw_batch.GARBLED_REASON,
    ]


@pytest.mark.parametrize("size", [1 << 20, 20 << 20])
@pytest.mark.parametrize(
    ("name", "header", "line"),
    [("a.txt", "", "%s"), ("a.csv", "text\n", "%s"), ("a.jsonl", "", '{"text": "%s"}')],
)
def test_oversized_document_rejects_one_row(read_rows, write_file, name, header, line, size):
    content = header + "\n".join(line % text for text in ("a", "b" * (size + 1), "c"))
    rows = read_rows(
        write_file(name, content), "unlabeled", "text rejected", max_document_megabytes=1
    )
    assert rows == [("a", None), (None, raw_batch.TOO_LONG_REASON), ("c", None)]


def test_skipped_files_are_reported_and_explicit_file_is_read(
    open_test_input, read_rows, write_file, tmp_path
):
    for name in (
        "a.csv",
        "_b.csv",
        ".old/c.csv",
        "d.csv._COPYING_",
        "e.png",
        "README.txt",
        "_SUCCESS",
    ):
        write_file(name, CSV)
    write_file("empty.csv", "")
    data = open_test_input(tmp_path)
    skipped = {entry.split()[0] for entry in data.skipped}
    assert skipped == {"_b.csv", ".old", "d.csv._COPYING_", "e.png", "README.txt", "empty.csv"}
    assert "e.png" in data.notes[-1]
    assert read_rows(tmp_path, columns="id") == [("a.csv:2",)]
    assert read_rows(tmp_path / "_b.csv", columns="id") == [("_b.csv:2",)]


def test_existing_path_takes_precedence_over_glob(read_rows, write_file, tmp_path):
    for name in "d[1].csv", "d1.csv", "子 a,b:c/d2.csv":
        write_file(f"x[1]/{name}", CSV)
    assert read_rows(f"{tmp_path}/x[1]/d[1].csv", columns="id") == [("d[1].csv:2",)]
    assert read_rows(f"{tmp_path}/x[1]/d?.csv", columns="id") == [("d1.csv:2",)]
    assert len(read_rows(f"file://{tmp_path}/x[1]/**")) == 3
    with pytest.raises(InputError, match="no file or directory"):
        read_rows(f"{tmp_path}/*.csv")


def test_symlinks_are_followed_once_and_listed_in_locations(
    open_test_input, read_rows, write_file, tmp_path
):
    directory = write_file("in/a/1.txt", "x").parents[1]
    (directory / "b").symlink_to(write_file("elsewhere/1.txt", "y").parent)
    (directory / "a" / "loop").symlink_to(directory)
    assert read_rows(directory) == [("a/1.txt", "x", "a"), ("b/1.txt", "y", "b")]
    assert open_test_input(directory).locations == (str(tmp_path / "elsewhere"), str(directory))


def test_non_utf8_file_name_is_read(read_rows, write_file, tmp_path):
    write_file(os.fsdecode("体育.csv".encode("gbk")), CSV)
    assert read_rows(tmp_path, columns="label") == [("体育",)]


def test_delta_table_directory_raises(read_rows, write_file, tmp_path):
    write_file("_delta_log/0.json", "{}")
    with pytest.raises(InputError, match=r"table:db\.name"):
        read_rows(tmp_path)


def test_empty_input_yields_one_empty_batch(open_test_input, write_file, tmp_path):
    inputs = (
        open_test_input(tmp_path),
        open_test_input(write_file("a.csv", "text,label\n")),
        open_test_input(write_file("b.json", "[]")),
    )
    for data in inputs:
        assert [len(batch) for batch in data.read_batches(LocalEngine())] == [0]


def test_batches_are_bounded_and_small_files_are_coalesced(
    open_test_input, write_file, tmp_path, monkeypatch
):
    for module in raw_batch, batching:
        monkeypatch.setattr(module, "BATCH_ROWS", 50)
    write_file("big.txt", "\n".join(TEXTS))
    for index in range(30):
        write_file(f"small{index}.txt", "a")
    sizes = [
        len(batch) for batch in open_test_input(tmp_path, "unlabeled").read_batches(LocalEngine())
    ]
    assert sum(sizes) == 150
    assert max(sizes) <= 50
    assert len(sizes) <= 5


def test_split_parts_preserves_rows_and_order(
    open_test_input, read_rows, write_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "PART_BYTES", 60)
    for index in range(6):
        write_file(f"{index}.csv", CSV)
    parts = open_test_input(tmp_path).split_parts()
    ids = [
        (row_id,)
        for part in parts
        for batch in part.read_batches(LocalEngine())
        for row_id in batch["id"].to_pylist()
    ]
    assert len(parts) == 3
    assert ids == read_rows(tmp_path, columns="id")


def test_fingerprint_changes_only_when_files_change(open_test_input, write_file, tmp_path):
    write_file("a.csv", CSV)
    initial_fingerprint = open_test_input(tmp_path).fingerprint
    assert open_test_input(tmp_path).fingerprint == initial_fingerprint
    write_file("a.csv", CSV + "b,x\n")
    assert open_test_input(tmp_path).fingerprint != initial_fingerprint


def test_multiple_text_columns_are_joined(read_rows, write_file):
    path = write_file("a.csv", "标题,正文,label\n甲,乙,x\n,乙,x\n甲,,x\n")
    assert read_rows(path, columns="text", text_column=("标题", "正文")) == [
        ("甲\n乙",),
        ("乙",),
        ("甲",),
    ]


def test_column_flag_accepts_alternative_names(read_rows, write_file):
    options = {"columns": "text", "text_column": "新闻|正文"}
    assert read_rows(write_file("a.csv", "正文,新闻,label\n甲,乙,x\n"), **options) == [("乙",)]
    assert read_rows(write_file("b.jsonl", '{"正文": "丙"}'), "unlabeled", **options) == [("丙",)]
    assert read_rows(write_file("c.csv", "新闻,新闻|正文,label\n丁,戊,x\n"), **options) == [("戊",)]
    with pytest.raises(InputError, match=r"'新闻\|OTHER'"):
        read_rows(write_file("d.csv", "正文,label\n甲,x\n"), text_column="新闻")


def test_id_column_is_optional_only_for_labeled_input(read_rows, write_file):
    path = write_file("a.csv", CSV)
    assert read_rows(path, columns="id", id_column="url") == [("a.csv:2",)]
    with pytest.raises(InputError, match="no column 'url'"):
        read_rows(path, "unlabeled", id_column="url")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx", "a.parquet", "a.orc"])
def test_random_corruption_yields_rows_or_single_line_error(read_rows, write_file, tmp_path, name):
    frame = pd.DataFrame({"text": TEXTS[:5], "label": "体育"})
    options = {"orient": "records", "lines": True} if name == "a.jsonl" else {}
    writer = {"jsonl": "json", "xlsx": "excel"}.get(name[2:], name[2:])
    getattr(frame, f"to_{writer}")(tmp_path / name, **options)
    original, random = (tmp_path / name).read_bytes(), Random(0)
    outcomes = []
    for _ in range(60):
        offset = random.randrange(len(original))
        corrupted = (
            original[:offset]
            + random.choice([b"", b'"', b"\xff", b"\n", b"\0"])
            + original[offset + 1 :]
        )
        try:
            outcomes.append(len(read_rows(write_file(name, corrupted))))
        except InputError as error:
            outcomes.append(str(error))
    assert all(
        name in outcome and "\n" not in outcome for outcome in outcomes if isinstance(outcome, str)
    )
    if name in ("a.csv", "a.jsonl"):  # one byte merges or splits at most one line
        assert {outcome for outcome in outcomes if isinstance(outcome, int)} <= {4, 5, 6}


@pytest.mark.parametrize(("file_count", "expected_count"), [(20, 20), (100, 17)])
def test_sample_files_is_evenly_spaced(
    open_test_input, write_file, monkeypatch, file_count, expected_count
):
    monkeypatch.setattr("textcls_spark.io.readers.files.PART_BYTES", 1)
    paths = [write_file(f"{index:03}.jsonl", '{"text": "a"}\n') for index in range(file_count)]
    files = open_test_input(paths[0].parent, "unlabeled").sample_files().files
    assert len(files) == expected_count
    assert files[-1].path >= str(paths[-5])


def test_zstd_with_long_window_and_skippable_frame_is_read(read_rows, write_file):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    frame = compressor.compress(CSV.encode()) + compressor.flush()
    path = write_file("a.csv.zst", b"\x50\x2a\x4d\x18\x01\0\0\0x" + frame)
    assert read_rows(path, columns="label") == [("体育",)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**/*.csv", ["10:00.csv", "a/b/y.csv", "a/x.csv", "c/z.csv"]),
        ("*.csv", ["10:00.csv"]),
        ("{a/b,c}/[^y].csv", ["c/z.csv"]),
    ],
)
def test_glob_supports_recursion_braces_and_colons(
    open_test_input, write_file, tmp_path, pattern, expected
):
    for name in "10:00.csv", "a/x.csv", "a/b/y.csv", "c/z.csv", "_temporary/w.csv":
        write_file(name, CSV)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [file.name for file in open_test_input(f"{tmp_path}/{pattern}").files] == expected


@pytest.mark.parametrize("path", ["t", "t/data", "t/data/dt=1", "t/data/*/*.csv", "*/data"])
def test_iceberg_table_directory_raises(read_rows, write_file, tmp_path, path):
    write_file("t/metadata/00001-a.metadata.json", "{}")
    write_file("t/data/dt=1/a.csv", CSV)
    with pytest.raises(InputError, match="is an Iceberg table"):
        read_rows(tmp_path / path)
