"""Globals used out of their time, missing returns and small stacks, with their innocent twins."""

import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, build, core_report, dump_core, run
from root_causes import cause, from_core, root_causes, under_run


@pytest.fixture(scope="module", params=["g++ -O0", "g++ -O2 -static", "clang++-19 -O2"])
def lifetime(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifetime")
    compiler, *flags = request.param.split()
    parts = [build("linking/lifetime.cc", "-c", f"-D{part}", *flags, compiler=compiler,
                   output=folder / f"{part}.o") for part in ("USER", "OWNER", "MAIN")]
    for name, order in {"user-first": parts, "owner-first": parts[::-1]}.items():
        run(compiler, *flags, *order, "-o", folder / name)
    return lambda way, name="user-first": from_core(folder / name, env={"WAY": way})


@pytest.mark.parametrize("way, finding, name", [
    ("early-map", "global-used-before-constructor", "formats"),
    ("early-object", "global-used-before-constructor", "table"),
    ("early-vector", "global-used-before-constructor", "sizes"),
    ("early-pointer", "global-used-before-constructor", "made"),
    ("same-file", "global-used-before-constructor", "table"),
    ("late-object", "global-used-after-destructor", "table"),
    ("late-singleton", "global-used-after-destructor", "singleton()::only"),
    ("thread-at-exit", "global-used-after-destructor", "table"),
])
def test_a_global_that_is_used_out_of_its_time(lifetime, way, finding, name):
    assert cause(lifetime(way), finding)["global"] == name


@pytest.mark.parametrize("way", ["constant-is-null", "own-bug-at-start", "own-bug-at-exit",
                                 "bug-in-constructor", "bug-in-destructor"])
def test_other_crashes_at_the_start_and_the_end_are_not_blamed_on_order(lifetime, way):
    assert root_causes(lifetime(way)) == root_causes(lifetime(way, "owner-first")) == []


@pytest.mark.parametrize("way, finding", [("bystander-at-start", "global-used-before-constructor"),
                                          ("bystander-at-exit", "global-used-after-destructor")])
def test_a_global_that_did_not_give_the_bad_value_is_only_suspected(lifetime, way, finding):
    assert cause(lifetime(way), finding, sure=False)["global"] == "table"


@pytest.mark.parametrize("flags, sure, unsure", [
    ("g++ -O2", "add_all walk announce", ""),
    ("g++ -O1", "add_all announce save", ""),
    ("g++-12 -O0", "", "label"),  # later ones put a trap there, as Clang does
    ("clang++-19 -O0", "add_all walk announce label", ""),
    ("clang++-19 -O2", "add_all walk announce", ""),
])
def test_a_function_that_falls_off_its_end(flags, sure, unsure):
    compiler, level = flags.split()
    program = build("linking/returns.cc", level, "-w", compiler=compiler)
    for way in sure.split() + unsure.split():
        assert cause(from_core(program, way), "missing-return", way in sure)["function"] == way
    for way in ("follows", "serve", "finish", "refuse", "overrun"):
        assert root_causes(from_core(program, way)) == [], way


def test_without_its_source_a_missing_return_is_only_suspected():
    source = Path(shutil.copy(PROGRAMS / "linking/returns.cc", ".")).absolute()
    program = build(source, "-O2", "-w", compiler="g++")
    source.unlink()
    process = from_core(program, "add_all")
    assert cause(process, "missing-return", sure=False)["function"] == "add_all"
    for way in ("serve", "overrun"):
        assert root_causes(from_core(program, way)) == []
    moved = core_report(dump_core(program, "add_all"), "--source-dir", PROGRAMS / "linking")
    assert cause(moved, "missing-return")["function"] == "add_all"


@pytest.mark.parametrize("flags, kib, needed, size", [
    ("gcc", 64, 66000, 64),
    ("gcc", 256, 300000, 256),
    ("gcc -static", 100, 200000, 100),
    ("musl-gcc", 0, 262144, 128),
    ("musl-gcc -static", 0, 150000, 128),
    ("musl-gcc", 512, 1 << 20, 512),
])
def test_a_threads_stack_that_is_too_small(flags, kib, needed, size):
    compiler, *more = flags.split()
    program = build("linking/stacks.c", "-O1", "-pthread", *more, compiler=compiler)
    for examine in (from_core, under_run):
        process = examine(program, kib, "fill", needed)
        found = cause(process, "stack-too-small")
        assert process["crash"]["kind"] == "stack-overflow"
        assert size <= found["kib"] <= size + (4 if kib and "musl" in flags else 0)
        assert (found.get("why", {}).get("id") == "musl-default-stack") == (kib == 0)


def test_a_recursion_is_not_blamed_on_a_usual_stack():
    program = build("linking/stacks.c", "-pthread")
    assert root_causes(from_core(program, 8192, "recurse", 0)) == []
    assert cause(from_core(program, 64, "recurse", 0), "stack-too-small", sure=False)["kib"] == 64


@pytest.mark.parametrize("probes", ["-fstack-clash-protection", "-fno-stack-clash-protection"])
def test_an_absurd_length_is_not_blamed_on_the_stacks_size(probes):
    process = from_core(build("linking/stacks.c", "-pthread", probes), 8192, "fill", 2**32 - 5)
    assert process["crash"]["kind"] == "stack-overflow" and root_causes(process) == []
    assert "absurd-frame" in [advice["id"] for advice in process["advice"]]
