"""`inquest compare`: its verdicts, and what it says differs."""

import json
import re
from pathlib import Path

import pytest

import harness
from answers import assert_resumed_job_is_shown_alike, ids, mark_passes_unwatched

CRASH = "echo BUG"  # far cheaper to report than a signal


def compare(*arguments, status=0):
    return json.loads(harness.inquest("compare", "--json", "--match=BUG$", *arguments,
                                      status=status).stdout)


def verdicts(answer):
    return [side.get("verdict") for side in answer["sides"]]


def differences(answer, kind):
    return [each for each in answer["differences"] if each["kind"] == kind]


def test_the_flaky_compiler_against_one_that_never_crashes():
    harness.build("fakecc/fakecc.c", "-lm")
    harness.run("python3", harness.PROGRAMS / "fakecc/gen.py", "fakecc", "app", "--files", 20)
    sides = [f"FAKECC_SEED=1 FAKECC_COUNTER=count FAKECC_P={rate} ./fakecc app/main.cr"
             for rate in (0.35, 0)]
    answer = compare("--seed", 1, *sides)
    assert (answer["format"], verdicts(answer)) == ("inquest-compare", [None, "better"])
    flaky, sound = answer["sides"]
    assert (flaky["crashes"], sound["crashes"]) == (6, 0)
    assert flaky["runs"] + sound["runs"] == len(Path("count").read_text())
    assert sound["interval_method"] == "anytime" and sound["interval"][1] > 0
    assert [each["name"] for each in answer["differences"]] == ["FAKECC_P"]


@pytest.mark.parametrize("sides, full, kinds, gaps", [
    (["kill -ABRT $$", "true"], False, [], ["output-not-compared", "side-never-passed"]),
    ([f"A=1 /bin/true; {CRASH}", "A=2 /bin/false", "env -u HOME true"], False,
     ["program", "environment"], ["output-not-compared", "side-never-passed"]),
    (["seq 9", "seq 9 | tr 1-9 a-i"], False, ["output", "program"], []),
    (["seq 9", "seq 9 | tr 1-9 a-i"], True, ["output", "program"], [])])
def test_show_prints_what_compare_printed(sides, full, kinds, gaps):
    answer = assert_resumed_job_is_shown_alike("compare", "--max-runs", 12, "--match=BUG$", *sides,
                                               full=full)
    assert {each["kind"] for each in answer["differences"]} == set(kinds)
    assert set(ids(answer, "incomplete")) == set(gaps)


def test_passes_that_could_not_be_watched_give_no_verdict():
    job = ["--max-runs", 12, "--journal", "journal", CRASH, "true"]
    assert verdicts(compare(*job)) == [None, "better"]
    mark_passes_unwatched("journal")
    answer = compare("--resume", *job, status=125)
    assert verdicts(answer) == [None, "undecided"] and answer["sides"][1]["unwatched"] == 6
    text = harness.inquest("compare", "--match=BUG$", "--resume", *job, status=125).stdout
    assert "could not be fully watched" in text.splitlines()[0]


def test_better_is_never_called_fixed():
    text = harness.inquest("compare", "kill -ABRT $$", "true").stdout
    assert text.startswith("B is better than A, but may still crash in up to 57% of tries")
    assert "fixed" not in text and "changed its form" not in text


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_each_format_gives_the_same_reason_for_no_verdict(form):
    text = harness.inquest("compare", "--format", form, "--max-runs", 4, "true", "false",
                           status=125).stdout
    assert "in every pair a try failed or timed out" in text


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("ending, headline", [
    ("$((INQUEST_TRY / 2 % 2))", "undecided between B and A.*; in B, 10 of 20 tries failed"),
    ("$((INQUEST_TRY == 1))", r"B is better than A.*; in B, 1 of \d+ tries failed")])
def test_a_crash_that_became_a_failure_is_no_success(form, ending, headline):
    text = harness.inquest("compare", "--format", form, "--max-runs", 40, "--match=BUG$", CRASH,
                           f"exit {ending}", status=125).stdout
    assert re.search(headline, text.splitlines()[0], re.IGNORECASE)
    assert "the crash may only have changed its form" in text


