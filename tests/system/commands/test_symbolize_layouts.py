"""`inquest symbolize` on the traces of glog, Abseil, Chromium, Android and Go, and on others."""

import random
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, build, inquest, run
from logs import CHAIN, UNVERIFIED, chain_in, counts, symbolize


def stripped(program):
    run("strip", program, "-o", "release")
    return "./release"


def printed(layout, *flags):
    """The program, and the stack of its fault in that layout."""
    program = build("logs/layouts.c", "-O1", "-w", "-U_FORTIFY_SOURCE", *flags)
    fields = {"n": "%1$d", "address": "%2$lx", "wide": "%2$016lx", "file": "%3$s",
              "offset": "%4$lx", "before": "%5$lx"}
    return program, run(program, layout.format(**fields)).stdout


def test_glog():
    program = build("logs/glog.cc", "-O1", "-lglog", compiler="g++")
    for copy in (stripped(program), program):
        log = run(copy, status=-11).stderr
        assert chain_in(symbolize(log, "--exe", program)[0]) == CHAIN
    names, notes = symbolize(log)
    assert not names and counts(notes)[0] == 0 and "cannot be placed without --exe" in notes

    names, notes = symbolize(run("./release", "fail", status=-6).stderr, "--exe", program)
    assert f"check at {PROGRAMS}/logs/glog.cc:8" in names
    assert any(name.startswith("__libc_start_call_main at ") for name in names)


def test_abseil_and_a_single_frame_by_its_label():
    libraries = run("pkg-config", "--libs", "absl_failure_signal_handler").stdout.split()
    program = build("logs/abseil.cc", "-O1", *libraries, compiler="g++")
    for copy in (stripped(program), program):
        log = run(copy, status=-11).stderr
        assert chain_in(symbolize(log, "--exe", program)[0]) == CHAIN[:1] + CHAIN
    [pc] = re.findall("PC: @.*\n", log)
    assert symbolize(pc, "--exe", program)[0] == CHAIN[:1]
    assert symbolize(pc.replace("count_rows", "run_task"), "--exe", program)[0] == []


def test_a_trace_by_frame_pointers_skips_the_faulting_frame():
    program, log = printed("    @     0x{address}         32  (unknown)\n")
    handler, kernel, fault, *callers = log.splitlines(keepends=True)
    pc = "PC: " + fault.lstrip().replace(" 32 ", "(unknown)")
    names, _ = symbolize("".join([pc, handler, kernel, *callers]), "--exe", program)
    assert "<signal handler called>" in names and chain_in(names) == CHAIN


@pytest.mark.parametrize("layout", [
    "#{n} 0x{address} <unknown>\n",
    "#{n} 0x{address} ({file}+0x{before})\n",
    "redis-server *:6379(+0x{offset})[0x{address}]\n",
    "redis-rdb-bgsave 127.0.0.1:7000 [cluster](+0x{offset})[0x{address}]\n",
    "??:0(??)[0x{address}]\n",
    " {n}: (()+0x{offset}) [0x{address}]\n",
], ids="chromium chromium-offsets redis redis-child mariadb old-ceph".split())
def test_known_layouts(layout):
    program, log = printed(layout)
    names, notes = symbolize(log, "--exe", program)
    assert chain_in(names) == CHAIN and counts(notes) == (len(names), log.count("\n"))


def test_a_title_is_no_part_of_a_programs_name():
    _, log = printed("{file} unixsocket:/run/r.sock(+0x{offset})[0x{address}]\n")
    assert chain_in(symbolize(log)[0]) == CHAIN


def test_cephs_frames_without_an_address_come_between_the_signal_and_a_call():
    _, log = printed(" {n}: {file}(+0x{offset}) [0x{address}]\n")
    lines = log.splitlines(keepends=True)
    lines[2] = " 2: count_rows()\n"
    assert chain_in(symbolize("".join(lines))[0]) == CHAIN[1:]


@pytest.mark.parametrize("layout", [
    " {n}# 0x{wide} in somewhere\n",
    "  {n}:     0x{address} - <unknown>\n          at nowhere\n",
    "    @ {wide} (not known)\n",
    "level {n}: sp = 7ffd12345678, ip = {wide}\n",
    '{{"frame": {n}, "pc": "0x{address}"}}\n',
], ids="boost rust folly two-columns json".split())
@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_an_unknown_layout_is_tried_by_its_addresses(layout, flags):
    program, log = printed(layout, flags)
    log = f"buffer at 0x55d000001230\n\n\n\n{log}done\n"
    names, notes = symbolize(log, "--exe", program)
    assert chain_in(names) == CHAIN and counts(notes)[0] == len(names)
    named = inquest("symbolize", "--exe", program, input=log).stdout
    assert inquest("symbolize", "--exe", program, input=named).stdout == named
    names, notes = symbolize(log)
    assert not names and "named no frames" in notes and "--exe" in notes
    assert all("libc" in name or "signal" in name
               for name in symbolize(log, "--exe", "/usr/bin/perl")[0])


