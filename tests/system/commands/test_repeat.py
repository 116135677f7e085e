"""`inquest repeat`, and the workers and journal that it shares with compare and reduce."""

import json
import os
import pty
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from answers import assert_resumed_job_is_shown_alike, ids, mark_passes_unwatched
from live import is_gone, wait_until
from repeating import counts, numbers_in


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """It is static, which spares each crash the reading of the C library's debug info."""
    return harness.build("trial/scripted.c", "-static",
                         output=tmp_path_factory.mktemp("trial") / "scripted")


def repeat(*arguments, status=None, **options):
    return json.loads(harness.inquest("repeat", "--json", *arguments, status=status,
                                      **options).stdout)


def shell(script):
    return ["--", "sh", "-c", script]


def start(*arguments, **options):
    return subprocess.Popen([harness.INQUEST, "repeat", "--json", *arguments], text=True,
                            stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, **options)


@pytest.mark.parametrize("jobs", [1, 4])
def test_crashes_are_counted_and_grouped(scripted, jobs):
    answer = repeat("-n", 12, "-j", jobs, scripted, "pnpfapnpnfpp", status=1)
    assert (answer["format"], answer["version"]) == ("inquest-repeat", 1)
    assert counts(answer) == [12, 6, 2, 0, 4]
    assert answer["interval"] == pytest.approx([0.121552, 0.737622], abs=1e-6)
    assert answer["interval_method"] == "exact"
    null, aborted = answer["groups"]
    assert (null["count"], null["last_line"]) == (3, "stage: codegen")
    assert (aborted["count"], aborted["last_line"]) == (1, "stage: parse")
    assert aborted["output"] == "stage: parse\n"
    [process] = null["report"]["processes"]
    assert harness.functions(process)[:2] == ["emit_code", "main"]
    assert process["crash"]["signature"] == null["signature"] != aborted["signature"]
    assert [(group["count"], group["summary_message"]) for group in answer["other_groups"]] == [
        (2, {"id": "try-exit-status", "args": {"status": 3}})]


@pytest.mark.parametrize("options, script, full, hints", [
    (["-n", 7], "exec {} pnfapna", False, []),
    (["-n", 2], "seq 20; exec {} tn", True, []),
    (["-n", 1, "--match", "BUG"], "echo BUG 7", False, []),
    (["-n", 2, "--timeout", 0.5], "[ $INQUEST_TRY = 0 ] || exec {} h; exit 3", False,
     ["failure-may-be-the-bug"]),
    (["-n", 2], "[ $INQUEST_TRY = 0 ] || kill -ABRT $$; echo fine", False, ["output-may-be-lost"]),
    (["-n", 3], "echo : $INQUEST_TRY >s; sh s", False, [])])
def test_show_prints_what_repeat_printed(scripted, options, script, full, hints):
    answer = assert_resumed_job_is_shown_alike("repeat", *options, *shell(script.format(scripted)),
                                               full=full)
    assert ids(answer, "hints") == hints


def test_a_partial_answer_keeps_its_warning_when_shown():
    build_app(1)
    build_app(2, "new")
    answer = repeat("-n", 6, *shell("./app; [ $INQUEST_TRY != 2 ] || { cp new app; sleep 0.05; }"),
                    status=125)
    Path("saved.json").write_text(json.dumps(answer))
    assert harness.inquest("show", "saved.json", "--redact").stdout.splitlines()[2:4] == [
        "  partial: stopped by an error",
        "  warning: only the tries of the earlier build count, as a file has changed: …"]


def test_passes_that_could_not_be_watched_are_not_good():
    job = ["-n", 3, "--journal", "journal", "true"]
    repeat(*job, status=0)
    mark_passes_unwatched("journal")
    answer = repeat("--resume", *job, status=125)
    assert (answer["unwatched"], answer["interval"]) == (3, [0, 1]) and "rate" not in answer
    assert harness.inquest("repeat", "--resume", *job, status=125).stdout.startswith(
        "no crash was seen, but 3 of 3 tries could not be fully watched\n")


def test_several_ways_to_crash_are_listed_first(scripted):
    lines = harness.inquest("repeat", "-n", 3, scripted, "ann", status=1).stdout.splitlines()
    assert lines[2].startswith("    2 crashed in emit_code: ")
    assert lines[3].startswith("    1 crashed in ") and lines[4] == ""


def test_a_program_in_this_folder_is_pointed_out():
    Path("tool").touch(0o755)
    assert "did you mean ./tool?" in harness.inquest("repeat", "tool", status=125).stdout


