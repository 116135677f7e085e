"""Which panics of Rust and Go are crashes, and where."""

import json
import os
import select
import shutil
import signal
from pathlib import Path

import pytest

from harness import (INQUEST, PATIENCE, PROGRAMS, arguments, frame_of, functions, inquest, run,
                     run_report)
from live import read_line, started

OUT_OF_BOUNDS = "index out of bounds: the len is 3 but the index is 6"
RUST_BUILDS = {
    "debug": ["-g"], "lto": ["-O", "-C", "lto", "-C", "strip=symbols"],
    "stripped": ["-O", "-C", "strip=symbols"],
    "shared": ["-g", "-C", "prefer-dynamic"], "abort": ["-g", "-C", "panic=abort"],
}


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rust")

    def built(name):
        if not (folder / name).exists():
            run("rustc", *RUST_BUILDS[name], PROGRAMS / "run/panics.rs", "-o", folder / name)
        return folder / name
    return built


def go_build(source, output, *flags, cgo="0"):
    run("go", "build", "-buildvcs=false", *flags, "-o", output, source, cwd=output.parent,
        env={"CGO_ENABLED": cgo, "GOCACHE": str(output.parent / "go")})
    return output


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    return go_build(PROGRAMS / "run/nil.go", tmp_path_factory.mktemp("go") / "nil")


def only_crash(report, kind="panic"):
    [process] = report["processes"]
    assert process["crash"]["kind"] == kind
    return process


def notes(report):
    assert report["processes"] == []
    return [advice["id"] for advice in report.get("advice", [])]


@pytest.mark.parametrize("name", ["debug", "lto", "stripped", "shared"])
def test_a_rust_panic_that_unwinds_out_of_main(rust, name):
    process = only_crash(run_report(rust(name), "plain", status=101))
    assert process["crash"]["summary"] == OUT_OF_BOUNDS
    assert "signal" not in process["crash"]
    assert not any("rust_metadata" in (function or "") for function in functions(process))
    if "-g" in RUST_BUILDS[name]:
        assert arguments(frame_of(process, "panics::pick"))["index"] == "6"
    other = only_crash(run_report(rust(name), "joined", status=101))
    assert other["crash"]["signature"] != process["crash"]["signature"]
    assert notes(run_report(rust(name), "survived-then-101", status=101)) == ["caught-panic"]


def test_a_rust_panic_has_one_signature_however_it_ends(rust):
    assert (only_crash(run_report(rust("debug"), "plain"))["crash"]["signature"] ==
            only_crash(run_report(rust("abort"), "plain"))["crash"]["signature"])


@pytest.mark.parametrize("way, status", [
    ("joined", 101), ("joined-late", 101), ("resumed", 101), ("poisoned", 101), ("hook-exits", 3),
    ("forked", 0)])
def test_a_rust_panic_is_reported_where_it_began(rust, way, status):
    process = only_crash(run_report(rust("debug"), way, status=status))
    assert process["crash"]["summary"] == OUT_OF_BOUNDS
    assert "panics::pick" in functions(process)


@pytest.mark.parametrize("name", ["debug", "lto"])
def test_an_earlier_rust_panic_is_not_blamed(rust, name):
    process = only_crash(run_report(rust(name), "survived-then-literal", status=101))
    assert process["crash"]["summary"] == "out of cheese"


@pytest.mark.parametrize("way, status", [
    ("survived", 0), ("survived-in-thread", 0), ("trap-handler", 0), ("none", 101)])
def test_no_rust_panic_ended_these(rust, way, status):
    assert notes(run_report(rust("debug"), way, status=status)) == []


@pytest.mark.parametrize("name", ["debug", "abort", "stripped"])
@pytest.mark.parametrize("way", ["number", "bytes", "empty"])
def test_a_rust_panic_without_text_is_given_none(rust, name, way):
    process = only_crash(run_report(rust(name), way, "hunter2"))
    assert process["crash"]["summary"] == "it panicked"


