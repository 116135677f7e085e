"""For the tests of jobs of many tries, here or on a cluster."""

from pathlib import Path


def counts(answer):
    return [answer[name] for name in ("runs", "passes", "failures", "timeouts", "crashes")]


def numbers_in(path):
    return [int(word) for word in Path(path).read_text().split()] if Path(path).exists() else []
