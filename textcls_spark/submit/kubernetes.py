"""Recover the exit status of a driver pod from the log of spark-submit, which itself exits 0."""

import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

# The fields that Spark's LoggingPodStatusWatcher logs on each change of the pod's state.
FIELD_PATTERN = re.compile(rb"\s+(phase|container name|exit code): (\S+)\s*")
DRIVER_CONTAINER_NAME = b"spark-kubernetes-driver"


def run_until_pod_exits(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run spark-submit and relay its log. Return 0 only if the pod is seen to succeed."""
    fields: dict[bytes, bytes] = {}
    driver_status = 0
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, lambda number, _: process.send_signal(number))
        for line in process.stderr or ():
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
            if match := FIELD_PATTERN.fullmatch(line):
                fields[match[1]] = match[2]
                is_driver = fields.get(b"container name") == DRIVER_CONTAINER_NAME
                if match[1] == b"exit code" and is_driver:
                    driver_status = int(match[2])
    phase = fields.get(b"phase", b"unknown").decode()
    if phase == "Succeeded" and not process.returncode:
        return 0
    print(f"textcls: The driver pod's last phase was {phase}; see its log.", file=sys.stderr)
    return driver_status or max(process.returncode, 1)
