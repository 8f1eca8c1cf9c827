import io
import resource
import zipfile
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from textcls_spark.engine.local import LocalEngine
from textcls_spark.engine.session import TEMPORARY_SESSION_PROPERTY
from textcls_spark.errors import InputError, TextclsError
from textcls_spark.io.tables import parse_partition
from textcls_spark.io.writers.input_changes import check_input_unchanged
from textcls_spark.io.writers.output import Output, OutputFile
from textcls_spark.storage.filesystem import make_temporary_path
from textcls_spark.storage.storage import Storage

SCHEMA = pa.schema(
    dict.fromkeys(["id", "text", "status", "confidence", "model_version"], pa.string())
)
LOCAL_ENGINE = LocalEngine()
OUTPUT_NAMES = ["out", "out.csv", "out.jsonl", "out.xlsx"]


def make_corpus(*row_ids, engine=LOCAL_ENGINE):
    """Return a corpus with one block per id. Computing the block "fail" raises ``InputError``."""

    def make_block(row_id):
        if row_id == "fail":
            raise InputError("fail")
        rows = [{"id": row_id, "text": "好", "status": "labeled"}] if row_id else []
        return pa.RecordBatch.from_pylist(rows, SCHEMA)

    return engine.parallelize(row_ids).map(make_block)


def write_output(path, *row_ids, check=lambda result: None, **options):
    return Output(path, Storage(), **options).write(
        make_corpus(*row_ids), SCHEMA, LOCAL_ENGINE, ["status"], check
    )


def reject_result(result):
    raise InputError(f"{result.row_count} is too many")


@pytest.fixture
def read_ids(read_rows):
    return lambda path: [name for (name,) in read_rows(path, "unlabeled", "id")]


def test_parquet_directory_is_readable_by_pandas_in_order(engine, tmp_path):
    names = [f"{index:03}" for index in range(30)]
    rows, side_files = make_corpus(*names, "", engine=engine), {"_summary.json": b"{}"}
    output = Output(tmp_path / "out", Storage())
    result = output.write(rows, SCHEMA, engine, ["status"], side_files=side_files)
    assert (result.row_count, result.counts) == (30, {"status": {"labeled": 30}})
    assert list(pd.read_parquet(tmp_path / "out")["id"]) == names
    assert Storage().list_names(str(tmp_path)) == ["out"]
    assert {"_SUCCESS", "_summary.json"} < set(Storage().list_names(output.path))


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_zero_rows_produce_complete_empty_output(read_ids, tmp_path, name):
    result = write_output(tmp_path / name, "")
    assert (result.row_count, result.counts) == (0, {"status": {}})
    assert read_ids(tmp_path / name) == []


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_existing_output_is_replaced_only_by_successful_overwrite(read_ids, tmp_path, name):
    path = tmp_path / name
    write_output(path, "a", "b")
    with pytest.raises(InputError, match="--overwrite"):
        Output(path, Storage())
    with pytest.raises(InputError, match="fail"):
        write_output(path, "c", "fail", overwrite=True)
    with pytest.raises(InputError, match="1 is too many"):
        write_output(path, "c", overwrite=True, check=reject_result)
    assert read_ids(path) == ["a", "b"]
    write_output(path, "c", overwrite=True)
    assert read_ids(path) == ["c"]
    sidecars = [] if name == "out" else [f".{name}.textcls-record"]
    assert Storage().list_names(str(tmp_path)) == [*sidecars, name]


def test_overwrite_deletes_only_managed_files(write_file, tmp_path):
    write_output(tmp_path / "out", "a")
    hidden_file = write_file("out/_notes", "mine")
    write_output(tmp_path / "out", "b", overwrite=True)
    assert hidden_file.read_text() == "mine"

    write_file("out/notes.txt", "mine")
    write_file("spark/_SUCCESS", "")
    write_file("spark/part-0.parquet", "mine")
    write_file("file.parquet", "mine")
    for name in "out", "spark", "file.parquet":
        with pytest.raises(InputError, match="textcls did not write"):
            Output(tmp_path / name, Storage(), overwrite=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '"id","text","label"\n1,a,x\n'),
        (
            "a.csv",
            "id,text,status,confidence,model_version\r\n",
        ),  # a textcls output resaved by Excel
        ("a.jsonl", '{"id": "1", "text": "a", "label": "x"}\n'),
        ("a.xlsx", "PK, and no more"),
    ],
)
def test_overwrite_of_unmanaged_file_raises(write_file, name, content):
    with pytest.raises(InputError, match="textcls did not write"):
        write_output(write_file(name, content), "a", overwrite=True)