def test_no_crash_says_what_that_proves():
    text = harness.inquest("repeat", "-n", 15, "true").stdout
    assert text.startswith("0 of 15 tries crashed: below 22%")


def test_the_text_ends_with_commands_that_work(scripted):
    text = harness.inquest("repeat", "-n", 2, "--timeout", 99, scripted, "n", "it's",
                           status=1).stdout
    assert "emit_code" in text and "last line reached, by 2 of them: stage: codegen" in text
    compare, reduce, why = [shlex.split(line) for line in text.splitlines()
                            if line.startswith("  inquest ")]
    assert why == ["inquest", "why", "--timeout", "99", "--", str(scripted), "n", "it's"]
    assert reduce[:3] == ["inquest", "reduce", "."] and reduce[-3:] == [str(scripted), "n", "it's"]
    answer = json.loads(harness.inquest(*compare[1:], "--json", "--max-runs", 2).stdout)
    assert [side["crashes"] for side in answer["sides"]] == [1, 1]


@pytest.mark.parametrize("arguments, complaint", [
    (["-n", 2, "false"], "exit status 1"),
    (["--until-crash", "./missing"], "cannot run ./missing"),
    (["--until-crash", "--prepare", "echo no rule; exit 2", "true"], "--prepare failed"),
    (["-n", 0, "true"], "above 0"),
    (["--match", "(", "true"], "regular expression"),
    (["--match", r"node \d+", "true"], r"no \d; write [0-9]"),
    (["-n", 1, "--match", r"\w\\d", "false"], "1 try failed"),
    (["-n", 1, "false"], "count it as a crash with --match"),
    (["--journal", "no/such", "true"], "cannot write no/such"),
    ([], "name a command"),
])
def test_status_125_when_it_cannot_tell(arguments, complaint):
    result = harness.inquest("repeat", *arguments, status=125)
    assert complaint in result.stdout + result.stderr


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("options, ending, headline", [
    ([], "/usr/bin/python3 -Sc 'raise KeyError'", "1 of 3 tries failed; none crashed"),
    (["--timeout", 1], "sleep 999", "1 of 3 tries timed out; none crashed")])
def test_a_failure_among_passes_is_not_good(form, options, ending, headline):
    text = harness.inquest("repeat", "-n", 3, "--format", form, *options,
                           *shell(f"[ $INQUEST_TRY != 1 ] || {ending}"), status=125).stdout
    assert headline in text.splitlines()[0]


def test_a_hang_that_max_time_cuts_off_is_not_good():
    answer = repeat("--max-time", 3, *shell("[ $INQUEST_TRY = 0 ] || sleep 999"), status=125)
    assert answer["passes"] == 1 and ids(answer, "warnings") == ["try-may-hang"]


def test_until_crash_stops_there_with_an_anytime_interval(scripted):
    assert repeat(scripted, "p" * 24 + "a", status=0)["runs"] == 20
    answer = repeat("--resume", "--until-crash", scripted, "p" * 24 + "a", status=1)
    assert counts(answer) == [25, 24, 0, 0, 1] and answer["interval_method"] == "anytime"


def test_a_slow_try_that_is_cancelled_widens_the_interval(scripted):
    overtaken = repeat("--until-crash", "-j", 2, scripted, "hpppa")
    plain = repeat("--until-crash", scripted, "pppa")
    assert counts(overtaken) == counts(plain)
    assert overtaken["interval"][0] < plain["interval"][0]
    assert overtaken["interval"][1] > plain["interval"][1]


def test_max_time_ends_a_try_that_never_would(scripted):
    answer = repeat("--max-time", 0.2, scripted, "h", status=125)
    assert (answer["runs"], answer["stopped_by"]) == (0, "max-time")


def test_the_stage_is_the_line_before_a_handlers_long_trace(scripted):
    [group] = repeat("-n", 1, *shell(f"{scripted} c; echo build over"))["groups"]
    assert group["last_line"] == "stage: codegen"
    assert group["output"].endswith("build over\n")


def test_a_terminal_keeps_the_lines_that_stdio_would_lose(scripted):
    [group] = repeat("-n", 1, "--terminal", scripted, "n")["groups"]
    assert group["last_line"] == "buffered: linking"