def test_repeat_counts_rust_panics(rust):
    script = f"[ $((INQUEST_TRY % 2)) = 0 ] && way=plain || way=survived; exec {rust('debug')} $way"
    answer = json.loads(inquest("repeat", "--json", "-n", "6", "sh", "-c", script, status=1).stdout)
    assert (answer["crashes"], answer["passes"]) == (3, 3)


def test_reduce_keeps_a_rust_panic(rust):
    Path("in").mkdir()
    Path("in/ways").write_text("survived\nsurvived\nplain\nsurvived\n")
    inquest("reduce", "in", "-o", "out", "--", "xargs", "-n", "1", "-a", "ways", rust("debug"))
    assert Path("out/ways").read_text().split() == ["plain"]


def assert_survives_panics(process):
    for word in ("one", "two"):
        process.stdin.write(f"{word}\n".encode())
        assert read_line(process.stdout) == word


def test_a_rust_program_survives_its_panics_once_inquest_is_killed(rust):
    with started(INQUEST, "run", rust("debug"), "survives") as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        assert_survives_panics(supervisor)
        children = Path(f"/proc/{supervisor.pid}/task/{supervisor.pid}/children").read_text()
        [remover] = [os.pidfd_open(int(pid)) for pid in children.split()
                     if Path(f"/proc/{pid}/comm").read_text() == "trap-remover\n"]
        supervisor.send_signal(signal.SIGKILL)
        assert select.select([remover], [], [], PATIENCE)[0]
        os.close(remover)
        assert_survives_panics(supervisor)


def test_a_rust_program_that_is_let_go_amid_panics_survives_them(rust):
    os.mkfifo("ready")
    script = f"exec 3<&0; {rust('debug')} survives busily <&3 & read line <ready"
    with started(INQUEST, "run", "sh", "-c", script) as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        Path("ready").write_text("\n")
        assert supervisor.wait(PATIENCE) == 0
        assert_survives_panics(supervisor)


@pytest.mark.parametrize("traceback, status", [("single", 2), ("crash", -signal.SIGABRT)])
def test_a_go_fault(go, traceback, status):
    command = ["sh", "-c", f"GOTRACEBACK={traceback} exec {go} nil 2>traceback"]
    process = only_crash(run_report(*command, status=status), "null-dereference")
    assert functions(process)[:2] == ["main.read", "main.main"]


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_fault_in_c_that_go_called(go, mode):
    program = go_build(PROGRAMS / "run/through_c.go", go.with_name("through_c"),
                       f"-buildmode={mode}", cgo="1")
    process = only_crash(run_report(program, status=2), "null-dereference")
    assert functions(process)[0] == "first_letter" and "main.main" in functions(process)


@pytest.mark.parametrize("way", ["recover-then-panic", "goroutine"])
def test_a_go_panic(go, way):
    process = only_crash(run_report(go, way, status=2))
    assert process["crash"]["summary"] == "no cheese"
    assert "main.refuse" in functions(process)


def test_a_stripped_go_panic(go):
    program = go_build(PROGRAMS / "run/nil.go", go.with_name("stripped"), "-ldflags=-s -w")
    assert "main.refuse" in functions(only_crash(run_report(program, "goroutine", status=2)))


def test_a_fatal_error_of_go(go):
    assert "deadlock" in only_crash(run_report(go, "deadlock", status=2))["crash"]["summary"]


def test_a_go_stack_overflow_has_the_goroutines_frames(go):
    assert "main.descend" in functions(only_crash(run_report(go, "overflow"), "stack-overflow"))


def test_a_go_panic_that_is_recovered(go):
    assert notes(run_report(go, "recover", status=2)) == ["handled-fault"]


def test_a_fault_under_cgo(go):
    shutil.copytree(PROGRAMS / "run/cgo", go.parent, dirs_exist_ok=True)
    program = go_build(".", go.with_name("player"), cgo="1")
    process = only_crash(run_report(program, status=2), "null-dereference")
    assert functions(process)[0] == "frame_width"
