"""Crashes that a compiler or a sanitizer reports by itself, with no signal."""

import json
import shutil
from pathlib import Path

import pytest

import harness

SOURCES = harness.PROGRAMS / "announce"
COMPILERS = {
    "gcc": ("gcc -w -S nested.c", "force_constant_size"),
    "go": ("go tool compile -p main wide.go", "types.typePos"),
    "rustc": ("env RUSTC_BOOTSTRAP=1 rustc -Ztreat-err-as-bug --crate-type lib mismatch.rs",
              "treat-err-as-bug"),
    "javac": ("javac -J-Xss256k -J-XX:TieredStopAtLevel=1 Deep.java", "StackOverflowError"),
    "crystal": ("crystal build --prelude=empty --cross-compile -o out in/main.cr", "BUG: trying"),
}


def groups(*command, tries=1, status=1):
    return json.loads(harness.inquest("repeat", "--json", "-n", tries, *command,
                                      status=status).stdout)["groups"]


def crash_under_run(*command):
    [process] = harness.run_report(*command)["processes"]
    return process["crash"]


@pytest.mark.parametrize("name", COMPILERS)
def test_an_internal_error_is_a_crash_and_signs_alike_in_run_and_repeat(name):
    shutil.copytree(SOURCES, ".", dirs_exist_ok=True)
    Path("Deep.java").write_text(f"class Deep {{ int x = {'(' * 4000}1{')' * 4000}; }}")
    if name == "crystal":
        harness.run("python3", harness.PROGRAMS / "fakecc/gen.py", "crystal", "in", "--files", 8)
    command, place = COMPILERS[name]
    crash = crash_under_run(*command.split())
    [group] = groups("--", *command.split())
    # A rustc that loads Rust's own library is seen as it panics, which gives a stack.
    is_watched = name == "rustc" and "libstd-" in harness.run("ldd", "/usr/bin/rustc").stdout
    assert crash["kind"] == ("panic" if is_watched else "internal-error")
    assert place in group["summary"] + crash["summary"]
    assert group["signature"] == crash["signature"]


def test_an_error_of_llvms_back_end_is_a_crash():
    [group] = groups("--", "clang", "-O1", "-fno-crash-diagnostics", "-S",
                     SOURCES / "register.c")
    assert "register rbp is allocatable" in group["summary"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_sanitizers_report_is_signed_by_its_function(compiler):
    program = harness.build("announce/unsound.c", "-O0", "-fsanitize=address", compiler=compiler)
    script = f"exec {program} $(echo p b p | cut -d' ' -f$((INQUEST_TRY + 1)))"
    found = groups("--", "sh", "-c", script, tries=3)
    assert [group["count"] for group in found] == [2, 1]
    crash = crash_under_run(program, "p")
    assert (crash["kind"], crash["signature"]) == ("sanitizer-report", found[0]["signature"])


def test_undefined_behaviour_counts_though_the_program_succeeds():
    program = harness.build("announce/unsound.c", "-O0", "-fsanitize=undefined")
    [group] = groups("--", program, "overflow")
    assert "signed integer overflow" in group["summary"]
    assert crash_under_run(program, "overflow")["signature"] == group["signature"]


def test_the_place_signs_and_the_inputs_names_and_lines_do_not():
    script = """case $INQUEST_TRY in
        0) echo 'a.c:1:2: internal compiler error: in fold, at fold.cc:7';;
        1) echo 'b.c:30:4: internal compiler error: in fold, at fold.cc:7';;
        2) echo 'a.c:1:2: internal compiler error: in fold, at fold.cc:90';; esac; exit 1"""
    assert [group["count"] for group in groups("--", "sh", "-c", script, tries=3)] == [2, 1]


def test_a_panic_of_rustc_is_signed_by_its_line_in_the_compiler():
    script = """case $INQUEST_TRY in
        0) echo "thread 'rustc' (7) panicked at /rustc-dev/59/compiler/ty/src/closure.rs:328:18:";;
        1) echo "thread 'rustc' panicked at 'no type', compiler/ty/src/closure.rs:328:9";;
        2) echo "error: internal compiler error: compiler/ty/src/closure.rs:90:1: x";;
        esac; exit 1"""
    assert [group["count"] for group in groups("--", "sh", "-c", script, tries=3)] == [2, 1]


def test_such_words_are_no_crash_of_a_command_that_succeeds_or_has_a_match():
    script = "echo 'a.c:1:2: internal compiler error: in fold, at fold.cc:7'; exit "
    assert groups("--", "sh", "-c", script + "0", status=0) == []
    assert groups("--match", "BUG", "--", "sh", "-c", script + "1", status=125) == []
