"""Marks and instructions, each verdict held against an emulated processor."""

import re
from pathlib import Path

import pytest

from checking import (SOURCES, cc, check, emulate, held_to_truth, ids, marked_archive,
                      message_ids, only_problem, said, stamped_start_files)
from harness import inquest, run, run_report


@pytest.mark.parametrize("option, verdict", [
    ("-fuse-ld=bfd", "fails"), ("-fuse-ld=gold", "fails"), ("-fuse-ld=mold", "fails"),
    ("-fuse-ld=lld", "runs"), ("-static", "runs"), ("-static-pie", "runs")])
def test_a_mark_counts_where_the_loader_reads_it(option, verdict):
    cc("app", stamped_start_files(), option, "-Wl,-z,x86-64-v4" if "pie" in option else "-O0",
       "hello.c")
    file = held_to_truth("app", "x86-64-v3", verdict)
    if verdict == "fails":
        assert said(only_problem(file, "isa-level"), "code-below-mark") == {
            "verb": "has", "level": 4}
        assert file["needs"]["level"] == "x86-64-v4"
        assert check("--cpu", "x86-64-v3", "--glibc", "2.34", "app")["verdict"] == "fails"
        assert "isa-level" not in ids(check("--cpu", "x86-64-v3", "--glibc", "2.31", "app"))


def test_without_a_link_the_start_file_is_an_inference_and_the_remedy_works():
    option = stamped_start_files()
    cc("app", option, "hello.c")
    problem = only_problem(check("--cpu", "znver3", "app", env={"CC": f"gcc {option}"}),
                           "isa-level")
    assert problem["culprit"].endswith("crt/Scrt1.o") and problem["inferred"]
    assert "culprit-inferred" in message_ids(problem)
    assert only_problem(check("--cpu", "znver3", "app"), "isa-level")["culprit"] == "app"
    run("sh", "-c", problem["remedy"].partition("drop the mark: ")[2])
    held_to_truth("app", "x86-64-v3", "runs")


def test_the_mark_of_a_library_counts_unless_hwcaps_passes_it_over():
    marked_archive()
    cc("lib/libfast.so", "-shared", "twice.o")
    cc("app", "uses.c", "-Llib", "-lfast", "-Wl,-rpath,$ORIGIN/lib")
    problem = only_problem(held_to_truth("app", "x86-64-v3", "fails"), "isa-level")
    assert problem["culprit"].endswith("/lib/libfast.so")

    cc("lib/glibc-hwcaps/x86-64-v4/libfast.so", "-shared", "twice.o")
    cc("lib/libfast.so", "-shared", "-fPIC", "twice.c")
    held_to_truth("app", "x86-64-v3", "runs")
    cc("lib/glibc-hwcaps/x86-64-v3/libfast.so", "-shared", "twice.o")
    held_to_truth("app", "x86-64-v3", "fails")
    held_to_truth("app", "x86-64-v2", "runs")


@pytest.mark.parametrize("flags", [
    "sum.c", "sum.c -static", "sum.c -DCLONES", "sum.c -DSUPPORTS", "sum.c -DIFUNC",
    "sum.c -DSUPPORTS -static -s", "sum.c -DCLONES -no-pie -s", "choose.c -DGLOBAL -s",
    "choose.c -DPOINTER -no-pie", "choose.c -DCONTEXT -g", "choose.c"])
def test_code_that_is_chosen_at_run_time_is_no_problem(flags):
    cc("app", "-O3", *flags.split())
    assert held_to_truth("app", "x86-64", "runs")["needs"]["level"] == "x86-64"


@pytest.mark.parametrize("flags, function", [
    ("sum.c -march=x86-64-v4", "squares"), ("sum.c -march=x86-64-v4 -static", "squares"),
    ("sum.c -march=x86-64-v4 -static -s", "0x"),
    ("sum.c -march=x86-64-v4 -s -fno-asynchronous-unwind-tables", "0x"),
    ("sum.c -march=x86-64-v3", "squares"), ("sum.c -march=x86-64-v3 -DSUPPORTS", "main"),
    ("choose.c -DUNGUARDED", "wide")])
def test_instructions_that_the_target_lacks(flags, function):
    cc("app", "-O3", *flags.split())
    v4 = "v4" in flags
    file = held_to_truth("app", "x86-64-v3" if v4 else "x86-64-v2", "fails")
    assert any(name.startswith(function) for name in only_problem(file, "instructions")["symbols"])
    assert file["needs"]["level"] == ("x86-64-v4" if v4 else "x86-64-v3")
    if not v4:
        held_to_truth("app", "x86-64-v3", "runs")


def test_debug_info_names_the_option():
    cc("app", "-O3", "-g", "-march=skylake-avx512", "-static", "sum.c")
    problem = only_problem(check("--cpu", "znver3", "app"), "instructions")
    assert said(problem, "compiled-with-flags") == {"source": str(SOURCES / "sum.c"),
                                                    "flags": "-march=skylake-avx512"}


