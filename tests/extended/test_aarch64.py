"""AArch64 as a host: a cross-compiled build on Debian's arm64 kernel, all in one guest."""

import json

import pytest

from findings import ids
from guest_suite import SuiteGuest
from harness import PROGRAMS, functions

# The system tests that run there, each file with the names that do not and why.
SUITES = {
    "control/test_run.py": [
        "kills_what_was_let_go and how0"],  # emulated, strace does not start within its time-out
    "control/test_attach.py": [],
    "control/test_run_side_effects.py::test_only_a_handled_signal_interrupts_a_wait": [],
    "explain/test_causes.py::test_c": [
        "divide", "extension",  # no fault here
        "wild", "trap", "invalid_free"],  # other words, which are tested below
    "explain/test_causes.py::test_the_wording_of_findings_that_nest": [],
    "library/test_library_crash.py": [],
    "library/test_library_api.py": [
        "100_000", "damaged_objects",  # too slow when emulated
        "one_line",  # it divides by zero
        "debugger_calls"],  # the innermost frames that it infers are wrong, as library.md says
    "guard/test_guard_bugs.py::test_each_bug_has_its_kind_its_lines_and_a_signature_of_its_own": [],
    "guard/test_guard_bugs.py::test_a_core_gives_the_same_answer": [],
}

# Of tests/cases, those that try the processor and the kernel rather than a compiler or a linker.
CASES = """assert-message call-null cold-noreturn cxx-uncaught fiber-stack
in-malloc-locked in-vdso main-thread-exited nested-handlers no-unwind-tables sigaltstack-handler
smashed-return tail-calls thread-stack-overflow two-threads-at-once""".split()


@pytest.fixture(scope="module")
def machine(guest_disk, tmp_path_factory):
    with SuiteGuest(guest_disk, tmp_path_factory.mktemp("guest")) as guest:
        guest.install()
        yield guest


@pytest.fixture(scope="module")
def causes(machine):
    machine.shell(f"gcc -g -O2 -w -pthread {PROGRAMS}/causes/causes.c -o causes && "
                  "cp causes /usr/bin")
    return "causes"


def process_of(machine, command, status=None):
    [process] = json.loads(machine.shell(f"exec 2>/dev/null; {command}", status))["processes"]
    return process


@pytest.mark.parametrize("way, finding, facts", [
    ("null_member", "null-access", {"access": "write", "size": 8, "pointer": "node->next"}),
    ("wild", "bad-access", {"access": "read", "pointer": "node", "value": "0xdeadbeefdeadbeef"}),
    ("wild_call", "bad-jump", {"address": "0xdeadbeefdeadbeef"}),
    ("trap", "compiler-trap", {})])
def test_the_faulting_instruction_is_explained(machine, causes, way, finding, facts):
    crash = process_of(machine, f"inquest run --json -o - {causes} {way}")["crash"]
    assert ids(crash)[0] == finding and facts.items() <= crash["findings"][0]["args"].items()


def test_a_pointer_into_a_block_is_freed(machine, causes):
    crash = process_of(machine, f"inquest run --json -o - {causes} invalid_free")["crash"]
    assert (crash["kind"], crash["findings"][0]["args"]["distance"]) == ("invalid-free", 1)


@pytest.mark.parametrize("words", ["why", "provoke", "run --recipe any"])
def test_what_needs_x86_refuses_in_one_line(machine, words):
    [line, status] = machine.shell(f"inquest {words} -- echo ran; echo $?").splitlines()
    assert "needs an x86-64 machine" in line and status != "0"


def test_catch_keeps_a_report_and_a_core(machine, causes):
    machine.shell("cp $(command -v inquest) /usr/bin && /usr/bin/inquest catch --install")
    try:
        machine.shell(f"{causes} null_member; "
                      "while pgrep -f '^/usr/bin/inquest catch'; do sleep 0.2; done")
    finally:
        machine.shell("/usr/bin/inquest catch --uninstall")
    for command in ("cat /var/lib/inquest/0/*.json", "inquest core --json /var/lib/*/0/*.core"):
        process = process_of(machine, command, status=0)
        assert functions(process)[:2] == ["set_next_key", "null_member"]
        assert process["crash"]["findings"][0]["args"]["pointer"] == "node->next"


def test_the_crash_cases(machine):
    machine.pytest(*(f"target/test_cases.py::test_case[{case}]" for case in CASES))


@pytest.mark.parametrize("tests", SUITES)
def test_the_system_tests(machine, tests):
    machine.pytest(tests, "-k", " and ".join(f"not ({name})" for name in SUITES[tests]))