def test_failures_that_both_sides_have_do_not_hide_a_gain():
    both = "[ $((INQUEST_TRY / 2 % 2)) = 0 ] || exit 1"
    answer = compare(f"{both}; {CRASH}", both)
    assert verdicts(answer) == [None, "better"] and answer["sides"][1]["failures"] == 5


def test_sides_may_put_their_builds_at_one_path_but_may_not_change():
    for name in ("a", "b"):
        Path(name).write_text(f"echo {name}\n")
    sides = [f"cmp -s {name} s || cp {name} s; sh s; sh {name}" for name in ("a", "b")]
    assert compare("--max-runs", 8, *sides)["warnings"] == []
    assert compare("--resume", "--max-runs", 12, *sides)["runs"] == 12
    Path("b").write_text("echo c\n")
    said = harness.inquest("compare", "--match=BUG$", "--resume", *sides, status=2).stderr
    assert f"{Path.cwd()}/b has changed" in said


@pytest.mark.parametrize("sides, expected, runs", [
    (["true", CRASH], ["worse"], [6, 6]),
    (["true", ":"], ["undecided"], [20, 20]),
    ([CRASH, "exit 1"], ["undecided"], [15, 15]),
    ([CRASH, CRASH], ["no-large-difference"], [15, 15]),
    ([CRASH, "true", CRASH], ["better", "no-large-difference"], [15, 8, 15]),
])
def test_it_stops_as_soon_as_it_can(sides, expected, runs):
    answer = compare("--max-runs", 40, *sides, status=125 if "exit 1" in sides else 0)
    assert verdicts(answer)[1:] == expected
    assert [side["runs"] for side in answer["sides"]] == runs


def test_sides_run_in_pairs_in_random_order():
    compare("--max-runs", 40, "--seed", 1, "printf A >>order", "printf B >>order")
    order = Path("order").read_text()
    assert {order[i:i + 2] for i in range(0, 40, 2)} == {"AB", "BA"}


def test_quick_crashes_do_not_outvote_a_slow_try():
    slow_once = "[ $INQUEST_TRY != 1 ] || until [ -e done.20 ]; do sleep 0.01; done"
    answer = compare("-j", 2, f": >done.$INQUEST_TRY; {CRASH}",
                     f"{slow_once}; [ $INQUEST_TRY != 1 ] || {CRASH}")
    pairs = answer["sides"][1]["pairs"]
    assert (pairs["both_crashed"], pairs["only_first_crashed"]) == (1, 6)


def test_resuming_gives_the_verdict_and_differences_of_one_sitting():
    sides = [f"echo >>ran; MODE=1 /bin/true; {CRASH}", "echo >>ran; /bin/true"]
    assert verdicts(compare("--max-runs", 7, *sides)) == [None, "undecided"]
    answer = compare("--resume", "--max-runs", 50, *sides)
    assert verdicts(answer) == [None, "better"]
    assert answer["runs"] == len(Path("ran").read_text()) == 12
    assert [each["name"] for each in answer["differences"]] == ["MODE"]


def test_two_versions_of_a_shared_library_are_named():
    for patch in (0, 1):
        Path(f"v{patch}").mkdir()
        harness.build("trial/libcalc.c", "-shared", "-fPIC", f"-DPATCH={patch}",
                      output=f"v{patch}/libcalc.so.8.0.{patch}")
        Path(f"v{patch}/libcalc.so").symlink_to(f"libcalc.so.8.0.{patch}")
    harness.build("trial/calc.c", "-Lv0", "-lcalc")
    sides = ["LD_LIBRARY_PATH=v0 ./calc", "LD_LIBRARY_PATH=v1 ./calc"]
    answer = compare(*sides)
    assert verdicts(answer) == [None, "better"]
    library, variable = answer["differences"]
    assert (library["kind"], library["name"], library["on_crashing_stack"]) == (
        "library", "libcalc", True)
    for patch, side in enumerate(library["sides"]):
        assert side["path"].endswith(f"v{patch}/libcalc.so.8.0.{patch}")
        assert side["versions"] == [f"Calc version 8.0.{patch}", f"calc_release = 8.0.{patch}"]
        assert side["build_id"] in harness.run("readelf", "-n", side["path"]).stdout
    assert variable["name"] == "LD_LIBRARY_PATH"
    text = harness.inquest("compare", "--resume", "--match=BUG$", *sides).stdout
    assert "library libcalc, which is on the crashing stack of A\n" in text


