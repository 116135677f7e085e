"""A signature is the same for one bug, and differs between bugs."""

import json
import re
from pathlib import Path

import pytest

import harness
import libinquest
from sharing import SAMPLES, save, show, show_json

BUGS = ["die_in_parser", "die_in_linker", "assert_size", "assert_owner", "lower_call", "lower_load",
        "free_twice", "free_twice_elsewhere", "malloc_in_parser", "malloc_in_linker",
        "strlen_of_name", "strlen_of_path", "fault_in_tree", "overflow_in_pair",
        "overflow_with_leaves", "overflow_in_tree", "read_header", "read_body"]
CASES = ["assert-message", "call-after-dlclose", "call-null", "cxx-uncaught", "fiber-stack",
         "in-malloc-locked", "jit-frame", "sigaltstack-handler", "smashed-return",
         "thread-stack-overflow"]


def signature(*command, tries):
    """Each try has other load addresses, and in bugs.c another depth of recursion."""
    answer = json.loads(harness.inquest("repeat", "--json", "-n", tries, "--", *command,
                                        status=1).stdout)
    stacks = [harness.functions(group["report"]["processes"][0]) for group in answer["groups"]]
    assert [group["count"] for group in answer["groups"]] == [tries], f"{command}: {stacks}"
    return answer["groups"][0]["signature"]


def signatures(program, bugs, *options, tries):
    small_stack = ["sh", "-c", 'ulimit -s 64; exec "$@"', "sh"]
    found = {bug: signature(*small_stack, program, bug, *options, tries=tries) for bug in bugs}
    assert len(set(found.values())) == len(bugs), found
    return found


def test_each_bug_has_one_signature_that_outlasts_a_rebuild():
    first = harness.build("trial/bugs.c", "-O1", "-static", output="first")
    second = harness.build("trial/bugs.c", "-O2", "-fno-ipa-icf", "-DUNRELATED", "-static-pie",
                           output="second")
    assert signatures(first, BUGS, tries=4) == signatures(second, BUGS, tries=2)


def test_offsets_stand_in_for_names():
    program = harness.build("trial/bugs.c", "-O1", "-s", "-static")
    signatures(program, ["die_in_parser", "die_in_linker", "free_twice", "free_twice_elsewhere",
                         "overflow_in_pair", "overflow_in_tree"], "deeper", tries=3)


def test_awkward_crashes_keep_their_signatures_apart():
    found = set()
    for case in CASES:
        Path(case).mkdir()
        harness.run("sh", harness.ROOT / "tests/cases" / case / "build.sh", Path(case).absolute())
        found.add(signature("env", "-C", case, "./crash", tries=2))
    assert len(found) == len(CASES)


KINDS = ["double-free", "invalid-free", "overflow", "fortify", "exception", "assertion", "abort",
         "null", "wild", "lambda", "trap", "hardened"]


