"""Crystal's runtime catches its own faults, and its compiler is one that crashes."""

import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, arguments, frame_of, functions, inquest, run, run_report


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crystal")
    run("crystal", "build", "--debug", PROGRAMS / "crystal/app.cr", "-o", folder / "app",
        env={"CRYSTAL_CACHE_DIR": str(folder)})
    return folder / "app"


def crash_of(*command, status):
    [process] = run_report(*command, status=status)["processes"]
    return process, process["crash"], process["threads"][0]


def test_a_programs_faults(app):
    process, crash, thread = crash_of(app, "null", status=11)
    assert (crash["kind"], crash["address"]) == ("null-dereference", "0x10")
    assert functions(process)[:2] == ["Account#credit", "settle"]
    assert frame_of(process, "settle")["line"] == 11
    values = arguments(frame_of(process, "Account#credit"))
    assert values["amount"] == "42" and values["note"].endswith(' "monthly"')

    # In these the runtime's own handler crashes as well; the first fault is the answer.
    process, crash, thread = crash_of(app, "fiber-null", status=-11)
    assert (crash["address"], thread["stop_reason"]) == ("0x10", "outermost")
    assert "Fiber#run" in functions(process)[-2:]
    for way in ("deep", "fiber-deep"):
        process, crash, thread = crash_of(app, way, status=-11)
        [cycle] = thread["cycles"]
        assert crash["kind"] == "stack-overflow" and cycle["count"] > 50000
        assert set(functions(process)[cycle["start"]:][:cycle["length"]]) == {"ping", "pong"}


def test_the_compilers_overflow_under_a_parent_that_hides_it():
    shutil.copy(PROGRAMS / "crystal/macro.cr", ".")
    script = "CRYSTAL_CACHE_DIR=cache crystal build macro.cr || echo failed to compile"
    result = inquest("run", "-o", "report.txt", "--", "sh", "-c", script)
    assert len(result.stderr.splitlines()) > 40000
    text = Path("report.txt").read_text()
    assert len(text.splitlines()) <= 50
    assert "started by sh) crashed: stack overflow" in text
    assert "a cycle of 3 frames in crystal repeats 14," in text
    assert "crystal+0x" in text and "/usr/bin/crystal has build ID " in text
