"""Input that would take for ever or fill the memory, under a cap on both."""

import json
import re
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from harness import (RELEASE_INQUEST, ROOT, arguments, build, core_report, dump_core, functions,
                     run, run_report)

# The sanitizers reserve terabytes, so this is the release build.
CAPPED = ["prlimit", f"--as={512 << 20}", "--cpu=20"]
ADDR2LINE = RELEASE_INQUEST.parent / "compat/addr2line"
SHF_COMPRESSED, ZLIB, ZSTD = 0x800, 1, 2


def capped_report(core, *options):
    output = run(*CAPPED, RELEASE_INQUEST, "core", "--json", "--full", *options, core).stdout
    [process] = json.loads(output)["processes"]
    return process


def capped_names(program, process):
    """The batch symbolizer reads DWARF its own way."""
    offset = process["threads"][0]["frames"][0]["offset"]
    return run(*CAPPED, ADDR2LINE, "-fiCe", program, offset)


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    return build("limits/loops.c", output=tmp_path_factory.mktemp("loops") / "loops")


def test_frames_that_call_each_other(loops):
    [thread] = capped_report(dump_core(loops, "frames"))["threads"]
    assert thread["stop_reason"] == "corrupt-stack" and thread["frames"][0]["function"] == "inner"


@pytest.mark.parametrize("how, count", [("crowd", 100), ("costly", 1)])
def test_stacks_without_end(loops, how, count):
    threads = capped_report(dump_core(loops, how))["threads"]
    endless = [thread for thread in threads if thread["stop_reason"] == "frame-limit"]
    assert len(endless) == count and all(len(thread["frames"]) < 5 for thread in endless)


def test_no_event_is_lost_in_a_crowd_of_threads():
    program = build(ROOT / "bench/workloads/threads.c", "-pthread")
    [process] = run_report(program, "700", "2", status=-signal.SIGSEGV)["processes"]
    assert len(process["threads"]) == 701 and functions(process)[0] == "main"


def test_an_expression_without_end(loops):
    assert functions(capped_report(dump_core(loops, "spin")))[0] == "spin"


def test_a_ring_of_libraries(loops):
    core = dump_core(loops, "links")
    # Only a core without the kernel's list of files is read by the dynamic linker's.
    core.write_bytes(core.read_bytes().replace(b"ELIFCORE", b"NONECORE"))
    process = capped_report(core)
    assert functions(process)[:3] == ["inner", "outer", "main"]
    assert any("dynamic linker's list" in gap for gap in process["incomplete"])


TANGLED = """
typedef const struct record { int number; struct inside { int deep; } inside; } alias;
static inline __attribute__((always_inline)) int inlined(volatile int *p) { return *p; }
__attribute__((noinline)) int victim(alias value, alias *pointer, int (*rows)[2], volatile int *p)
{ return inlined(p); }
int main(void) { alias value = {1}; int rows[2]; return victim(value, &value, &rows, 0); }
"""


def retarget(assembly, attribute, choose):
    """Points each reference of one kind at choose(the offsets of the entries so far)."""
    lines, seen = [], []
    for line in assembly.splitlines():
        if entry := re.search(r"# \(DIE \((\w+)\) DW_TAG", line):
            seen.append(entry[1])
        if re.search(rf"\.long\t0x\w+\t# {attribute}$", line):
            line = f"\t.long {choose(seen)}"
        lines.append(line)
    assert lines != assembly.splitlines()
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("attribute", ["DW_AT_type", "DW_AT_abstract_origin", "DW_AT_sibling"])
@pytest.mark.parametrize("back", [1, 2], ids=["itself", "the one before"])
def test_entries_that_refer_in_a_circle(attribute, back):
    Path("a.c").write_text(TANGLED)
    assembly = run("gcc", "-g", "-dA", "-S", "a.c", "-o", "-").stdout
    Path("a.s").write_text(retarget(assembly, attribute, lambda seen: seen[-back]))
    run("gcc", "a.s")
    process = capped_report(dump_core("./a.out"))
    assert "victim" in functions(process) and "main" in functions(process)
    assert "victim" in capped_names("a.out", process).stdout


def test_a_record_that_holds_itself():
    members = "".join(f"struct empty m{n};" for n in range(200))
    Path("a.c").write_text(f"struct empty {{}}; struct record {{ {members} int last; }};\n"
                           "int victim(struct record value) { return *(volatile int *)8; }\n"
                           "int main(void) { return victim((struct record){}); }")
    assembly = run("gcc", "-g", "-dA", "-S", "a.c", "-o", "-").stdout
    empty, record = re.findall(r"DIE \((\w+)\) DW_TAG_structure_type", assembly)
    Path("a.s").write_text(assembly.replace(f"{empty}\t# DW_AT_type", f"{record}\t# DW_AT_type"))
    run("gcc", "a.s")
    core = dump_core("./a.out")
    for process, most_values in (core_report(core), 96), (capped_report(core), 50000):
        value = arguments(process["threads"][0]["frames"][0])["value"]
        assert value.startswith("{m0 = {m0 = ") and value.count(" = ") <= most_values


