"""What `--guard` says about heap bugs."""

import json
import signal
from pathlib import Path

import pytest

from findings import ids
from guard_bugs import BUGS, build_bugs
from harness import (BUILD, arguments, build, core_report, dump_core, frame_of, inquest,
                     run_report)
from schemas import problems

CATCHABLE = [bug for bug in BUGS if bug.mode != "none"]
BY_NAME = {bug.name: bug for bug in BUGS}


def misuse(crash):
    """Its kind; the access and its size; where in a block of what size; and when it was found."""
    return (crash["kind"], *(crash["block"].get(key) for key in (
        "access", "access_size", "offset", "size", "found_at")))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    return build_bugs(folder) | {
        "uses": build("guard/uses.c", "-w", "-fno-builtin", "-pthread", output=folder / "uses"),
        "hidden": build("guard/hidden.c", "-w", "-fno-builtin", output=folder / "hidden"),
        "ministat": build("repeat-overflow/ministat.c", "-O1", output=folder / "ministat")}


def guarded(*command, modes=""):
    [process] = run_report(*command, options=[f"--guard={modes}"])["processes"]
    return process


def crash_of(programs, name, modes=""):
    return guarded(programs[BY_NAME[name].source], name, modes=modes)


def own_line(frames, source):
    return next(frame["line"] for frame in frames if frame.get("file", "").endswith("/" + source))


def lines_of(process, source):
    block = process["crash"].get("block", {})
    stacks = {"here": process["threads"][0]} | {
        mark: block[mark] for mark in ["allocated", "freed"] if mark in block}
    return {mark: own_line(stack["frames"], source) for mark, stack in stacks.items()}


def advice(process):
    return [each["id"] for each in process["advice"] if each["id"].startswith("guard")]


def test_each_bug_has_its_kind_its_lines_and_a_signature_of_its_own(programs):
    found = {bug.name: crash_of(programs, bug.name, bug.mode) for bug in CATCHABLE}
    assert len(found) >= 50
    assert ({name: (process["crash"]["kind"], lines_of(process, BY_NAME[name].source))
             for name, process in found.items()}
            == {bug.name: (bug.kind, bug.lines) for bug in CATCHABLE})
    assert len({process["crash"]["signature"] for process in found.values()}) == len(found)


@pytest.mark.parametrize("name, modes, summary", [
    ("write_past_one_byte", "", "1-byte write, 0 bytes past the end of a 1-byte block"),
    ("write_a_row_too_far", "", "8-byte write, 792 bytes past the end of a 2,400-byte block"),
    ("read_across_the_end", "", "8-byte read, reaching 4 bytes past the end of a 16-byte block"),
    ("string_without_terminator", "", "read, 0 bytes past the end of a 32-byte block"),
    ("read_before", "before", "4-byte read, 4 bytes before the start of a 40-byte block"),
    ("read_after_free", "before", "8-byte read, 8 bytes into a freed 16-byte block"),
    ("overflow_in_thread", "", "1-byte write, 0 bytes past the end of an 80-byte block"),
    ("free_twice", "", "second free of a 24-byte block"),
    ("free_the_middle", "", "free of a pointer 16 bytes into a 100-byte block"),
    ("free_a_local", "", "which lies on the stack"),
    ("free_a_global", "", "which lies in bugs-c"),
])
def test_mprotect_tells_the_same(programs, name, modes, summary):
    process = crash_of(programs, name, f"mprotect,{modes}".strip(","))
    assert process["crash"]["summary"].endswith(summary)
    assert lines_of(process, "bugs.c") == BY_NAME[name].lines
    assert process["guard"][0]["method"] == "mprotect"


@pytest.mark.parametrize("name, found_at, remedy", [
    ("write_into_padding", "free", "guard-exact"),
    ("write_into_padding_then_grow", "free", "guard-exact"),
    ("write_into_padding_and_keep", "exit", "guard-exact"),
    ("write_before", "free", "guard-before"),
])
def test_a_canary_tells_the_block_and_the_mode_to_try(programs, name, found_at, remedy):
    process = crash_of(programs, name)
    crash = process["crash"]
    assert (crash["kind"], crash["block"]["found_at"]) == (BY_NAME[name].kind, found_at)
    assert own_line(crash["block"]["allocated"]["frames"], "bugs.c") == (
        BY_NAME[name].lines["allocated"])
    assert advice(process) == [remedy]


