"""Crash recovery and concurrency, with real processes forked from one initialized interpreter."""

import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.nightly_job.fixtures import NightlyFixture
from textcls_spark.io.readers import files
from textcls_spark.model import Model

FORK_CONTEXT = multiprocessing.get_context("fork")


@pytest.mark.parametrize(
    "scenario",
    [
        "kill_job_at_every_write",
        "run_identical_jobs_concurrently",
        "run_conflicting_jobs_concurrently",
    ],
)
def test_registry_and_output_remain_consistent(scenario, tmp_path):
    command = [sys.executable, "-m", "tests.nightly_job.test_failures", scenario, tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=300)


def run_until_write(nightly, write_index):
    """Kill this process at rename or link number ``write_index``; these calls publish files."""
    write_counter = itertools.count()

    def kill_on_write(event, _):
        if event in ("os.rename", "os.link") and next(write_counter) == write_index:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill_on_write)
    nightly.run_job()


def kill_job_at_every_write(nightly, previous_version):
    files.PART_BYTES = 1  # a part for overrides file
    resumed, served_versions = set(), set()
    for write_index in itertools.count():
        nightly.output_root = nightly.directory / f"attempt-{write_index}"
        shutil.copytree(nightly.directory / "registry", nightly.output_root / "registry")
        driver = FORK_CONTEXT.Process(target=run_until_write, args=(nightly, write_index))
        driver.start()
        driver.join()
        if driver.exitcode == 0:
            break
        assert driver.exitcode == -signal.SIGKILL
        served_versions.add(Model.load(nightly.registry.root).version)
        assert not nightly.output_directory.exists() or len(nightly.read_output()) == 300

        report = nightly.run_job()
        assert report["verdict"]["outcome"] == "promoted"
        assert report["verdict"]["previous"] == previous_version
        assert nightly.read_output()["id"].to_pylist() == [f"{row:05}" for row in range(300)]
        assert (nightly.output_directory / "_SUCCESS").exists()
        assert nightly.registry.read_state().sequence == 2
        resumed.add(tuple(report["resumed"]))
    assert served_versions == {previous_version, report["version"]}
    assert resumed == {(), ("train",), ("train", "label")}


def run_concurrently(nightly, *settings):
    barrier = FORK_CONTEXT.Barrier(len(settings))

    def run_job(overrides):
        barrier.wait()
        nightly.run_job(**overrides)

    drivers = [FORK_CONTEXT.Process(target=run_job, args=(overrides,)) for overrides in settings]
    for driver in drivers:
        driver.start()
    for driver in drivers:
        driver.join()
    for row in nightly.registry.list_versions():
        nightly.registry.versions.verify_checksums(row["version"])
    return [driver.exitcode for driver in drivers]


def run_identical_jobs_concurrently(nightly, _):
    assert run_concurrently(nightly, {}, {}, {}) == [0] * 3
    assert nightly.registry.read_state().sequence == 2
    assert set(nightly.read_output()["model_version"].to_pylist()) == {
        nightly.registry.read_state().current
    }
    assert len(nightly.read_output()) == 300


def run_conflicting_jobs_concurrently(nightly, previous_version):
    assert (
        run_concurrently(nightly, *({"seed": seed, "output": None} for seed in range(3))) == [0] * 3
    )
    state = nightly.registry.read_state()
    lineage = [state.current, *state.history]
    baselines = [nightly.registry.read_decision(version)["previous"] for version in lineage[:-1]]
    assert baselines == lineage[1:]
    assert (len(lineage), lineage[-1]) == (4, previous_version)


if __name__ == "__main__":
    nightly = NightlyFixture(Path(sys.argv[2]))
    first = nightly.run_next_day()
    nightly.add_day()
    globals()[sys.argv[1]](nightly, first["version"])
