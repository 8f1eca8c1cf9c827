import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from textcls_spark.engine.spark import SparkEngine
from textcls_spark.io.readers import dispatch
from textcls_spark.io.readers.dataframe import pin_input_splits
from textcls_spark.storage.hadoop import HadoopFileSystem

pytestmark = pytest.mark.spark

TEXTS = [f"第{index}篇\r的内容" for index in range(300)]
COMPARED_COLUMNS = "id text label rejected"


@pytest.fixture
def read_and_compare(read_rows, spark, hadoop_storage, hadoop_uri, tmp_path):
    """A function that reads through Hadoop in small splits and asserts the local rows match."""
    spark.conf.set("spark.sql.files.maxPartitionBytes", 6000)
    spark.conf.set("spark.sql.files.openCostInBytes", 1)

    def read_and_compare(name, role):
        rows = read_rows(
            f"{hadoop_uri}/{name}",
            role,
            COMPARED_COLUMNS,
            SparkEngine(spark),
            storage=hadoop_storage,
        )
        assert sorted(rows) == sorted(read_rows(tmp_path / name, role, COMPARED_COLUMNS))
        return rows

    yield read_and_compare
    spark.conf.unset("spark.sql.files.maxPartitionBytes")
    spark.conf.unset("spark.sql.files.openCostInBytes")


def test_engines_read_identical_rows_from_local_files(read_rows, write_file, spark, tmp_path):
    write_file("a.csv", 'text,label\n"今天的\n比赛",体育\nbad\n', "gbk")
    write_file("b.jsonl", '{"text": "a", "label": 1}\n')
    rows = read_rows(tmp_path, columns=COMPARED_COLUMNS, engine=SparkEngine(spark))
    assert rows == read_rows(tmp_path, columns=COMPARED_COLUMNS)
    assert len(rows) == 3


def test_whole_file_reads_match_local(read_and_compare, write_file):
    write_file("in/d[1] 甲%20.csv", 'text,label\r\n"今天的\n比赛",体育\r\nbad\r\n', "gbk")
    write_file("in/b.json", '[{"text": "a", "label": 1}]')
    write_file("in/财经/1.txt", "股市")
    write_file("in/财经/empty.txt", "")
    assert len(read_and_compare("in", "labeled")) == 5
    assert len(read_and_compare("in/*.json", "labeled")) == 1
    write_file("_train.csv", "text,label\na,x\n")
    assert len(read_and_compare("_train.csv", "labeled")) == 1


def test_line_split_reads_match_local(read_and_compare, write_file, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_ENCODING_DETECTION_BYTES", 100)
    lines = (
        "".join(
            json.dumps({"text": text}, ensure_ascii=False) + "\r\n\n" for text in TEXTS
        ).encode()
        + b"\xff\n"
    )
    write_file("in/甲 a+b.jsonl", lines)
    write_file("in/b.jsonl.gz", gzip.compress(lines))
    write_file("in/c.jsonl.zst", pa.compress(lines, "zstd", asbytes=True))
    assert len(read_and_compare("in", "unlabeled")) == 3 * (len(TEXTS) + 1)


def test_columnar_reads_match_local(read_and_compare, write_file):
    table = pa.table({"text": TEXTS, "a.b": TEXTS})
    pq.write_table(table, write_file("in/label=01/a.parquet", ""), row_group_size=50)
    orc.write_table(table, write_file("in/label=体育/a.orc", ""))
    assert {label for _, _, label, _ in read_and_compare("in", "labeled")} == {"01", "体育"}
    assert len(read_and_compare("in", "unlabeled")) == 2 * len(TEXTS)


def test_columnar_files_with_other_column_names_match_local(read_and_compare, write_file):
    pq.write_table(pa.table({"id": ["1"], "text": ["a"]}), write_file("in/a.parquet", ""))
    pq.write_table(pa.table({"doc_id": ["2"], "正文": ["b"]}), write_file("in/b.parquet", ""))
    pq.write_table(pa.table({"text": ["c"]}), write_file("in/c.parquet", ""))
    ids = {row[0] for row in read_and_compare("in", "unlabeled")}
    assert ids == {"1", "2", "c.parquet:1"}


def test_recursive_glob_matches_local(read_and_compare, write_file):
    for name in "g/a.jsonl", "g/x/b.jsonl", "g/x/y/c.jsonl":
        write_file(name, '{"text": "a"}\n')
    assert len(read_and_compare("g/**/*.jsonl", "unlabeled")) == 3


def test_struct_field_is_read_by_dotted_path(
    read_rows, write_file, spark, hadoop_storage, hadoop_uri
):
    path = write_file("a.parquet", "")
    pq.write_table(pa.table({"doc": [{"body": "a", "key": 7, "score": 0.5}]}), path)
    options = {"text_column": "doc.body", "id_column": "doc.key", "keep": ["doc.score"]}
    for data in hadoop_uri, spark.read.parquet(f"file://{path}"):
        rows = read_rows(
            data,
            "unlabeled",
            "id text doc.score",
            SparkEngine(spark),
            storage=hadoop_storage,
            **options,
        )
        assert rows == [(7, "a", 0.5)]


def test_bulk_listing_matches_status_of_each_file(write_file, spark, hadoop_uri, monkeypatch):
    for name in "甲 {a}; b=%20.csv", "_SUCCESS", "directory/a":
        write_file(name, name[1:])
    file_system = HadoopFileSystem(spark)
    expected = sorted(file_system.list_statuses(hadoop_uri))
    monkeypatch.setattr("textcls_spark.storage.hadoop.MIN_BULK_STATUS_COUNT", 0)
    assert sorted(file_system.list_statuses(hadoop_uri)) == expected
    assert len(expected) == 3


def test_pinned_splits_ignore_later_changes_of_core_count(spark, write_file, monkeypatch):
    path = f"file://{write_file('a.txt', 'a' * (60 << 20))}"
    monkeypatch.setattr(type(spark.sparkContext), "defaultParallelism", 8)
    with pin_input_splits(spark):
        assert spark.read.text(path).rdd.getNumPartitions() == 8  # the JVM has 2 cores
    assert spark.read.text(path).rdd.getNumPartitions() == 2


def test_file_without_text_column_has_rows_rejected(
    read_rows, write_file, spark, hadoop_storage, hadoop_uri
):
    pq.write_table(pa.table({"id": ["1"], "text": ["a"]}), write_file("a.parquet", ""))
    pq.write_table(
        pa.table({"id": ["2"] * 12_000, "article": ["b"] * 12_000}), write_file("b.parquet", "")
    )
    rows = read_rows(
        hadoop_uri, "unlabeled", "id rejected", SparkEngine(spark), storage=hadoop_storage
    )
    assert sorted(reason or "" for _, reason in rows) == ["", *["no text column"] * 12_000]