def test_a_matching_line_is_a_crash_even_amid_a_flood():
    script = """seq 50000; echo typing; case $INQUEST_TRY in
        0|1) echo "BUG: bad cast at 0x1$INQUEST_TRY";; 2) echo 'BUG: no type';; esac
        head -c 3000000 /dev/zero; echo the end"""
    answer = repeat("-n", 4, "--match", "^BUG: .*", *shell(script), status=1)
    assert [(group["count"], group["summary"], group["last_line"])
            for group in answer["groups"]] == [
        (2, "BUG: bad cast at 0x10", "typing"), (1, "BUG: no type", "typing")]
    group = answer["groups"][0]
    assert group["report"]["processes"][0]["crash"]["kind"] == "matched-output"
    assert len(group["output"]) < 66000 and "bytes left out]" in group["output"]
    assert group["output"].startswith("1\n2\n") and group["output"].endswith("the end\n")


@pytest.mark.parametrize("pattern, line, status", [
    ("in .main.$", "in ‘main’", 1), (r"^gr\w[ßs]e", "größe", 1), ("[ö]", "ä", 0),
    ("a.b", r"a\377b ö", 1)])
def test_a_pattern_matches_characters(pattern, line, status):
    assert repeat("-n", 1, "--match", pattern, "printf", line)["crashes"] == status


def test_output_stays_text():
    script = r"printf '\033]0;title\007\377 BUG\n'"
    text = harness.inquest("repeat", "-n", 1, "--match", "BUG", *shell(script), status=1).stdout
    assert "title" in text and "\033" not in text and "\007" not in text


@pytest.mark.parametrize("script, result, status", [
    ("sleep 99 & kill -9 $!; wait; true", "passes", 0),
    ("sleep 99 & kill -9 $!; wait; exit 1", "failures", 125),
    ("sleep 99 & kill -9 $!; wait $!", "crashes", 1),
    ("sh -c 'kill -9 $$'; exit 2", "crashes", 1),
])
def test_a_helper_that_the_command_kills_is_no_crash(script, result, status):
    assert repeat("-n", 1, *shell(script), status=status)[result] == 1


def test_a_shell_command_in_place_of_a_program_is_pointed_out():
    [group] = repeat("make && ./app", status=125)["other_groups"]
    assert "needs sh -c" in group["summary"]


def test_a_time_out_ends_the_whole_tree():
    script = "trap '' TERM; setsid sleep 999 & echo $! $$ >pids; sleep 999"
    answer = repeat("-n", 1, "--timeout", 2, *shell(script), status=125)
    assert counts(answer) == [1, 0, 0, 1, 0]
    assert [is_gone(pid) for pid in numbers_in("pids")] == [True, True]


def test_tries_run_side_by_side_in_folders_of_their_own(tmp_path):
    (tmp_path / "tmp").mkdir()
    script = """test -z "$(ls -A $TMPDIR)$(ls -A $XDG_CACHE_HOME)" || exit 1
        mkdir -p $TMPDIR/a/b $XDG_CACHE_HOME/c; chmod 0 $TMPDIR/a; echo $TMPDIR >>folders
        until [ $(wc -l <folders) = 3 ]; do sleep 0.01; done"""
    answer = repeat("-n", 3, "-j", 3, "--fresh-cache", *shell(script), status=0,
                    env={"TMPDIR": str(tmp_path / "tmp")})
    assert answer["passes"] == len(set(Path("folders").read_text().split())) == 3
    assert not list((tmp_path / "tmp").iterdir())


def test_a_try_inherits_nothing_in_its_temporary_folder():
    Path("precious").mkdir()
    Path("precious/file").touch()
    script = """[ -z "$(ls -A $TMPDIR)" -a $(stat -c %a $TMPDIR) = 700 ] || exit 1
        case $INQUEST_TRY in 0) mkdir $TMPDIR/.a; chmod 555 $TMPDIR;; 1) rm -r $TMPDIR;;
        2) rmdir $TMPDIR; ln -s $PWD/precious $TMPDIR;; esac"""
    assert repeat("-n", 4, *shell(script))["passes"] == 4 and Path("precious/file").exists()


def test_a_try_cannot_wait_on_our_terminal():
    screen, terminal = pty.openpty()
    job = subprocess.run(["setsid", "--wait", "--ctty", harness.INQUEST, "repeat", "-n", "1",
                          *shell("! (: </dev/tty)")], stdin=terminal, capture_output=True)
    assert job.returncode == 0, job.stdout


