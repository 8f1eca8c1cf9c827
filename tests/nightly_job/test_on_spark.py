import pytest

from textcls_spark.errors import InputError
from textcls_spark.registry.registry import Registry
from textcls_spark.storage.storage import Storage

pytestmark = pytest.mark.spark


def test_run_reads_table_and_writes_to_hadoop_file_system(nightly, spark):
    """The first run is local; the second accesses the same directories through viewfs."""
    first = nightly.run_next_day()
    nightly.add_day()
    spark.conf.set("fs.viewfs.mounttable.nightly.link./data", nightly.directory.as_uri())
    documents = spark.read.parquet(str(nightly.directory / nightly.date)).selectExpr(
        "*", f"'{nightly.date}' AS dt"
    )
    documents.createOrReplaceTempView("nightly_documents")
    second = nightly.run_job(
        unlabeled="table:nightly_documents where dt = '{date}'",
        registry="viewfs://nightly/data/registry",
        output="viewfs://nightly/data/labels/dt={date:%Y%m%d}",
    )
    assert "Spark" in second["engine"]
    assert second["verdict"]["outcome"] == "promoted"
    assert set(nightly.read_output()["model_version"].to_pylist()) == {second["version"]}
    assert len(nightly.read_output()) == 300

    registry = Registry("viewfs://nightly/data/registry", Storage(lambda: spark))
    stale_state = registry.read_state()
    assert registry.roll_back_version().current == first["version"]
    assert (
        registry.compare_and_set_state(stale_state.apply_promotion(second["version"], "nightly"))
        is None
    )
    assert registry.read_model_bytes() == nightly.registry.read_model_bytes(first["version"])
    with pytest.raises(InputError, match="not a registry"):
        Registry("viewfs://nightly/data/labels", registry.storage).read_state()
