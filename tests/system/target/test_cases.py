"""Crashes each program in tests/cases, and judges the reports of `run` and `core`."""

import json
import signal
from pathlib import Path

import pytest

import harness
from cases import CASES, judge, shown


def report_by_run(expect, form):
    harness.run(harness.INQUEST, "run", "--format", form, "-o", "report", "--", "./crash",
                status=-signal.Signals[expect["signal"]])
    return Path("report").read_text(errors="replace")


def report_by_core(expect, form):
    command = ["core", "--format", form, *expect.get("options", [])]
    if "exe" in expect:
        command += ["--exe", expect["exe"]]
    if expect.get("piped"):
        return harness.inquest(*command, "-", input=Path("core").read_bytes(),
                               text=False).stdout.decode()
    return harness.inquest(*command, "core").stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    expect = json.loads((case / "expect.json").read_text())
    modes = expect.get("modes", ["run", "core"])
    harness.run("sh", case / "build.sh", Path.cwd())
    if "run" in modes:  # first, since after.sh may delete the program
        judge(expect, report_by_run)
    if "core" in modes:
        harness.dump_core("./crash").rename("core")
        if (case / "after.sh").exists():
            harness.run("sh", case / "after.sh", Path.cwd())
        judge(expect, report_by_core)
        assert shown() == report_by_core(expect, "text")