def test_a_cache_hides_the_crash_until_it_is_cleared(scripted):
    Path(".cache").mkdir()
    build = shell(f"[ -e $XDG_CACHE_HOME/built ] || {{ : >$XDG_CACHE_HOME/built; {scripted} n; }}")
    assert repeat("-n", 3, *build)["crashes"] == 1
    assert repeat("-n", 3, "--fresh-cache", *build)["crashes"] == 3
    assert repeat("-n", 3, "--prepare", "rm .cache/built", *build)["crashes"] == 3


def test_far_faster_tries_bring_a_warning():
    [warning] = repeat("-n", 8, *shell("[ -e built ] || { : >built; sleep 2; }"))["warnings"]
    assert "--fresh-cache" in warning


def test_each_group_keeps_one_core_that_debuggers_read(scripted):
    answer = repeat("-n", 8, "-j", 2, "--keep-cores=kept", scripted, "ntaa")
    assert sorted(group["core"] for group in answer["groups"]) == sorted(
        str(path) for path in Path("kept").iterdir())
    for group in answer["groups"]:
        [live], saved = group["report"]["processes"], harness.core_report(group["core"])
        assert saved["crash"]["signature"] == group["signature"]
        assert len(saved["threads"]) == len(live["threads"])
    stacks = [harness.run("gdb", "-batch", "-ex", "bt", scripted, group["core"]).stdout
              for group in answer["groups"]]
    assert len(stacks) == 3 and any('"on the heap", slot=0x0)' in stack for stack in stacks)
    assert not list(Path().glob("core*"))


