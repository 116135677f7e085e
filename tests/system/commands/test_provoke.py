"""provoke makes a rare failure come and says why, and its recipe brings the failure back."""

import json
import shutil
from pathlib import Path

import pytest

import races
import schemas
from answers import assert_resumed_job_is_shown_alike, ids
from harness import build, functions, inquest, run, run_report
from races import provoke, replay
from sharing import SAMPLES

STATUS = races.FOLDER / "check-then-use/status.c"
MENDED = races.FOLDER / "mended-check-then-use/status.c"


def place(party):
    return party["function"], Path(party["file"]).name, party["line"]


def source_line(name, text):
    lines = (races.FOLDER.parent / "provoke" / name).read_text().splitlines()
    return 1 + [line.strip() for line in lines].index(text)


def build_status(source=STATUS, *flags, output="crash", edit=lambda text: text, **options):
    Path("status.c").write_text(edit(source.read_text()))
    return build(Path("status.c").absolute(), "-pthread", *(flags or ["-O2"]), output=output,
                 **options)


@pytest.fixture
def recipe():
    """As the first release of recipes saved it, for another build than any made here."""
    shutil.copy(SAMPLES / "check-then-use-v1.recipe", "recipe")


@pytest.mark.parametrize("name", races.QUICK[1:])
def test_a_race_is_found_named_and_replayed(name):
    races.assert_holds(name)


def test_the_two_places_and_the_word_are_named():
    races.build("check-then-use")
    answer = provoke("--", "./crash")
    [pause], other = answer["pauses"], answer["other_party"]
    assert place(pause) == ("describe", "status.c", 18)
    assert place(other) == ("finish_query", "status.c", 13)
    assert (other["does"], other["variable"]) == ("writes", "session.state")
    assert [frame["function"] for frame in other["frames"][:2]] == ["finish_query", "serve"]
    assert answer["minimal"] and Path(answer["recipe"]).read_text() == answer["recipe_text"]
    assert answer["report"]["processes"][0]["crash"]["kind"] == "null-dereference"


def test_each_form_shows_the_race_and_a_finished_job_resumes():
    races.build("used-before-set")
    answer = assert_resumed_job_is_shown_alike("provoke", "--save", "recipe", "--", "./crash")
    assert answer["resumed_runs"] == answer["runs"] and answer["pauses"]
    journal = [json.loads(line) for line in Path(answer["journal"]).read_text().splitlines()]
    assert [problem for line in journal for problem in schemas.problems(line, "journal")] == []
    page = inquest("show", "--format", "html", "answer.json").stdout
    assert page.count('<table class="lanes">') == 1 and 'class="lane held"' in page
    assert "start_loader" in inquest("show", "--format", "markdown", "answer.json").stdout
    assert "loader" not in inquest("show", "--json", "--redact=names", "answer.json").stdout


def test_a_job_that_ran_out_goes_on_side_by_side():
    races.build("lock-order")
    first = provoke("--until-crash", "--", "./crash")
    assert first["runs"] == first["found_at"] and "minimal" not in first
    answer = provoke("--resume", "-j", 2, "--", "./crash")
    assert (answer["resumed_runs"], answer["found_at"]) == (first["runs"], first["found_at"])
    assert answer["minimal"] and answer["pauses"][0]["function"] == "transfer"


def test_a_mended_program_does_not_fail():
    races.build("mended-lost-wakeup")
    answer = provoke("-n", 40, "--", "./crash", status=0)
    assert "found_at" not in answer and answer["pauses_made"] > 10
    assert not Path("recipe").exists()


def test_memory_that_was_never_set():
    answer = provoke("--", build("provoke/uninit.c"))
    assert answer["depends_on_fill"] and "depends_on_layout" not in answer
    assert answer["cause_message"] == {"id": "depends-on-fill", "args": {"byte": "0x5a"}}
    assert replay("./uninit")["crashes"] == 10


def test_a_seed_fixes_the_layout_whatever_the_environment():
    Path("where.c").write_text("#include <stdio.h>\n#include <stdlib.h>\nint main(int n) {"
                               ' printf("%p %p %p", &n, malloc(1), stdout); }')
    program = build(Path("where.c").absolute(), "-w")

    def addresses(seed, padding):
        Path("recipe").write_text(f"inquest-recipe 1\nlayout seed={seed}\nend\n")
        return inquest("run", "--recipe", "recipe", program, env={"PAD": padding}).stdout.split()

    first, again, other = addresses(1, ""), addresses(1, "x" * 999), addresses(2, "")
    assert first == again and len({*first, *other}) == 6


