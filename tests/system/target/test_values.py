"""Containers are shown by their contents, which are those that the debuggers' own printers give."""

import json
import re

import pytest

import libinquest
from harness import PROGRAMS, arguments, build, dump_core, frame_of, run, run_report
from libcxx import libcxx_flags
from runtimes import check_survives_damage
from values import (CXX, RUST, assert_go_values, assert_holds, assert_values, gdb_leaves,
                    leaves, lldb_leaves, members, printed)


def from_the_handler(program, function, status):
    run(program, status=status, env=libinquest.PRELOAD | {
        "INQUEST_FORMAT": "json", "INQUEST_OUTPUT": "report", "INQUEST_FULL": "1"})
    [process] = json.load(open("report"))["processes"]
    return members(frame_of(process, function)["args"][0])


def assert_agreement(shown, theirs, shown_otherwise, least=45):
    """Of the members that the debugger can show, all agree but those that it shows otherwise."""
    compared = [name for name in theirs if not re.search(shown_otherwise, name)]
    assert {name: leaves(shown[name]) for name in compared} == {
        name: theirs[name] for name in compared}
    assert len(compared) >= least


# They give these as raw members, with counts among the values, or without a dynamic type. lldb 19
# also misreads a deque and a list's over-aligned elements.
NOT_BY_EITHER = "function|lambda|mutex|^dynamic|_end$|expired|^frames"
NOT_BY_GDB = NOT_BY_EITHER + "|hash_iterator"
NOT_BY_LLDB = NOT_BY_EITHER + "|deque|^stack|^queue|aligned_list|empty_.*_ptr|atomic_pointer"
NOT_BY_RUST_GDB = "boxed_text|rc$|shared|weak|ref_cell|mutex|lock|colour|shape|^path$|c_string"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), ("g++", "-O2 -D_GLIBCXX_USE_CXX11_ABI=0"),
    ("clang++-19", "-O0"), ("clang++-19", "-O2")])
def test_libstdcxx(compiler, flags):
    program = build("values/containers.cc", "-std=c++20", *flags.split(), compiler=compiler)
    core = dump_core(program)
    shown = members(printed(core, "all")["all"])
    assert_holds(shown, CXX)
    assert_holds(from_the_handler(program, "crash", -11), CXX)
    assert_agreement(shown, gdb_leaves(program, core), NOT_BY_GDB)
    check_survives_damage(core, 5, "--full", "--print", "all")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_libcxx(level):
    program = build("values/containers.cc", "-std=c++20", level, *libcxx_flags(),
                    compiler="clang++-19")
    core = dump_core(program)
    shown = members(printed(core, "all")["all"])
    assert_holds(shown, CXX)
    assert_holds(from_the_handler(program, "crash", -11), CXX)
    assert_agreement(shown, lldb_leaves(program, core), NOT_BY_LLDB)
    check_survives_damage(core, 5, "--full", "--print", "all")


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(level):
    program = build("values/containers.rs", "--edition=2021", f"-Copt-level={level}",
                    compiler="rustc")
    core = dump_core(program)
    shown = members(printed(core, "all")["all"])
    assert_holds(shown, RUST)
    assert_agreement(shown, gdb_leaves(program, core, "rust-gdb"), NOT_BY_RUST_GDB, least=35)
    assert_values(core, {
        "locked": "1 (locked)", "large[4999]": "24990001", "all.hash_map[\"y\"]": "2",
        "all.tuple.1": '"two"', "all.failed.0": '"declined"', "all.moved.to.x": "7",
        "all.deque[0] + all.arc.y": "5", "all.shape.y": "3", "*all.some": '"WELCOME"',
        "CRASHES": "4", "all.none.0": "print-empty"})
    assert printed(core, "large")["large"]["size"] == 5000
    check_survives_damage(core, 5, "--full", "--print", "all")


def test_go(tmp_path):
    run("go", "build", "-o", "containers", PROGRAMS / "values/containers.go",
        env={"GOCACHE": str(tmp_path / "cache")})
    assert_go_values(dump_core("./containers"))


def test_crystal(tmp_path):
    run("crystal", "build", "--debug", PROGRAMS / "values/containers.cr", "-o", "containers",
        env={"CRYSTAL_CACHE_DIR": str(tmp_path)})
    [process] = run_report("./containers", options=["--print", "*all"])["processes"]
    assert members(process["printed"][0]) == {
        "array": "[10, 20, 30]", "shifted": "[2, 3]", "empty": "[]", "strings": '["a", "b"]',
        "items": '[A -> {name = "pen", quantity = 2}]', "hash": '{"a": 1, "c": 3}', "set": "{4, 5}",
        "tuple": '(1, "two")', "bytes": "[1, 2]", "point": "{x = 1, y = 2}", "number": "7",
        "word": '"seven"', "nothing": "nil", "something": "8", "no_text": "nil", "text": '"text"',
        "item": 'A -> {name = "ink", quantity = 1}',
        "undecided": "one of {Float64 = 9.8813129168249309e-324, Int32 = 2}"}
    given = arguments(frame_of(process, "crash"))
    assert (given["point"], given["either"]) == ("{x = 3, y = 4}", "5")
