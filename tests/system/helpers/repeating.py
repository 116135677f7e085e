"""For the tests of jobs of many tries, here or on a cluster."""

import time
from pathlib import Path

import harness


def counts(answer):
    return [answer[name] for name in ("runs", "passes", "failures", "timeouts", "crashes")]


def wait_until(condition):
    deadline = time.monotonic() + harness.PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def numbers_in(path):
    return [int(word) for word in Path(path).read_text().split()] if Path(path).exists() else []


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True
