"""`check --link`: the culprit among the inputs of a real build."""

from pathlib import Path

import pytest

from checking import (SOURCES, cc, check, emulate, ids, marked_archive, newer_libc, only_problem,
                      said, stamped_start_files)
from harness import inquest, run

V3 = ("--cpu", "x86-64-v3", "--link", "--")


def test_the_crystal_story():
    Path("server.profile").write_text(
        "inquest-profile: 1 arch: x86_64 level: x86-64-v3 glibc: 2.36 interpreters:"
        + inquest("profile").stdout.partition("interpreters:")[2])
    result = inquest("check", "--on", "server.profile", "--link", "--", "crystal", "build",
                     SOURCES / "hello.cr", "-o", "main", "--mcpu", "x86-64", "--no-debug",
                     f"--link-flags={stamped_start_files()}", status=1)
    lines = result.stdout.splitlines()
    assert lines[:2] == [
        "main will not start on server: it is marked x86-64-v4, and the server is x86-64-v3",
        "  its code has no v4 instruction; the mark comes from crt/Scrt1.o, "
        "so -march and --mcpu cannot help"]
    assert lines[2].startswith("next: link on the server, or in a container of its distribution")
    assert "CPU ISA level is lower than required" in emulate("main", "x86-64-v3").stderr


@pytest.mark.parametrize("linker", ["bfd", "gold", "mold"])
def test_only_the_member_that_is_linked_in_is_blamed(linker):
    link = ["cc", f"-fuse-ld={linker}", "-o", "app"]
    problem = only_problem(check(*V3, *link, SOURCES / "uses.c", marked_archive()), "isa-level")
    assert problem["culprit"] == "libfast.a(twice.o)" and "unused" not in problem["detail"]
    assert emulate("app", "x86-64-v3").returncode != 0
    assert check(*V3, *link, SOURCES / "hello.c", "libfast.a")["verdict"] == "runs"
    assert emulate("app", "x86-64-v3").returncode == 0


def test_the_link_is_found_under_make_and_in_a_response_file():
    Path("sub dir").mkdir()
    Path("sub dir/options").write_text(f"'{stamped_start_files()}' {SOURCES}/hello.c -o 'my app'")
    Path("sub dir/Makefile").write_text(
        "all:\n\t-cc -lnowhere -o probe\n"
        f"\tcc {SOURCES}/hello.c -o probe && rm probe\n\tcc @options\n")
    file = check(*V3, "make", "-C", "sub dir")
    assert file["path"].endswith("sub dir/my app")
    problem = only_problem(file, "isa-level")
    assert problem["culprit"].endswith("crt/Scrt1.o") and "inferred" not in problem


def test_an_option_can_be_the_culprit():
    file = check(*V3, "cc", SOURCES / "hello.c", "-Wl,-z,x86-64-v4")
    assert only_problem(file, "isa-level")["culprit"] == "-z x86-64-v4"


@pytest.mark.parametrize("option", ["-fuse-ld=lld", "-s"])
def test_instructions_are_traced_to_their_object(option):
    cc("sum.o", "-c", "-O3", "-march=x86-64-v4", "sum.c")
    file = check(*V3, "cc", option, "sum.o", SOURCES / "twice.c")
    problem = only_problem(file, "instructions")
    assert (problem["culprit"], problem["remedy"]) == (
        "sum.o", "rebuild sum.o with -march=x86-64-v3")


def test_a_version_is_traced_to_its_source():
    file = check("--link", "--", "cc", "-nodefaultlibs", SOURCES / "twice.c",
                 SOURCES / "new_glibc.c", newer_libc())
    assert only_problem(file, "symbol-version")["culprit"].startswith("new_glibc.c")


def test_a_static_library_that_is_missing_is_told_from_one_that_is_not_installed():
    cc("lib/libtwice.so", "-shared", "-fPIC", "twice.c")
    cc("lib/libruntime.so.1", "-shared", "-fPIC", "twice.c")
    link = ["--link", "--", "cc", SOURCES / "uses.c", "-Llib", "-ltwice", "-lnowhere"]
    static, absent, runtime = check(*link, "-static", "-lruntime", "-lm")["problems"]
    assert said(static, "only-shared-library") == {"name": "twice", "wanted": "libtwice.a"}
    assert static["remedy_message"]["id"] == "link-without-static"
    assert said(absent, "link-library-absent") == {"name": "nowhere"}
    assert runtime["id"] == "development-files-missing"
    assert ids(check(*link)) == ["library-not-installed"]


def test_a_build_without_an_answer_says_why():
    for command, words in ((["true"], "ran no linker"), (["false"], "failed with status 1"),
                           (["no-such-tool"], "cannot run no-such-tool")):
        assert words in inquest("check", "--link", "--", *command, status=2).stderr


def test_the_build_leaves_what_it_would_have():
    link = ["cc", SOURCES / "uses.c", marked_archive(), "-o", "app", "-Wl,-Map=map,-z,x86-64-v4"]
    check(*V3, *link)
    assert "OUTPUT(app " in Path("map").read_text()
    checked = Path("app").read_bytes()
    run(*link)
    assert Path("app").read_bytes() == checked