def test_a_caught_fault_leaves_a_core_too(scripted):
    [group] = repeat("-n", 1, "--keep-cores", scripted, "c")["groups"]
    assert harness.core_report(group["core"])["crash"]["signature"] == group["signature"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resuming_loses_no_finished_try(scripted, tmp_path, ending):
    (tmp_path / "tmp").mkdir()
    job = ["-n", "8", *shell(f"""echo $INQUEST_TRY >>ran
        if [ $INQUEST_TRY = 5 -a ! -e pids ]; then echo $$ >pids; exec sleep 999; fi
        exec {scripted} pn""")]
    first = start(*job, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: numbers_in("pids"))
    first.send_signal(ending)
    said = first.communicate()[0]
    assert first.returncode == -ending
    if ending != signal.SIGKILL:
        assert json.loads(said)["partial"] and counts(json.loads(said)) == [5, 3, 0, 0, 2]
    wait_until(lambda: is_gone(*numbers_in("pids")) and not list((tmp_path / "tmp").iterdir()))

    answer = repeat("--resume", *job)
    assert counts(answer) == [8, 4, 0, 0, 4] and answer["interval_method"] == "exact"
    assert numbers_in("ran") == [0, 1, 2, 3, 4, 5, 5, 6, 7]
    assert harness.functions(answer["groups"][0]["report"]["processes"][0])[0] == "emit_code"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_slow_try_that_is_quick_after_resuming_is_doubted(ending):
    job = ["-n", "4", "-j", "2", "--journal", "journal",
           *shell("[ $INQUEST_TRY != 1 -o -e slow ] || { sleep 1; : >slow; exec sleep 999; }")]
    first = start(*job)
    wait_until(lambda: Path("slow").exists() and Path("journal").read_text().count('"try"') == 3)
    alone = '[{"tag": 1, '
    wait_until(lambda: ending != signal.SIGKILL or any(
        alone in line and line.count("tag") == 1 for line in open("journal")))
    first.send_signal(ending)
    first.communicate()
    # However busy the machine is, the second run must be the shorter.
    records = [json.loads(line) for line in Path("journal").read_text().splitlines()]
    [cut_off] = [each for each in records if each.get("type") == "running"][-1]["tries"]
    assert cut_off["tag"] == 1 and cut_off["seconds"] >= 1
    with open("journal", "a") as journal:
        print(json.dumps({"type": "running", "tries": [cut_off | {"seconds": 999}]}), file=journal)
    answer = repeat("--resume", *job)
    assert (answer["passes"], answer["doubtful"]) == (4, 1) and "rate" not in answer
    assert answer["interval"][1] > repeat("-n", 4, "true")["interval"][1]


def compile_text(text, output, *flags):
    Path("source.c").write_text(text)
    harness.run("cc", "source.c", "-o", output, *flags)


def build_app(version, output="app", *flags):
    compile_text(f"int version = {version}; int main(void) {{ return 0; }}", output, *flags)


def build_unmarked_app(version):
    build_app(version, "app", "-Wl,--build-id=none")


def build_library(version):
    compile_text(f"int part(void) {{ return {version}; }}", "libpart.so", "-shared", "-fPIC")
    if version == 1:
        compile_text("int part(void); int main(void) { return !part(); }", "app", "-L.", "-lpart",
                     f"-Wl,-rpath,{Path.cwd()}")


def write_script(version):
    Path("app").write_text(f"#!/bin/sh\n# {version}\n")
    Path("app").chmod(0o755)


def move_link(version):
    build_app(version, f"app-{version}")
    Path("app").unlink(missing_ok=True)
    Path("app").symlink_to(f"app-{version}")


@pytest.mark.parametrize("make, command, changed", [
    (build_app, ["./app"], "app"), (build_unmarked_app, shell("./app; true"), "app"),
    (build_library, ["./app"], "libpart.so"), (write_script, ["./app"], "app"),
    (write_script, ["sh", "-e", "app"], "app"), (move_link, ["./app"], "app")])
def test_resuming_refuses_another_build_and_takes_the_same_again(make, command, changed):
    make(1)
    repeat("-n", 2, *command, status=0)
    make(2)
    said = harness.inquest("repeat", "--resume", "-n", 4, *command, status=125)
    assert f"{Path.cwd()}/{changed} has changed" in said.stderr and said.stdout == ""
    make(1)
    answer = repeat("--resume", "-n", 4, *command, status=0)
    assert (answer["runs"], answer["resumed_runs"], answer["warnings"]) == (4, 2, [])


def test_resuming_stops_at_a_build_that_the_path_now_finds():
    for version in (1, 2):
        Path(f"v{version}").mkdir()
        build_app(version, f"v{version}/app")
    repeat("-n", 2, "app", env={"PATH": "v1"}, status=0)
    answer = repeat("--resume", "-n", 4, "app", env={"PATH": "v2"}, status=125)
    assert answer["runs"] == 2 and answer["warnings"][0].endswith("/v2/app")


def test_resuming_stops_at_a_new_build_that_the_try_makes():
    job = shell("cp made app; ./app")
    build_app(1, "made")
    repeat("-n", 2, *job, status=0)
    assert repeat("--resume", "-n", 3, *job, status=0)["warnings"] == []
    build_app(2, "made")
    answer = repeat("--resume", "-n", 5, *job, status=125)
    assert answer["runs"] == 3 and answer["warnings"][-1].endswith("/app")


def test_a_rebuild_between_tries_stops_the_job():
    build_app(1)
    build_app(2, "new")
    answer = repeat("-n", 6, *shell("./app; [ $INQUEST_TRY != 2 ] || { cp new app; sleep 0.05; }"),
                    status=125)
    assert (answer["runs"], answer["partial"]) == (3, True)
    assert answer["warnings_messages"][0] == {"id": "rebuilt-between-tries",
                                              "args": {"path": f"{Path.cwd()}/app"}}


def test_a_rebuild_within_a_try_is_said_also_after_resuming():
    build_app(1)
    build_app(2, "new")
    job = shell("[ $INQUEST_TRY != 2 ] || cp new app; ./app")
    [warning] = repeat("-n", 4, *job, status=0)["warnings_messages"]
    assert warning == {"id": "rebuilt-during-try", "args": {"path": f"{Path.cwd()}/app"}}
    assert repeat("--resume", "-n", 5, *job, status=0)["warnings_messages"] == [warning]


def test_resuming_says_that_an_input_was_edited():
    Path("input").write_text("old")
    repeat("-n", 2, "cat", "input")
    assert repeat("--resume", "-n", 3, "cat", "input")["warnings"] == []
    time.sleep(0.02)  # a tick of the clock that dates files
    Path("input").write_text("new")
    [warning] = repeat("--resume", "-n", 4, "cat", "input")["warnings_messages"]
    assert warning == {"id": "input-changed-since", "args": {"path": f"{Path.cwd()}/input"}}


def test_tries_may_each_make_a_program_of_their_own():
    job = shell('echo ": $INQUEST_TRY" | tee s >$TMPDIR/s; sh s; sh $TMPDIR/s')
    assert repeat("-n", 4, *job, status=0)["warnings"] == []
    assert repeat("--resume", "-n", 6, *job, status=0)["warnings"] == []


def test_a_journal_that_names_no_builds_resumes_and_says_so():
    repeat("-n", 2, "--journal", "journal", "true")
    records = [json.loads(line) for line in Path("journal").read_text().splitlines()]
    Path("journal").write_text("".join(
        json.dumps({key: each[key] for key in each if key != "records_builds"}) + "\n"
        for each in records if each.get("type") != "builds"))
    for runs in (3, 4):
        answer = repeat("--resume", "-n", runs, "--journal", "journal", "true", status=0)
        assert answer["runs"] == runs and ids(answer, "warnings") == ["builds-unverified"]


def test_a_journal_serves_one_job_at_a_time():
    job = shell("[ -e busy ] || { : >busy; sleep 999; }")
    first = start(*job)
    wait_until(Path("busy").exists)
    assert "is using the journal" in harness.inquest("repeat", "--resume", *job, status=125).stderr
    assert repeat(*job)["passes"] == 20
    first.terminate()
    assert json.loads(first.communicate()[0])["runs"] == 0


def test_the_usual_journal_holds_no_argument_and_no_variable(scripted):
    job = ["-n", 3, "--full", *shell(f'echo "$TOKEN" $0; [ $INQUEST_TRY = 0 ] && cat key || '
                                     f'exec {scripted} n "$TOKEN" $0'), "--password=hunter2"]
    Path("key").write_text("said-by-a-pass\n")
    env = {"TOKEN": 'sésame "12345"'}
    fresh = repeat(*job, env=env, status=1)
    journal = Path(fresh["journal"])
    assert journal.stat().st_mode & 0o077 == 0
    assert [word for word in ("hunter2", "12345\\", "said-by") if word in journal.read_text()] == []
    assert repeat("--resume", *job, env=env)["groups"] == fresh["groups"]
    [group] = repeat("--resume", *job, env={"TOKEN": "another one"})["groups"]
    assert group["output"].startswith("$TOKEN --password=hunter2\n")


def test_a_finished_journal_is_removed_sooner_than_one_that_can_go_on():
    paths = [Path(repeat("-n", 1, "echo", number)["journal"]) for number in range(4)]
    for path, days, is_finished in zip(paths, (2, 4, 29, 31), (True, True, False, False)):
        if not is_finished:
            path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
        os.utime(path, (0, time.time() - days * 86400))
    repeat("-n", 1, "true")
    assert [path.exists() for path in paths] == [True, False, True, False]


def test_messages_never_land_in_the_journal():
    for runs in (1, 2, 3):
        result = harness.run("sh", "-c", f'"$0" repeat --json --resume -n {runs} true 2>&-',
                             harness.INQUEST)
        assert json.loads(result.stdout)["resumed_runs"] == runs - 1


def test_a_report_is_the_same_after_the_journal(scripted):
    for form in ("json", "text"):
        job = ["repeat", "-n", 3, "--full", "--format", form, scripted, "tac"]
        fresh = harness.inquest(*job, status=1).stdout
        resumed = harness.inquest(job[0], "--resume", *job[1:], status=1).stdout
        assert fresh[fresh.index("signature"):] == resumed[resumed.index("signature"):]


def test_adding_tries_after_a_look_makes_the_interval_anytime():
    repeat("-n", 5, "true")
    answer = repeat("--resume", "-n", 15, "true")
    assert (answer["runs"], answer["resumed_runs"]) == (15, 5)
    assert answer["interval"] == pytest.approx([0, 0.319246], abs=1e-6)


def test_a_full_disk_stops_the_job_and_loses_no_try(scripted):
    job = ["-n", "60", "-j", "2", *shell(f"echo $INQUEST_TRY >>ran; exec {scripted} ppppppppppc")]
    first = start(*job, stderr=subprocess.PIPE,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (14000, 14000)))
    said, complaint = first.communicate()
    assert first.returncode == 125 and "cannot write" in complaint
    assert 0 < json.loads(said)["runs"] == len(numbers_in("ran")) < 60
    answer = repeat("--resume", *job)
    assert counts(answer) == [60, 55, 0, 0, 5] and "report" in answer["groups"][0]
    assert sorted(numbers_in("ran")) == list(range(60))


def test_a_try_whose_supervisor_dies_is_run_again():
    answer = repeat("-n", 2, *shell("[ -e once ] || { : >once; kill -9 $PPID; sleep 999; }"))
    assert counts(answer) == [2, 2, 0, 0, 0]


def test_a_terminal_shows_progress(scripted):
    screen, terminal = pty.openpty()
    job = start("-n", "9", scripted, "pnh", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    shown = b""
    while b"2 of 9 tries: 1 crashed (50%); " not in shown:
        shown += os.read(screen, 1000)
    job.terminate()
    assert json.loads(job.communicate()[0])["runs"] == 2
    assert b"\n" not in shown
