"""`inquest reduce` on code that must stay valid, and on bugs that are no crash."""

import re
import shutil
import struct
from pathlib import Path

import pytest

import harness
from reducing import contents, project, reduce

CRASH = "kill -SEGV $$"


def preprocess(source, *compiler):
    Path("in").mkdir()
    harness.run(*compiler, "-E", harness.PROGRAMS / "reduce" / source, "-o", "in/bug.ii")


def crash_if(condition):
    return ["--timeout", harness.PATIENCE, "--", "sh", "-c", f"{condition} && {CRASH}"]


def test_preprocessed_code_is_cut_to_what_the_crash_reaches():
    # How little can be left depends on the library's release.
    preprocess("sorted.cc", "clang++", "-nostdinc++", "-isystem", "/usr/include/c++/12",
               "-isystem", "/usr/include/x86_64-linux-gnu/c++/12")
    answer = reduce("--max-runs", 100, "--timeout", harness.PATIENCE, "--", "clang++", "-w",
                    "-fno-crash-diagnostics", "-fomit-frame-pointer", "-S", "bug.ii")
    assert answer["bytes_before"] > 200000 and answer["bytes_after"] < 2000
    harness.run("clang++", "-fsyntax-only", "out/bug.ii")


def test_what_the_compiler_never_reads_stays_valid():
    preprocess("lambda.cc", "g++-12", "-std=c++20")
    answer = reduce("--timeout", harness.PATIENCE, "--", "g++-12", "-std=c++20", "-w",
                    "-fsyntax-only", "bug.ii")
    assert answer["bytes_after"] < 200
    harness.run("clang++-19", "-std=c++20", "-fsyntax-only", "out/bug.ii")


def test_a_panic_of_rustc_needs_no_match_and_gains_no_error():
    Path("in").mkdir()
    shutil.copy(harness.PROGRAMS / "announce/mismatch.rs", "in")
    command = "env RUSTC_BOOTSTRAP=1 rustc -Ztreat-err-as-bug --crate-type lib mismatch.rs".split()
    reduce("--max-runs", 40, "--timeout", harness.PATIENCE, "--", *command)
    assert "attempts" not in contents("out")["mismatch.rs"]
    said = harness.run(*command, cwd="out", status=101).stderr
    assert re.findall(r"\berror(\[\w+\]|: expected)", said) == ["[E0308]"]


@pytest.mark.parametrize("options, left", [([], "alpha\nend\n"), (["--any-error"], "alpha\n")])
def test_a_result_has_only_the_inputs_errors(options, left):
    project({"a.txt": "one\nalpha\ntwo\nend\n"})
    reduce(*options, *crash_if("echo 'a:1: error: old'; grep -q end a.txt || "
                               "echo 'a:2: error: expected end'; grep -q alpha a.txt"))
    assert contents("out") == {"a.txt": left}


def test_an_error_counts_in_the_midst_of_long_output():
    project({"a.txt": "alpha\nend\n"})
    reduce(*crash_if("seq 10000; grep -q end a.txt || echo 'a:2: error: expected end'; "
                     "seq 10000; grep -q alpha a.txt"))
    assert contents("out") == {"a.txt": "alpha\nend\n"}


def test_macros_aliases_and_helpers_are_inlined_and_parameters_dropped():
    project({"a.c": """#define TWICE(value) (value + value)
typedef unsigned long counter;
void sink(counter);
static counter helper(counter first, int unused) { return TWICE(first) / 7777; }
void entry(counter given) { sink(helper(given, 12345)); }
"""})
    reduce(*crash_if("gcc -Werror -S a.c && grep -q 'call.sink' a.s && "
                     "gcc -E a.c | grep -q '+.*/ 7777'"))
    assert not re.search("TWICE|typedef|helper|unused|12345", contents("out")["a.c"])


def test_files_and_folders_are_merged():
    project({"build.sh": "cat src/deep/one.c src/deep/two.c\n", "src/deep/one.c": "int alpha;\n",
             "src/deep/two.c": "int omega;\n"})
    reduce(*crash_if("sh build.sh >all && grep -q alpha all && grep -q omega all"))
    [source] = set(contents("out")) - {"build.sh"}
    assert "/" not in source


