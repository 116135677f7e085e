"""A process that would have died dies of the same signal, and one that would have lived lives."""

import os
import re
import signal
from pathlib import Path

import pytest

import harness
import libinquest

SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT
NULL_ACCESS = "crashed: null pointer dereference (SIGSEGV)\n  access at 0x8"
FORMS = ["preloaded", "shared", "static_late"]
ACTIONS = {"errno": "50001", "trap": "30000", "kill_thread": "0", "kill": "80000000"}
COLUMN = ["x86_64", "aarch64"].index(os.uname().machine)
CALLS = {name: numbers[COLUMN] for name, numbers in {
    "write": (1, 64), "mmap": (9, 222), "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139), "getpid": (39, 172), "clone": (56, 220), "kill": (62, 129),
    "sigaltstack": (131, 132), "prctl": (157, 167), "gettid": (186, 178),
    "timer_create": (222, 107), "openat": (257, 56), "rt_tgsigqueueinfo": (297, 240),
    "process_vm_readv": (310, 270), "seccomp": (317, 277)}.items()}
EXIT_GROUP, GETPPID = (231, 94)[COLUMN], (110, 173)[COLUMN]


@pytest.fixture(scope="module")
def fate(tmp_path_factory):
    """Runs a scene with one form of the library. Standard error is a file."""
    folder = tmp_path_factory.mktemp("fate")
    bare = harness.build("library/fate.c", output=folder / "bare")
    linked = harness.build("library/fate.c", "-c", "-DLINKED", libinquest.INCLUDE,
                           output=folder / "linked.o")
    shared = harness.build(linked, *libinquest.LINK, output=folder / "shared")
    static = harness.build(linked, *libinquest.STATIC, "-Wl,-z,now", output=folder / "static")
    forms = {"bare": (bare, {}), "preloaded": (bare, libinquest.PRELOAD), "shared": (shared, {}),
             "static_late": (static, {"INSTALL_LATE": "1"})}

    def run(form, *scene, status, **settings):
        program, env = forms[form]
        result = harness.run("sh", "-c", 'exec "$@" 2>errors', "sh", program, *scene,
                             status=status, env=env | settings)
        result.stderr = Path("errors").read_text()
        return result
    return run


def assert_one_report(result, headline=NULL_ACCESS):
    assert result.stderr.count("crashed:") == 1 and headline in result.stderr, result.stderr


@pytest.mark.parametrize("deafness", [{}, {"DEAF": "libc"}, {"DEAF": "raw"}], ids=str)
@pytest.mark.parametrize("deed", ["return", "_exit", "quick_exit", "exit_group", "exec", "abort",
                                  "late_abort", "cancel", "thread", "ignore"])
def test_no_other_thread_changes_the_end(fate, deed, deafness):
    assert_one_report(fate("preloaded", "rival", deed, status=SEGV, **deafness))


@pytest.mark.parametrize("deed", ["return", "exit_group", "exec", "abort", "cancel", "thread"])
def test_nor_does_one_that_runs_on_for_a_runtimes_hooks(fate, deed):
    assert_one_report(fate("shared", "rival_of_runtime", deed, status=SEGV))


def test_nor_under_a_filter_like_a_containers(fate):
    assert_one_report(fate("shared", "rival_of_runtime", "exec", status=SEGV, UNSEEN="1"))


def test_the_core_shows_the_other_threads_where_they_were_stopped():
    program = harness.build("library/fate.c")
    preload = "LD_PRELOAD=" + libinquest.PRELOAD["LD_PRELOAD"]

    def stacks(*settings):
        core = harness.dump_core("env", *settings, program, "bystanders")
        process = harness.core_report(core)
        Path(core).unlink()
        return sorted(harness.functions(process, i) for i in range(len(process["threads"])))
    assert stacks(preload, "INQUEST_ALL_THREADS=1") == stacks()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("action", ["errno", "kill"])
def test_a_filter_does_not_change_the_signal(fate, action, call):
    result = fate("preloaded" if action == "kill" else "shared", "filtered",
                  f"{ACTIONS[action]} {CALLS[call]} crash", status=SEGV)
    if call not in ("write", "mmap", "rt_sigprocmask", "openat"):
        assert_one_report(result)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_filter_that_allows_next_to_nothing(fate, action):
    fate("preloaded", "filtered", f"{ACTIONS[action]} -{EXIT_GROUP} crash", status=SEGV)