def test_a_block_whose_page_has_moved_on_is_closed(programs):
    crash = guarded(programs["uses"], "churn_and_use_freed", 70000)["crash"]
    assert misuse(crash) == ("use-after-free", "write", 1, 1, 48, "access")


@pytest.mark.parametrize("index, is_a_guess", [(400, False), (4400, True)])
def test_a_far_leap_is_not_laid_on_a_freed_neighbour(programs, index, is_a_guess):
    crash = guarded(programs["uses"], "leap_towards_freed", index)["crash"]
    assert (crash["kind"], crash["block"]["size"]) == ("heap-overflow", 400)
    assert ("guard-nearest-block" in ids(crash)) == is_a_guess


@pytest.mark.parametrize("call", ["read", "pread", "fread", "recv", "readv", "recvmsg"])
def test_input_that_overflows_a_block_is_stopped_and_less_arrives_whole(programs, call):
    assert run_report(programs["hidden"], call, 48, options=["--guard"],
                      status=0)["processes"] == []
    for count in [49, 9000]:
        process = guarded(programs["hidden"], call, count)
        assert misuse(process["crash"]) == ("heap-overflow", "write", None, 48, 48, "access")
        assert frame_of(process, "transfer")


@pytest.mark.parametrize("call", ["write", "fwrite", "writev", "send"])
def test_output_from_beyond_a_block_is_stopped(programs, call):
    crash = guarded(programs["hidden"], call, 9000)["crash"]
    assert misuse(crash) == ("heap-overflow", "read", None, 48, 48, "access")


@pytest.mark.parametrize("way, size", [("unset", 16), ("unset", 100000), ("grown", 64)])
def test_a_pointer_that_was_never_set_is_not_null(programs, way, size):
    crash = guarded(programs["hidden"], way, size)["crash"]
    assert crash["kind"] == "bad-access" and "guard-unset-read" in ids(crash)


@pytest.mark.parametrize("way, found_at", [("exec", "exec"), ("quick_exit", "exit")])
def test_canaries_are_checked_however_the_program_leaves(programs, way, found_at):
    crash = guarded(programs["hidden"], way)["crash"]
    assert misuse(crash) == ("heap-overflow", "write", None, 20, 20, found_at)


def test_exec_passes_a_list_and_an_environment_on(programs):
    assert inquest("run", "--guard", "--", programs["hidden"], "execle").stdout == "a b\n"


def build_twins(*flags):
    for name in ["first", "second"]:
        source = Path(f"{name}.c").absolute()
        source.write_text(f"#include <stdlib.h>\nchar *{name}(void) {{ return malloc(32); }}")
        build(source, "-O0", "-shared", "-fPIC", *flags, output=f"{name}.so")


def test_a_call_without_a_build_id_or_a_stack_is_not_laid_on_a_later_library(programs):
    build_twins("-Wl,--build-id=none")
    block = guarded(programs["uses"], "swap_libraries", 1)["crash"]["block"]
    assert [frame.get("function") for frame in block["allocated"]["frames"][:2]] == [
        None, "swap_libraries"]
    block = guarded(programs["uses"], "swap_libraries", 5000, modes="sample")["crash"]["block"]
    assert block["found_at"] == "exit" and not block["allocated"].get("frames")


def test_a_call_is_not_laid_on_a_library_that_came_later(programs):
    build_twins()
    for swaps, function in enumerate(["first", None]):
        block = guarded(programs["uses"], "swap_libraries", swaps)["crash"]["block"]
        assert [frame.get("function") for frame in block["allocated"]["frames"][:2]] == [
            function, "swap_libraries"]