@pytest.fixture(scope="module")
def in_main(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in_main")
    return [harness.build("causes/in_main.cc", *flags, "-w", compiler="clang++-19",
                          output=folder / name)
            for name, flags in (("first", []), ("second", ["-DMOVED"]))]


def signed(report):
    return report["processes"][0]["crash"]["signature"]


def test_bugs_of_different_kinds_in_main_differ_and_each_is_the_same_everywhere(in_main):
    first, second = in_main
    found = {}
    for way in KINDS:
        found[way] = signed(harness.run_report(first, way))
        core = harness.dump_core(second, way)
        others = [signed(show_json("report.json")), harness.core_report(core)["crash"]["signature"],
                  signed(json.loads(libinquest.preloaded_report(first, way, status=None)))]
        core.unlink()
        assert others == [found[way]] * 3, way
    assert len(set(found.values())) == len(KINDS), found
    assert signed(harness.run_report(first, "overflow-of-zeros")) == found["overflow"]


def test_show_joins_the_librarys_report_of_a_bug_whose_kind_it_could_not_tell(in_main):
    harness.run_report(in_main[0], "overflow-of-zeros")
    libinquest.preloaded_report(in_main[0], "overflow-of-zeros", status=None)
    [group] = show_json("report", "report.json")["groups"]
    assert (group["count"], group["kind"]) == (2, "heap-overflow")


def test_a_group_says_when_it_may_be_several_bugs(in_main):
    for way in ("abort", "raise"):
        save(f"{way}.json", harness.run_report(in_main[0], way))
    assert "at 2 different lines, so may be several bugs" in show("abort.json", "raise.json")
    assert "several bugs" not in show("abort.json", "abort.json")


def test_an_earlier_versions_reports_are_grouped_as_todays(in_main):
    for way in KINDS[:3]:
        report = harness.run_report(in_main[0], way)
        save(f"new-{way}.json", report)
        report["processes"][0]["crash"]["signature"] = "1:c59627f3e0aaeaaa"
        save(f"old-{way}.json", report)
    groups = show_json(*Path().glob("*-*.json"))["groups"]
    assert [(group["count"], group["signature"][:2]) for group in groups] == [(2, "2:")] * 3


@pytest.mark.parametrize("exited, aborted", [
    (["rust_panic", "std::panicking::rust_panic_with_hook", "core::option::unwrap_failed"],
     ["abort", "panic_abort::__rust_start_panic", "rust_panic", "core::panicking::panic",
      "core::option::unwrap_failed", "core::option::Option<T>::unwrap"]),
    (["runtime.fatalpanic", "runtime.gopanic"], ["runtime.raise", "runtime.fatalthrow"]),
])
def test_a_panic_is_signed_by_the_programs_own_frames(exited, aborted):
    def sign(functions, **crash):
        report = json.loads((SAMPLES / "report-v1.json").read_text())
        report["processes"][0] |= {"crash": {"kind": "panic", "frame": 0, **crash}, "threads": [
            {"id": 1, "frames": [{"function": name} for name in functions]}]}
        return signed(show_json(save("report.json", report)))

    assert sign([*exited, "load", "main"]) == sign([*aborted, "load", "main"], signal="SIGABRT")
    assert sign([*exited, "load", "main"]) != sign([*exited, "store", "main"])


@pytest.mark.parametrize("language, ways", [
    ("rust", ["divide", "index", "unwrap", "expect", "explicit"]),
    ("go", ["nil-map", "index", "assertion", "divide", "unlock", "explicit"]),
])
def test_each_kind_of_panic_in_one_function_has_one_signature_of_its_own(language, ways):
    source = harness.ROOT / "tests/programs/causes/panic_kinds"
    if language == "rust":
        harness.run("rustc", "-g", f"{source}.rs", "-o", "exits")
        harness.run("rustc", "-g", "-C", "panic=abort", f"{source}.rs", "-o", "aborts")
        aborts = ["./aborts"]
    else:
        harness.run("go", "build", "-o", "exits", f"{source}.go")
        aborts = ["env", "GOTRACEBACK=crash", "./exits"]
    found = {way: signed(harness.run_report("./exits", way)) for way in ways}
    assert len(set(found.values())) == len(ways), found
    assert {way: signed(harness.run_report(*aborts, way)) for way in ways} == found


def age(journal):
    """Gives a journal the signatures of an earlier version."""
    text, count = re.subn(r'"2:[0-9a-f]{16}"', '"1:c59627f3e0aaeaaa"', Path(journal).read_text())
    assert count > 1
    Path(journal).write_text(text)


def test_repeat_resumes_an_earlier_versions_journal_into_the_same_group(in_main):
    def repeat(*options):
        return json.loads(harness.inquest("repeat", "--json", "--journal", "journal", *options,
                                          "--", in_main[0], "null", status=1).stdout)

    [before] = repeat("-n", 2)["groups"]
    age("journal")
    [after] = repeat("-n", 4, "--resume")["groups"]
    assert (after["count"], after["signature"]) == (4, before["signature"])


def test_reduce_resumes_an_earlier_versions_journal(in_main):
    def reduce(*options):
        return json.loads(harness.inquest(
            "reduce", "in", "-o", "out", "--json", *options, "--", "sh", "-c",
            f"exec {in_main[0]} $(grep null ways || echo none)", status=None).stdout)

    Path("in").mkdir()
    Path("in/ways").write_text("one\ntwo\nnull\nthree\n")
    before = reduce("--max-runs", 5)
    age("out.inquest/journal")
    after = reduce("--resume")
    assert (after["end"], after["signatures"]) == ("finished", [before["signature"]])
    assert Path("out/ways").read_text().strip() == "null"
