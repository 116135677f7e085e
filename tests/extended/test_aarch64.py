"""AArch64 as a host: a cross-compiled build on Debian's arm64 kernel, all in one guest."""

import json
import re

import pytest

from cases import CASES
from findings import ids
from guest_suite import SuiteGuest
from harness import PROGRAMS, ROOT, functions

# The system tests that run there, each file with the names that do not and why.
SUITES = {
    "control/test_run.py": [
        "kills_what_was_let_go and how0"],  # emulated, strace does not start within its time-out
    "control/test_attach.py": [],
    **{f"control/test_run_side_effects.py::test_{name}": [] for name in (
        "only_a_handled_signal_interrupts_a_wait",
        "a_wait_that_a_handler_has_ended_is_still_made_again",
        "a_childs_end_does_not_interrupt_a_wait_on_one_of_several_sockets",
        "a_sockets_timeout_still_comes_and_its_delay_is_owned_up_to")},
    "explain/test_causes.py::test_c": [
        "divide", "extension",  # no fault here
        "wild", "trap", "invalid_free"],  # other words, which are tested below
    "explain/test_causes.py::test_the_wording_of_findings_that_nest": [],
    "library/test_library_crash.py": [],
    "library/test_library_api.py": [
        "100_000", "damaged_objects",  # too slow when emulated
        "one_line",  # it divides by zero
        "lldb",  # the guest has none
        "print_backtrace_at"],  # it stops where the link register is unsaved; see a test below
    "guard/test_guard_bugs.py::test_each_bug_has_its_kind_its_lines_and_a_signature_of_its_own": [],
    "guard/test_guard_bugs.py::test_a_core_gives_the_same_answer": [],
}

CASES_LEFT_OUT = [
    "core-i386", "i386-pie-through-libc",  # another processor's programs
    "aarch64-sysroot", "aarch64-sysroot-split-dwo", "core-aarch64-pac",  # qemu-user's cores
    "ada", "rust-dwarf-panic", "rust-v0",  # no cross compiler for these is installed
    "musl-abort-in-handler", "musl-static-overflow"]

# The guest's packages were only unpacked, and one case needs dpkg to know a library's.
RECORD_OF_SQLITE = """cd /var/lib/dpkg
ls /usr/lib/*/libsqlite3.so.* >info/libsqlite3-0:arm64.list
printf '%s\\n' 'Package: libsqlite3-0' 'Maintainer: Debian <sqlite3@packages.debian.org>' >status"""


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


def test_a_jump_into_the_middle_of_an_instruction_is_no_misaligned_access(machine):
    machine.shell("echo 'int main(void) { return ((int (*)(void))((char *)main + 2))(); }' | "
                  "gcc -g -xc - -o askew")
    crash = process_of(machine, "inquest run --json -o - ./askew", status=135)["crash"]
    assert (crash["signal"], crash["kind"]) == ("SIGBUS", "bad-jump")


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


def test_a_go_stack_leads_from_the_threads_own_to_its_goroutine(machine):
    machine.shell("echo 'package main; var s []byte; func main() { s = make([]byte, 1<<46) }' "
                  ">greedy.go && go build greedy.go")
    process = process_of(machine, "GOTRACEBACK=crash inquest run --json -o - ./greedy", status=134)
    wanted = ["runtime.systemstack", "runtime.mallocgc", "main.main"]
    assert [name for name in functions(process) if name in wanted] == wanted


def test_a_debugger_passes_where_it_stopped(machine):
    output = machine.shell(
        f"gcc -g -I{ROOT}/include {PROGRAMS}/library/stopped.c -pthread -L{ROOT}/build -linquest "
        f"-Wl,-rpath,{ROOT}/build -o stopped && gdb -nx -batch -ex 'break inner' -ex run "
        "-ex 'call inquest_print_backtrace_at($pc, $sp, $x29)' stopped")
    assert re.findall(r"^  #\d +(\S+)", output, re.MULTILINE)[:3] == [
        "inner(size=10000000)", "outer(answer=42)", "main()"], output


def test_the_crash_cases(machine):
    machine.shell(RECORD_OF_SQLITE)
    machine.pytest(*(f"target/test_cases.py::test_case[{case.name}]" for case in CASES
                     if case.name not in CASES_LEFT_OUT))


@pytest.mark.parametrize("tests", SUITES)
def test_the_system_tests(machine, tests):
    machine.pytest(tests, "-k", " and ".join(f"not ({name})" for name in SUITES[tests]))