def test_a_trace_on_one_line():
    program, log = printed(" 0x{address}")
    [listed], _ = symbolize(f"Backtrace:{log}\n", "--exe", program)
    assert listed.split("; ")[2:6] == CHAIN and listed.count("; ") + 1 == log.count("0x")


def test_addresses_of_data_get_no_names_and_hide_no_trace():
    program, trace = printed("{n}> 0x{address}\n")
    base, seeded = int(trace.split()[1], 16) & ~0xffff, random.Random(1)

    def noise(step, runs):
        return "".join("".join(f"freed {base + seeded.randrange(0, 1 << 30, step):#x}\n"
                               for _ in range(6)) + "\n" * 3 for _ in range(runs))

    names, notes = symbolize(noise(16, 2000) + noise(1, 50) + trace, "--exe", program)
    assert names == symbolize(trace, "--exe", program)[0] and "not tried" not in notes
    names, notes = symbolize(noise(1, 500), "--exe", program)
    assert not names and "named no frames" in notes and "not tried" in notes


def test_android():
    library = build("logs/redis_module.c", "-O1", "-shared", "-fPIC", output="libapp.so")
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)

    def listing(function):
        return run("objdump", "-d", "--no-show-raw-insn", f"--disassemble={function}",
                   library).stdout

    pcs = [int(re.search(r"(\w+) <count_rows>:", listing("count_rows"))[1], 16)] + [
        int(re.search(r"\tcall .*\n +(\w+):", listing(name))[1], 16) - 1
        for name in ("load_tablet", "run_task", "dispatch")]

    def tombstone(where):
        return "".join(f"03-05 10:11:12.345  41  41 F DEBUG   :    #{n:02} pc {pc:016x}  {where}\n"
                       for n, pc in enumerate(pcs))

    folder = "/data/app/~~AA==/org.example-BB=="
    for where in (f"{folder}/lib/x86_64/libapp.so", f"{folder}/base.apk!libapp.so (offset 0x1000)"):
        assert symbolize(tombstone(where), "--exe", library)[0] == CHAIN
    sure = tombstone(f"{folder}/base.apk (offset 0x1000) (f(int)+4) (BuildId: {build_id})")
    assert symbolize(sure.replace(" pc ", " pc 0x"), "--exe", library)[0] == CHAIN
    assert UNVERIFIED not in inquest("symbolize", "--exe", library, input=sure).stdout

    others = ("#00 pc 0000000000027249  /apex/com.android.runtime/lib64/bionic/libc.so\n"
              f"#01 pc {pcs[1]:016x}  {folder}/libapp.so (BuildId: 00ff)\n"
              "#02 pc 0000000000001234  <anonymous:7f0000000000>\n")
    names, notes = symbolize(others, "--exe", library, "--exe", "/usr/bin/perl")
    assert not names and notes.endswith(
        "named 0 of 3 frames; 1 in a file that is not here (libc.so); "
        "1 from another build (libapp.so); 1 in no file\n")


def test_go():
    program = Path("player").absolute()
    run("go", "build", "-buildvcs=false", "-o", program, ".", cwd=PROGRAMS / "logs/cgo")
    log = run(program, status=2).stderr
    [name], notes = symbolize(log, "--exe", program)
    assert re.fullmatch(r"frame_width at .*/frame\.c:8", name) and "named in the log" in notes
    [signal] = re.findall(r"(?m)^.*\b(?:PC|addr=0x8 pc)=.*\n", log)
    assert symbolize(signal, "--exe", program)[0] == [name]


def test_frames_that_have_their_lines_are_counted_and_left_alone():
    program = build("logs/printer.c", "-fsanitize=address")
    names, notes = symbolize(run(program, status=None).stderr)
    assert "named in the log already" in notes and not any("printer.c" in name for name in names)
    log = ("#1  0x0000555555555151 in f (n=1) at a.c:3\n #2 0x000055d000001151 f() /a.cpp:3:9\n"
           "#3 0x55d000001151 f() [../../a.cc:3:9]\n")
    assert symbolize(log) == ([], "inquest: named 0 of 3 frames; 3 named in the log already\n")
