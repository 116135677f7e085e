"""Crashes each program in tests/cases, and judges the reports of `run` and `core`."""

import json
import os
import signal
from pathlib import Path

import pytest

import harness
from cases import CASES, judge, shown


def report_by_run(expect, form, *more):
    harness.run(harness.INQUEST, "run", "--format", form, "-o", "report", *more, "--", "./crash",
                status=-signal.Signals[expect["signal"]])
    return Path("report").read_text(errors="replace")


def report_by_core(expect, form, *more, core="core"):
    command = ["core", "--format", form, *expect.get("options", []), *more]
    if "exe" in expect:
        command += ["--exe", expect["exe"]]
    if expect.get("piped"):
        return harness.inquest(*command, "-", input=Path(core).read_bytes(),
                               text=False).stdout.decode()
    return harness.inquest(*command, core).stdout


def check_small_core(expect):
    whole = json.loads(report_by_core(expect, "json", "--full", "--save-core", "small"))
    small = json.loads(report_by_core(expect, "json", "--full", core="small"))
    assert small["processes"] == whole["processes"]


def check_small_core_of_run(expect):
    """No core has a deleted file's names, nor what a handler went on to do."""
    def essence(process):
        return (process["crash"]["kind"], process["crash"].get("address"), process["mappings"],
                [(thread["id"], thread.get("name"), thread["registers"], thread["cycles"],
                  [frame["address"] for frame in thread["frames"]])
                 for thread in process["threads"]])

    report = json.loads(report_by_run(expect, "json", "--full", "--save-core", "small"))
    assert essence(harness.core_report("small", "--full")) == essence(report["processes"][0])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    expect = json.loads((case / "expect.json").read_text())
    expect |= expect.get(os.uname().machine, {})
    modes = expect.get("modes", ["run", "core"])
    harness.run("sh", case / "build.sh", Path.cwd())
    if "run" in modes:  # first, since after.sh may delete the program
        judge(expect, report_by_run)
        check_small_core_of_run(expect)
    if "core" in modes:
        harness.dump_core("./crash").rename("core")
        if (case / "after.sh").exists():
            harness.run("sh", case / "after.sh", Path.cwd())
        judge(expect, report_by_core)
        assert shown() == report_by_core(expect, "text")
        check_small_core(expect)
