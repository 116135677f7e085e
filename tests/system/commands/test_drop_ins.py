"""build/compat's addr2line and llvm-symbolizer, against the real tools and their real clients."""

import contextlib
import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import DEBIAN_PATH, PROGRAMS, build, run
from symbolizers import (ADDR2LINE, LIBC, LLVM_SYMBOLIZER, answers, build_shapes, symbols,
                         text_addresses)

ORACLE = "llvm-symbolizer-19"
TOTAL_AREA = "_Z10total_areaPK5Shapei"


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build_shapes(output=tmp_path_factory.mktemp("shapes") / "shapes")


@pytest.fixture(scope="module")
def pprof(tmp_path_factory):
    """Google's own. The copy behind `go tool pprof` reads binaries itself, and starts no tool."""
    folder = tmp_path_factory.mktemp("pprof")
    env = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(folder / "cache"),
           "GOFLAGS": "", "PATH": DEBIAN_PATH}
    run("go", "build", "-gcflags=-N -l", "-o", folder / "pprof", "github.com/google/pprof", env=env)
    return folder / "pprof"


def positions(text):
    """Each answer's files, lines and columns. Where no line is known, LLVM guesses a file."""
    return [[re.sub(r".*:0:0$", "", line) for line in answer.split("\n")[1::2]]
            for answer in text.split("\n\n")]


def line_of(marker):
    lines = (PROGRAMS / "symbolizer/spin.c").read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(marker))


