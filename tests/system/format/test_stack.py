"""A stack that can be taken in at a glance: folds, names, paths and the width of a line."""

import json
import re
from pathlib import Path

import pytest

from harness import (INQUEST, WITHOUT_DEBUG_INFO, build, core_report, dump_core, functions,
                     inquest, run)
from libinquest import PRELOAD

ROW = re.compile(r"^[ >] (?:│ )?(?:#(\d+) +(.*)|    ([\d,]+) frames? (?:of|from) (.*))$", re.M)

# Later releases of glibc leave __assert_fail by a jump.
FAILED_ASSERTION = [[f"[{name} to abort]", "check", "main"]
                    for name in ("__assert_fail", "__assert_fail_base")]


def names_in(text):
    """Each frame's name, and each fold's in brackets."""
    return [f"[{subject}]" if subject else re.split(r" ?\(|  ", call)[0]
            for _, call, _, subject in ROW.findall(text)]


def assert_every_frame_is_counted(text):
    expected = 0
    for number, _, count, _ in ROW.findall(text):
        assert not number or int(number) == expected, text
        expected += 1 if number else int(count)
    return expected


def shown(frames, *options, crash=None, modules=(), **thread):
    """The text of a saved report whose thread has these frames, each a name or its fields."""
    frames = [{"address": "0x1"} | ({"function": each} if isinstance(each, str) else each)
              for each in frames]
    Path("saved.json").write_text(json.dumps({
        "format": "inquest-report", "version": 1,
        "processes": [{"pid": 1, "crash": crash or {"kind": "abort"},
                       "modules": [{"path": path, "base": "0x0"} for path in modules],
                       "threads": [{"id": 1, "frames": frames} | thread]}]}))
    return inquest("show", *options, "saved.json").stdout


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_ordinary_crash_in_a_thread_fits_a_screen(compiler, level):
    core = dump_core(build("stack/shop.cc", level, "-pthread", compiler=compiler))
    text = inquest("core", core).stdout
    assert len(text.splitlines()) <= 25, text
    assert max(map(len, text.splitlines())) <= 120, text
    assert names_in(text)[:5] == [
        "shop::Tiered<std::string, std::map<…>>::rate", "lambda in shop::total", "[std::for_each]",
        "shop::total", "lambda in main"]
    assert names_in(text)[-1] == "[start-up]"
    assert re.search(r"  #0 .*  shop.cc:\d+\n", text)
    assert re.search(r"1 other thread is in std::thread::join, called by main at shop.cc:\d+", text)
    names = functions(core_report(core))
    assert assert_every_frame_is_counted(text) == len(names)
    assert names[1].endswith("operator()") and "std::allocator<" in names[0]
    if level == "-O0":
        assert "[" not in {name[0] for name in names_in(inquest("core", "--full", core).stdout)}
        assert names_in(inquest("core", "--format=markdown", core).stdout)[:5] == names_in(text)[:5]


@pytest.mark.parametrize("flags", [[], ["-O", "-Csymbol-mangling-version=v0"]])
def test_a_rust_method_is_named_by_its_type(flags):
    core = dump_core(build("stack/ledger.rs", "-Cpanic=abort", *flags, compiler="rustc"))
    text = inquest("core", core).stdout
    names = names_in(text)
    assert len(names) <= 9 and names[-2:] == ["ledger::main", "[start-up]"]
    assert {"closure in <Ledger<u32> as Audit>::audit", "<Ledger<u32> as Audit>::audit"} < {*names}
    assert re.search(r"^> #\d+ +ledger::books::Ledger<u32>::row", text, re.M)
    assert "/rustc/" not in text
    assert "ledger::books::{impl#1}::audit" in functions(core_report(core))


@pytest.fixture(name="stops")
def program_that_stops():
    return build("stack/stops.c", "-w", "-fno-builtin", "-pthread")


def test_the_way_to_abort_is_one_line_and_the_frame_of_the_source_is_marked(stops):
    text = inquest("core", dump_core(stops, "assert")).stdout
    assert names_in(text) in FAILED_ASSERTION
    assert re.findall(r"^> #\d+ +(\w+)", text, re.M) == ["check"]


def test_the_frame_that_faulted_and_the_call_that_led_to_it_stay(stops):
    core = dump_core(stops, "printf")
    text, names = inquest("core", core).stdout, functions(core_report(core))
    first, fold, called, main = names_in(text)
    assert (first, fold[0], called, main) == (names[0], "[", names[names.index("main") - 1], "main")


def test_a_fold_tells_that_the_program_was_exiting(stops):
    assert names_in(inquest("core", dump_core(stops, "exit")).stdout) == ["tidy", "[exit]"]


@pytest.mark.parametrize("way, is_advised",
                         [("assert", False), ("thread", False), ("printf", True)])
def test_libcs_debug_info_is_advised_only_if_its_frames_are_read(stops, way, is_advised):
    text = run(*WITHOUT_DEBUG_INFO, INQUEST, "core", dump_core(stops, way)).stdout
    assert ("libc6-dbg" in text, "libc.so.6 has build ID" in text) == (is_advised, is_advised)


def test_debug_info_is_advised_for_a_lambda_that_was_inlined_into_the_standard_library():
    Path("p.cc").write_text("#include <exception>\n#include <thread>\n"
                            "int main() { std::thread([] { std::terminate(); }).join(); }")
    core = dump_core(build(Path("p.cc").absolute(), "-g0", "-O2", "-pthread", compiler="g++"))
    assert "no debug info for p" in [each["problem"] for each in core_report(core)["advice"]]


