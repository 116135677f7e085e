"""However a core was stored or cut, and whatever is given in place of one."""

import base64
import gzip
import json
import os
import subprocess
import zlib
from pathlib import Path

import pytest

import harness
from gaps import gaps
from harness import build, core_report, dump_core, functions, inquest, run

STACK = ["poke", "store", "dispatch", "main"]


@pytest.fixture
def core():
    return dump_core(build("cases/chain.c", "-O2"))


def written(name, contents):
    Path(name).write_bytes(contents)
    return name


def compressed(command, contents):
    return run(*command.split(), "-c", input=contents, text=False).stdout


def apport_report(stream):
    """As apport writes it: each line of base64 stands alone, with its own padding."""
    pieces = [stream[:10]] + [stream[i:i + 1000] for i in range(10, len(stream), 1000)]
    return (b"ProblemType: Crash\nProcCmdline: ./chain\nProcMaps:\n CoreDump: base64\n"
            b"CoreDump: base64\n" + b"".join(b" " + base64.b64encode(p) + b"\n" for p in pieces)
            + b"Uname: Linux\n")


def stack_in(output):
    return functions(json.loads(output)["processes"][0])[:4]


def refusal(*arguments, **options):
    result = inquest("core", *arguments, status=2, **options)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


def test_every_wrapping_gives_the_same_report(core):
    plain = core.read_bytes()
    wrapped = {"pzstd": compressed("pzstd -q", plain)}
    for tool in ["gzip", "xz -0", "zstd", "lz4"]:  # as two streams in a row, which all allow
        wrapped[tool] = compressed(tool, plain[:5000]) + compressed(tool, plain[5000:])
    apport = apport_report(gzip.compress(plain))
    wrapped |= {"apport": apport,
                "apport with zstd": apport_report(wrapped["zstd"]),
                "old apport": apport_report(zlib.compress(plain)),
                "gzipped apport": gzip.compress(apport),
                "apport saved on Windows": b"\xef\xbb\xbf" + apport.replace(b"\n", b"\r\n")}
    expected = core_report(core)
    assert functions(expected)[:4] == STACK
    for name, contents in wrapped.items():
        assert core_report(written("stored", contents)) == expected, name


def test_standard_input_and_named_pipes(core):
    contents = core.read_bytes()
    hidden = core.rename("hidden")
    assert stack_in(inquest("core", "--json", "-", input=contents, text=False).stdout) == STACK
    assert stack_in(inquest("core", "--json", input=gzip.compress(contents),
                            text=False).stdout) == STACK
    with hidden.open("rb") as file:
        assert stack_in(inquest("core", "--json", stdin=file).stdout) == STACK
    assert stack_in(run("bash", "-c", '"$0" core --json <(cat hidden)',
                        harness.INQUEST).stdout) == STACK


def test_a_pipe_without_data_is_not_taken_for_a_core(core):
    assert stack_in(inquest("core", "--json", input="").stdout) == STACK
    read_end, write_end = os.pipe()
    assert stack_in(inquest("core", "--json", stdin=read_end).stdout) == STACK
    os.close(read_end)
    os.close(write_end)


def test_a_cut_stream_is_a_truncated_core(core):
    plain = core.read_bytes()
    for tool in ["gzip", "xz -0", "zstd", "lz4"]:
        cut = compressed(tool, plain[:100_000]) + compressed(tool, plain[100_000:])[:12]
        process = core_report(written("cut", cut))
        assert functions(process)[:2] == ["poke", "store"]
        gap = gaps(process)["core-truncated"]
        assert gap["size"]["args"] == {"size": 100_000, "whole": len(plain)}
        assert gap["cause"] == {"id": "packed-data-truncated", "args": {"codec": tool.split()[0]}}


def test_a_wrong_checksum_is_told(core):
    stream = bytearray(gzip.compress(core.read_bytes()))
    stream[-6] ^= 1
    assert gaps(core_report(written("bad", stream)))["core-may-be-damaged"]["cause"] == {
        "id": "packed-data-corrupt", "args": {"codec": "gzip"}}


