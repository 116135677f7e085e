"""inquest_install() under every ordeal that it promises to survive, with malloc forbidden."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import harness
import libinquest
from findings import gap_ids

JSON, ALL_THREADS, FULL, SUSPEND = 1, 2, 4, 8
SEGV = -signal.SIGSEGV


@pytest.fixture(scope="module")
def ordeal(tmp_path_factory):
    return libinquest.build("ordeal", "-rdynamic", "-fno-optimize-sibling-calls",
                            output=tmp_path_factory.mktemp("ordeal") / "ordeal")


def report(ordeal, name, flags=0, status=SEGV):
    harness.run(ordeal, name, JSON | flags, "report", status=status)
    return libinquest.only_process(Path("report").read_text())


def test_the_trap_for_malloc_is_set(ordeal):
    harness.run(ordeal, "allocate", status=99)


@pytest.mark.parametrize("name", ["plain", "no_descriptors", "no_proc", "many_threads",
                                  "claimed_barriers", "faulting_claim"])
def test_the_crash_is_reported_once_with_its_arguments(ordeal, name):
    process = report(ordeal, name)
    assert (process["crash"]["kind"], process["crash"]["address"]) == ("null-dereference", "0x0")
    assert harness.arguments(harness.frame_of(process, "crash")) == {"answer": "42"}
    assert process["threads"][0]["stop_reason"] == "outermost"
    assert any(gap.endswith("-without-proc") for gap in gap_ids(process)) == (name == "no_proc")


@pytest.mark.parametrize("name", ["overflow", "thread_overflow", "no_proc_overflow"])
def test_stack_overflow(ordeal, name):
    process = report(ordeal, name)
    assert process["crash"]["kind"] == "stack-overflow"
    assert process["threads"][0]["cycles"][0]["count"] > 10000


@pytest.mark.parametrize("name, function", [
    ("in_malloc", "_int_malloc"), ("in_dlopen", "plugin_start")])
def test_no_lock_and_no_heap_is_needed(ordeal, name, function):
    harness.build("library/plugin.c", "-shared", "-fPIC", "-DCRASH", output="libplugin.so")
    functions = harness.functions(report(ordeal, name))
    assert function in functions and "main" in functions


@pytest.mark.parametrize("name, function", [
    ("deep_name", "deep<int" + "*" * 900 + ">"), ("rust_name", "crate::gödel")],
    ids=["stack", "heap"])
def test_a_name_whose_demangler_wants_more(ordeal, name, function):
    harness.run("objcopy", "--strip-debug", ordeal, "bare")
    assert function in harness.functions(report("./bare", name))


@pytest.mark.parametrize("name", ["earlier_handler", "earlier_barriers"])
def test_the_earlier_handler_gets_its_barrier_faults_and_then_the_crash(ordeal, name):
    process = report(ordeal, name, status=7)
    assert harness.arguments(harness.frame_of(process, "crash")) == {"answer": "42"}


def test_a_survived_trap_does_not_use_up_the_report(ordeal):
    harness.run(ordeal, "survived_trap", JSON, "report", status=SEGV)
    crashes = [libinquest.only_process(line)["crash"]
               for line in Path("report").read_text().splitlines()]
    assert [crash["signal"] for crash in crashes] == ["SIGSEGV"]


def test_uninstall(ordeal):
    assert harness.run(ordeal, "uninstalled", status=SEGV).stderr == ""


def test_the_report_is_that_of_the_core_which_follows(ordeal):
    from_core = harness.core_report(harness.dump_core(ordeal, "plain", JSON, "report"))
    from_inside = libinquest.only_process(Path("report").read_text())
    for field in ("signal", "address", "kind", "frame", "signature"):
        assert from_inside["crash"][field] == from_core["crash"][field]
    assert from_inside["threads"][0]["frames"] == from_core["threads"][0]["frames"]
    assert from_inside["command"] == from_core["command"]


def test_raw_addresses_come_first_and_stay_out_of_json(ordeal):
    text = harness.run(ordeal, "plain", status=SEGV).stderr
    assert text.startswith("{{{reset}}}") and text.index("{{{bt:0") < text.index("crashed")
    raw = harness.run(ordeal, "plain", JSON, "report", status=SEGV).stderr
    frames = libinquest.only_process(Path("report").read_text())["threads"][0]["frames"]
    assert [(int(address, 16), kind == "ra")
            for address, kind in re.findall(r"bt:\d+:(\w+):(pc|ra)", raw)] == [
        (int(frame["address"], 16), frame["return_address"]) for frame in frames]


def test_a_report_that_hangs_leaves_raw_addresses(ordeal):
    text = harness.run(ordeal, "slow_report", status=SEGV).stderr
    assert "{{{bt:2:" in text and "the crash report took too long" in text


def test_a_broken_pipe_does_not_change_the_signal(ordeal):
    harness.run(ordeal, "broken_pipe", status=-signal.SIGABRT)


@pytest.mark.parametrize("name, verb", [("faulting_hooks", "faulted"), ("hanging_hooks", "hung")])
def test_a_bad_hook_costs_only_its_own_output(ordeal, name, verb):
    process = report(ordeal, name)
    assert harness.functions(process)[:4] == ["script", "crash", "with_hooks", name]
    assert list(harness.arguments(harness.frame_of(process, "script")).values()) == [
        "1", "2", "!", "4"]
    assert process["incomplete"] == [f"the runtime's freeze hook {verb}",
                                     f"the runtime's expand hook {verb}",
                                     "the runtime's print hook hung"]


def test_all_threads(ordeal):
    process = report(ordeal, "bystanders", ALL_THREADS | FULL)
    waiting = [i for i in range(len(process["threads"]))
               if "bystander" in harness.functions(process, i)]
    assert len(waiting) == 3 and process["threads"][0]["registers"]


def test_suspend(ordeal):
    with subprocess.Popen(["sh", "-c", f"ulimit -c 0; exec {ordeal} plain {SUSPEND}"],
                          stderr=subprocess.PIPE, text=True) as child:
        assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
        child.send_signal(signal.SIGCONT)
        assert f"gdb -p {child.pid}" in child.stderr.read()
    assert child.returncode == SEGV