@pytest.mark.parametrize("flags", [[], ["-static", "-s", "-Wl,--build-id=none"]], ids=str)
def test_two_versions_of_a_static_library_are_named(flags):
    for patch, name in enumerate(["old", "new"]):
        harness.build("trial/calc.c", harness.PROGRAMS / "trial/libcalc.c", f"-DPATCH={patch}",
                      *flags, output=name)
    [program] = compare("./old", "./new")["differences"]
    assert program["kind"] == "program" and program["on_crashing_stack"]
    assert [side["versions"][0] for side in program["sides"]] == [
        "Calc version 8.0.0", "Calc version 8.0.1"]


def test_a_copy_of_a_program_is_no_difference():
    harness.run("cp", "/bin/true", "copy")
    assert compare("--max-runs", 8, "/bin/true", "./copy")["differences"] == []


def test_a_side_that_hangs_has_its_libraries_seen():
    answer = compare("--max-runs", 2, "--timeout", 1, "/bin/true", "sleep 99", status=125)
    assert answer["sides"][1]["timeouts"] == 1
    assert differences(answer, "library") == []


def test_a_workaround_prints_other_output_than_the_fix():
    for variant in ("BUG", "WORKAROUND", "FIX"):
        harness.build("repeat-overflow/ministat.c", "-O1", f"-D{variant}", output=variant)
    answer = compare("./BUG 10", "./WORKAROUND 10", "./FIX 10")
    assert verdicts(answer) == [None, "better", "better"]
    [output] = differences(answer, "output")
    assert output["sides"] == [
        {"side": 1, "lines": ["cycles 10", "instructions 10", "18 reads found no id"]},
        {"side": 2, "lines": ["cycles 100", "instructions 100"]}]
    text = harness.inquest("compare", "--max-runs", 8, "./WORKAROUND 10", "./FIX 10").stdout
    assert "A: cycles 10\n" in text and "B: cycles 100\n" in text


@pytest.mark.parametrize("a, b, lines", [
    ("echo pid $$ in $TMPDIR", "echo pid $$ in $TMPDIR", None),
    ("echo sum 41 by pid $$", "echo sum 42 by pid $$", ["sum 41", "sum 42"]),
    ("echo sum 0", "echo sum $$", ["sum 0", "sum "]),
    ("echo ok; echo $$", "echo wrong; echo $$", ["ok", "wrong"]),
    ("echo x; [ $INQUEST_TRY = 2 ] && echo retrying; :", "echo x", None),
    ("seq 40000", "seq 40000 | sed s/^20000/20001/", []),
])
def test_output_differs_only_beyond_what_varies(a, b, lines):
    found = differences(compare("--max-runs", 8, a, b), "output")
    assert len(found) == (lines is not None)
    shown = [line for each in found for side in each["sides"] for line in side.get("lines", [])]
    assert len(shown) == len(lines or []) and all(map(str.startswith, shown, lines or []))


def test_values_of_variables_are_kept_only_if_asked():
    Path("token").write_text("hunter2")
    sides = ["TOKEN=$(cat token) NOISE=$$ /bin/true",
             "cat token >/dev/null; NOISE=$$ env -u HOME true"]
    job = ["--max-runs", 6, "--journal", "journal", *sides]
    answer = compare(*job)
    assert {each["name"]: [side["state"] for side in each["sides"]]
            for each in differences(answer, "environment")} == {
        "TOKEN": ["set", "inherited"], "HOME": ["inherited", "unset"]}
    assert "hunter2" not in json.dumps(answer) + Path("journal").read_text()
    assert "A: set to 'hunter2'" in harness.inquest("compare", "--env-values", *job).stdout


@pytest.mark.parametrize("arguments, complaint", [
    (["true"], "give 2 to 26 commands"),
    (["true", ""], "command B is empty"),
    (["true", "./missing"], "B never ran"),
])
def test_bad_usage(arguments, complaint):
    result = harness.inquest("compare", *arguments, status=2)
    assert complaint in result.stderr and not result.stdout
