"""spark-submit.sh against a stand-in spark-submit that prints the log of Spark's pod watcher."""

import pytest

from tests.submit.test_launch import run_submit_script

POD_STATE = """\
INFO LoggingPodStatusWatcherImpl: State changed, new state:
\t phase: {phase}
\t container status:
\t\t container name: spark-kubernetes-driver
\t\t exit code: {exit_code}
\t\t container name: sidecar
\t\t exit code: 0
"""


@pytest.mark.parametrize(
    ("phase", "exit_code", "wait", "expected_status"),
    [
        ("Succeeded", 0, True, 0),
        ("Failed", 4, True, 4),
        ("Running", 0, True, 1),  # the pod was deleted
        ("Pending", 0, False, 0),
    ],
)
def test_exit_status_is_that_of_the_driver_pod(tmp_path, phase, exit_code, wait, expected_status):
    (script := tmp_path / "spark/bin/spark-submit").parent.mkdir(parents=True)
    log = POD_STATE.format(phase=phase, exit_code=exit_code)
    script.write_text(f"#!/bin/sh\ncat >&2 <<'END'\n{log}END\n")
    script.chmod(0o755)
    result = run_submit_script(
        tmp_path / "spark",
        *("--master", "k8s://https://127.0.0.1:1", "--deploy-mode", "cluster"),
        *("--conf", f"spark.kubernetes.submission.waitAppCompletion={wait}", "nightly"),
        SPARK_HOME=str(tmp_path / "spark"),
    )
    assert result.returncode == expected_status
    assert log in result.stderr