def test_instructions_in_a_library():
    cc("libsum.so", "-O3", "-march=x86-64-v3", "-shared", "-fPIC", "sum.c")
    cc("app", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN")
    problem = only_problem(held_to_truth("app", "x86-64-v2", "fails"), "instructions")
    assert problem["file"].endswith("/libsum.so")


def test_what_cannot_be_seen_is_unsure():
    cc("app", "-O3", "-s", "-DCONTEXT", "choose.c")
    cc("libvariant.so", "-O3", "-shared", "-fPIC", "-Dwide=sum_avx2", "-Dmain=unused", "choose.c")
    for file in ("app", "libvariant.so"):
        assert only_problem(check("--cpu", "x86-64", file), "instructions")["verdict"] == "unsure"


def test_lzcnt_goes_wrong_without_a_signal():
    cc("app", "-O2", "-mlzcnt", "lz.c")
    assert [emulate("app", level).stdout for level in ("x86-64-v2", "x86-64-v3")] == ["0\n", "31\n"]
    only_problem(check("--cpu", "x86-64-v2", "app"), "wrong-results")
    assert check("--cpu", "x86-64-v3", "app")["verdict"] == "runs"


def test_go_goes_by_its_build_info():
    for level in (1, 3):
        run("go", "build", "-o", f"v{level}", SOURCES / "hello.go",
            env={"GOAMD64": f"v{level}", "GOCACHE": str(Path("cache").absolute())})
    held_to_truth("v1", "x86-64", "runs")
    held_to_truth("v3", "x86-64-v3", "runs")
    assert "GOAMD64=v3" in only_problem(held_to_truth("v3", "x86-64-v2", "fails"),
                                        "go-level")["detail"]


def test_rust():
    run("rustc", "-O", SOURCES / "hello.rs", "-o", "plain")
    run("rustc", "-O", "-Ctarget-cpu=x86-64-v4", SOURCES / "hello.rs", "-o", "wide")
    held_to_truth("plain", "x86-64", "runs")
    problem = only_problem(held_to_truth("wide", "x86-64-v3", "fails"), "instructions")
    assert "hello::main" in problem["detail"] and "target-cpu=x86-64-v3" in problem["remedy"]


def test_objects_archives_and_folders():
    marked_archive()
    cc("out/sum.o", "-c", "-O3", "-march=x86-64-v3", "sum.c")
    cc("out/deeper/clones.o", "-c", "-O3", "-DCLONES", "sum.c")
    Path("out/notes.txt").write_text("not a binary")
    run("ar", "rcT", "thin.a", "out/sum.o")
    culprits = [problem["culprit"] for problem in check("--cpu", "v3", "libfast.a")["problems"]]
    assert culprits == ["libfast.a(twice.o)", "libfast.a(unused.o)"]
    assert only_problem(check("--cpu", "v2", "thin.a"),
                        "instructions")["culprit"] == "thin.a(out/sum.o)"
    text = inquest("check", "--cpu", "x86-64-v2", "out", status=1).stdout
    assert "out/sum.o will not run" in text and "out/deeper/clones.o will run" in text
    assert "2 files on x86-64-v2: 1 will run, 1 will not" in text


def test_a_near_miss_gets_a_suggestion():
    assert "did you mean znver3?" in inquest("check", "--cpu", "zenver3", "/bin/sh",
                                             status=2).stderr


def test_each_of_the_compilers_processors_has_what_the_compiler_uses():
    instructions = {"AVX2": "vpaddd %ymm0,%ymm0,%ymm0", "AVX512F": "vpaddd %zmm0,%zmm0,%zmm0",
                    "AVX": "vzeroupper", "SSE4_2": "crc32 %eax,%eax", "SSSE3": "pshufb %xmm0,%xmm0",
                    "BMI2": "bzhi %eax,%eax,%eax", "FMA4": "vfmaddps %xmm0,%xmm0,%xmm0,%xmm0",
                    "AVX512VNNI": "vpdpbusd %zmm0,%zmm0,%zmm0", "MOVBE": "movbe (%rax),%eax"}
    Path("all.s").write_text("\n".join(instructions.values()) + "\n")
    run("as", "all.s", "-o", "all.o")
    listing = run("gcc", "-march=?", "-E", "-xc", "/dev/null", status=1, env={"LC_ALL": "C"}).stderr
    names = re.search(r"switch are: ([^;\n]*)", listing)[1].split()
    assert len(names) > 50
    for name in set(names) - {"native"}:
        macros = run("gcc", f"-march={name}", "-dM", "-E", "-xc", "/dev/null").stdout
        lacking = {re.sub(r"[- ]", "", extension).replace(".", "_")
                   for problem in check("--cpu", name, "all.o")["problems"]
                   for extension in problem["extensions"]}
        assert lacking == {each for each in instructions if f"__{each}__ " not in macros}, name


def test_run_explains_an_illegal_instruction():
    cc("app", "-O2", "exotic.c")
    [process] = run_report("./app")["processes"]
    assert process["crash"]["kind"] == "illegal-instruction"
    [advice] = [advice for advice in process["advice"] if advice["id"] == "instructions"]
    assert said(advice, "uses-lacking-extensions")["file"] == "app"
    assert {"target-is-host", "march-option"} <= set(message_ids(advice))
    assert said(said(process["crash"], "instructions-are-in"), "listed-symbol")["name"] == "exotic"


def test_an_object_of_bytecode_is_not_said_to_run():
    cc("slim.o", "-c", "-O3", "-march=x86-64-v3", "-flto", "sum.c")
    only_problem(check("--cpu", "x86-64", "slim.o"), "not-examined")
    cc("fat.o", "-c", "-O3", "-march=x86-64-v3", "-flto", "-ffat-lto-objects", "sum.c")
    only_problem(check("--cpu", "x86-64", "fat.o"), "instructions")