def doubling_name(language):
    """Each part names the one before it twice, so the whole stands for terabytes."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    if language == "c++":
        return "_Z1fI1AIiiE" + "".join(f"S0_IS{n}_S{n}_E" for n in digits[1:36].upper()) + "Evv"
    name, previous = "INvC1a1fThhE", 8
    for _ in range(40):
        reference = f"B{digits[(previous - 1) // 62]}{digits[(previous - 1) % 62]}_"
        name, previous = f"{name}T{reference}{reference}E", len(name)
    return f"_R{name}E"


@pytest.mark.parametrize("language", ["c++", "rust"])
def test_a_name_that_doubles_and_doubles(language):
    name = doubling_name(language)
    Path("a.c").write_text(f"int {name}(void) {{ return *(volatile int *)8; }}\n"
                           f"int main(void) {{ return {name}(); }}")
    run("gcc", "a.c")
    process = capped_report(dump_core("./a.out"))
    assert functions(process)[:2] == [name, "main"]
    assert capped_names("a.out", process).stdout.startswith(name)


def replace_section(program, name, packing, plain_size, packed):
    image = bytearray(program.read_bytes())
    [number] = re.findall(rf"\[ *(\d+)\] \{name} ", run("readelf", "-SW", program).stdout)
    header = struct.unpack_from("<Q", image, 0x28)[0] + int(number) * 64
    contents = struct.pack("<IIQQ", packing, 0, plain_size, 1) + packed
    struct.pack_into("<QQQQ", image, header + 8, SHF_COMPRESSED, 0, len(image), len(contents))
    program.write_bytes(image + contents)


def zstd_of_zeros(size):
    """A frame of blocks that each repeat one byte 131,072 times."""
    block = 128 << 10
    return b"\x28\xb5\x2f\xfd\0\x38" + b"".join(
        (block << 3 | 2 | last).to_bytes(3, "little") + b"\0"
        for last in [0] * (size // block - 1) + [1])


@pytest.mark.parametrize("section", [".debug_info", ".debug_aranges"])
@pytest.mark.parametrize("packing, size, packed", [
    (ZLIB, 1 << 40, b"\x78\x9c\x03\0\0\0\0\1"),
    (ZSTD, 8 << 30, zstd_of_zeros(8 << 30)),
    (ZSTD, 300 << 20, zstd_of_zeros(300 << 20)),
], ids=["claims a terabyte", "inflates to 8 GiB", "inflates to 300 MiB"])
def test_a_section_that_inflates_hugely(section, packing, size, packed):
    program = build("limits/loops.c")
    core = dump_core(program)
    replace_section(program, section, packing, size, packed)
    process = capped_report(core)
    assert functions(process)[:3] == ["inner", "outer", "main"]
    assert any("inflate past the limit" in gap for gap in process["incomplete"])
    assert "inflate past the limit" in capped_names(program, process).stderr


def test_a_log_with_a_line_of_a_gigabyte():
    trace = run(build("logs/printer.c"), status=None).stdout.encode()

    def feed(pipe):
        with pipe:
            pipe.writelines([*[b"x" * 10**6] * 1000, b"\n", trace])

    with subprocess.Popen([*CAPPED, RELEASE_INQUEST, "symbolize"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, pipesize=1 << 20) as child:
        threading.Thread(target=feed, args=[child.stdin]).start()
        assert all(child.stdout.read(10**6) == b"x" * 10**6 for _ in range(1000))
        assert b"=> print_here" in child.stdout.read().splitlines()[1]
    assert child.returncode == 0


@pytest.mark.parametrize("rest", ["[" * 10**6, '{"a": ' * 10**5, '{"format": "inquest-' * 10**5],
                         ids=["arrays", "objects", "beginnings"])
def test_a_saved_report_that_nests_without_end(rest):
    Path("saved").write_text('{"format": "inquest-report", "version": 1, "processes": ' + rest)
    assert "damaged" in run(*CAPPED, RELEASE_INQUEST, "show", "saved", status=2).stderr


@pytest.mark.parametrize("words, message", [
    (["check", "--on", "-", "/bin/sh"], "larger than the limit"),
    (["core", "-"], "not a core"),
])
def test_input_without_end_is_refused(words, message):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert message in run(*CAPPED, RELEASE_INQUEST, *words, stdin=endless.stdout,
                              status=2).stderr


def test_the_page_states_the_limits_that_the_code_has():
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]*\| ([\d,]+)( [KMG]iB)?[^|]*\|.*`(\w+)` in `(\S+)` \|$", page, re.M)
    assert len(rows) == page.count("` in `") > 20
    for number, unit, name, file in rows:
        [source] = (ROOT / "src").rglob(file)
        [(value, shift)] = re.findall(rf"\b{name} =? ?\(?(?:UINT64_C\()?(\d+)\)?(?: << (\d+))?",
                                      source.read_text())[:1]
        stated = int(number.replace(",", "")) << 10 * ["", " KiB", " MiB", " GiB"].index(unit)
        assert stated == int(value) << int(shift or 0), name
