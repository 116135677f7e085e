"""Crystal's runtime catches its own faults, and its compiler is one that crashes."""

import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, arguments, frame_of, functions, inquest, run, run_report
from naming import assert_agreement


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crystal")
    run("crystal", "build", "--debug", PROGRAMS / "crystal/app.cr", "-o", folder / "app",
        env={"CRYSTAL_CACHE_DIR": str(folder)})
    return folder / "app"


def crash_of(*command):
    """The runtime's own handler often crashes as well; the first fault is the answer."""
    [process] = run_report(*command)["processes"]
    return process, process["crash"], process["threads"][0]


def test_a_log_and_a_report_name_its_code_alike(app):
    assert any("#" in name for name in assert_agreement(app))


def test_a_programs_faults(app):
    process, crash, thread = crash_of(app, "null")
    assert (crash["kind"], crash["address"]) == ("null-dereference", "0x10")
    assert functions(process)[:2] == ["Account#credit", "settle"]
    assert frame_of(process, "settle")["line"] == 11
    values = arguments(frame_of(process, "Account#credit"))
    assert values["amount"] == "42" and values["note"].endswith(' "monthly"')

    process, crash, thread = crash_of(app, "fiber-null")
    assert (crash["address"], thread["stop_reason"]) == ("0x10", "outermost")
    assert "Fiber#run" in functions(process)[-2:]
    for way in ("deep", "fiber-deep"):
        process, crash, thread = crash_of(app, way)
        [cycle] = thread["cycles"]
        assert crash["kind"] == "stack-overflow" and cycle["count"] > 50000
        assert set(functions(process)[cycle["start"]:][:cycle["length"]]) == {"ping", "pong"}


def test_the_compilers_overflow_under_a_parent_that_hides_it():
    shutil.copy(PROGRAMS / "crystal/macro.cr", ".")
    script = "CRYSTAL_CACHE_DIR=cache crystal build macro.cr || echo failed to compile"
    result = inquest("run", "-o", "report.txt", "--", "sh", "-c", script)
    assert len(result.stderr.splitlines()) > 1000
    text = Path("report.txt").read_text()
    assert len(text.splitlines()) <= 50
    assert "started by sh) crashed: stack overflow" in text
    assert re.search(r"a cycle of 3 frames in crystal repeats \d\d,\d{3} ", text)
    assert "crystal+0x" in text and "/usr/bin/crystal has build ID " in text

    # Its own log has only bare addresses, whose placement must agree with the walk.
    folded = inquest("symbolize", "--fold", input=result.stderr).stdout
    assert len(folded.splitlines()) <= 200
    cycle = re.findall(r"│ .* (crystal\+0x\w+)", text)
    assert len(cycle) == 3 and all(
        f"=> {offset} (unverified build)\n" in folded for offset in cycle)
    printer_only = re.sub(r" \?\? .*", " ???", "\n".join(result.stderr.splitlines()[:4]))
    assert "the crash reporter itself" in inquest("symbolize", "--exe", "/usr/bin/crystal",
                                                  input=printer_only).stderr
