"""`--guard` on correct programs that lock, limit or filter themselves, or bind to libc's malloc."""

import json
import signal
from pathlib import Path

import pytest

from harness import BUILD, INQUEST, build, inquest, run, run_report

MODES = ["", "before", "exact", "sample", "mprotect"]
OVERFLOW = "1-byte write, 0 bytes past the end of a 16-byte block"
PLUGIN = """#include <stdlib.h>
void drop(void *p) { free(p); }
void *resize(void *p, size_t size) { return realloc(p, size); }
"""


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    return build("guard/confined.c", "-w", "-fno-builtin", "-pthread",
                 output=tmp_path_factory.mktemp("guard") / "confined")


def undisturbed(program, words, modes=""):
    """The report of a run that went as it does without the guard."""
    assert run(program, *words.split()).stdout == "ok\n"
    result = inquest("run", f"--guard={modes}", "--json", "-o", "r.json", "--", program,
                     *words.split())
    report = json.loads(Path("r.json").read_text())
    assert (result.stdout, result.stderr, report["processes"]) == ("ok\n", "", [])
    return report


def is_whole(heap):
    return heap["guarded_blocks"] == heap["blocks"] > 0


def caught(program, words):
    [process] = run_report(program, *words.split(), "overflow", options=["--guard"])["processes"]
    assert process["crash"]["summary"] == OVERFLOW
    return process


@pytest.mark.parametrize("modes", ["", "mprotect"])
@pytest.mark.parametrize("flags", [
    "future", "current", "current future", "current future onfault", "limited future",
    "limited current", "limited current future", "limited current future onfault"])
def test_mlockall_locks_the_programs_own_memory(confined, flags, modes):
    report = undisturbed(confined, f"lock_all {flags}", modes)
    assert is_whole(report["guard"][0])
    assert [each["id"] for each in report["advice"]] == ["guard-unlocked"]


@pytest.mark.parametrize("words", ["lock_all future barely", "lock_blocks", "change_pages",
                                   "probe"])
def test_the_guard_outlasts_what_is_done_to_its_pages(confined, words):
    assert is_whole(undisturbed(confined, words)["guard"][0])
    caught(confined, words)


@pytest.mark.parametrize("modes", ["", "sample", "mprotect"])
@pytest.mark.parametrize("words", ["", "data", "late", "-- {} limit inherited",
                                   "data late -- {} limit data inherited"])
def test_a_limit_on_addresses_is_the_programs_to_use(confined, words, modes):
    heap = undisturbed(confined, "limit " + words.format(confined), modes)["guard"][-1]
    assert 0 < heap["guarded_blocks"] < heap["blocks"]
    assert heap["reason_message"]["id"] == "guard-share-reached"


def test_a_malloc_that_fails_under_a_limit_is_mentioned():
    Path("fill.c").write_text("#include <stdlib.h>\nint main(void) { while (malloc(999999)); }")
    program = build(Path("fill.c").absolute(), "-w", "-fno-builtin")
    report = run_report("sh", "-c", f"ulimit -v 50000; exec {program}", options=["--guard"],
                        status=0)
    assert [each["id"] for each in report["advice"]] == ["guard-address-limit"]


def test_mprotect_counts_the_programs_own_mappings(confined):
    assert undisturbed(confined, "many_mappings", "mprotect")["guard"][0]["guarded_blocks"] > 500


@pytest.mark.parametrize("words", ["filter rare", "filter advice", "filter advice trap",
                                   "filter advice errno", "filter advice errno barely",
                                   "filter advice threads", "filter advice clone",
                                   "filter advice -- {} plain"])
def test_the_guard_makes_do_with_the_calls_that_a_filter_allows(confined, words):
    words = words.format(confined)
    heap = undisturbed(confined, words)["guard"][-1]
    assert heap["method"] == ("madvise" if "rare" in words else "mprotect")
    assert heap["guarded_blocks"] > 0.99 * heap["blocks"]
    frames = caught(confined, words)["crash"]["block"]["allocated"]["frames"]
    assert frames[0]["function"] == "main" and len(frames) > 1


@pytest.mark.parametrize("modes", MODES)
@pytest.mark.parametrize("words", ["filter all", "filter all errno barely", "strict"])
def test_it_gives_way_to_a_filter_that_allows_nothing(confined, words, modes):
    [heap] = undisturbed(confined, words, modes)["guard"]
    assert heap["guarded_blocks"] < heap["blocks"]
    assert "barely" in words or heap["reason_message"]["id"] == "guard-forbidden-by-seccomp"


def test_the_library_alone_is_wary_of_a_filter_that_it_starts_under(confined):
    assert run(confined, "filter", "advice", "--", "env",
               f"LD_PRELOAD={BUILD}/libinquest-guard.so", confined, "plain").stdout == "ok\n"


@pytest.mark.parametrize("forbidden, method", [("rare", "madvise"), ("batch", "mprotect")])
def test_a_filter_that_inquest_has_too_is_tried(confined, forbidden, method):
    run(confined, "filter", forbidden, "--", INQUEST, "run", "--guard", "--json", "-o", "r.json",
        "--", confined, "plain")
    [heap] = json.loads(Path("r.json").read_text())["guard"]
    assert is_whole(heap) and heap["method"] == method


def test_a_call_of_the_guards_is_not_laid_on_the_program(confined):
    report = run_report(confined, "filter", "advice", "trap", "barely", options=["--guard"],
                        status=-signal.SIGSYS)
    assert "guard-seccomp" in [each["id"] for each in report["processes"][0]["advice"]]


@pytest.mark.parametrize("way, others", [("deepbind", []), ("namespace", ["dlmopen"])])
def test_a_library_that_looks_in_libc_first_may_free_any_block(confined, way, others):
    Path("plugin.c").write_text(PLUGIN)
    build(Path("plugin.c").absolute(), "-shared", "-fPIC", output="plugin.so")
    for modes in ["", "sample", "before"]:
        _, *rest = undisturbed(confined, f"library {way}", modes)["guard"]
        assert [heap["allocator"] for heap in rest] == others


def test_php_loads_its_extensions():
    result = inquest("run", "--guard", "--", "php", "-r", "echo ctype_digit('12'), PHP_EOL;")
    assert result.stdout == "1\n" and result.stderr.endswith("guarded (100%)\n")


@pytest.mark.parametrize("way", ["list", "scan", "userfaultfd"])
def test_the_program_does_not_come_upon_the_guards_descriptor(confined, way):
    assert is_whole(undisturbed(confined, f"descriptors {way}")["guard"][0])
