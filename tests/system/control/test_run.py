"""`inquest run`: exit statuses, bad input, time-outs, kills and suspension."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import INQUEST, PATIENCE, build, functions, inquest, run, run_report
from live import is_gone, read_line, read_until, started, status_of, wait_until


@pytest.fixture(scope="module")
def styles(tmp_path_factory):
    return build("run/styles.c", "-pthread", output=tmp_path_factory.mktemp("c") / "styles")


def kinds(report):
    return [process["crash"]["kind"] for process in report["processes"]]


def test_streams_and_status_are_the_commands_own():
    result = inquest("run", "sh", "-c", "cat; echo err >&2; exit 7", input="in", status=7)
    assert (result.stdout, result.stderr) == ("in", "err\n")
    report = run_report("true", status=0)
    assert (report["format"], report["processes"]) == ("inquest-report", [])


def test_the_command_inherits_nothing_of_ours():
    script = "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -c; env"
    assert inquest("run", "-o", "out", "sh", "-c", script).stdout == run("sh", "-c", script).stdout


@pytest.mark.parametrize("name", ["TERM", "PIPE", "USR1", "ALRM"])
def test_a_signal_that_is_no_crash_is_passed_on_in_silence(name):
    result = inquest("run", "sh", "-c", f"kill -{name} $$", status=-signal.Signals[f"SIG{name}"])
    assert result.stderr == ""


def test_only_the_command_leaves_a_core(styles):
    inquest("run", styles, status=-signal.SIGSEGV, cores=True,
            env={"ASAN_OPTIONS": "disable_coredump=0"})
    [core] = Path().glob("core*")
    assert "fname: styles" in run("eu-readelf", "-n", core).stdout


def test_crashes_of_descendants_come_in_order(styles):
    report = run_report("sh", "-c", f"{styles} plain; env -i {styles} exit; true", status=0)
    assert [(process["command"][1], process["started_by"]) for process in report["processes"]] == [
        ("plain", "sh"), ("exit", "sh")]


@pytest.mark.parametrize("flags, mode, kind", [
    ([], "thread-overflow", "stack-overflow"),
    ([], "blocked", "null-dereference"),
    (["-static"], "", "null-dereference"),
])
def test_crashes_that_a_preloaded_handler_would_miss(flags, mode, kind):
    assert kinds(run_report(build("run/crash.c", "-pthread", *flags), mode)) == [kind]


def test_death_by_seccomp():
    report = run_report(build("run/effects.c"), "forbidden-call", status=-signal.SIGSYS)
    [process] = report["processes"]
    assert process["crash"]["signal"] == "SIGSYS" and "forbidden_call" in functions(process)


@pytest.mark.parametrize("contents, mode, status, message", [
    (None, 0, 127, "no such file"),
    (b"#!/bin/sh\n", 0o644, 126, "permission denied"),
    (b"#!/no/such/shell\n", 0o755, 127, "interpreter"),
    (b"\0\1\2\3", 0o755, 126, "not a program"),
])
def test_a_command_that_cannot_start(contents, mode, status, message):
    if contents:
        Path("program").write_bytes(contents)
        Path("program").chmod(mode)
    assert message in inquest("run", "./program", status=status).stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["no-such-command"], 127, "no-such-command: command not found"),
    ([""], 127, "command not found"),
    (["/"], 126, "folder"),
    ([], 125, "name a command"),
    (["--timeout", "soon", "true"], 125, "--timeout"),
    (["-o", "no/such/file", "touch", "ran"], 125, "no/such/file"),
])
def test_bad_input_gets_one_line(arguments, status, message):
    [line] = inquest("run", *arguments, status=status).stderr.splitlines()
    assert message in line and not Path("ran").exists()


def test_a_descendant_that_the_loader_refuses_is_diagnosed():
    Path("gone.c").write_text("")
    library = build(Path("gone.c").absolute(), "-shared", output="libgone.so")
    program = build("run/effects.c", "-L.", "-Wl,--no-as-needed", "-lgone")
    library.unlink()
    [process] = run_report("sh", "-c", f"{program} ids x; false", status=1)["processes"]
    assert (process["crash"]["kind"], process["started_by"]) == ("load-failure", "sh")
    assert "libgone.so" in process["crash"]["summary"] and process["command"][1:] == ["ids", "x"]


def test_a_function_that_is_missing_at_its_first_call_is_no_failure_to_start():
    Path("late.c").write_text("void late(void) {}")
    Path("main.c").write_text("void late(void); void work(void) { late(); } int main() { work(); }")
    build(Path("late.c").absolute(), "-shared", output="liblate.so")
    program = build(Path("main.c").absolute(), "-L.", "-llate", "-Wl,-z,lazy,-rpath,$ORIGIN")
    build(Path("late.c").absolute(), "-shared", "-Dlate=other", output="liblate.so")
    text = inquest("run", "--", program, status=127).stderr
    assert "crashed: it called a function that is missing" in text and " work()" in text
    [process] = (report := run_report(program, status=127))["processes"]
    Path("saved.json").write_text(json.dumps(report))
    [group] = json.loads(inquest("show", "--json", "saved.json", "saved.json").stdout)["groups"]
    assert group["signature"] == process["crash"]["signature"]
    assert "did not start" in inquest("run", "--", program, status=127,
                                      env={"LD_BIND_NOW": "1"}).stderr


def test_a_missing_loader_is_diagnosed():
    program = build("run/effects.c", "-Wl,--dynamic-linker=/no/such/ld.so")
    [process] = run_report(program, status=127)["processes"]
    assert process["crash"]["kind"] == "load-failure"
    assert "/no/such/ld.so" in process["crash"]["summary"]


def test_a_script_without_a_first_line_runs_as_in_a_shell():
    Path("script").write_text("echo $1\n")
    Path("script").chmod(0o755)
    assert inquest("run", "script", "word", env={"PATH": "/nowhere::/bin"}).stdout == "word\n"


def test_a_timeout_shows_who_hangs_and_ends_the_tree():
    script = "trap '' TERM; setsid sleep 1000 & wait $!"
    report = run_report("bash", "-c", script, options=["--timeout", "2"], status=124)
    [process] = report["processes"]
    assert (process["command"], process["crash"]["kind"]) == (["sleep", "1000"], "hang")
    assert any("nanosleep" in (name or "") for name in functions(process))
    assert is_gone(process["pid"])


# Under strace it is let go. One sleeper stays, and one leaves its parent, group and session.
STRAYS = ["strace", "-o", "trace", "sh", "-c",
          "(setsid sleep 1000 & echo $! >>pids); sleep 1000 & echo $! >>pids; echo >up; wait"]


@pytest.mark.parametrize("how, status", [
    (["run", "--timeout", "2", "--"], 124),
    (["repeat", "-n", "1", "--", "sh", "-c", 'mkfifo up; "$@" & read a <up', "sh"], 0)])
def test_the_end_of_a_run_kills_what_was_let_go(how, status):
    inquest(*how, *STRAYS, status=status)
    assert [is_gone(pid) for pid in Path("pids").read_text().split()] == [True, True]


def test_a_timeout_spares_a_child_that_inquest_was_born_with():
    script = 'sleep 1000 >&- 2>&- & echo $!; exec "$@"'
    pid = int(run("sh", "-c", script, "sh", INQUEST, "run", "--timeout", "0.5", *STRAYS,
                  status=124).stdout)
    assert not is_gone(pid)
    os.kill(pid, signal.SIGKILL)


def test_a_timeout_names_a_deadlock():
    program = build("attach/waiters.c", "-pthread")
    report = run_report(program, "deadlock", options=["--timeout", "2"], status=124)
    assert kinds(report) == ["deadlock"]


@pytest.mark.parametrize("script, expected", [
    ("kill -9 $$", ["killed"]),
    ("sh -c 'kill -9 $$'; true", ["killed"]),
    ("mkfifo up; sh -c 'echo >up; while :; do :; done' & cat up; kill -9 $!; wait $!", ["killed"]),
    ("sleep 1000 & kill -9 $!; wait", []),
])
def test_sigkill_is_reported_unless_it_seems_intended(script, expected):
    assert kinds(run_report("sh", "-c", script)) == expected


def test_sigkill_from_outside_shows_where_it_was():
    command = ["sh", "-c", "echo $$; read line"]
    with started(INQUEST, "run", "--json", "-o", "report.json", *command) as supervisor:
        os.kill(int(read_line(supervisor.stdout)), signal.SIGKILL)
        assert supervisor.wait(PATIENCE) == -signal.SIGKILL
    report = json.loads(Path("report.json").read_text())
    assert kinds(report) == ["killed"] and report["processes"][0]["threads"][0]["frames"]


def test_a_program_that_is_deleted_while_it_runs_keeps_its_names(styles):
    shutil.copy(styles, "doomed")
    report = run_report("sh", "-c", "exec 3<doomed; rm doomed; exec /proc/self/fd/3")
    assert functions(report["processes"][0])[0] == "original_fault"


def suspended_pid(supervisor):
    text = read_until(supervisor.stderr.fileno(), "lets it die\n")
    assert "original_fault" in text
    pid = int(re.search(r"gdb -p (\d+)", text)[1])
    wait_until(lambda: status_of(pid, "State") == "T")
    return pid


@pytest.mark.parametrize("style, status", [
    ("plain", -signal.SIGSEGV), ("exit", 11), ("abort", -signal.SIGABRT), ("other-thread", 70)])
def test_suspend_keeps_the_crash_for_a_debugger(styles, style, status):
    with started(INQUEST, "run", "--suspend", styles, style) as supervisor:
        pid = suspended_pid(supervisor)
        stacks = run("gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt")
        assert "original_fault" in stacks.stdout
        assert "original_fault" in inquest("attach", pid).stdout
        wait_until(lambda: status_of(pid, "State") == "T")
        supervisor.terminate()
        assert supervisor.wait(PATIENCE) == status


def test_a_suspended_process_is_not_left_stopped_if_inquest_is_killed(styles):
    with started(INQUEST, "run", "--suspend", "sh", "-c", f"{styles} exit; true") as supervisor:
        pid = suspended_pid(supervisor)
        supervisor.kill()
        wait_until(lambda: is_gone(pid))


def test_no_command_inherits_the_supervisors_short_time_slice():
    note = ["sh", "-c", "sed -n '/^se.slice\\|policy\\|prio/p' /proc/self/sched >>slices"]
    run(*note)
    alone = Path("slices").read_text()
    inquest("run", "--", *note)
    inquest("repeat", "-n", "2", "-j", "1", "--", *note)
    assert alone and Path("slices").read_text() == 4 * alone
