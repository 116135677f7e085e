"""Causes that lie in how a program was linked, each beside a twin that only looks like it."""

import json
import shutil

import pytest

from findings import args_of, ids
from harness import PROGRAMS, build, inquest, run, run_report
from root_causes import cause, from_core, root_causes, under_run

HERE = ["-L.", "-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed"]
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang-19", "-O2")]


def library(name, source, *flags, **options):
    return build(f"linking/{source}", "-shared", "-fPIC", *flags, output=name, **options)


def clashing(*flags, compiler="gcc"):
    library("librival.so", "clash.c", "-DRIVAL", *flags, compiler=compiler)
    library("module.so", "clash.c", "-DMODULE", "-fsemantic-interposition", *flags,
            compiler=compiler)
    return build("linking/clash.c", *HERE, "-lrival", "-rdynamic", *flags, compiler=compiler)


@pytest.mark.parametrize("compiler, level", [*BUILDS, ("gcc", "-Wl,-z,now")])
def test_a_symbol_that_is_bound_to_another_librarys(compiler, level):
    program = clashing(level, compiler=compiler)
    for way, symbol in {"call": "encoded_length", "setup": "setup", "variable": "limits"}.items():
        assert cause(from_core(program, way), "symbol-clash") == {
            "symbol": symbol, "user": "module.so", "taken": "librival.so", "meant": "module.so",
            "unsure": False}
    assert root_causes(from_core(program, "hook")) == []


def test_a_call_that_was_meant_for_a_dependency():
    program = clashing("-O1")
    library("libhelpers.so", "clash.c", "-DHELPERS")
    library("module.so", "clash.c", "-DMODULE", "-DNO_HELPERS", *HERE, "-lhelpers")
    found = cause(under_run(program, "call"), "symbol-clash")
    assert (found["taken"], found["meant"]) == ("librival.so", "libhelpers.so")
    assert root_causes(under_run(program, "hook")) == []


@pytest.mark.parametrize("is_weak", [False, True])
@pytest.mark.parametrize("is_apart", [False, True])
def test_an_override_that_ignores_an_argument_is_no_sure_clash(is_weak, is_apart):
    hook = "-DHOOK=__attribute__((weak))" if is_weak else "-DHOOK="
    if is_apart:
        library("libhook.so", "hook.c", hook)
    library("libcaller.so", "hook.c", "-DCALLER", *([*HERE, "-lhook"] if is_apart else [hook]))
    crash = from_core(build("linking/hook.c", *HERE, "-lcaller", "-Wl,-rpath-link,."))
    if is_weak:
        assert root_causes(crash) == []
    else:
        assert cause(crash, "symbol-clash", sure=False)["symbol"] == "on_change"


def test_a_root_cause_survives_redaction_and_its_names_do_not():
    run_report(clashing("-O1"), "call")
    shown = inquest("show", "--redact=names", "--json", "report.json").stdout
    assert ids(json.loads(shown)["processes"][0]["crash"])[:2] == ["symbol-clash",
                                                                   "definitions-differ"]
    assert not any(name in shown for name in ("encoded_length", "blob", "rival"))


def test_without_debug_info_a_clash_is_only_suspected():
    program = clashing("-O1", "-s")
    assert cause(from_core(program, "call"), "symbol-clash", sure=False)["taken"] == "librival.so"


@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-DTEXT"]])
def test_a_global_that_two_libraries_define(flags):
    for part in ("deck", "dice"):
        library(f"lib{part}.so", "shared_global.cc", f"-DPART={part}", *flags, compiler="g++")
    program = build("linking/shared_global.cc", *HERE, "-ldeck", "-ldice", compiler="g++")
    found = cause(from_core(program), "global-in-two-modules")
    assert (found["global"], {found["first"], found["second"]}) == (
        "ids", {"libdeck.so", "libdice.so"})
    library("libdice.so", "shared_global.cc", "-DPART=dice", "-Wl,-Bsymbolic", *flags,
            compiler="g++")
    assert root_causes(from_core(program, "null")) == []


def test_a_global_of_which_a_plugin_has_its_own_copy():
    library("plugin.so", "copies.c", "-DPLUGIN", "-DSTORE", "-O2", "-fvisibility=hidden")
    program = build("linking/copies.c", "-DPROGRAM", "-DSTORE", "-O2")
    assert cause(from_core(program, "state"), "global-has-two-copies") == {
        "global": "cells", "unset": "plugin.so", "set": "copies", "unsure": False}
    cause(from_core(program, "bystander"), "global-has-two-copies", sure=False)
    assert root_causes(from_core(program, "own-bug")) == []