def test_wrong_output_is_a_failure_only_with_match():
    program = build("provoke/lost_update.c", "-O1", "-pthread")
    plain = provoke("-n", 25, "--", program, status=125)
    assert "found_at" not in plain and "failure-may-be-the-bug" in ids(plain, "hints")
    answer = provoke("--match", "^FAIL", "--", program)
    assert place(answer["pauses"][0]) == ("deposit", "lost_update.c", 12)
    assert answer["other_party"]["variable"] == "balance"


@pytest.mark.parametrize("way", ["deadline", "poll"])
def test_a_time_out_that_a_pause_caused_is_no_failure(way):
    program = build("provoke/impatient.c", "-O1", "-pthread")
    answer = provoke("-n", 8, "--seed", 1, "--", program, way, status=125)
    assert "found_at" not in answer and answer["slowed"] > 0
    assert answer["slowed_note_message"]["id"] == "only-timed-out"


def test_a_deadline_that_short_pauses_use_up_is_no_failure():
    program = build("provoke/impatient.c", "-O1", "-pthread")
    line = source_line("impatient.c", "done = 1;")
    Path("first").write_text(
        "inquest-recipe 1\n"
        + "".join(f"pause limit=0.2\n at module=impatient program=yes function=work "
                  f"file=impatient.c line={number} does=write\n" for number in (line - 2, line))
        + "end\n")
    answer = provoke("-n", 1, "--recipe", "first", "--", program, "deadline", status=125)
    assert "found_at" not in answer and answer["slowed"] == 1


def test_a_pause_cuts_no_transfer_short():
    program = build("provoke/transfers.c", "-O1", "-pthread")
    answer = provoke("-n", 20, "--", program, status=0)
    assert "found_at" not in answer and answer["pauses_made"] > 5


@pytest.mark.parametrize("first_try, status, warnings", [
    ("sleep 60", 0, []), ("kill -ABRT $$", 125, ["survey-failed"])])
def test_a_survey_may_be_slow_but_its_crash_is_told(first_try, status, warnings):
    races.build("mended-lost-wakeup")
    script = f'./crash; if [ "$INQUEST_TRY" = 0 ]; then {first_try}; fi'
    answer = provoke("-n", 4, "--timeout", 3, "--", "sh", "-c", script, status=status)
    assert "found_at" not in answer and ids(answer, "warnings") == warnings


def test_a_recipe_that_was_never_replayed_is_no_test_of_a_fix():
    answer = provoke("--until-crash", "--", build("provoke/uninit.c"))
    assert list(answer["next"]) == ["run"] and ids(answer, "hints") == ["recipe-unproven"]


def test_the_thread_that_is_paused_at_the_crash_has_its_stack():
    program = build("provoke/late_writer.c", "-O1", "-pthread")
    provoke("--", program)
    reports = [run_report(program, options=["--recipe", "recipe"], status=None) for _ in range(10)]
    threads = [thread for report in reports for process in report["processes"]
               for thread in process["threads"]]
    assert len(threads) >= 10 and all(thread["frames"] for thread in threads)


def test_a_lost_wake_up_is_named_and_its_fix_gets_a_verdict():
    old = build("provoke/hangs.c", "-O1", "-pthread", output="old")
    new = build("provoke/hangs.c", "-O1", "-pthread", "-DMENDED", output="new")
    where = "module=old program=yes function=work file=hangs.c line="
    line = source_line("hangs.c", "while (!stop)")
    Path("first").write_text(f"inquest-recipe 1\npause\n at {where}{line + 1} does=call\n"
                             f" watch {where}{line} does=read\nend\n")
    answer = provoke("--recipe", "first", "--", old)
    parties = [*answer["pauses"], answer["other_party"]]
    assert {party["function"] for party in parties} == {"main", "work"}
    assert answer["other_party"]["variable"] == "stop"
    again = replay(old, runs=3, status=1)
    assert again["hangs"] == again["crashes"] and again["timeouts"] == 0
    Path("again.json").write_text(json.dumps(again))
    assert "tries hung" in inquest("show", "again.json").stdout
    sides = json.loads(inquest("compare", "--json", "--recipe", "recipe", old, new,
                               status=None).stdout)["sides"]
    assert sides[1]["verdict"] == "better"


