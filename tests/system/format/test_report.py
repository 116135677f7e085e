"""The report as its reader meets it."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from findings import gap_ids
from harness import (INQUEST, PROGRAMS, ROOT, build, core_report, dump_core, frame_of, functions,
                     inquest, run)


@pytest.fixture
def program():
    return build("causes/causes.c", "-w", "-pthread")


def test_the_text_leads_with_the_answer_and_shows_the_line(program):
    lines = inquest("core", dump_core(program, "null_read")).stdout.splitlines()
    assert re.sub(r"\d+", "N", lines[0]) == (
        "causes (pid N) crashed: null pointer dereference (SIGSEGV)")
    assert lines[1] == "  read of 8 bytes at 0x0: `node` is NULL"
    assert [line.split("│")[1] for line in lines if line.startswith("  >")] == [
        "     return node->key;"]
    assert any(re.fullmatch(r"  #0  key_of\(node=0x0\) +\S*causes.c:\d+", line) for line in lines)


def test_the_json_has_the_promised_fields(program):
    report = json.loads(inquest("core", "--json", dump_core(program, "null_read")).stdout)
    assert (report["format"], report["version"]) == ("inquest-report", 1)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", report["time"])
    assert report["machine"]["kernel"] == os.uname().release
    [process] = report["processes"]
    assert (process["command"], process["arch"]) == ([str(program), "null_read"], "x86_64")
    crash, [thread] = process["crash"], process["threads"]
    assert (crash["signal"], crash["address"], crash["frame"]) == ("SIGSEGV", "0x0", 0)
    assert re.fullmatch("2:[0-9a-f]{16}", crash["signature"])
    assert thread["stop_reason"] == "outermost"
    top, caller = thread["frames"][:2]
    assert (top["trust"], top["return_address"]) == ("context", False)
    assert (caller["trust"], caller["return_address"]) == ("cfi", True)
    module = process["modules"][top["module_index"]]
    assert (module["path"], module["symbols"]) == (str(program), "dwarf")
    assert module["build_id"] in run("readelf", "-n", program).stdout
    assert run("addr2line", "-fe", program, top["offset"]).stdout.startswith("key_of\n")


def test_full_adds_locals_registers_and_mappings(program):
    core = dump_core(program, "null_member")
    process = core_report(core, "--full")
    assert frame_of(process, "null_member")["locals"] == [
        {"name": "last", "value": "{key = 1, next = 0x0}"}]
    registers = {each["name"]: each["value"] for each in process["threads"][0]["registers"]}
    assert registers["rip"] == process["threads"][0]["frames"][0]["address"]
    assert {"r-x", "rw-"} < {each["access"] for each in process["mappings"]
                             if each.get("path") == str(program)}
    text = inquest("core", "--full", core).stdout
    assert "last = {key = 1, next = 0x0}" in text and registers["rsp"] in text
    assert "mappings" not in core_report(core)


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    with subprocess.Popen([INQUEST, *arguments], stdout=theirs,
                          env=os.environ | {"TERM": "xterm"} | variables):
        os.close(theirs)
        first_part = os.read(ours, 4096)
    os.close(ours)
    return first_part


def test_colour_is_for_terminals_that_want_it(program):
    core = dump_core(program, "null_read")
    assert b"\033[" in on_a_terminal("core", core)
    assert b"\033[" in on_a_terminal("core", core, NO_COLOR="")
    assert b"\033[" not in on_a_terminal("core", core, NO_COLOR="1")
    assert "\033[" not in inquest("core", core).stdout
    assert "\033[" in inquest("core", "--color", "always", core, env={"NO_COLOR": "1"}).stdout


def test_a_targets_text_never_reaches_the_terminal_as_commands():
    program = build("causes/causes.c", "-w", "-pthread", output="a\033[2Jb")
    core = dump_core(program, "hostile_text")
    text = inquest("core", "--full", core, text=False).stdout.decode()
    assert "\033" not in text and r'"\033]0;owned\a\377"' in text and r"a\x1b[2Jb" in text
    assert core_report(core)["name"] == "a\033[2Jb"


def test_identical_threads_are_grouped():
    program = build(ROOT / "bench/workloads/threads.c", "-pthread")
    core = dump_core(program, "12", "3")
    assert re.search(r"  12 other threads are in \w+, called by descend",
                     inquest("core", core).stdout)
    counts = re.findall(r"^  (\d+) threads \(", inquest("core", "--all-threads", core).stdout, re.M)
    assert counts and max(map(int, counts)) > 6
    assert len(core_report(core)["threads"]) == 13


def test_without_symbols_the_offset_and_build_id_stay(program):
    expected = core_report(first := dump_core(program, "null_read"))["threads"][0]["frames"][0]
    run("objcopy", "--only-keep-debug", program, "causes.debug")
    run("strip", program)
    process = core_report(first)
    top = process["threads"][0]["frames"][0]
    module = process["modules"][top["module_index"]]
    assert "function" not in top and top["offset"] == expected["offset"]
    assert process["crash"]["signature_basis"] == "offsets"
    assert [advice["id"] for advice in process["advice"]] == ["no-debug-info"]
    text = inquest("core", first).stdout
    assert f"causes+{top['offset']}" in text and module["build_id"] in text and " -g" in text
    assert core_report(first, "--debug-dir", ".")["threads"][0]["frames"][0] == expected


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_debug_info_costs_only_that_modules_lines(program, section):
    core = dump_core(program, "null_read")
    Path("junk").write_bytes(b"\xfe" * 4000)
    run("objcopy", "--update-section", f"{section}=junk", program)
    process = core_report(core)
    assert functions(process)[:3] == ["key_of", "null_read", "main"]
    assert "line" not in frame_of(process, "key_of")
    assert frame_of(process, "__libc_start_call_main")["line"]
    assert "debug-info-damaged" in gap_ids(process)


def test_only_source_files_are_quoted():
    Path("secret.key").write_text("hunter2\n" * 100)
    Path("liar.c").write_text(f'#line 1 "{Path.cwd()}/secret.key"\nint main() {{ *(int *)0 = 1; }}')
    text = inquest("core", dump_core(build(Path.cwd() / "liar.c", "-w"))).stdout
    assert "secret.key:1" in text and "hunter2" not in text


def test_source_that_changed_since_the_build_is_pointed_out():
    source = Path.cwd() / "causes.c"
    source.write_text((PROGRAMS / "causes/causes.c").read_text())
    program = build(source, "-w", "-pthread")
    core = dump_core(program, "null_read")
    assert core_report(core)["incomplete"] == []
    os.utime(source, (0, program.stat().st_mtime + 60))
    assert core_report(core)["incomplete"] == [
        "causes.c is newer than causes, so its lines may have moved"]


def test_a_long_stack_is_shortened_around_its_managed_frames():
    calls = "".join(f"def f{n}(x): sorted([1], key=f{n + 1})\n" for n in range(35))
    program = calls + "def f35(x): __import__('ctypes').string_at(16)\nf0(0)"
    text = inquest("core", dump_core("/usr/bin/python3", "-c", program)).stdout
    assert "more frames" in text and all(f" f{n}(x=" in text for n in range(36))


@pytest.mark.parametrize("start, length", [(38, 4), (86, 4), (30, 30), (70, 20), (30, 65)])
def test_a_long_stack_is_not_cut_across_the_edge_of_a_cycle(start, length):
    frames = [{"address": "0x1", "function": f"f{number}"} for number in range(100)]
    thread = {"id": 1, "frames": frames, "cycles": [{"start": start, "length": length, "count": 9}]}
    Path("saved.json").write_text(json.dumps({
        "format": "inquest-report", "version": 1,
        "processes": [{"pid": 1, "crash": {"kind": "abort"}, "threads": [thread]}]}))
    text = inquest("show", "saved.json").stdout
    box = re.search("┌ repeated 9 times\n(.*)└", text, re.S)[1]
    shown = [int(number) for number in re.findall(r" f(\d+)", box)]
    assert (shown[0], shown[-1]) == (start, start + length - 1)
    assert len(shown) + sum(map(int, re.findall(r"│ … (\d+) more", box))) == length
    assert len(re.findall(r" f\d+", text)) + sum(map(int, re.findall(r"(\d+) more", text))) == 100
