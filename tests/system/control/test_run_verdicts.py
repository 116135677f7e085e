"""Which faults `inquest run` calls crashes, and at which fault."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import (INQUEST, PATIENCE, PROGRAMS, arguments, build, frame_of, functions, inquest,
                     run, run_report)
from live import read_line, started

SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT


@pytest.fixture(scope="module")
def styles(tmp_path_factory):
    return build("run/styles.c", "-O1", "-pthread", output=tmp_path_factory.mktemp("c") / "styles")


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    return build("run/endings.c", "-pthread", output=tmp_path_factory.mktemp("c") / "endings")


def crash_of(report, address=None, name="SIGSEGV"):
    [process] = report["processes"]
    assert process["crash"]["signal"] == name
    assert address is None or process["crash"]["address"] == address
    return process


def notes(report):
    assert report["processes"] == []
    return [advice["id"] for advice in report.get("advice", [])]


@pytest.mark.parametrize("style, status", [
    ("plain", SEGV), ("exit", 11), ("exit-nodefer", 11), ("exit0", 0), ("abort", ABRT),
    ("reraise", SEGV), ("refault", SEGV), ("handler-crashes", SEGV), ("other-thread", 70),
    ("exec", 1), ("deep-handler-crashes", SEGV),
])
def test_a_fault_that_is_caught_only_to_die_is_reported_at_its_origin(styles, style, status):
    process = crash_of(run_report(styles, style, status=status), "0x10")
    assert functions(process)[:2] == ["original_fault", "main"]
    assert process["crash"]["kind"] == "null-dereference"
    assert ("handler crashed too" in str(process["crash"])) == ("handler-crashes" in style)


def test_an_earlier_probe_is_not_blamed(styles, endings):
    process = crash_of(run_report(styles, "probe-then-crash", status=SEGV), "0x1a0")
    assert functions(process)[0] == "second_fault"
    process = crash_of(run_report(endings, "probe-then-abort", status=ABRT), name="SIGABRT")
    assert "store" not in functions(process)


@pytest.mark.parametrize("flags", [[], ["-fno-asynchronous-unwind-tables"]])
def test_a_handler_that_was_left_is_not_blamed_from_a_deeper_frame(flags):
    program = build("run/escape.c", *flags)
    assert notes(run_report(program, "exit", status=0)) == []
    assert notes(run_report(program, "exec", status=0)) == []
    process = crash_of(run_report(program, "crash", status=SEGV), "0x10")
    assert functions(process)[:2] == ["serve", "main"]


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    return build("run/late.c", "-O1", "-pthread", output=tmp_path_factory.mktemp("c") / "late")


def state_in(process):
    [state] = [value for value in frame_of(process, "serve")["args"] if value["name"] == "state"]
    return state["value"].split()[-1], state.get("uncertain", False)


@pytest.mark.parametrize("ways", [["raise"], ["return"], ["cancel"], ["raise", "large"],
                                  ["raise", "barrier"]])
def test_what_a_handler_lets_change_is_shown_as_it_was(late, ways):
    process = crash_of(run_report(late, *ways, status=SEGV), "0x0")
    assert state_in(process) == ('"reloading"', False)
    assert "reload_config" in functions(process, 1)
    assert not process.get("incomplete")


def test_what_was_not_copied_is_marked(late):
    process = crash_of(run_report(late, "raise", "probes", status=SEGV), "0x0")
    if state_in(process) != ('"reloading"', False):  # unless another copy happened to be due
        assert state_in(process) == ('"ready"', True)
        assert process["incomplete_messages"][0]["id"] in ("memory-read-later", "heap-read-later")


@pytest.mark.parametrize("name", ["KILL", "TERM"])
def test_a_hung_test_is_reported_beside_another_crash(styles, name):
    hang = build("run/hang.c", "-pthread")
    script = f"{styles} plain; {hang} {getattr(signal, 'SIG' + name)}; exit 1"
    crashed, hung = run_report("sh", "-c", script, status=1)["processes"]
    assert crashed["crash"]["kind"] == "null-dereference"
    assert hung["command"][0] == str(hang)
    assert all("waits_for" in thread for thread in hung["threads"])
    assert notes(run_report("sh", "-c", f"{hang} 9; true", status=0)) == []


def test_a_test_that_spins_until_it_is_killed_is_reported_beside_another_crash(styles):
    script = f"timeout --foreground -s KILL 0.5 sh -c 'while :; do :; done'; {styles} plain; exit 1"
    processes = run_report("sh", "-c", script, status=1)["processes"]
    assert [process["crash"]["kind"] for process in processes] == ["killed", "null-dereference"]


@pytest.mark.parametrize("style", ["barrier", "stale-frame"])
def test_a_retried_fault_is_not_mentioned(styles, style):
    assert inquest("run", styles, style, status=1).stderr == ""


@pytest.mark.parametrize("style", ["probe", "jump-and-die"])
def test_an_escaped_fault_before_a_failure_is_only_a_note(styles, style):
    report = run_report(styles, style, status=1)
    assert notes(report) == ["handled-fault"]
    place = report["advice"][0]["problem_message"]["args"]["place"]
    assert place["args"]["function"] == "original_fault"
    assert notes(run_report("sh", "-c", f"{styles} {style}; true", status=0)) == []


def test_a_spinning_handler_is_announced_and_left_running(styles):
    with started(INQUEST, "run", "--json", "-o", "report.json", styles, "spin") as supervisor:
        assert "the same fault for ever" in read_line(supervisor.stderr)
        supervisor.terminate()
        assert supervisor.wait(PATIENCE) == -signal.SIGTERM
    process = crash_of(json.loads(Path("report.json").read_text()), "0x10")
    assert functions(process)[0] == "original_fault"


@pytest.mark.parametrize("ending, status", [
    ("same-fault", 0), ("exit-during-barrier", 1), ("exit-during-first-mend", 0),
    ("fault-beside-write", 0), ("exec-from-thread", 0)])
def test_endings_that_are_no_crash(endings, ending, status):
    assert notes(run_report(endings, ending, status=status)) == []


@pytest.mark.parametrize("ending, status, options", [
    ("jump-then-raise", SEGV, []), ("long-handler", 3, []), ("echo-child", SEGV, []),
    ("hanging-handler", 124, ["--timeout", "2"]),
])
def test_endings_that_are_one_crash(endings, ending, status, options):
    process = crash_of(run_report(endings, ending, status=status, options=options), "0x10")
    assert arguments(frame_of(process, "store"))["value"] == "42"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="runs an i386 program")
def test_i386():
    program = build("run/handler32.c", "-m32", "-static", "-nostdlib", "-fno-pie", "-no-pie")
    process = crash_of(run_report(program, status=7), "0x10")
    assert process["arch"] == "i386"
    assert arguments(frame_of(process, "store"))["value"] == "42"


def test_address_sanitizer():
    program = build("run/styles.c", "-O1", "-pthread", "-fsanitize=address")
    process = crash_of(run_report(program, "plain", status=1), "0x10")
    assert functions(process)[0] == "original_fault"


def test_boehm_write_barrier():
    assert notes(run_report(build("run/gc.c", "-O1", "-lgc"), status=1)) == []


def test_rust():
    run("rustc", "-g", "-O", PROGRAMS / "run/fault.rs")
    assert "fault::main" in functions(crash_of(run_report("./fault", status=SEGV), "0x10"))
    process = crash_of(run_report("./fault", "overflow", status=ABRT))
    assert process["crash"]["kind"] == "stack-overflow"


def test_java():
    run("javac", "-nowarn", "-d", ".", PROGRAMS / "run/Nulls.java")
    java = ["java", "-XX:-CreateCoredumpOnCrash", "-cp", ".", "Nulls"]
    assert notes(run_report(*java, status=1)) == []
    crash_of(run_report(*java, "crash"), "0x10")


def test_mono():
    run("mcs", "-unsafe", "-out:Nulls.exe", PROGRAMS / "run/Nulls.cs")
    assert notes(run_report("mono", "Nulls.exe", status=1)) in ([], ["handled-fault"])
    report = run_report("mono", "Nulls.exe", "crash", env={"MONO_DEBUG": "no-gdb-backtrace"})
    crash_of(report, "0x10")
    crash_of(run_report("mono", "Nulls.exe", "crash"), "0x10")  # it runs gdb on itself


def test_python_faulthandler():
    script = "import ctypes; ctypes.string_at(16)"
    crash_of(run_report("python3", "-X", "faulthandler", "-c", script, status=SEGV), "0x10")


def test_clang_leaves_its_crash_by_longjmp():
    Path("crash.c").write_text("#pragma clang __debug parser_crash\n")
    report = run_report("clang", "-fno-crash-diagnostics", "-c", "crash.c",
                        env={"LLVM_DISABLE_SYMBOLIZATION": "1"}, status=132)
    assert "clang::ParseAST" in functions(crash_of(report, name="SIGILL"))


def test_node_wasm_trap():
    module = "0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b"
    script = f"""
        const module = new WebAssembly.Module(Buffer.from("{module}", "hex"));
        try {{ new WebAssembly.Instance(module).exports.f() }} catch {{ process.exit(1) }}"""
    assert notes(run_report("node", "-e", script, status=1)) == []
