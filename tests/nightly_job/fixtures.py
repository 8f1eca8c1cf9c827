import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import make_synthetic_table
from textcls_spark.config import load_config
from textcls_spark.nightly_job.job import run_nightly
from textcls_spark.registry.registry import Registry
from textcls_spark.stages.context import RunContext
from textcls_spark.storage.storage import Storage


class NightlyFixture:
    """A directory with a labeled file, an unlabeled input per day, a registry and the outputs."""

    def __init__(self, directory):
        self.directory = directory
        self.output_root = directory  # parent of the registry and the outputs
        self.day_index = 0
        self.set_labeled(make_synthetic_table(150, seed=100))

    @property
    def registry(self):
        return Registry(f"{self.output_root}/registry", Storage())

    @property
    def date(self):
        return str(datetime.date(2026, 3, 1) + datetime.timedelta(self.day_index))

    @property
    def output_directory(self):
        return self.output_root / "labels" / f"dt={self.date.replace('-', '')}"

    def write_table(self, name, table):
        pq.write_table(table, self.directory / name)
        return str(self.directory / name)

    def set_labeled(self, table):
        self.labeled = table
        self.write_table("labeled.parquet", table)

    def set_labels(self, labels):
        self.set_labeled(self.labeled.set_column(2, "label", pa.array(labels)))

    def shuffle_labels(self):
        self.set_labels(np.random.default_rng(0).permutation(self.labeled["label"].to_pylist()))

    def add_day(self, row_count=300, pool=None, **options):
        """Advance the date, and write its unlabeled input as two files."""
        self.day_index += 1
        if pool is None:
            pool = make_synthetic_table(row_count, seed=self.day_index, **options)
        (self.directory / self.date).mkdir()
        for name, half in ("a", pool[: len(pool) // 2]), ("b", pool[len(pool) // 2 :]):
            self.write_table(f"{self.date}/{name}.parquet", half.select(["id", "text"]))

    def build_settings(self, **overrides):
        return {
            "labeled": f"{self.directory}/labeled.parquet",
            "unlabeled": f"{self.directory}/{{date}}",
            "registry": f"{self.output_root}/registry",
            "output": f"{self.output_root}/labels/dt={{date:%Y%m%d}}",
            "method": "maxent",
            "nightly.date": self.date,
            "nightly.promote": True,
        } | overrides

    def run_job(self, **overrides):
        with RunContext(load_config(values=self.build_settings(**overrides))) as context:
            return run_nightly(context)

    def run_next_day(self, row_count=300, **overrides):
        self.add_day(row_count)
        return self.run_job(**overrides)

    def read_output(self):
        return pq.read_table(self.output_directory)


@pytest.fixture
def nightly(tmp_path):
    return NightlyFixture(tmp_path)
