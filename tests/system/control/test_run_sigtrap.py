"""The breakpoints of a plain run change neither SIGTRAP's action nor any thread's mask."""

import os
import signal

import pytest

import findings
from harness import INQUEST, build, inquest, run, run_report

STEPS = [
    "handle block work unblock raise", "thread handle block work unblock raise",
    "handle thread block-all work unblock raise", "handle in-full-handler raise",
    "ignore work raise", "ignore-by-syscall work raise", "ignore-by-instruction work raise",
    "work ignore work raise", "fork ignore work raise", "ignore exec work raise",
    "block work", "block exec work", "block-all exec work", "block-all work work unblock work",
    "thread block-all work", "block-all thread work", "block-all fork work",
    "block-all raise work work handle unblock", "in-handler work", "in-full-handler work",
    "block-all spare-illegal work", "block-all spare-faults work",
    "probe-address work", "block-all confined-work", "handle block confined-work",
]
FORMS = {"dynamic": [], "static": ["-static", "-DSTATIC"]}
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []


def compiled(*flags, **options):
    return build("sigtrap.cc", "-w", "-pthread", *flags, compiler="g++", **options)


def behaves_alike(*command):
    watched = inquest("run", "--", *command)
    return (watched.stdout, watched.stderr) == (run(*command).stdout, "")


@pytest.mark.parametrize("form", FORMS)
def test_a_program_sees_what_it_would_alone(form):
    program = compiled(*FORMS[form])
    for steps in STEPS:
        assert behaves_alike(program, *steps.split()), steps


def test_a_librarys_constructor_sets_the_action():
    early = compiled("-shared", "-fPIC", "-DEARLY", output="early.so")
    assert behaves_alike("env", f"LD_PRELOAD={early}", compiled(), "work", "raise")


def throw_is_seen(program, *steps):
    [process] = run_report(program, *steps, "escape", status=-signal.SIGABRT)["processes"]
    return "exception-thrown-at" in findings.ids(process["crash"])


def test_a_worker_that_blocks_every_signal_is_still_watched():
    program = compiled()
    assert throw_is_seen(program, "thread", "block-all", "work")
    assert throw_is_seen(program, "spare-illegal", "block-all", "spare-faults", "work")


def test_code_that_fills_its_last_page():
    """The filter then needs a page of its own."""
    with open("fill.s", "w", encoding="ascii") as source:
        source.write('.section .zfill,"ax"\n.balign 4096\n.fill 4096,1,0x90\n'
                     '.section .note.GNU-stack,""\n')
    with open("fill.ld", "w", encoding="ascii") as script:
        script.write("SECTIONS { .zfill : { KEEP(*(.zfill)) } } INSERT AFTER .fini;")
    program = compiled(*FORMS["static"], "fill.s", "-Wl,-T,fill.ld")
    assert behaves_alike(program, "handle", "block", "work", "unblock", "raise")
    assert throw_is_seen(program, "block-all", "work")


@pytest.fixture(scope="module")
def prefork(tmp_path_factory):
    return build("run/prefork.cc", compiler="g++", output=tmp_path_factory.mktemp("c") / "prefork")


def test_more_children_than_inquest_has_descriptors_meet_no_stray_breakpoint(prefork):
    assert run("prlimit", "--nofile=40", INQUEST, "run", "--", prefork, "60").stderr == ""


def test_the_children_of_an_undumpable_process_meet_no_stray_breakpoint(prefork):
    assert run(*WITHOUT_PRIVILEGE, INQUEST, "run", "--", prefork, "2", "undumpable").stderr == ""


def test_nor_do_those_of_an_undumpable_compiler():
    """Its `write` is watched, and it has no filter to tell of the prctl."""
    program = build("run/prefork.cc", compiler="g++", output="crystal")
    result = run(*WITHOUT_PRIVILEGE, INQUEST, "run", "--", program, "3", "undumpable")
    assert (result.stdout, result.stderr) == ("caught\n" * 3, "")


@pytest.mark.skipif(os.geteuid() != 0, reason="switches between users")
def test_nor_do_those_of_a_server_that_gives_up_root_in_a_container(prefork):
    result = run("setpriv", "--bounding-set=-sys_ptrace", INQUEST, "run", prefork, "3", "nobody")
    assert (result.stdout, result.stderr) == ("caught\n" * 3, "")