def test_a_guard_page_of_the_programs_own_is_not_called_read_only(programs):
    crash = guarded(programs["uses"], "own_guard_page")["crash"]
    assert crash["kind"] == "bad-access" and "that allows no access" in crash["summary"]


def test_a_containers_block_is_laid_on_its_user(programs):
    text = inquest("run", "--guard", "--", programs["bugs.cpp"], "reference_into_grown_vector",
                   status=-signal.SIGSEGV).stderr
    assert "allocated by reference_into_grown_vector with" in text


def test_the_check_at_exit_loses_no_output(programs):
    result = inquest("run", "--guard", "--", programs["bugs.c"], "write_into_padding_and_keep",
                     status=-signal.SIGABRT)
    assert result.stdout == "survived\n"
    assert "write, 0 bytes past the end of a 24-byte block, found at exit" in result.stderr


@pytest.mark.parametrize("has_handler, ending", [(0, "0, signal 6"), (1, "6, signal 0")])
def test_a_child_that_skips_its_destructors_is_checked_too(programs, has_handler, ending):
    result = inquest("run", "--guard", "--json", "-o", "report.json", "--", programs["uses"],
                     "padding_then_leave", has_handler)
    assert result.stdout == f"status {ending}\nok\n"
    [process] = json.loads(Path("report.json").read_text())["processes"]
    crash = process["crash"]
    assert misuse(crash) == ("heap-overflow", "write", None, 20, 20, "exit")
    assert process["threads"][0]["frames"][crash["frame"]]["function"] == "padding_then_leave"


def test_the_text_names_both_calls_and_the_other_thread(programs):
    text = inquest("run", "--guard", "--", programs["bugs.c"], "use_after_free_in_thread",
                   status=-signal.SIGSEGV).stderr
    assert "crashed: use after free" in text
    assert "freed by free_it with free, in thread " in text
    assert "allocated by use_after_free_in_thread with malloc\n" in text


def test_every_format_has_the_block_and_redaction_reaches_it(programs):
    report = run_report(programs["bugs.c"], "stale_after_realloc", options=["--guard"])
    assert problems(report) == []
    for form in ["markdown", "html"]:
        page = inquest("show", "--format", form, "report.json").stdout
        assert "Freed with realloc" in page and "Allocated with malloc" in page
        assert "malloc blocks guarded" in page
    redacted = inquest("show", "--json", "--redact", "report.json").stdout
    assert "tests/programs" in json.dumps(report) and "tests/programs" not in redacted
    block = json.loads(redacted)["processes"][0]["crash"]["block"]
    assert block["freed"]["frames"][0]["function"] == "stale_after_realloc"


def test_the_story_is_caught_where_it_would_exit_0(programs):
    assert run_report(programs["ministat"], 1, options=["--guard"], status=0)["processes"] == []
    assert run_report(programs["ministat"], 2, status=0)["processes"] == []
    process = guarded(programs["ministat"], 2)
    assert misuse(process["crash"]) == ("heap-overflow", "write", 8, 8, 8, "access")
    assert lines_of(process, "ministat.c") == {"here": 21, "allocated": 20}
    assert arguments(frame_of(process, "add_id"))["id"] == "1998"
    assert arguments(frame_of(process, "counter_open"))["run"] == "1"
    block = process["crash"]["block"]
    assert [block[key] for key in ["size", "access", "access_size", "offset", "distance"]] == [
        8, "write", 8, 8, 0]
    assert block["allocated"]["function"] == "calloc"
    assert guarded(programs["ministat"], 10)["crash"]["signature"] == process["crash"]["signature"]


def test_the_storys_workaround_still_overflows_and_its_fix_does_not():
    workaround = build("repeat-overflow/ministat.c", "-O1", "-DWORKAROUND", output="workaround")
    assert guarded(workaround, 10, "record")["crash"]["kind"] == "heap-overflow"
    fix = build("repeat-overflow/ministat.c", "-O1", "-DFIX", output="fix")
    assert inquest("run", "--guard", "--", fix, 10, "record").stdout.startswith("cycles 100\n")


