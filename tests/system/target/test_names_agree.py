"""An address has one name, whether a report's reader or the batch symbolizer finds it."""

import json
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, build, inquest, run, run_report
from naming import assert_agreement, spelled, symbolized

MERGING = ["-O2", "-ffunction-sections", "-Wl,--icf=all,--build-id"]


def go(*flags):
    run("go", "build", "-ldflags", " ".join(["-B 0x12345678", *flags]), "-o", "prog",
        PROGRAMS / "cases/main.go", env={"CGO_ENABLED": "0", "GOFLAGS": ""})
    return Path("prog").absolute()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx(compiler):
    assert_agreement(build("cases/shapes.cc", "-O2", compiler=compiler))


@pytest.mark.parametrize("flags", [[], ["-w"]], ids=["dwarf", "go-table"])
def test_go(flags):
    assert_agreement(go(*flags))


def merged(linker, has_mark):
    program = build("cases/fold.c", f"-fuse-ld={linker}", *MERGING)
    if not has_mark:
        run("objcopy", "-R", ".comment", "-R", ".note.gnu.gold-version", program)
    return program


@pytest.mark.parametrize("linker, has_mark", [("gold", True), ("gold", False), ("lld", False)])
def test_merged_functions_are_marked_where_no_caller_tells(linker, has_mark):
    names = assert_agreement(merged(linker, has_mark))
    assert any(re.fullmatch(r"set_width at \S+:[4-7] \(same code as set_height\)", name) or
               re.fullmatch(r"set_height at \S+:(9|1[0-2]) \(same code as set_width\)", name)
               for name in names)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
@pytest.mark.parametrize("has_mark", [True, False])
def test_a_log_tells_merged_functions_apart_as_run_does(linker, has_mark):
    program = merged(linker, has_mark)
    frames = run_report(program)["processes"][0]["threads"][0]["frames"][:3]
    names = symbolized(program, [int(frame["offset"], 16) for frame in frames], "ra")
    assert names == spelled(frames)
    assert [name.split()[0] for name in names] == ["set_height", "grow_rows", "main"]

    report = json.loads(Path("report.json").read_text())
    for frame in report["processes"][0]["threads"][0]["frames"][:3]:
        for key in ("function", "file", "line", "column", "args"):
            frame.pop(key, None)
    Path("bare.json").write_text(json.dumps(report))
    [process] = json.loads(inquest("show", "--json", "bare.json").stdout)["processes"]
    assert spelled(process["threads"][0]["frames"][:3]) == names


@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("drop_in", ["addr2line", "llvm-symbolizer"])
def test_a_drop_in_gives_a_merged_function_its_own_line(linker, drop_in):
    program = merged(linker, False)
    [address] = re.findall(r"(\w+) T set_width", run("nm", program).stdout)
    name, place = inquest(drop_in, "-f", "-e", program, "0x" + address).stdout.split()
    assert int(place.split(":")[1]) in {"set_width": (5, 6), "set_height": (10, 11)}[name]
