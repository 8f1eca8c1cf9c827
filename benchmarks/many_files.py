"""Time and peak memory of a nightly run over many HDFS files, while executors join and leave.

make test-cluster
python -m benchmarks.many_files CORPUS.parquet FILE_COUNT...

Each file has four rows, so the figures are the overhead of a file. Each run has a new driver.
"""

import argparse
import logging
import multiprocessing
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import textcls_spark
from benchmarks.scale import start_memory_monitor
from tests.cluster import servers
from tests.submit.test_launch import make_private_spark_home
from textcls_spark.runtime.progress import log

ROWS_PER_FILE, FILES_PER_DIRECTORY = 4, 1000
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1"  # on few cores, the optimizing compiler costs too much
PROPERTIES = f"""
spark.driver.host 127.0.0.1
spark.ui.enabled false
spark.driver.memory 2g
spark.driver.extraJavaOptions {JAVA_OPTIONS}
spark.executor.extraJavaOptions {JAVA_OPTIONS}
spark.executor.cores 1
spark.hadoop.dfs.replication 1
spark.dynamicAllocation.enabled true
spark.dynamicAllocation.executorIdleTimeout 10s
"""


def write_files(corpus: pd.DataFrame, directory: Path, start: int, stop: int) -> None:
    """Each row joins two texts of one class, so that few rows repeat."""
    row_count = (stop - start) * ROWS_PER_FILE
    rows = corpus.sample(row_count, replace=True, random_state=start).reset_index(drop=True)
    rows["text"] += " " + rows.groupby("label")["text"].shift(fill_value="")
    rows["id"] = rows.index + start * ROWS_PER_FILE
    lines = rows[["id", "text"]].to_json(orient="records", lines=True).split("\n")
    for index in range(start, stop):
        path = directory / f"d{index // FILES_PER_DIRECTORY}" / f"{index}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        offset = (index - start) * ROWS_PER_FILE
        path.write_text("\n".join(lines[offset : offset + ROWS_PER_FILE]))


def upload_files(spark_home: Path, source: Path, target: str) -> None:
    class_path = f"{spark_home}/jars/*:{spark_home.parent}/hdfs"  # the latter has core-site.xml
    shell = ["java", JAVA_OPTIONS, "-cp", class_path, "org.apache.hadoop.fs.FsShell"]
    options = [
        "-Ddfs.replication=1",
        "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=10",
    ]
    subprocess.run([*shell, *options, "-mkdir", "-p", target], check=True, capture_output=True)
    command = [*shell, *options, "-put", "-d", "-t", "8", source, target]
    subprocess.run(command, check=True, capture_output=True)


def kill_executor_after_segmentation(record: logging.LogRecord) -> bool:
    if record.getMessage().startswith("Segment:"):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "CoarseGrainedExecutorBackend" in " ".join(process.cmdline()):
                    process.kill()
                    print("Killed an executor.", flush=True)
                    break
    return True


def measure_run(root: str, labeled_path: Path, file_count: int) -> None:
    log.setLevel(logging.INFO)
    log.addFilter(kill_executor_after_segmentation)
    peak_rss, start = start_memory_monitor(interval_seconds=1), time.perf_counter()
    report = textcls_spark.nightly(
        f"{root}/registry-{file_count}",
        labeled=labeled_path.as_uri(),
        unlabeled=f"{root}/input",
        output=f"{root}/output-{file_count}",
        master="local-cluster[2,1,1024]",
    )
    seconds = time.perf_counter() - start
    print(f"{file_count:,} files, {report['labeling']['rows']:,} rows: {seconds:.0f} s")
    print({name: round(seconds) for name, seconds in report["timings"].items()})
    print({role: f"{size / 1e6:,.0f} MB" for role, size in peak_rss.items()}, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("file_counts", type=int, nargs="+")
    parser.add_argument("--servers", type=Path, default=Path("build/servers"))
    arguments = parser.parse_args()
    corpus, file_counts = pd.read_parquet(arguments.corpus), sorted(arguments.file_counts)
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        spark_home = make_private_spark_home(scratch / "spark")
        (scratch / "spark-defaults.conf").write_text(PROPERTIES)
        os.environ.update(
            SPARK_HOME=str(spark_home), SPARK_CONF_DIR=scratch_name, SPARK_LOCAL_IP=servers.HOST
        )
        corpus.groupby("label").head(20).to_parquet(scratch / "labeled.parquet")
        (scratch / "hdfs").mkdir()
        ports = servers.find_free_ports(5)
        with servers.run_hdfs(arguments.servers.resolve(), scratch / "hdfs", ports) as root:
            servers.wait_until_succeeds(
                lambda: upload_files(
                    spark_home, scratch / "labeled.parquet", f"{root}/{time.time_ns()}"
                ),
                scratch,
            )
            for start, stop in zip([0, *file_counts], file_counts, strict=False):
                write_files(corpus, scratch / f"from-{start}", start, stop)
                upload_files(spark_home, scratch / f"from-{start}", f"{root}/input")
                driver = multiprocessing.get_context("spawn").Process(
                    target=measure_run, args=(root, scratch / "labeled.parquet", stop)
                )
                driver.start()
                driver.join()


if __name__ == "__main__":
    main()