def test_unpacking_stops_at_the_file_size_limit(core):
    written("small.gz", gzip.compress(core.read_bytes()))
    result = run("prlimit", "--fsize=100000", harness.INQUEST, "core", "small.gz")
    assert "truncated" in result.stdout and "TMPDIR" in result.stdout


def test_a_compressed_core_is_not_held_in_memory_or_left_on_disk():
    run("zstd", "-1", "--rm", dump_core(build("core/heap.c")), "-o", "big.zst")
    Path("spill").mkdir()
    meter = build(harness.ROOT / "bench/workloads/measure.c")
    run(meter, 100, "cost", "-", harness.RELEASE_INQUEST, "core", "-o", "report", "big.zst",
        env={"TMPDIR": "spill"})
    assert "heap.c:12" in Path("report").read_text()
    assert float(Path("cost").read_text().split()[3]) < 64
    assert not list(Path("spill").iterdir())


def test_the_whole_command_line_is_kept():
    words = ["two words", "", "x" * 300, "ünï"]
    program = build("cases/chain.c")
    assert core_report(dump_core(program, *words))["command"] == [str(program), *words]


def test_gcore_of_a_living_process_is_no_crash():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        cat.stdin.write(b"started\n")
        cat.stdin.flush()
        cat.stdout.readline()
        run("gdb", "-nx", "-batch", "-readnever", "-p", cat.pid, "-ex", "gcore alive")
    process = core_report("alive")
    assert "crash" not in process and process["pid"] == cat.pid
    assert any("__libc_start_main" in (name or "") for name in functions(process))


def test_the_program_may_come_before_or_after_the_core(core):
    Path("chain").rename("moved")
    assert functions(core_report(core, "moved"))[:4] == STACK
    assert functions(core_report("moved", core))[:4] == STACK


def test_without_build_ids_another_program_still_gives_no_names():
    run("sh", harness.ROOT / "tests/cases/core-aarch64-pac/build.sh", ".")
    core = dump_core("./crash")
    assert functions(core_report(core))[:4] == STACK
    other = build("cases/tail.c", "-static", compiler="aarch64-linux-gnu-gcc")
    process = core_report(core, "--exe", other)
    assert not any(functions(process))
    assert "core-of-other-program" in gaps(process)


def test_bad_input_gets_one_line(core):
    plain = core.read_bytes()
    Path("folder").mkdir()
    for arguments, words in [
        (["missing"], "no such file"),
        (["folder"], "is a directory"),
        (["/dev/null"], "not a regular file"),
        ([written("empty", b"")], "is empty"),
        (["-"], "standard input is empty"),
        ([written("text", b"Segmentation fault\n")], "is not a core file"),
        (["chain"], "is a program, not a core"),
        ([written("riscv", plain[:18] + b"\xf3\0" + plain[20:])], "unsupported architecture"),
        ([written("head", plain[:1000])], "truncated"),
        ([written("junk.gz", gzip.compress(b"junk"))], "is not a core file"),
        ([written("cut.xz", compressed("xz -0", plain)[:20])], "xz data is truncated"),
        ([written("a.bz2", b"BZh91AY")], "bzcat"),
        ([written("a.crash", b"ProblemType: Package\nPackage: a\n")], "no coredump field"),
        ([core, "--exe", "missing"], "cannot open missing"),
        ([core, "--exe", "text"], "not an elf file"),
        ([core, core], "is a core, not a program"),
        ([core, "--sysroot", "text"], "not a directory"),
        ([core, "-o", core], "would overwrite"),
        (["a", "b", "c"], "one core"),
    ]:
        assert words in refusal(*arguments).lower(), arguments
    assert core.read_bytes() == plain


def test_without_a_build_id_the_names_from_a_core_are_marked():
    program = harness.build("causes/causes.c", "-w", "-Wl,--build-id=none")
    core = harness.dump_core(program, "abort")
    process = harness.core_report(core)
    assert harness.frame_of(process, "main")["unverified"]
    assert "unverified" not in harness.frame_of(process, "abort")
    text = harness.inquest("core", core, "--redact").stdout
    assert "(unverified)" in text and "the core has no build ID for causes, so" in text
    [live] = harness.run_report(program, "abort")["processes"]
    assert "unverified" not in harness.frame_of(live, "main") and not live["incomplete"]