def test_two_versions_of_one_library():
    for version in "12":
        library(f"libstore.so.{version}", "copies.c", "-DSTORE", "-O2")
    library("plugin.so", "copies.c", "-DPLUGIN", *HERE, "-l:libstore.so.2")
    program = build("linking/copies.c", "-DPROGRAM", *HERE, "-l:libstore.so.1")
    found = cause(from_core(program, "object"), "library-loaded-twice", sure=False)
    assert (found["first"], found["second"]) == ("libstore.so.2", "libstore.so.1")
    assert cause(under_run(program, "state"), "global-has-two-copies")["unset"] == "libstore.so.2"
    assert root_causes(from_core(program, "own-bug")) == []


def test_a_runtime_that_refuses_to_be_loaded_twice():
    for name in ("libomp.so", "libiomp5.so"):
        shutil.copy("/usr/lib/x86_64-linux-gnu/libomp.so.5", name)
    script = "from ctypes import *\nfor x in 'omp', 'iomp5':\n"
    script += " CDLL(f'./lib{x}.so').omp_get_num_procs()"
    found = cause(under_run("python3", "-c", script), "library-loaded-twice", sure=False)
    assert (found["first"], found["second"]) == ("libiomp5.so", "libomp.so")


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_a_struct_with_two_layouts(compiler, level):
    library("liblayout.so", "layout.c", "-DLIBRARY", level, compiler=compiler)
    program = build("linking/layout.c", "-DCOUNTS", level, *HERE, "-llayout", compiler=compiler)
    process = from_core(program, "given")
    assert cause(process, "layout-mismatch") == {
        "type": "Channel", "size": 16, "user": "liblayout.so", "other_size": 32, "other": "layout",
        "unsure": False}
    [moved] = args_of(process["crash"], "member-moved")
    assert (moved["member"], moved["offset"], moved["other_offset"]) == ("peer", 8, 24)
    assert cause(from_core(program, "returned"), "layout-mismatch")["user"] == "layout"
    cause(from_core(program, "bystander"), "layout-mismatch", sure=False)
    assert root_causes(from_core(program, "elsewhere")) == []


def test_two_layouts_in_one_cxx_program_and_a_tail_that_only_a_library_knows():
    run("g++", "-g", "-c", "-DLIBRARY", "-DCOUNTS", PROGRAMS / "linking/layout.c", "-o", "part.o")
    shutil.copy(PROGRAMS / "linking/layout.c", "client.cc")
    run("g++", "-g", "-I", PROGRAMS / "linking", "client.cc", "part.o", "-o", "client")
    found = cause(under_run("./client", "given"), "layout-mismatch")
    assert (found["user"], found["other"]) == ("layout.c", "client.cc")
    assert root_causes(under_run("./client", "longer")) == []


def test_a_vtable_with_two_layouts():
    library("libshape.so", "vtable.cc", "-DLIBRARY", "-DNAMED", compiler="g++")
    flags = ["-femit-class-debug-always", *HERE, "-lshape"]
    old = build("linking/vtable.cc", *flags, compiler="g++", output="old")
    assert cause(from_core(old), "vtable-mismatch") == {
        "type": "Shape", "caller": "old", "meant": "scale", "callee": "libshape.so", "ran": "name"}
    new = build("linking/vtable.cc", "-DNAMED", *flags, compiler="g++", output="new")
    assert root_causes(from_core(new)) == []


@pytest.mark.parametrize("flags, command", [
    ([], "cp same.so librates.so"),
    (["-Wl,-z,now", "-fuse-ld=lld"], "cat same.so >librates.so"),
    ([], "cp larger.so librates.so"),
    ([], ": >librates.so"),
])
@pytest.mark.parametrize("examine", [from_core, under_run])
def test_a_library_that_is_overwritten(flags, command, examine):
    shutil.copy(library("librates.so", "overwrite.c", "-DLIBRARY", *flags), "same.so")
    library("larger.so", "overwrite.c", "-DLIBRARY", "-DLARGER")
    program = build("linking/overwrite.c", *HERE, "-lrates")
    assert cause(examine(program, command), "library-overwritten") == {"library": "librates.so"}


@pytest.mark.parametrize("command", ["mv same.so librates.so", "touch librates.so"])
def test_a_library_that_is_replaced_or_touched_is_not_blamed(command):
    shutil.copy(library("librates.so", "overwrite.c", "-DLIBRARY"), "same.so")
    program = build("linking/overwrite.c", *HERE, "-lrates")
    assert root_causes(under_run(program, command, "null")) == []


def test_a_library_that_was_cut_short_before_the_start_is_not_called_overwritten():
    program = library("librates.so", "overwrite.c", "-DLIBRARY", "-DLARGER") and build(
        "linking/overwrite.c", *HERE, "-lrates")
    run("truncate", "-s", "20000", "librates.so")
    assert root_causes(from_core(program, "true")) == []
