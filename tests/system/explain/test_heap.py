"""The walk of glibc's heap: what it blames, and that it never blames a healthy one."""

import json
import random
import re
import struct
from pathlib import Path

import pytest

from findings import args_of, ids
from harness import (GLIBC, INQUEST, PROGRAMS, WITHOUT_DEBUG_INFO, build, core_report, dump_core,
                     inquest, run, run_report)
from heap_bugs import BUGS, check, crash_of, pointers

ONE_OF_EACH = ["overflow_text", "overflow_top", "overflow_to_larger_size", "double_free_binned",
               "write_after_free_cached", "write_after_free_unsorted"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap")

    def build_once(name, source, *flags, compiler="gcc"):
        if not (folder / name).exists():
            build(source, "-w", *flags, compiler=compiler, output=folder / name)
        return folder / name
    return build_once


@pytest.fixture
def bugs(built):
    return built("bugs", "heap/bugs.c", "-O1", "-pthread")


@pytest.fixture
def ministat(built):
    return built("ministat", "repeat-overflow/ministat.c", "-O1", "-DBUG")


def by_neighbour(crash):
    return {name: damage for damage in crash["heap_damage"]
            for name in pointers(damage["neighbour"])}


def size_field(damage):
    return int.from_bytes(bytes.fromhex(damage["bytes"]), "little")


@pytest.mark.parametrize("mode", ["core", "run"])
def test_the_story(ministat, mode):
    process = (core_report(dump_core(ministat, 4)) if mode == "core"
               else run_report(ministat, 4)["processes"][0])
    crash, text = process["crash"], "\n".join(process["crash"]["details"])
    assert crash["kind"] == "heap-overflow"
    assert re.search(r"free\(\) is the victim.*munmap_chunk\(\): invalid pointer", text)
    assert ids(crash)[:2] == ["heap-overflow", "heap-allocator-is-victim"]
    assert [detail.startswith("  ") for detail in crash["details"][:2]] == [False, True]
    found = by_neighbour(crash)
    assert (size_field(found["c[0].id"]), size_field(found["c[1].id"])) == (2002, 2003)
    assert "the block being freed holds 2003" in text and "holds {1996, 1998, 2000}" in text
    assert re.search(r'c\[0\] = \{name = \S+ "cycles", id = \S+, nids = 4,', text)
    assert {"expression": "c->id", "function": "counter_close", "offset": 0} in (
        found["c[0].id"]["neighbour"]["pointers"])
    [advice] = [advice for advice in process["advice"] if advice["id"] == "use-guard"]
    assert advice["remedy"] == f"inquest run --guard -- {ministat} 4"


def test_a_size_that_looks_valid_does_not_shift_the_blame():
    uncached = ["env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"]  # or 2.42 takes any size
    program = build("repeat-overflow/ministat.c", "-O1", "-DFIRST_ID=59")
    crash = crash_of(*uncached * (GLIBC >= (2, 42)), program, 4)
    found = by_neighbour(crash)
    assert len(crash["heap_damage"]) == 2
    assert (size_field(found["c[0].id"]), size_field(found["c[1].id"])) == (0x41, 0x42)
    assert any(field["looks_valid"] for field in args_of(crash, "heap-size-field"))


def test_a_redacted_report_keeps_the_verdict_and_none_of_the_heap(ministat):
    text = inquest("core", "--redact", "--json", dump_core(ministat, 4)).stdout
    crash = json.loads(text)["processes"][0]["crash"]
    assert re.fullmatch("the 24-byte block at .* overflowed into the block at .*", crash["summary"])
    neighbour = crash["heap_damage"][0]["neighbour"]
    assert (neighbour["size"], neighbour["state"], "address" in neighbour) == (24, "in-use", False)
    assert not re.search(r"\b(199[68]|200[23])\b|d307|\"cycles\\\"|0x[57]\w{11}", json.dumps(crash))


@pytest.mark.parametrize("bug", [  # 2.43 has no fastbins, and does not notice that one
    bug for bug in BUGS if bug != "write_after_free_fastbin" or GLIBC < (2, 43)])
def test_each_bug_without_libcs_debug_info(bugs, bug):
    said = run(*WITHOUT_DEBUG_INFO, INQUEST, "core", "--json", dump_core(bugs, bug)).stdout
    [process] = json.loads(said)["processes"]
    assert [module["symbols"] for module in process["modules"]
            if "libc.so" in module["path"]] == ["dynsym"]
    check(bug, process["crash"])


@pytest.mark.parametrize("setting", ["thread", "second-heap", "own-sbrk", "no-sbrk"])
def test_other_arenas_and_broken_up_heaps(bugs, setting):
    for bug in ONE_OF_EACH:
        check(bug, run_report(bugs, bug, setting)["processes"][0]["crash"])


def test_i386(built):
    Path("gnu").mkdir()
    Path("gnu/stubs-32.h").touch()
    program = built("i386", "heap/bugs.c", "-m32", "-O1", "-fno-pie", "-no-pie", "-nostdlib", "-I.",
                    "-I/usr/include/x86_64-linux-gnu", PROGRAMS / "heap/start32.c",
                    "/usr/lib32/libc.so.6")
    for bug in [*ONE_OF_EACH, "free_inside", "overflow_mmapped"]:
        crash = crash_of(program, bug)
        if GLIBC >= (2, 42) and bug == "double_free_binned":
            # Only free's argument tells this, and its own tail call has written over that.
            assert (crash["kind"], crash.get("heap_damage", [])) == ("heap-corruption", [])
        else:
            check(bug, crash)
    check("overflow_text", crash_of(program, "overflow_text", "second-heap"))


def test_aarch64(built):
    program = built("aarch64", "heap/bugs.c", "-O1", "-static", compiler="aarch64-linux-gnu-gcc")
    for bug in ["overflow_text", "double_free_cached", "write_after_free_unsorted"]:
        # The filter keeps qemu's own core small.
        run("sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh", "qemu-aarch64",
            "-s", 262144, program, bug, status=None, cores=True)
        [core] = Path.cwd().glob("qemu_*.core")
        check(bug, core_report(core, "--exe", program)["crash"])
        core.unlink()


def test_a_static_program_even_stripped(built):
    program = built("static", "heap/bugs.c", "-O1", "-static")
    for bug in ONE_OF_EACH:
        check(bug, crash_of(program, bug))
    run("strip", program, "-o", "stripped")
    process = core_report(dump_core("./stripped", "overflow_text"))
    [damage] = process["crash"]["heap_damage"]
    assert (damage["kind"], damage["bytes"], damage["neighbour"]["size"]) == (
        "heap-overflow", "41" * 8, 40)
    assert [advice["remedy_message"]["args"]["is_static"] for advice in process["advice"]
            if advice["id"] == "use-guard"] == [True]


def test_a_global_is_named_without_debug_info(bugs):
    run("strip", "-g", bugs, "-o", "plain")
    check("overflow_text", crash_of("./plain", "overflow_text"))


def test_cxx_containers_go_by_their_own_names():
    crash = crash_of(build("heap/containers.cc", "-U_GLIBCXX_ASSERTIONS",
                           "-D_GLIBCXX_NO_ASSERTIONS", compiler="g++"))
    assert crash["kind"] == "heap-overflow"
    assert "image.pixels" in pointers(crash["heap_damage"][0]["neighbour"])
    assert " in std::" not in str(crash["details"]) and "`__" not in crash["summary"]


def assert_is_planted(damage, kind, block):
    blamed = damage.get("neighbour" if kind == "heap-overflow" else "block", {})
    assert damage["kind"] in (kind, "heap-corruption"), damage
    assert blamed.get("address", block) == block, damage


def test_random_bugs_in_random_heaps_are_not_misjudged(built):
    program, judged = built("roulette", "heap/roulette.c", "-O1"), 0
    for seed in range(24):
        result = inquest("run", "--json", "-o", "report", "--timeout", 20, "--", program, seed,
                         status=None)
        kind, block = result.stdout.split()
        for process in json.loads(Path("report").read_text())["processes"]:
            for damage in process["crash"].get("heap_damage", [])[:1]:
                if not damage.get("uncertain"):
                    assert_is_planted(damage, kind, block)
                    judged += damage["kind"] == kind
    assert judged >= 12


@pytest.mark.parametrize("seed", [10870, 11503, 11819, 11976, 12414, 12551, 12720])
def test_damage_that_malloc_has_spread_is_not_blamed_for_sure(built, seed):
    program = built("roulette", "heap/roulette.c", "-O1")
    result = inquest("run", "--json", "-o", "report", "--timeout", 20, "--", program, seed,
                     status=None)
    crash = json.loads(Path("report").read_text())["processes"][0]["crash"]
    if GLIBC >= (2, 42) and not crash["heap_damage"][0].get("uncertain"):
        assert_is_planted(crash["heap_damage"][0], *result.stdout.split())  # it spreads otherwise
        return
    assert crash["heap_damage"][0]["uncertain"], (result.stdout, crash)
    assert crash["findings"][0]["uncertain"]
    assert re.search("probably|may be", " ".join([crash["summary"], *crash["details"]]))


@pytest.mark.parametrize("by_signal", [[], ["BY_SIGNAL=1"]])
@pytest.mark.parametrize("workload", ["threads", "alone", "python", "perl"])
def test_a_healthy_heap_is_never_called_damaged(built, workload, by_signal):
    churn = built("churn", "heap/churn.c", "-O1", "-pthread")
    saboteur = built("saboteur.so", "heap/saboteur.c", "-shared", "-fPIC")
    command = {
        "threads": [churn, 3], "alone": [churn, 0],
        "python": ["PYTHONMALLOC=malloc", "python3", "-c",
                   "while 1: x = [str(i) * (i % 300) for i in range(9000)]"],
        "perl": ["perl", "-e", 'while (1) { my %h; $h{$_} = "x" x ($_ % 900) for 1..9000 }'],
    }[workload]
    for fuse in random.Random(workload).sample(range(5000, 40000), 3):
        report = run_report("env", f"LD_PRELOAD={saboteur}", f"FUSE={fuse}", *by_signal, *command)
        crash = report["processes"][0]["crash"]
        assert [damage["kind"] for damage in crash["heap_damage"]] == ["invalid-free"], crash
        assert args_of(crash, "heap-freed-foreign")[0]["where"]["args"] == {
            "sort": "global", "name": "decoy"}


def test_a_timers_handler_that_aborts_is_no_arithmetic_error():
    crash = crash_of(build("heap/paging.c", "-O1"))
    assert crash["kind"] == "abort"


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_musls_heap_is_left_alone(flags):
    program = build("heap/bugs.c", "-w", *flags, compiler="musl-gcc")
    for bug in ["free_global", "double_free_top"]:
        process = core_report(core := dump_core(program, bug))
        core.unlink()
        assert not re.search("heap|glibc|guard", str([process["crash"].get("details"),
                                                      process["incomplete"], process["advice"]])
                             .replace(str(Path.cwd()), ""))
        assert "heap_damage" not in process["crash"]


def test_an_unrelated_crash_walks_nothing():
    process = core_report(dump_core(build("causes/causes.c", "-w"), "abort"))
    assert "details" not in process["crash"]


def segment_holding(core, address):
    """The offset in the file of the program header for an address, and its fields."""
    table, = struct.unpack_from("<Q", core, 32)
    for at in range(table, table + 56 * struct.unpack_from("<H", core, 56)[0], 56):
        kind, _, offset, start, _, size = struct.unpack_from("<IIQQQQ", core, at)
        if kind == 1 and start <= address < start + size:
            return at, offset, start
    raise AssertionError(f"{address:#x} is not in the core")


def test_a_heap_that_is_cut_short_gives_a_partial_answer(bugs):
    path = dump_core(bugs, "overflow_top")
    address = int(core_report(path)["crash"]["heap_damage"][0]["address"], 16)
    core = bytearray(path.read_bytes())
    struct.pack_into("<Q", core, segment_holding(core, address)[0] + 32, 4096)
    path.write_bytes(core)
    process = core_report(path)
    assert "heap_damage" not in process["crash"]
    assert [gap["args"]["why"]["id"] for gap in process["incomplete_messages"]
            if gap["id"] == "heap-partly-checked"] == ["heap-part-not-in-core"]
