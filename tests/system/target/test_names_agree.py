"""An address has one name, whether a report's reader or the batch symbolizer finds it."""

import json
import random
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, build, inquest, run, run_report

BASE = 1 << 40
MERGING = ["-O2", "-ffunction-sections", "-Wl,--icf=all,--build-id"]


def symbolized(program, addresses, kind="pc", options=()):
    log = f"{{{{{{module:0:{program}:elf:}}}}}}\n{{{{{{mmap:{BASE:#x}:{BASE:#x}:load:0:rx:0x0}}}}}}\n"
    log += "".join(f"{{{{{{bt:{i}:{BASE + address:#x}:{kind if i else 'pc'}}}}}}}\n"
                   for i, address in enumerate(addresses))
    lines = inquest("symbolize", *options, input=log).stdout.splitlines()[2:]
    return [line.partition("  => ")[2].removesuffix(" (unverified build)") for line in lines]


def spelled(frames):
    """A report's frames as `symbolize` spells them, one text for each machine frame."""
    text = ""
    for frame in frames:
        text += frame.get("function", "")
        text += f" at {frame['file']}:{frame['line']}" if frame.get("line") else ""
        text += f" (same code as {frame['merged_with']})" if "merged_with" in frame else ""
        text += ", inlined in " if frame.get("inlined") else "\n"
    return text.splitlines()


def shown(program, addresses):
    """What `show` makes of a report whose frames have only these addresses."""
    report = run_report("sh", "-c", "kill -SEGV $$")
    [process] = report["processes"]
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    process["modules"] = [process["modules"][0] | {
        "path": str(program), "build_id": build_id, "symbols": "none"}]
    process["threads"][0]["frames"] = [
        {"address": hex(BASE + address), "offset": hex(address), "module": str(program),
         "module_index": 0, "trust": "context"} for address in addresses]
    Path("bare.json").write_text(json.dumps(report))
    [process] = json.loads(inquest("show", "--json", "bare.json").stdout)["processes"]
    return spelled(process["threads"][0]["frames"])


def go(*flags):
    run("go", "build", "-ldflags", " ".join(["-B 0x12345678", *flags]), "-o", "prog",
        PROGRAMS / "cases/main.go", env={"CGO_ENABLED": "0", "GOFLAGS": ""})
    return Path("prog").absolute()


def assert_agreement(program):
    listing = re.findall(r"(?m)^(\w+) (\w+) [TtW] ", run("nm", "-S", program).stdout)
    chance = random.Random(1)
    addresses = [int(start, 16) + chance.randrange(int(size, 16))
                 for start, size in chance.choices(listing, k=400)]
    addresses = list(dict.fromkeys(addresses))
    expected = shown(program, addresses)
    assert sum(" at " in name for name in expected) > len(addresses) / 3
    assert symbolized(program, addresses, options=["--no-cache"]) == expected
    if ".debug_info" in run("readelf", "-SW", program).stdout:
        inquest("index", program)
        assert symbolized(program, addresses) == expected
    return expected


@pytest.mark.parametrize("compiler", ["g++", "clang++-14"])
def test_cxx(compiler):
    assert_agreement(build("cases/shapes.cc", "-O2", compiler=compiler))


@pytest.mark.parametrize("flags", [[], ["-w"]], ids=["dwarf", "go-table"])
def test_go(flags):
    assert_agreement(go(*flags))


def test_merged_functions_are_marked_where_no_caller_tells():
    names = assert_agreement(build("cases/fold.c", "-fuse-ld=gold", *MERGING))
    assert any(re.fullmatch(r"set_width at \S+:[4-7] \(same code as set_height\)", name) or
               re.fullmatch(r"set_height at \S+:(9|1[0-2]) \(same code as set_width\)", name)
               for name in names)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_a_log_tells_merged_functions_apart_as_run_does(linker):
    program = build("cases/fold.c", f"-fuse-ld={linker}", *MERGING)
    frames = run_report(program)["processes"][0]["threads"][0]["frames"][:3]
    names = symbolized(program, [int(frame["offset"], 16) for frame in frames], "ra")
    assert names == spelled(frames)
    assert [name.split()[0] for name in names] == ["set_height", "grow_rows", "main"]