def test_run_ends_a_stuck_program_whatever_its_recipe_holds(recipe):
    Path("recipe").write_text(Path("recipe").read_text().replace("\nend", "\nfill byte=1\nend"))
    Path("stuck.c").write_text("""#include <pthread.h>
        #include <semaphore.h>
        sem_t never;
        void *wait(void *unused) { sem_wait(&never); return 0; }
        int main(void) { pthread_t t; pthread_create(&t, 0, wait, 0); pthread_join(t, 0); }""")
    report = run_report(build(Path("stuck.c").absolute(), "-w", "-pthread"),
                        options=["--recipe", "recipe"], status=124)
    assert report["processes"][0]["crash"]["kind"] in ("hang", "deadlock")


@pytest.mark.parametrize("line, options, status, counted", [
    ("hung after=0.2", [], 1, "hangs"),
    ("hung after=0.2", ["--timeout", 0.2], 1, "hangs"),
    ("hung after=50", ["--timeout", 0.2], 125, "timeouts"),
    ("", ["--timeout", 0.2], 125, "timeouts")])
def test_a_slow_try_hangs_only_if_its_recipe_says_so(line, options, status, counted):
    Path("recipe").write_text(f"inquest-recipe 1\n{line}\nfill byte=1\nend\n")
    answer = json.loads(inquest("repeat", "--json", "-n", 1, "--recipe", "recipe", *options,
                                "sleep", 60, status=status).stdout)
    assert answer[counted] == answer["crashes"] + answer["timeouts"] == 1
    assert "50 s" not in json.dumps(answer)


def test_a_killed_helper_does_not_hide_that_a_place_is_gone(recipe):
    answer = replay("sh", "-c", "sh -c 'kill -KILL $$'; true", runs=1, status=125)
    assert (answer["passes"], answer["unprovoked"]) == (1, 1)


def test_a_program_that_always_crashes_needs_no_recipe():
    answer = provoke("--", "sh", "-c", "kill -SEGV $$")
    assert (answer["found_at"], answer["cause_message"]["id"]) == (1, "needs-nothing")
    assert "recipe" not in answer


@pytest.mark.parametrize("form", ["report", "core"])
def test_like_looks_for_that_failure_alone(recipe, form):
    build_status()
    seen = json.loads(inquest("repeat", "--json", "--until-crash", "--keep-cores", "--recipe",
                              "recipe", "./crash", status=1).stdout)["groups"][0]
    Path("report").write_text(json.dumps(seen["report"]))
    like = seen["core"] if form == "core" else "report"
    answer = provoke("--like", like, "--until-crash", "--", "./crash")
    assert answer["report"]["processes"][0]["crash"]["signature"] == seen["signature"]
    other = provoke("--like", like, "-n", 3, "--", "sh", "-c", "kill -ABRT $$")
    assert "found_at" not in other and other["others"]["crashes"] == 3


@pytest.mark.parametrize("compiler, flags, edit", [
    ("gcc", ["-O2"], lambda text: "\n\n\n" + text),
    ("gcc", ["-O0"], lambda text: text.replace("if (s->state)", "// why\nif (s->state)")),
    ("clang", ["-O2", "-static"], lambda text: text),
    ("gcc", ["-O3"], lambda text: text.replace("__attribute__((noinline)) ", ""))])
def test_a_recipe_survives_a_rebuild(recipe, compiler, flags, edit):
    program = build_status(STATUS, *flags, compiler=compiler, edit=edit, output="renamed")
    assert replay(program, status=1)["crashes"] >= 8


def test_a_place_that_is_gone_is_no_fix(recipe):
    build_status(output="old")
    build_status(MENDED)
    answer = replay("./crash", runs=3, status=125)
    assert (answer["passes"], answer["unprovoked"]) == (3, 3)
    assert answer["warnings_messages"][0]["args"]["problem"]["id"] == "recipe-place-gone"
    report = run_report("./crash", options=["--recipe", "recipe"], status=0)
    assert [each["id"] for each in report["advice"]] == ["recipe-place-gone"]
    sides = json.loads(inquest("compare", "--json", "--max-runs", 16, "--recipe", "recipe", "./old",
                               "./crash", status=125).stdout)["sides"]
    assert sides[0]["crashes"] > 0 and sides[1]["verdict"] == "undecided"