@contextlib.contextmanager
def conversation(*command):
    """Gives a function that sends a request, and reads so many lines of reply."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as tool:
        def ask(request, lines):
            print(request, file=tool.stdin, flush=True)
            return [tool.stdout.readline().rstrip("\n") for _ in range(lines)]
        yield ask
    assert tool.returncode == 0


@pytest.mark.parametrize("compiler, flags", [
    ("g++", []), ("g++", ["-gdwarf-4", "-gz"]), ("g++", ["-flto"]), ("g++", ["-gdwarf64"]),
    ("g++", ["-Wl,--compress-debug-sections=zstd"]), ("clang++", []),
    ("clang++", ["-gsplit-dwarf"]), ("clang++", ["-ffunction-sections", "-Wl,--gc-sections"]),
])
def test_every_address_is_named_as_llvm_names_it(compiler, flags):
    program = build_shapes(*flags, compiler=compiler)
    addresses = text_addresses(program)
    own = answers(program, addresses, "--no-demangle")
    expected = answers(program, addresses, "--no-demangle", tool=ORACLE)
    assert positions(own) == positions(expected)
    assert "_Z7productii\n" in own and own.count("_ZNK5Shape4areaEv") == expected.count(
        "_ZNK5Shape4areaEv")


def test_entries_that_dwz_moved_to_another_file_are_found():
    program, twin = build_shapes(), build_shapes("-DTWIN", output="twin")
    addresses = text_addresses(program)
    before = answers(program, addresses, "--verbose")
    run("dwz", "-m", "common.debug", "-M", Path("common.debug").absolute(), program, twin)
    assert answers(program, addresses, "--verbose") == before
    os.remove("common.debug")
    assert "common.debug, which was not found" in run(ADDR2LINE, "-fie", program,
                                                      input=addresses).stderr


def test_libc_is_named_as_llvm_names_it_in_a_batch_and_one_by_one():
    addresses = text_addresses(LIBC, 5000)
    batch = answers(LIBC, addresses)
    expected = positions(answers(LIBC, addresses, tool=ORACLE))
    assert positions(batch) == expected and sum(len(stack) > 1 for stack in expected) > 100

    pairs = list(zip(addresses.split(), batch.split("\n\n")))
    with conversation(LLVM_SYMBOLIZER) as ask:
        for address, answer in random.Random(1).choices(pairs, k=200):
            lines = answer.split("\n") + [""]
            assert ask(f'CODE "{LIBC}" {address}', len(lines)) == lines


@pytest.mark.parametrize("options", ["", "-f", "-Cfi", "-afi", "-Cafips", "-ip"])
def test_addr2line_prints_what_gnu_prints(shapes, options):
    start = symbols(shapes)["main"][0]
    words = [f"{start + offset:x}" for offset in range(8)] + [",", "ffffffffffffffff", "0x5"]
    command = [*options.split(), "-e", shapes]
    expected = run("addr2line", *command, *words).stdout
    assert run(ADDR2LINE, *command, *words).stdout == expected
    assert run(ADDR2LINE, *command, input="\r\n".join(words)).stdout == expected


def test_addr2line_takes_symbols_and_sections(shapes):
    address = symbols(shapes)[TOTAL_AREA][4]
    text = int(text_addresses(shapes).split()[0], 16)
    expected = run(ADDR2LINE, "-fe", shapes, hex(address)).stdout
    assert "other.cc" in expected
    assert run(ADDR2LINE, "-fe", shapes, f"{TOTAL_AREA}+4").stdout == expected
    assert run(ADDR2LINE, "-fe", shapes, "-j", ".text", hex(address - text)).stdout == expected


@pytest.mark.parametrize("options", [
    "", "-a -p", "--output-style=GNU -a", "--no-inlines", "--inlining=false -demangle=false",
    "--functions=none -s", "--output-style=GNU --no-inlines -p",
])
def test_llvm_symbolizer_prints_what_llvm_prints(shapes, options):
    known = symbols(shapes)
    requests = [f"{shapes} {address:#x}" for address in known[TOTAL_AREA]] + [
        f'CODE "{shapes}:x86_64" {known["main"][0]}', f"DATA {shapes} {known['shape_count'][1]:#x}",
        f"DATA {shapes} 1", f"FRAME {shapes} 1", f"{shapes} 5", "missing 5"]
    own, expected = (run(tool, *options.split(), input="\n".join(requests) + "\n").stdout
                     for tool in (LLVM_SYMBOLIZER, ORACLE))
    assert own == expected and "shape_count\n" in own


def test_llvm_symbolizer_gives_llvms_json(shapes):
    def parsed(text):
        return json.loads(text, object_hook=lambda fields: fields | {"StartAddress": None})

    known = symbols(shapes)
    requests = [f"CODE {address:#x}" for address in known[TOTAL_AREA]] + [
        f"DATA {known['shape_count'][0]:#x}", "FRAME 1", "5"]
    options = ["--obj", shapes, "--output-style=JSON"]
    expected = parsed(run(ORACLE, *options, *requests).stdout)
    assert parsed(run(LLVM_SYMBOLIZER, *options, *requests).stdout) == expected
    lines = run(LLVM_SYMBOLIZER, *options, input="\n".join(requests)).stdout.splitlines()
    assert [parsed(line) for line in lines] == expected


def test_each_bad_request_gets_one_reply():
    Path("notes.txt").write_text("not a program")
    with conversation(LLVM_SYMBOLIZER) as ask:
        for request in ("", "rubbish", "notes.txt 5", f"{LIBC} no_such_symbol", '"unended 5'):
            assert ask(request, 3) == ["??", "??:0:0", ""]
    assert run(ADDR2LINE, "-e", "notes.txt", "5", status=1).stderr == (
        "inquest: notes.txt is not an ELF file\n")


def test_a_name_cannot_break_the_protocol():
    Path("odd.c").write_text('#line 1 "a\\nb\\033[2J and a long tail.c"\nint main() { return 0; }')
    reply = run(ADDR2LINE, "-se", build(Path("odd.c").absolute()), "main").stdout
    assert reply == "a\\x0ab\\x1b[2J and a long tail.c:1\n"


def test_damaged_debug_info_ends_in_an_answer(shapes):
    headers = run("readelf", "-SW", shapes).stdout
    sections = re.findall(r"\.debug_\w+ +\w+ +\w+ (\w+) (\w+)", headers)
    addresses, choose = text_addresses(shapes), random.Random(2)
    for _ in range(40):
        damaged = bytearray(shapes.read_bytes())
        for offset, size in choose.choices(sections, k=6):
            damaged[int(offset, 16) + choose.randrange(int(size, 16))] = choose.randrange(256)
        Path("damaged").write_bytes(damaged)
        result = run(LLVM_SYMBOLIZER, "-a", "--obj", "damaged", input=addresses)
        assert re.findall(r"^0x\w+$", result.stdout, re.M) == addresses.split()
        assert result.stderr.count("\n") <= 1


@pytest.mark.parametrize("tool", [LLVM_SYMBOLIZER, ADDR2LINE], ids=lambda tool: tool.name)
def test_a_clang_asan_program_reports_through_it(tool):
    program = build("symbolizer/spin.c", "-O1", "-fsanitize=address", compiler="clang")
    env = {"ASAN_SYMBOLIZER_PATH": str(tool), "ASAN_OPTIONS": "detect_leaks=0"}
    report = run("setarch", "-R", program, "overrun", status=1, env=env).stderr
    assert re.search(rf"#0 \w+ in poke \S*spin.c:{line_of('the overrun')}\b", report), report
    assert re.search(rf"#1 \w+ in main \S*spin.c:{line_of('the caller')}\b", report), report


def spy_on(tool):
    """A folder with that one tool in it, which leaves the file `used` behind."""
    spy = Path("tools", tool.name).absolute()
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\n: >{Path("used").absolute()}\nexec {tool} "$@"\n')
    spy.chmod(0o755)
    return spy.parent


def test_perf_sorts_by_source_line_through_it():
    program = build("symbolizer/spin.c", "-O1")
    env = {"HOME": os.getcwd(), "PATH": f"{spy_on(ADDR2LINE)}:{DEBIAN_PATH}"}
    run("perf", "record", "-e", "cpu-clock:u", "-o", "perf.data", program, env=env)
    usage = run("perf", "report", "-h", status=None).stderr
    style = ["--addr2line-style=addr2line"] if "--addr2line-style" in usage else []
    report = run("perf", "report", "--stdio", "--sort", "srcline", *style, env=env).stdout
    assert f"spin.c:{line_of('the hot line')}" in report and Path("used").exists()


@pytest.mark.parametrize("tool", [LLVM_SYMBOLIZER, ADDR2LINE], ids=lambda tool: tool.name)
def test_pprof_lists_lines_through_it(pprof, tool):
    program = build("symbolizer/spin.c", "-O1", "-no-pie")
    samples = "".join(f"1 @ {address + 1:#x}\n" for address in symbols(program)["spin"])
    Path("profile").write_text(f"spin profile: total 1\n{samples}\n--- Memory map: ---\n"
                               f"00401000-00402000 r-xp 00001000 00:00 0 {program}\n")
    report = run(pprof, "-top", "-lines", program, "profile",
                 env={"PATH": str(spy_on(tool))}).stdout
    assert f"spin.c:{line_of('the hot line')}" in report and Path("used").exists()