@pytest.mark.parametrize(("saved_by", "year"), [("王芳", 1980), ("textcls", 2026)])
def test_overwrite_of_resaved_workbook_raises(tmp_path, saved_by, year):
    write_output(path := tmp_path / "a.xlsx", "a")
    workbook = openpyxl.load_workbook(path)
    workbook.properties.lastModifiedBy = saved_by
    workbook.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as parts, zipfile.ZipFile(path, "w") as rewritten:
        for name in parts.namelist():  # Excel writes the year 1980, openpyxl the current one
            rewritten.writestr(zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0)), parts.read(name))
    with pytest.raises(InputError, match="saved it since"):
        write_output(path, "b", overwrite=True)


def test_file_like_directory_name_logs_warning(tmp_path, caplog):
    write_output(tmp_path / "out.tsv", "a")
    assert "out.tsv will be a Parquet directory" in caplog.text


@pytest.mark.parametrize("output_class", [Output, OutputFile])
@pytest.mark.parametrize("name", ["in", "in/a.csv", "in/new", ".", "link/a.csv", "x/../in/"])
def test_output_overlapping_input_raises(open_test_input, write_file, tmp_path, output_class, name):
    directory = write_file("in/a.csv", "text,label\na,x\n").parent
    (tmp_path / "link").symlink_to(directory)
    for data in open_test_input(directory), f"file://{directory}":
        with pytest.raises(InputError, match="overlaps the input"):
            output_class(f"{tmp_path}/{name}", Storage(), True, [None, data])
        output_class(tmp_path / "in2", Storage(), True, [data])


def test_rerun_writes_only_unfinished_parts(storage_backend, read_ids, tmp_path):
    storage, root, engine = storage_backend

    def run_attempt(key, *names):
        parts = [partial(make_corpus, name, engine=engine) for name in names]
        return Output(f"{root}/out", storage, key=key).write(parts, SCHEMA, engine, ["status"])

    with pytest.raises(Exception, match="fail"):
        run_attempt("monday", "a", "fail")
    assert not (tmp_path / "out").exists()
    result = run_attempt("monday", "fail", "b")
    assert (result.row_count, result.resumed_parts, result.counts) == (
        2,
        1,
        {"status": {"labeled": 2}},
    )
    assert run_attempt("monday", "fail", "fail").row_count == 2
    with pytest.raises(InputError, match="--overwrite"):
        run_attempt("tuesday", "a", "b")
    assert sorted(read_ids(tmp_path / "out")) == ["a", "b"]


def test_parts_with_different_key_are_not_reused(read_ids, tmp_path):
    with pytest.raises(InputError, match="fail"):
        Output(tmp_path / "out", Storage(), key="old").write(
            [partial(make_corpus, "a"), partial(make_corpus, "fail")], SCHEMA, LOCAL_ENGINE
        )
    Output(tmp_path / "out", Storage(), key="new").write(
        [partial(make_corpus, "c"), partial(make_corpus, "d")], SCHEMA, LOCAL_ENGINE
    )
    assert read_ids(tmp_path / "out") == ["c", "d"]
    assert Storage().list_names(str(tmp_path)) == ["out"]


def test_single_file_is_reused_until_modified(tmp_path):
    path = tmp_path / "out.csv"
    write_output(path, "a", key="monday")
    assert write_output(path, "fail", key="monday").counts == {"status": {"labeled": 1}}
    path.write_bytes(path.read_bytes() + b"b,edited,,,\n")
    with pytest.raises(InputError, match="saved it since"):
        write_output(path, "a", key="monday", overwrite=True)


class CrashingStorage(Storage):
    """Simulates a killed process: every operation fails after ``mutation_count`` mutations."""

    def __init__(self, mutation_count):
        super().__init__()
        self.remaining_mutations = mutation_count

    def _open_file_system(self, operation, path):
        self.remaining_mutations -= operation in ("write", "move", "remove")
        if self.remaining_mutations < 0:
            raise KeyboardInterrupt
        return super()._open_file_system(operation, path)


@pytest.mark.parametrize("mutation_count", range(7))
def test_crash_during_publish_leaves_one_complete_output(read_ids, tmp_path, mutation_count):
    path = tmp_path / "out"
    write_output(path, "a", "b")
    with pytest.raises(KeyboardInterrupt):
        Output(path, CrashingStorage(mutation_count), True).write(
            make_corpus("c", "d"), SCHEMA, LOCAL_ENGINE
        )
    if path.exists() and not (path / "_SUCCESS").exists():
        with pytest.raises(InputError, match="unfinished output"):
            read_ids(path)
    Output(path, Storage(), True)
    assert read_ids(path) in (["a", "b"], ["c", "d"])
    write_output(path, "e", overwrite=True)
    assert read_ids(path) == ["e"]
    assert Storage().list_names(str(tmp_path)) == ["out"]


@pytest.mark.spark
def test_hadoop_outputs_are_overwritten_and_round_trip(
    read_rows, spark, hadoop_storage, hadoop_uri
):
    from textcls_spark.engine.spark import SparkEngine

    engine = SparkEngine(spark)
    for name, content in [("out [1]", "a"), ("out [1]", "b"), ("out.csv", "b")]:
        output = Output(f"{hadoop_uri}/{name}", hadoop_storage, overwrite=True)
        output.write(make_corpus(content, engine=engine), SCHEMA, engine)
    assert read_rows(f"{hadoop_uri}/out*", "unlabeled", "id", engine, storage=hadoop_storage) == [
        ("b",),
        ("b",),
    ]