def test_a_module_that_is_in_the_recursion_is_not_called_innocent(stops):
    core = dump_core("prlimit", "--stack=262144", stops, "recurse")
    ids = [each["id"] for each in core_report(core)["crash"]["findings"]]
    assert ids[0].startswith("recursion") and "stack-ran-out-in-library" not in ids


def test_the_librarys_own_report_is_folded_too(stops):
    result = run(stops, "assert", status=-6, env=PRELOAD)
    assert names_in(result.stderr) in FAILED_ASSERTION


def test_an_interpreters_frames_are_folded_between_the_scripts():
    script = "import os\ndef key(x): os.abort()\ndef work(): sorted([1], key=key)\nwork()"
    text = inquest("core", dump_core("/usr/bin/python3", "-c", script)).stdout
    names = names_in(text)
    python = Path("/usr/bin/python3").resolve().name
    assert names[names.index("key"):] == ["key", f"[{python}]", "work", "<module>", "[start-up]"]
    assert_every_frame_is_counted(text)


STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
LABELS = {
    f"Cache<{STRING} >::get[abi:cxx11]": "Cache<std::string>::get",
    "(anonymous namespace)::Pool<std::__1::vector<int, std::__1::allocator<int> > >::take":
        "Pool<std::vector<int>>::take",
    "Box<std::less<int> >::operator<< <int>": "Box<std::less<int>>::operator<< <int>",
    "Ptr<int>::operator->": "Ptr<int>::operator->",
    f"Table<{', '.join(['Column'] * 9)}>::operator<": "Table<…>::operator<",
    "ns::Job::run(int) const::{lambda(auto:1)#1}::operator()<int>(int) const::{lambda()#2}"
    "::operator()": "lambda in ns::Job::run",
    "Sum::operator()(int)::$_3::operator()": "lambda in Sum::operator()",
    "$_0::operator()": "lambda",
    "call<main::{lambda()#1}>": "call<main::{lambda()#1}>",
    "app::serve::{async_fn#0}": "app::serve",
    "app::serve::{async_fn#0}::{closure#1}": "closure in app::serve",
    "app::main::{async_block#0}": "async block in app::main",
    "<app::Db as app::io::Load>::load::{{closure}}": "closure in <Db as Load>::load",
    "Acme.Printing.Spool`1/<Flush>c__async0<Acme.Printing.Documents.Invoice>:MoveNext":
        "Acme.Printing.Spool`1/<Flush>c__async0<…>:MoveNext",
    "main.(*Server).handle.func1": "main.(*Server).handle.func1",
    "odd<<<((" * 9: "odd<<<((" * 9,
}


def test_names_are_shown_as_people_know_them():
    rows = re.findall(r"#\d+ +(.*?)  +in generated code", shown(LABELS))
    assert dict(zip(LABELS, rows)) == LABELS
    assert STRING in shown(LABELS, "--full")


def test_build_folders_are_cut():
    places = {"/ci/job-7/src/net/send.c": "net/send.c", "/ci/job-7/src/main.c": "main.c",
              "/root/.cargo/registry/src/index-6f17/serde-1.0.1/src/de.rs": "serde-1.0.1/src/de.rs",
              "/usr/include/zlib.h": "/usr/include/zlib.h"}
    frames = [{"function": "f", "file": file, "line": 1} for file in places]
    assert re.findall(r"(\S+):1\n", shown(frames)) == list(places.values())
    assert re.findall(r"(\S+):1\n", shown(frames, "--full")) == list(places)


@pytest.mark.parametrize("count", [3, 8, 40])
def test_arguments_give_way_to_the_width_of_a_line(count):
    values = ["7", "{name = 0x55550000, " + "x = 1, " * 9 + "}", "0x7ffc00000000"]
    arguments = [{"name": f"arg{n}", "value": values[n % 3]} for n in range(count)]
    frame = {"function": "draw_" * 6, "file": "widgets/draw.c", "line": 9, "args": arguments}
    [(_, row, _, _)] = ROW.findall(text := shown([frame]))
    assert max(map(len, text.splitlines())) <= 120
    assert "(arg0=7, arg1" in row and row.endswith(")  widgets/draw.c:9")


@pytest.mark.parametrize("value, cut", [
    ("[" + "{id = 1, tags = [22, 33]}, " * 3 + "{}]", "[{id = 1, tags = [22, 33]}, {id = 1, …}]"),
    ('{a = 1, b = "x, \\"}, ' + "y, " * 20 + '"}', "{a = 1, …}"),
    ('Some("' + "é" * 40 + '")', "Some(…)"),
    ('"' + "é" * 40 + '"', '"' + "é" * 23 + "…"),
])
def test_a_long_value_is_cut_between_its_parts(value, cut):
    assert f"f(x={cut})" in shown([{"function": "f", "args": [{"name": "x", "value": value}]}])


def test_a_recursion_in_the_standard_library_is_not_folded_away():
    frames = ["std::a", "std::dfs", "std::step", "std::b", "std::regex_match", "parse"]
    text = shown(frames, cycles=[{"start": 1, "length": 2, "count": 900}])
    assert re.search(r"900 times\n.*std::dfs.*\n.*std::step.*\n  └", text)


def test_a_stack_with_nothing_of_the_users_is_not_folded():
    frames = ["raise", "abort", "std::terminate", "start_thread"]
    assert names_in(shown(frames)) == frames


def test_a_runtimes_stubs_and_class_library_are_folded():
    names = ["app.Job.run", "java.lang.Thread.run", "<call_stub>"]
    text = shown([{"function": name, "runtime": "jvm"} for name in names], stop_reason="outermost")
    assert names_in(text) == ["app.Job.run", "[start-up]"]