@pytest.mark.parametrize("name", ["stale_after_realloc", "free_twice", "write_into_padding"])
def test_a_core_gives_the_same_answer(programs, name):
    live = crash_of(programs, name)
    dead = core_report(dump_core("env", f"LD_PRELOAD={BUILD}/libinquest-guard.so",
                                 programs["bugs.c"], name))
    for key in ["kind", "summary", "signature"]:
        assert dead["crash"][key] == live["crash"][key]
    assert lines_of(dead, "bugs.c") == lines_of(live, "bugs.c")
    assert dead["guard"][0]["blocks"] == live["guard"][0]["blocks"]


@pytest.mark.parametrize("use, kind, summary", [
    ("crowd_overflow", "heap-overflow", "0 bytes past the end of a 32-byte block, found by a"),
    ("crowd_underflow", "heap-underflow", "1 byte before the start of a 32-byte block"),
    ("crowd_kept", "heap-overflow", "1 byte past the end of a 32-byte block, found at exit"),
    ("crowd_double_free", "double-free", "second free of a 32-byte block"),
    ("crowd_middle", "invalid-free", "16 bytes into a 32-byte block"),
    ("crowd_write_after_free", "use-after-free", "2 bytes into a freed 32-byte block"),
])
def test_a_block_outside_the_sample_has_canaries(programs, use, kind, summary):
    crash = guarded(programs["uses"], use, modes="sample")["crash"]
    assert crash["kind"] == kind and summary in crash["summary"]
    assert [frame["function"] for frame in crash["block"]["allocated"]["frames"]] == ["crowd"]


def test_another_crash_mentions_a_damaged_canary(programs):
    crash = guarded(programs["uses"], "crowd_other_crash", modes="sample")["crash"]
    assert crash["kind"] == "abort"
    assert "past the end of a 32-byte block from crowd (uses.c:" in crash["details"][0]


@pytest.mark.parametrize("modes", ["sample", "budget=4M"])
def test_a_rare_site_is_guarded_after_a_flood(programs, modes):
    process = guarded(programs["uses"], "rare_site", 100000, modes=modes)
    assert misuse(process["crash"]) == ("heap-overflow", "write", 1, 16, 16, "access")
    assert process["guard"][0]["guarded_blocks"] < 2000


def test_wrecked_records_give_a_report_all_the_same(programs):
    kinds = {guarded(programs["uses"], "wreck", seed)["crash"]["kind"] for seed in range(16)}
    assert kinds >= {"heap-overflow", "bad-access"}


def test_repeat_groups_guarded_crashes_by_bug(programs):
    script = ('set -- write_before free_twice; shift $((INQUEST_TRY % 2));'
              f'exec {programs["bugs.c"]} $1')
    result = inquest("repeat", "--json", "-n", 4, "--guard=before", "--", "sh", "-c", script,
                     status=1)
    assert sorted((group["count"], group["report"]["processes"][0]["crash"]["kind"])
                  for group in json.loads(result.stdout)["groups"]) == [
        (2, "double-free"), (2, "heap-underflow")]
    text = inquest("repeat", "-n", 1, "--guard", "--", programs["ministat"], 2, status=1).stdout
    assert "allocated by alloc_ids" in text and "inquest reduce" in text and " --guard " in text


def test_compare_sees_a_bug_that_only_the_guard_shows(programs):
    result = inquest("compare", "--json", "--guard", "--max-runs", 40,
                     f'{programs["ministat"]} 2', f'{programs["ministat"]} 1')
    assert json.loads(result.stdout)["sides"][1]["verdict"] == "better"


def test_reduce_keeps_the_same_heap_bug(programs):
    Path("in").mkdir()
    Path("in/names").write_text("leap_into_a_neighbour\nwrite_past_shrunk\nfree_twice\n")
    inquest("reduce", "in", "-o", "out", "--guard", "--", "xargs", "-n", 1, "-a", "names",
            programs["bugs.c"])
    assert Path("out/names").read_text().split() == ["write_past_shrunk"]