def test_output_file_validates_path_and_overwrite(write_file, tmp_path):
    def open_model_file(name, overwrite):
        return OutputFile(
            tmp_path / name, Storage(), overwrite, is_managed=lambda head: head == b"model"
        )

    open_model_file("new/model", False).write(b"model")
    open_model_file("new/model", True)
    write_file("thesis", "mine")
    for name, overwrite, message in [
        ("new/model", False, "--overwrite"),
        ("thesis", True, "did not write"),
        ("new", True, "is a directory"),
        ("thesis/model", True, "not a writable directory"),
    ]:
        with pytest.raises(InputError, match=message):
            open_model_file(name, overwrite)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_file_corrected_in_place_is_not_overwritten(tmp_path, name):
    write_output(path := tmp_path / name, "a")
    path.write_bytes(corrected := path.read_bytes().replace(b'"a"', b'"b"'))
    with pytest.raises(InputError, match="saved it since"):
        write_output(path, "c", overwrite=True)
    assert path.read_bytes() == corrected


def test_foreign_file_with_output_columns_is_not_overwritten(write_file):
    row = '{"id": "1", "label": "x", "confidence": 1, "status": "ok", "model_version": "v2"}\n'
    with pytest.raises(InputError, match="did not write"):
        write_output(write_file("a.jsonl", row), "a", overwrite=True)


def test_file_of_0_1_0_is_replaced_and_backed_up(write_file, read_ids, tmp_path):
    content = '\ufeff"id","confidence","status","model_version"\n"1",1,"labeled","0123456789ab"\n'
    write_output(path := write_file("a.csv", content), "a", overwrite=True)
    write_output(path, "b", overwrite=True)
    assert read_ids(path) == ["b"]
    assert [file.read_text() for file in tmp_path.glob(".a.csv.textcls-backup-*")] == [content]


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_overwrite_keeps_permissions(tmp_path, name):
    write_output(path := tmp_path / name, "a")
    path.chmod(0o700)
    write_output(path, "b", overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o700


def test_next_run_removes_temporary_file_of_killed_run(tmp_path):
    (stale_file := Path(make_temporary_path(f"{tmp_path}/out.csv"))).touch()
    (other_file := Path(make_temporary_path(f"{tmp_path}/other.csv"))).touch()
    write_output(tmp_path / "out.csv", "a")
    assert (stale_file.exists(), other_file.exists()) == (False, True)


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_failed_disk_write_raises_one_line_and_leaves_nothing(tmp_path, name):
    write_output(tmp_path / "imports" / name, "a")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*File too large"):
            write_output(tmp_path / name, "a" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Storage().list_names(str(tmp_path)) == ["imports"]


@pytest.mark.parametrize("text", ["_x0041_x0042_", "a_x0041_x0042_x0043_b", "_x0041_"])
def test_workbook_escape_sequences_round_trip(read_ids, tmp_path, text):
    write_output(tmp_path / "a.xlsx", text)
    assert read_ids(tmp_path / "a.xlsx") == [text]


def test_changed_input_is_detected_and_added_file_is_not(open_test_input, write_file):
    directory = write_file("in/a.csv", "text\na\n").parent
    data = open_test_input(directory, "unlabeled")
    write_file("in/b.csv", "text\nb\n")
    check_input_unchanged(data, Storage())
    write_file("in/a.csv", "text\n")
    with pytest.raises(TextclsError, match=r"a\.csv changed while it was read"):
        check_input_unchanged(data, Storage())


def test_long_partition_is_streamed():
    produced = []

    def produce_blocks(_):
        for index in range(100):
            produced.append(index)
            yield index

    for index in LOCAL_ENGINE.parallelize([0]).flat_map(produce_blocks):
        assert len(produced) <= index + 3


@pytest.mark.parametrize(
    "condition",
    ["dt > 'a'", "dt = 'a' or dt = 'b'", "dt = 'a' and dt = 'b'", "dt = ''", "dt = '${x}'"],
)
def test_output_condition_must_name_one_partition(condition):
    assert parse_partition('table:t where DT="a b" AND `hour` = 7') == {"dt": "'a b'", "hour": "7"}
    with pytest.raises(InputError, match="must name one partition"):
        parse_partition(f"table:t where {condition}")


@pytest.mark.spark
def test_command_without_metastore_refuses_table_output(spark, hadoop_storage):
    spark.conf.set(TEMPORARY_SESSION_PROPERTY, "true")
    try:
        with pytest.raises(InputError, match="would be lost"):
            Output("table:labels", hadoop_storage)
    finally:
        spark.conf.set(TEMPORARY_SESSION_PROPERTY, "false")
