"""libinquest-preload.so, on the crash cases and on programs that know nothing of it."""

import json
import signal
from pathlib import Path

import pytest

import cases
import harness
import libinquest


def expectation(case):
    """Less the names of debug packages, which only the command looks up."""
    expect = json.loads((case / "expect.json").read_text())
    expect["kind"] = expect.get("kind_in_library", expect["kind"])
    mentions = [words for words in expect.pop("mentions", []) if not words.endswith("-dbgsym")]
    return expect | ({"mentions": mentions} if mentions else {})


def can_be_preloaded(case):
    is_static = "-static" in (case / "build.sh").read_text().split()
    return "preload" in expectation(case).get("modes", [] if is_static else ["preload"])


CASES = list(filter(can_be_preloaded, cases.CASES))


def report_by_preload(expect, form):
    return libinquest.preloaded_report("./crash", status=-signal.Signals[expect["signal"]],
                                       form=form)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    harness.run("sh", case / "build.sh", Path.cwd())
    cases.judge(expectation(case), report_by_preload)


def test_reports_are_appended_one_a_line_and_named_by_pid():
    script = "sh -c 'cd /; kill -SEGV $$'; sh -c 'kill -ABRT $$'; exit 3"
    for output in ("all.json", "%p.pid"):
        harness.run("sh", "-c", script, status=3,
                    env=libinquest.PRELOAD | {"INQUEST_FORMAT": "json", "INQUEST_OUTPUT": output})
    crashes = [libinquest.only_process(line)["crash"]["signal"]
               for line in Path("all.json").read_text().splitlines()]
    assert crashes == ["SIGSEGV", "SIGABRT"]
    pids = {path.stem: libinquest.only_process(path.read_text())["pid"]
            for path in Path().glob("*.pid")}
    assert len(pids) == 2 and all(name == str(pid) for name, pid in pids.items())


def test_a_report_that_cannot_go_to_its_file_goes_to_standard_error():
    result = harness.run("sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV,
                         env=libinquest.PRELOAD | {"INQUEST_OUTPUT": "missing/report"})
    assert "cannot write the report to" in result.stderr and "crashed" in result.stderr


def test_a_program_that_handles_its_abort_is_reported_and_still_handles_it():
    script = ("import os, signal, faulthandler; assert signal.getsignal(6) == signal.SIG_DFL;"
              "faulthandler.enable(); os.abort()")
    result = harness.run("/usr/bin/python3", "-c", script, status=-signal.SIGABRT,
                         env=libinquest.PRELOAD)
    assert result.stderr.count("crashed: abort") == result.stderr.count("Fatal Python error") == 1


def test_threads_give_their_signal_stacks_back():
    script = ("import threading\n"
              "for _ in range(300): t = threading.Thread(); t.start(); t.join()\n"
              "print(len(open('/proc/self/maps').readlines()))")
    result = harness.run("/usr/bin/python3", "-c", script, env=libinquest.PRELOAD)
    assert int(result.stdout) < 300 and result.stderr == ""
