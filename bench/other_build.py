"""Compares this build with the one whose command INQUEST_BEFORE names."""

import os

from measure import INQUEST, Command, measure_once

BEFORE = os.environ.get("INQUEST_BEFORE")
GAIN_HEADER = ["times as fast as the other build", "its memory"] if BEFORE else []


def gain(arguments: Command, runs: int = 5) -> list[str]:
    """The cells under GAIN_HEADER, by the least processor time of each."""
    if not BEFORE:
        return []
    builds: Command = [INQUEST, BEFORE]
    ours, theirs = zip(*([measure_once([build, *arguments]) for build in builds]
                         for _ in range(runs)))
    if any(cost.status for cost in ours + theirs):
        raise SystemExit(f"a build failed at {arguments}")
    ratio = min(cost.cpu_seconds for cost in theirs) / min(cost.cpu_seconds for cost in ours)
    return [f"{ratio:.2f}", f"{max(cost.mebibytes for cost in theirs):.0f} MiB"]