def test_a_binary_input_shrinks_with_its_length_fields():
    def chunk(name, payload):
        return name + struct.pack(">I", len(payload)) + payload

    project({"a.bin": b"IMG\0" + chunk(b"text", b"payroll " * 40) + chunk(b"boom", b"secret" * 50)
             + chunk(b"tail", bytes(range(200)))})
    reduce("--", harness.build("reduce/chunks.c", "-static"), "a.bin")
    assert Path("out/a.bin").read_bytes() == b"IMG\0" + chunk(b"boom", b"")


def test_a_length_field_around_all_the_others_is_kept_true():
    def chunk(name, payload):
        return name + struct.pack(">I", len(payload)) + payload

    project({"a.bin": chunk(b"FORM", chunk(b"text", b"payroll " * 9) + chunk(b"boom", b"x" * 99)
                            + chunk(b"tail", b"end" * 9))})
    reduce("--", harness.build("reduce/chunks.c", "-static", "-DFORM"), "a.bin")
    assert Path("out/a.bin").read_bytes() == chunk(b"FORM", chunk(b"boom", b""))


def test_a_hang_is_kept_by_where_it_spins():
    project({"a.txt": "one\nfirst\nsecond\n"})
    answer = reduce("--hang", "--timeout", 1, "--max-runs", 14, "--",
                    harness.build("reduce/spinner.c", "-static", "-O0"), "a.txt")
    assert contents("out")["a.txt"].split() == ["first", "second"] and answer["bug"] == "hang"
    assert "spin_on_both" in harness.functions(answer["report"]["processes"][0])


def test_differing_outputs_must_each_be_stable():
    project({"a.sh": "echo same\nvalue=1\nvalue=${value:-$$}\necho $value $1\n"})
    answer = reduce("--differs-from", "sh a.sh right | grep '[0-9]'", "--", "sh", "a.sh", "left")
    assert answer["bug"] == "difference" and "$$" not in contents("out")["a.sh"]
    assert "same" not in contents("out")["a.sh"]


@pytest.mark.parametrize("arguments, cause", [
    (["--differs-from", "echo", "--", "echo"], "print the same"),
    (["--differs-from", "false", "--", "echo"], "--differs-from fails"),
    (["--differs-from", "date +%N", "--", "echo"], "something else each time"),
    (["--hang", "--timeout", 600, "--", "true"], "did not hang"),
    (["--hang", "--", "true"], "--timeout"),
    (["--", "sh", "-c", "echo 'a.c:1: error: the cause'; echo 1 error; exit 1"], "the cause")])
def test_a_bug_that_is_not_there_is_explained(arguments, cause):
    project({"a.txt": "alpha\n"})
    assert cause in harness.inquest("reduce", "in", "-o", "out", "--max-runs", 2, *arguments,
                                    status=2).stderr


def test_it_steps_back_from_a_drift_to_a_flaky_bug():
    project({"a.txt": "alpha\none\ntwo\nsteady\nthree\n"})
    answer = reduce(*crash_if("grep -q alpha a.txt && "
                              "{ grep -q steady a.txt || [ $((INQUEST_TRY % 5)) -lt 3 ]; }"))
    assert contents("out") == {"a.txt": "alpha\nsteady\n"}
    assert answer["drifts"] == 1 and answer["final_crashes"] == answer["final_runs"]


def test_an_unfinished_result_is_said_not_to_be_private():
    project({"a.txt": "alpha payroll\n" * 3})
    text = harness.inquest("reduce", "in", "-o", "out", "--anonymize", "--max-runs", 3,
                           *crash_if("grep -q alpha a.txt")).stdout
    assert "NOT YET PRIVATE" in text.splitlines()[0]
    answer = reduce("--anonymize", "--resume", *crash_if("grep -q alpha a.txt"))
    assert "not_yet_private" not in answer
