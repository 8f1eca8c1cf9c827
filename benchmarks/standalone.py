"""Run the nightly job on a loopback standalone cluster, with and without executor failures.

    make environment
    python -m benchmarks.standalone DIRECTORY

DIRECTORY has labeled.parquet, test.parquet and a Parquet directory, unlabeled.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pyspark

REPOSITORY_ROOT = Path(__file__).parents[1]
SPARK_HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"
ENVIRONMENT = os.environ | {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": HOST,
    "PYSPARK_DRIVER_PYTHON": sys.executable,
}
# Log messages that trigger a kill: once the term counts are cached, and when labeling starts.
KILL_TRIGGERS = ("Segment:", "Gate: promoted")


def find_free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def run_daemon(role: str, *arguments: object) -> Iterator[psutil.Process]:
    main_class = f"org.apache.spark.deploy.{role.lower()}.{role}"
    command = [
        SPARK_HOME / "bin/spark-class",
        main_class,
        "--host",
        HOST,
        "--webui-port",
        0,
        *arguments,
    ]
    process = psutil.Popen([*map(str, command)], env=ENVIRONMENT, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def run_cluster(scratch: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """Yield the master's URL and two single-core worker processes."""
    port = find_free_port()
    master = f"spark://{HOST}:{port}"
    with ExitStack() as stack:
        stack.enter_context(run_daemon("Master", "--port", port))
        workers = [
            run_daemon("Worker", "-c", 1, "-m", "2g", "-d", scratch / f"worker-{index}", master)
            for index in (1, 2)
        ]
        yield master, [stack.enter_context(worker) for worker in workers]


def kill_executor(worker: psutil.Process) -> None:
    for executor in worker.children():
        executor.kill()
        print(f"-- killed executor {executor.pid}", file=sys.stderr)


def run_job(
    task_directory: Path, scratch: Path, master: str, workers: list[psutil.Process]
) -> pd.DataFrame:
    """Run the job, and kill the executors of ``workers[i]`` 1 s after ``KILL_TRIGGERS[i]``."""
    command = [
        *(REPOSITORY_ROOT / "spark-submit.sh", "--master", master, "--executor-memory", "2g"),
        *("--environment", REPOSITORY_ROOT / "dist/environment.tar.gz", "--driver-memory", "2g"),
        *(
            "nightly",
            "--labeled",
            task_directory / "labeled.parquet",
            "--unlabeled",
            task_directory / "unlabeled",
        ),
        *("--test", task_directory / "test.parquet", "--registry", scratch / "registry"),
        *("--output", scratch / "labels", "--report", scratch / "report.html"),
    ]
    pending, start = list(zip(KILL_TRIGGERS, workers, strict=False)), time.perf_counter()
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as job:
        for line in job.stderr:
            sys.stderr.write(line)
            if pending and pending[0][0] in line:
                threading.Timer(1, kill_executor, [pending.pop(0)[1]]).start()
    if job.returncode or pending:
        sys.exit(f"The job exited with status {job.returncode}; {len(pending)} kills were pending.")
    scores = json.loads((scratch / "report.json").read_bytes())["scores"]
    print(f"{time.perf_counter() - start:.0f} s, macro-F1 {scores['macro_f1']:.1%}")
    return pd.read_parquet(scratch / "labels").sort_values("id", ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    task_directory = parser.parse_args().directory.resolve()
    with tempfile.TemporaryDirectory() as scratch, run_cluster(Path(scratch)) as (master, workers):
        expected = run_job(task_directory, Path(scratch, "expected"), master, [])
        recovered = run_job(task_directory, Path(scratch, "recovered"), master, workers)

    row_count = len(pd.read_parquet(task_directory / "unlabeled", columns=["id"]))
    print(f"{row_count:,} rows in; {len(expected):,} and {len(recovered):,} out")
    columns = ["id", "label", "confidence", "status"]
    pd.testing.assert_frame_equal(expected[columns], recovered[columns], check_exact=True)
    print("Every id, label, confidence and status is the same.")


if __name__ == "__main__":
    main()