def test_strict_seccomp(fate):
    fate("preloaded", "strict", status=SEGV)


@pytest.mark.parametrize("action, call", [
    ("trap", "timer_create"), ("trap", "rt_tgsigqueueinfo"), ("errno", "rt_sigaction"),
    ("trap", "getpid"), ("trap", "sigaltstack"), ("kill", "kill"), ("kill", "clone"),
    ("kill", "process_vm_readv"), ("kill", "seccomp")])
def test_a_filter_that_the_library_has_not_seen(fate, action, call):
    assert_one_report(fate("preloaded", "filtered", f"{ACTIONS[action]} {CALLS[call]} crash",
                           status=SEGV, UNSEEN="1"))


def test_abort_where_sigaction_is_denied(fate):
    assert_one_report(fate("preloaded", "filtered", f"50001 {CALLS['rt_sigaction']} abort",
                           status=ABRT), "abort")


def test_a_forbidden_call_is_a_crash(fate):
    assert_one_report(fate("preloaded", "filtered", f"30000 {GETPPID} call",
                           status=-signal.SIGSYS), "SIGSYS")


def test_a_full_pipe(fate):
    fate("preloaded", "full_pipe", 0, status=SEGV)


@pytest.mark.parametrize("deed, verb", [("block", "hung"), ("exit", "faulted"), ("jump", "faulted"),
                                        ("_exit", "faulted"), ("exit_group", "hung")])
def test_a_hook_cannot_change_the_end(fate, deed, verb):
    result = fate("shared", "hook", deed, status=SEGV)
    assert_one_report(result)
    assert f"the runtime's freeze hook {verb}" in result.stderr


def test_nor_can_one_that_blocks_even_libcs_own_signals(fate):
    assert "{{{bt:0" in fate("shared", "hook", "block_raw", status=SEGV).stderr


@pytest.mark.parametrize("deed", ["block", "exit", "_exit", "abort"])
def test_a_claim_that_goes_wrong_has_claimed_nothing(fate, deed):
    assert_one_report(fate("shared", "claim", deed, status=SEGV))


def test_printing_a_backtrace_leaves_the_signals_as_they_were(fate):
    result = fate("shared", "prints", "block", status=0)
    before, after, _ = result.stdout.split("--\n")
    assert before == after and "errno 34" in after and "freeze hook hung" in result.stderr


def test_a_claim_that_leaves_by_longjmp_leaves_no_timer(fate):
    assert fate("shared", "claim", "jump", status=0).stderr == ""


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ending, status", [
    ("_exit", 7), ("exit", 7), ("abort", ABRT), ("crash", -signal.SIGILL), ("one_shot", SEGV),
    ("reset", SEGV), ("raise", SEGV), ("raise_now", SEGV), ("kill", SEGV)])
def test_a_handler_that_ends_the_process_has_its_fault_reported(fate, form, ending, status):
    result = fate(form, "fatal_handler", ending, status=status)
    assert_one_report(result)
    assert re.search(r"#0 +crash\(", result.stderr)


@pytest.mark.parametrize("form", FORMS)
def test_a_handler_cannot_help_abort_or_an_overflow(fate, form):
    assert_one_report(fate(form, "handled_abort", status=ABRT), "abort")
    assert_one_report(fate(form, "handled_overflow", status=SEGV), "stack overflow")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scene", [
    "recover return", "recover jump", "recover skip", "recover nested", "recover one_shot",
    "recover own_stack", "ignore", "interrupt_read", "vfork_resets",
    "least_coroutine write", "least_coroutine trap", "unused_signal_stack"])
def test_a_survivor_sees_no_difference(fate, form, scene):
    result = fate(form, *scene.split(), status=0)
    assert (result.stdout, result.stderr) == (fate("bare", *scene.split(), status=0).stdout, "")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", ["return", "jump"])
def test_a_survived_signal_is_not_taken_for_the_crash(fate, form, way):
    assert_one_report(fate(form, "recover", way, status=-signal.SIGILL, THEN_CRASH="1"), "SIGILL")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [2048, 4096, 5120])
def test_an_overflow_is_reported_beside_a_small_signal_stack(fate, form, size):
    assert_one_report(fate(form, "unused_signal_stack", size, status=SEGV), "stack overflow")
