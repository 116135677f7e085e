"""The default report names the bad pointer as the user does, and shows the data around it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from findings import args_of, ids
from harness import PROGRAMS, arguments, build, core_report, dump_core, inquest, run, run_report
from libcxx import libcxx_flags
from values import assert_values, without_addresses

BUILDS = ["g++ -O0", "g++ -O2", "clang++-19 -O0", "clang++-19 -O2"]


def built(name, how, folder):
    compiler, *flags = how.split()
    flags = [word for flag in flags for word in (libcxx_flags() if flag == "libc++" else [flag])]
    # From GCC 15 on, an unoptimised build checks indexes, and so would not come to the fault.
    flags += ["-U_GLIBCXX_ASSERTIONS", "-D_GLIBCXX_NO_ASSERTIONS"]
    return build(shutil.copy(PROGRAMS / "values" / name, folder), "-std=c++20", *flags,
                 compiler=compiler, output=folder / "program")


def crash_of(*command):
    [process] = run_report(*command)["processes"]
    return process["crash"]


def shown(crash):
    return {each["name"]: without_addresses(each.get("value", "?"))
            for each in crash.get("variables", [])}


def named(crash):
    summary = crash["findings"][0]
    return summary["args"]["pointer"] if summary["id"] in ("null-access", "empty-access") else None


@pytest.fixture(scope="module", params=BUILDS)
def nulls(request, tmp_path_factory):
    return built("nulls.cc", request.param, tmp_path_factory.mktemp("nulls"))


POINTERS = {
    "smart": "order.customer", "moved_from": "owner", "in_container": "account", "in_libc": "text",
    "member_in_libc": "order->label", "chain": "order->next->next", "empty_vector": "order.lines",
    "element": "customers[1]", "virtual_call": "shape", "guarded": None}


def test_the_pointer_has_the_name_that_the_users_frame_knows(nulls):
    found = {way: named(crash_of(nulls, way)) for way in POINTERS}
    assert found in (POINTERS, POINTERS | {"element": "customers[i]"})


def test_without_source_it_has_that_name_or_none(nulls, tmp_path):
    source = nulls.parent / "nulls.cc"
    os.rename(source, tmp_path / "away")
    try:
        found = {way: named(crash_of(nulls, way)) for way in POINTERS}
    finally:
        os.rename(tmp_path / "away", source)
    assert {way: name for way, name in found.items() if name not in (None, POINTERS[way])} == {}
    assert all(found[way] for way in ("smart", "moved_from", "in_libc", "member_in_libc", "chain"))


def test_the_lines_variables_and_the_pointers_owner_are_shown(nulls):
    crash = crash_of(nulls, "smart")
    assert ids(crash) == ["empty-access"]
    assert shown(crash) == {
        "order": '{id = 2, note = "alice ", customer = nullptr, lines = [], next = A, label = 0x0}',
        "scale": "3", "spent": "40"}
    assert 'note = "alice "' in inquest("run", "--", nulls, "smart", status=-11).stderr
    assert "alice" not in inquest("run", "--redact", "--", nulls, "smart", status=-11).stderr


@pytest.mark.parametrize("how", BUILDS)
def test_captures_and_a_coroutines_parameters_are_arguments(how, tmp_path):
    program = built("captures.cc", how, tmp_path)
    [process] = run_report(program, "lambda")["processes"]
    given = arguments(process["threads"][0]["frames"][0])
    assert set(given) == {"user", "hits", "limit", "extra"} and named(process["crash"]) == "hits"
    assert (given["user"], given["hits"], given["limit"][-1]) == ('"alice"', "0x0", "3")
    [process] = run_report(program, "coroutine")["processes"]
    given = arguments(process["threads"][0]["frames"][0])
    if "-O0" in how:
        assert given == {"url": '"https://billing/v1"', "tier": "0x0"}
    assert set(given) == {"url", "tier"} and given["url"] in (None, '"https://billing/v1"')


@pytest.fixture(scope="module", params=["g++ -O0", "clang++-19 -O0 libc++"])
def damaged(request, tmp_path_factory):
    return built("damaged.cc", request.param, tmp_path_factory.mktemp("damaged"))


@pytest.mark.parametrize("how, damage", [
    ("huge-vector", "container-too-large"), ("backward-vector", "container-bad-ends"),
    ("wild-vector", "container-points-nowhere"), ("ring-list", "container-ring container-bad-link"),
    ("huge-list", "container-too-large"), ("long-list", "container-too-few"),
    ("ring-chain", "container-ring"), ("wild-chain", "container-points-nowhere"),
    ("ring-map", "container-ring container-bad-link"), ("huge-table", "container-too-large"),
    ("wild-deque", "deque-bad-start container-over-capacity container-points-nowhere"),
    ("huge-string", "container-over-capacity")])
def test_a_damaged_container_is_a_finding(damaged, how, damage):
    member = "cart." + how.split("-")[1]
    core = dump_core(damaged, how)
    process = core_report(core, "--full", "--print", member)
    [finding] = args_of(process["crash"], "container-damaged")
    assert finding["container"] == member and finding["damage"]["id"] in damage.split()
    assert "<damaged: " in process["printed"][0]["value"]
    if "vector" in how:
        assert_values(core, {"cart.vector[0]": "print-damaged"})


@pytest.mark.parametrize("how", ["sound", "half-built"])
def test_a_container_that_is_sound_or_not_yet_made_is_none(damaged, how):
    assert "container-damaged" not in ids(crash_of(damaged, how))


def test_a_long_value_is_cut_and_full_shows_it_all():
    Path("long.cc").write_text("""
        #include <string>
        #include <vector>
        void use(std::vector<int> &numbers, std::string &text) { __builtin_trap(); }
        int main() { std::vector<int> v(5000, 1); std::string s(60000, 'x'); use(v, s); }""")
    core = dump_core(build(Path("long.cc").absolute(), compiler="g++"))
    brief, full = (arguments(core_report(core, *options)["threads"][0]["frames"][0])
                   for options in ([], ["--full"]))
    assert brief["numbers"].endswith("1, ... 4,984 more]") and brief["text"].endswith('x"...')
    assert full["numbers"].endswith(": [" + "1, " * 4999 + "1]")
    assert full["text"].endswith(f': "{"x" * 60000}"')


def test_a_function_pointer_that_is_null_is_named():
    Path("hook.c").write_text("""
        struct hooks { void (*open)(void), (*close)(void); } hooks;
        void opened(void) {}
        int main(void)
        {
            hooks.open = opened;
            hooks.open(), hooks.close();
        }""")
    crash = crash_of(build(Path("hook.c").absolute()))
    assert [each["pointer"] for each in args_of(crash, "called-pointer")] == ["hooks.close"]


@pytest.mark.parametrize("how", ["gcc -O0", "gcc -O2", "clang-19 -O0", "clang-19 -O2"])
def test_a_null_that_only_stands_on_the_line_is_not_blamed(how):
    compiler, level = how.split()
    program = build("values/bystanders.c", level, compiler=compiler)
    for way in "star", "element", "macro", "other_call", "result":
        assert named(crash_of(program, way)) is None, way
    assert named(crash_of(program, "tested")) == "b"
    assert shown(crash_of(program, "shadow"))["p"] == "0x0"
    assert set(shown(crash_of(program, "unborn"))) - {"sink"} == {"p"}
    assert set(shown(crash_of(program, "second_line"))) == {"to", "from"}


@pytest.fixture(scope="module", params=["g++ -D_GLIBCXX_DEBUG", "clang++-19 -O0 libc++"])
def sound(request, tmp_path_factory):
    return built("sound.cc", request.param, tmp_path_factory.mktemp("sound"))


@pytest.mark.parametrize("how", ["union", "reserved", "iterators", "list", "pointers", "late",
                                 "two-lines"])
def test_memory_that_holds_no_object_is_not_damaged(sound, how):
    crash = crash_of(sound, how)
    assert ids(crash) == ["null-access"]
    assert how == "pointers" or "damaged" not in str(shown(crash))


def test_a_name_means_what_it_does_in_the_functions_scope(sound):
    core = dump_core(sound, "job")
    variables = shown(core_report(core)["crash"])
    assert (variables["depth"], variables["level"]) == ("3", "4")
    assert_values(core, {"depth": "3", "::depth": "100", "level": "4", "this->level": "4",
                         "most": "9", "place->second": "1", "letter": "233 'é'",
                         "*last": "122 'z'", "bits": "0b1000000101", "nobody": "0"})
    missing = "print-no-such-key"
    assert_values(core, {
        "numbers[-2]": "1", "numbers[0]": "2", "numbers[7]": "3", "numbers[1]": missing,
        'words[""]': "1", 'words["a"]': "2", 'words["ab"]': "3", r'words["\xe9"]': "5",
        'words["abc"]': missing, "backward[1]": "1", "backward[4]": "4", "several[1]": "1",
        "several[4000000000]": "4"})


def test_a_lambda_is_named_in_findings_and_groups(sound):
    report = run_report(sound, "lambda")
    [recursion] = args_of(report["processes"][0]["crash"], "recursion")
    assert recursion["functions"] == ["lambda in main"]
    for name in "a.json", "b.json":
        Path(name).write_text(json.dumps(report))
    for options in [], ["--redact"]:
        text = inquest("show", *options, "a.json", "b.json").stdout
        assert "overflow in lambda in main" in text and "lambda in main calls itself" in text
    assert "lambda" not in inquest("show", "--redact=names", "a.json", "b.json").stdout


def test_all_that_starts_a_task_is_folded(sound):
    text = inquest("run", "--", sound, "async", status=-11).stderr
    assert "lambda in main" in text and text.count(" #") == 1


def test_another_threads_variable_is_pointed_to(sound):
    assert_values(dump_core(sound, "async"),
                  {"chain[0]": "print-in-other-thread", "chian": "print-no-such-name"})


def test_an_empty_container_is_named_through_a_reference():
    crash = crash_of(built("sound.cc", "g++ -O0", Path.cwd()), "references")
    assert named(crash) == "empty" and set(shown(crash)) == {"full", "empty", "i"}


def test_go_has_its_own_spelling_and_scopes():
    Path("chain.go").write_text("""package main
        type node struct { next *node; value int }
        func main() {
            n := &node{value: 7}
            {
                n := n.next.value
                println(n)
            }
        }""")
    run("go", "build", "-gcflags=-N", "chain.go",
        env={"GOCACHE": f"/tmp/inquest-go-cache-{os.getuid()}"})
    crash = crash_of("./chain")
    assert named(crash) == "n.next" and shown(crash) == {"*n": "{next: 0x0, value: 7}"}


def test_long_lines_of_source_fit_the_page():
    Path("wide.c").write_text(f"int main(int count) {{ int *p = 0; /* {'word ' * 30}*/\n"
                              f"    return {'count + ' * 16}*p;\n}}\n")
    text = inquest("run", "--", build(Path("wide.c").absolute()), status=-11).stderr
    assert max(map(len, text.splitlines())) <= 120 and "*p;" in text