def test_a_place_that_is_never_reached_is_no_fix(recipe):
    build_status(edit=lambda text: text.replace("usleep(400);", "if (!usleep(400)) continue;"))
    report = run_report("./crash", options=["--recipe", "recipe"], status=0)
    assert [each["id"] for each in report["advice"]] == ["recipe-place-unreached"]


def test_a_lock_around_both_places_is_a_fix(recipe):
    def add_lock(text):
        text = text.replace("static struct session session;", "static struct session session;"
                            " static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;")
        for call in ("finish_query(&session);", "width += describe(&session);"):
            text = text.replace(call, f"pthread_mutex_lock(&m); {call} pthread_mutex_unlock(&m);")
        return text

    build_status(output="old")
    build_status(edit=add_lock)
    answer = replay("./crash", runs=5)
    assert answer["passes"] == 5 and answer.get("unprovoked", 0) < 5
    sides = json.loads(inquest("compare", "--json", "--recipe", "recipe", "./old", "./crash",
                               status=None).stdout)["sides"]
    assert sides[1]["verdict"] == "better"


def test_run_and_reduce_follow_a_recipe(recipe):
    program = build_status()
    reports = (run_report(program, options=["--recipe", "recipe"]) for _ in range(5))
    [process] = next(report["processes"] for report in reports if report["processes"])
    assert "main" in functions(process)
    Path("in").mkdir()
    Path("in/script").write_text(f"echo one\n{program}\necho two\n")
    inquest("reduce", "in", "-o", "out", "--recipe", "recipe", "--max-runs", 30, "--", "sh",
            "script", status=None)
    assert "echo" not in Path("out/script").read_text()


def test_why_follows_a_recipe(recipe):
    inquest("why", "--json", "-o", "why.json", "--recipe", "recipe", "--", build_status())
    origin = json.loads(Path("why.json").read_text())["processes"][0]["crash"]["origin"]
    assert place(origin) == ("finish_query", "status.c", 13)


def test_a_stripped_program_has_offsets_for_names():
    answer = provoke("--", build_status(STATUS, "-O2", "-s"))
    assert answer["pauses"][0]["label"].startswith("crash+0x") and answer["replay"]["failures"] > 0


@pytest.mark.parametrize("command", ["run", "repeat", "provoke"])
def test_a_damaged_recipe_runs_nothing(recipe, command):
    Path("recipe").write_text(Path("recipe").read_text().replace("end\n", "touch ran\nend\n"))
    result = inquest(command, "--recipe", "recipe", "--", "touch", "ran", status=125)
    assert "line 5" in result.stderr and "`touch`" in result.stderr and not Path("ran").exists()


def test_a_recipe_may_be_in_any_encoding(recipe):
    Path("recipe").write_text(Path("recipe").read_text(), encoding="utf-16", newline="\r\n")
    assert replay(build_status(), runs=5, status=1)["crashes"] > 0


def test_a_journal_is_for_one_recipe(recipe):
    job = ["repeat", "-n", 1, "--journal", "journal", "--recipe", "recipe", "true"]
    inquest(*job, status=125)
    Path("recipe").write_text("inquest-recipe 1\nlayout seed=1\nend\n")
    assert "another command" in inquest(job[0], "--resume", *job[1:], status=125).stderr


def test_no_file_is_lost_to_a_recipe():
    program = build("provoke/uninit.c")
    Path("notes").write_text("mine")
    Path("inquest.recipe").write_text("mine too")
    inquest("provoke", "--save", "notes", "--", program, status=125)
    assert json.loads(inquest("provoke", "--json", program, status=1).stdout)["recipe"] == (
        "inquest-2.recipe")
    assert run("cat", "notes", "inquest.recipe").stdout == "minemine too"


@pytest.mark.parametrize("command, hints", [
    (["repeat", "-n", 3, "true"], []),
    (["repeat", "-n", 3, "--guard", "true"], ["guard-may-hide"]),
    (["compare", "--max-runs", 4, "true", "true"], [])])
def test_repeat_and_compare_advise_it(command, hints):
    answer = json.loads(inquest(command[0], "--json", *command[1:]).stdout)
    assert ids(answer, "hints") == hints
    assert answer["next_step"]["command"] == "inquest provoke -- true"
