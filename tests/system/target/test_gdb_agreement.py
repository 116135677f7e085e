"""On real programs, really crashed, the frames, lines and arguments are gdb's."""

import json
import re
from pathlib import Path

import pytest

from harness import arguments, build, core_report, dump_core, frame_of, run

GDB_SCRIPT = Path(__file__).parents[1] / "helpers/gdb_frames.py"


def gdb_frames(program, core):
    output = run("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-x", GDB_SCRIPT, program,
                 core).stdout
    return json.loads(output.split("FRAMES ", 1)[1])


def plain(name):
    """gdb keeps glibc's prefix, the optimiser's suffix and some parameter lists."""
    name = re.sub(r"^__GI_|( const)?( \[clone .*)?$|\.(cold|part|isra|constprop).*", "", name or "")
    name = name.replace(" (", "(")  # in a function's type, as not every gdb has it
    if not name.endswith(")") or name.endswith("operator()"):
        return name
    return next(name[:i] for i in range(len(name) - 1, -1, -1)
                if name[i:].count("(") == name[i:].count(")"))


def llvm_line(process, frame):
    answer = run("llvm-symbolizer-19", "--output-style=JSON", "--obj",
                 process["modules"][frame["module_index"]]["path"],
                 hex(int(frame["offset"], 16) - frame["return_address"])).stdout
    innermost = json.loads(answer)[0]["Symbol"][0]
    return {"file": innermost["FileName"], "line": innermost["Line"]}


def as_gdb_would_list(ours, theirs):
    """gdb finds fewer tail callers under LTO, and shows only the innermost inlined call of one."""
    tail_calls = {frame["address"] for frame in ours if frame["trust"] == "call-site"}
    missed = tail_calls - {frame["address"] for frame in theirs}
    return [frame for before, frame in zip([{}] + ours, ours) if frame["address"] not in missed
            and not (frame["address"] in tail_calls and before.get("inlined"))]


def compare(program, core, least_frames, least_values, stale_registers=False):
    """Optimised by Clang, a variable may be said to be in a register that a call has reused. gdb
    prints what is there, and we print nothing."""
    process = core_report(core)
    thread = process["threads"][0]
    theirs = gdb_frames(program, core)
    native = [frame for frame in thread["frames"] if "runtime" not in frame]
    ours = as_gdb_would_list(native, theirs)
    assert not thread["cycles"]

    def place(frame):
        return (frame["address"], plain(frame.get("function")),
                Path(frame.get("file") or "").name, frame.get("line"))

    # Of several line-table rows at one address gdb may keep one of another file. LLVM decides.
    for our, their in zip(ours, theirs):
        if place(our)[:2] == place(their)[:2] and place(our)[2] != place(their)[2]:
            their.update(llvm_line(process, our))
    assert [place(frame) for frame in ours] == [place(frame) for frame in theirs]
    assert len(ours) >= least_frames

    same, different = 0, []
    for at, (our, their) in enumerate(zip(ours, theirs)):
        outermost = next(i for i in range(at, len(ours)) if not ours[i]["inlined"])
        for name, value in arguments(our).items():
            expected = their["args"].get(name)
            expected = expected and re.sub(r"^(0x\w+ <\w+)\(.*\)>$", r"\1>", expected)
            # gdb reads some inlined arguments from a register that a call has since reused; its
            # own value for an enclosing function's argument shows that up.
            passed_on = value and any(value == caller["args"].get(name)
                                      for caller in theirs[at + 1:outermost + 1])
            if expected is not None and value == expected:
                same += 1
            elif not (expected is None or passed_on or is_shown_otherwise(value, expected)
                      or value is None and stale_registers):
                different.append((our["function"], name, value, expected))
    assert not different
    assert same >= least_values
    return process


def is_shown_otherwise(ours, theirs):
    """C++ objects, whose contents test_values.py holds to gdb's printers, and pointers that never
    existed."""
    if ours is None:
        return "<synthetic pointer>" in theirs or theirs.startswith("{<No data")
    return theirs == "<unavailable>" or theirs.startswith(("{", "@")) and (
        "{...}" in ours or "lambda at" in ours or "<" in theirs or "_M_" in theirs)


PYTHON = """
import ctypes, functools, json
class Box:
    def __repr__(self):
        return str(ctypes.string_at(16))
sorted([1, 2], key=functools.partial(lambda a, b: json.dumps([Box()], default=repr), 0))
"""
PERL = "sub f { unpack 'p', pack 'Q', 16 } my @a = sort { f() } 1, 2"


@pytest.mark.parametrize("program", ["/usr/bin/python3", "/usr/bin/python3-dbg"])
def test_python(program):
    compare(program, dump_core(program, "-c", PYTHON), least_frames=30, least_values=40)


def test_perl():
    program = "/usr/bin/debugperl"
    compare(program, dump_core(program, "-e", PERL), least_frames=10, least_values=20)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cpp_in_libstdcxx(compiler, level):
    program = build("oracle/library.cc", level, compiler=compiler)
    core = dump_core(program, env={"LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu/debug"})
    compare(program, core, least_frames=10, least_values=10,
            stale_registers="clang" in compiler and level == "-O2")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -gdwarf-2", "-O2 -gdwarf-4"])
def test_every_kind_of_value(compiler, flags):
    program = build("oracle/values.c", *flags.split(), compiler=compiler)
    process = compare(program, dump_core(program), least_frames=5, least_values=10,
                      stale_registers="clang" in compiler and "-O2" in flags)
    if "-O0" in flags:
        assert arguments(frame_of(process, "records"))["packet"] == (
            "{kind = 5, delta = -3, at = {x = 7, y = 8}, levels = {1, 2, 3}, "
            "either = {real = 1.5, bits = 1069547520}}")
        assert arguments(frame_of(process, "scalars")) == {
            "letter": "97 'a'", "byte": "200 '\\310'", "truth": "true", "colour": "BLUE",
            "unnamed": "7", "rights": "(READ | RUN)", "least": str(-2**63), "most": str(2**64 - 1),
            "wide": str(2**100)}
