import pyarrow as pa
import pytest

from textcls_spark.config.input_settings import InputSettings
from textcls_spark.engine.local import LocalEngine
from textcls_spark.io.readers import dispatch, file_split
from textcls_spark.io.readers.inputs import open_input
from textcls_spark.storage.storage import Storage


@pytest.fixture(scope="session")
def open_test_input():
    def open_with_defaults(data, role="labeled", keep=(), storage=None, **settings):
        return open_input(data, role, InputSettings(**settings), storage or Storage(), keep)

    return open_with_defaults


@pytest.fixture(scope="session")
def read_rows(open_test_input):
    """A function that reads an input as tuples of the space-separated ``columns``."""

    def read_rows(data, role="labeled", columns="id text label", engine=None, **options):
        data = open_test_input(data, role, **options)
        table = pa.Table.from_batches(data.read_batches(engine or LocalEngine()), data.schema)
        return list(zip(*(table[name].to_pylist() for name in columns.split()), strict=True))

    return read_rows


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_file


@pytest.fixture
def small_block_size(monkeypatch):
    """Lower the size thresholds, so that a file of a few hundred bytes is read in splits."""
    for module in dispatch, file_split:
        monkeypatch.setattr(module, "BLOCK_BYTES", 64)
        monkeypatch.setattr(module, "MAX_ENCODING_DETECTION_BYTES", 100)


@pytest.fixture
def hadoop_storage(spark):
    return Storage(lambda: spark)


@pytest.fixture
def hadoop_uri(spark, tmp_path):
    """The ``viewfs`` URI of ``tmp_path``, which is accessible only through Hadoop."""
    spark.conf.set(
        f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '-')}.link./data", f"file://{tmp_path}"
    )
    return f"viewfs://{tmp_path.name.replace('_', '-')}/data"


@pytest.fixture(params=["local", pytest.param("hadoop", marks=pytest.mark.spark)])
def storage_backend(request, tmp_path):
    """``(storage, URI of tmp_path, engine)`` for the local and the Hadoop file system."""
    if request.param == "local":
        return Storage(), str(tmp_path), LocalEngine()
    from textcls_spark.engine.spark import SparkEngine

    spark = request.getfixturevalue("spark")
    return Storage(lambda: spark), request.getfixturevalue("hadoop_uri"), SparkEngine(spark)
