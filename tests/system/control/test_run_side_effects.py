"""A command under `inquest run` behaves as it does alone."""

import os
import pty
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import INQUEST, PATIENCE, build, functions, inquest, run, run_report
from live import (NOBODY, is_gone, read_line, read_until, reset_inherited_state, started,
                  status_of, wait_until)

AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="switches between users")


@pytest.fixture(scope="module")
def effects(tmp_path_factory):
    return build("run/effects.c", output=tmp_path_factory.mktemp("c") / "effects")


@pytest.fixture
def public(monkeypatch):
    """A current folder that another user can enter, with inquest in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        shutil.copy(INQUEST, "inquest")
        yield


@pytest.fixture
def terminal():
    """The master side of a terminal with an interactive shell on it."""
    pid, master = pty.fork()
    if pid == 0:
        reset_inherited_state()
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], os.environ | {"PS1": "<>"})
    read_until(master, "<>")
    yield master
    os.close(master)
    os.waitpid(pid, 0)


def type_and_read(master, keys, until="<>"):
    os.write(master, keys.encode())
    return read_until(master, until)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-fsanitize=address"), ("gcc", "-fsanitize=leak"),
    ("gcc", "-fsanitize=address -static-libasan"),
    ("gcc", "-fsanitize=address -static-libasan -s"),
    ("clang", "-fsanitize=address")])
def test_leak_sanitizer_still_works_and_costs_no_stops(compiler, flags):
    program = build("run/effects.c", *flags.split(), compiler=compiler)
    assert inquest("run", program, "ids", "x").stderr == ""
    result = inquest("run", program, "count-stops", status=None)
    assert int(result.stdout) < 100 and "detected memory leaks" in result.stderr


def test_leak_sanitizer_works_after_inquest_is_killed():
    program = build("run/effects.c", "-fsanitize=address")
    with started(INQUEST, "run", program, "count-stops") as supervisor:
        read_line(supervisor.stdout)
        supervisor.kill()
        supervisor.wait()
        assert b"detected memory leaks" in supervisor.communicate(timeout=PATIENCE)[1]


def test_a_tracer_with_a_sanitizer_linked_in_can_trace():
    Path("tracer.c").write_text("#include <sys/ptrace.h>\n"
                                "int main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }")
    program = build(Path("tracer.c").absolute(), "-fsanitize=address", compiler="clang")
    inquest("run", "sh", "-c", f"{program}; exit $?", env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_a_preloaded_leak_sanitizer_still_works(effects):
    library = run("gcc", "-print-file-name=liblsan.so").stdout.strip()
    result = inquest("run", "env", f"LD_PRELOAD={library}", effects, "leak", status=23)
    assert "detected memory leaks" in result.stderr


def test_only_a_handled_signal_interrupts_a_wait(effects):
    assert inquest("run", effects, "wait").stdout == "timed out\n"
    for how in ("handled", "aside"):
        assert inquest("run", effects, "wait", how).stdout == "Interrupted system call\n"


def test_a_wait_that_a_handler_has_ended_is_still_made_again(effects):
    assert inquest("run", effects, "turns").stdout == "0 wrong\n"


def test_a_childs_end_does_not_interrupt_a_wait_on_one_of_several_sockets(effects):
    assert inquest("run", effects, "child-ends").stdout == "Resource temporarily unavailable\n"


def test_a_sockets_timeout_still_comes_and_its_delay_is_owned_up_to(effects):
    result = inquest("run", effects, "read", status=1)
    assert result.stdout == "Resource temporarily unavailable\n"
    assert "up to twice its time-out" in result.stderr


def test_a_tracer_that_came_too_late_is_owned_up_to():
    Path("late.c").write_text("#include <sys/ptrace.h>\n#include <unistd.h>\n"
                              "int main(void) { for (int i = 0; i < 11000; i++) getppid();\n"
                              "return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }")
    report = run_report(build(Path("late.c").absolute()), status=1)
    assert [advice["id"] for advice in report["advice"]] == ["tracer-not-watched"]


@needs_root
def test_a_setuid_program_keeps_its_privilege(public, effects):
    owner = NOBODY - 1
    shutil.copy(effects, "privileged")
    os.chown("privileged", owner, -1)
    os.chmod("privileged", 0o4755)
    command = [*AS_NOBODY, "./inquest", "run", "sh", "-c", "WORD=b ./privileged ids a; true"]
    result = run(*command)
    assert (result.stdout, result.stderr) == (f"privileged {owner} a b\n", "")
    os.chmod("privileged", 0o4711)
    assert "taken its privileges away" in run(*command).stderr


@needs_root
def test_an_undumpable_crash_is_reported_without_a_stack(public):
    program = build("run/crash.c", "-pthread")
    result = run(*AS_NOBODY, "./inquest", "run", program, "undumpable", status=-signal.SIGSEGV)
    assert "0x10" in result.stderr and "undumpable" in result.stderr
    assert "crash.c" in run(*AS_NOBODY, "./inquest", "run", program, status=None).stderr


def test_debuggers_run_under_it():
    program = build("run/crash.c", "-pthread")
    result = inquest("run", "gdb", "-nx", "-batch", "-readnever", "-ex", "run", program)
    assert "received signal SIGSEGV" in result.stdout
    assert "exit_group(0)" in inquest("run", "strace", "-f", "true").stderr
    assert "nanosleep" in inquest(
        "run", "sh", "-c", "sleep 1000 & until eu-stack -p $! | grep nanosleep; do :; done; kill $!"
    ).stdout


def test_a_crash_that_another_tracer_hides_is_owned_up_to():
    script = f"strace -o trace {build('run/crash.c', '-pthread')}; false"
    report = run_report("sh", "-c", script, status=1)
    assert [advice["id"] for advice in report["advice"]] == ["not-watched"]


def test_inquest_runs_under_itself():
    program = build("run/crash.c", "-pthread")
    inner = [INQUEST, "run", "-o", "inner.txt", program]
    assert run_report(*inner, status=-signal.SIGSEGV)["processes"] == []
    assert "crash.c" in Path("inner.txt").read_text()


def test_a_handler_that_calls_in_a_debugger_gets_one():
    Path("handler.py").write_text(
        "import ctypes, os\n"
        "libc = ctypes.CDLL(None)\n"
        "libc.prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)  # lets anyone trace us under Yama\n"
        "@ctypes.CFUNCTYPE(None, ctypes.c_int)\n"
        "def handler(_): os._exit(os.system(f'eu-stack -p {os.getpid()} | grep -q system') and 1)\n"
        "libc.signal(11, handler)\n"
        "libc.strlen(16)\n")
    [process] = run_report("python3", "handler.py", status=0)["processes"]
    assert process["crash"]["address"] == "0x10" and "ffi_call" in functions(process)


def test_a_denial_of_ptrace_is_explained(effects):
    no_leak_check = {"ASAN_OPTIONS": "detect_leaks=0"}  # it would need ptrace too
    command = [INQUEST, "run", "touch", "ran"]
    [line] = run(effects, "without-ptrace", *command, status=125,
                 env=no_leak_check).stderr.splitlines()
    assert "seccomp" in line and "SYS_PTRACE" in line
    [line] = run("strace", "-f", "-o", "trace", *command, status=125,
                 env=no_leak_check).stderr.splitlines()
    assert "strace" in line and not Path("ran").exists()


def test_as_the_first_process_of_a_container():
    program = build("run/crash.c", "-pthread")
    container = ["unshare", "--map-root-user", "--pid", "--fork"]
    no_leak_check = {"ASAN_OPTIONS": "detect_leaks=0"}  # it would need /proc too
    assert "crash.c" in run(*container, "--mount-proc", INQUEST, "run", program, status=139).stderr
    result = run(*container, INQUEST, "run", program, status=125, env=no_leak_check)
    assert "another pid namespace" in result.stderr


def test_a_daemon_is_let_go():
    pid = int(inquest("run", "sh", "-c", "sleep 1000 >/dev/null 2>&1 & echo $!").stdout)
    try:
        assert status_of(pid, "TracerPid") == "0"
        wait_until(lambda: status_of(pid, "State") == "S")
    finally:
        os.kill(pid, signal.SIGKILL)


def test_the_command_outlives_a_killed_inquest():
    """It takes faults all the while, so that it is most likely at a stop when inquest dies."""
    styles = build("run/styles.c", "-pthread")
    script = f"{styles} barrier 30000 & echo $!; wait $!; echo $?"
    with started(INQUEST, "run", "sh", "-c", script) as supervisor:
        pid = int(read_line(supervisor.stdout))
        wait_until(lambda: int(status_of(pid, "voluntary_ctxt_switches")) > 100)
        supervisor.kill()
        assert read_line(supervisor.stdout) == "1"


def test_a_stopped_process_stays_stopped_until_it_is_continued():
    with started(INQUEST, "run", "sh", "-c", "echo $$; kill -STOP $$; echo on") as supervisor:
        pid = int(read_line(supervisor.stdout))
        wait_until(lambda: status_of(pid, "State") == "t" and status_of(
            supervisor.pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)
        assert read_line(supervisor.stdout) == "on"
        assert supervisor.wait(PATIENCE) == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(effects, send):
    with started(INQUEST, "run", effects, "tell") as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        send(supervisor.pid, signal.SIGINT)
        assert read_line(supervisor.stdout) == "signal"
        supervisor.send_signal(signal.SIGUSR1)
        assert read_line(supervisor.stdout) == "end"
        assert supervisor.wait(PATIENCE) == 0


def test_job_control_and_ctrl_c(terminal):
    script = 'echo "pid=$$."; while read line; do echo "got $line."; done'
    type_and_read(terminal, f"{INQUEST} run sh -c '{script}'\n", "done'")
    read_until(terminal, "pid=")
    pid = int(read_until(terminal, ".")[:-1])
    type_and_read(terminal, "one\n", "got one.")
    assert "Stopped" in type_and_read(terminal, "\x1a")
    assert status_of(pid, "State") == "t"
    type_and_read(terminal, "bg; until jobs -l | grep -q 'tty input'; do sleep 0.01; done\n")
    type_and_read(terminal, "fg\ntwo\n", "got two.")
    type_and_read(terminal, "\x03")
    assert "status 130" in type_and_read(terminal, "echo status $?\n")
    assert is_gone(pid)


def test_a_command_that_suspends_itself_suspends_the_job(terminal):
    command = f"{INQUEST} run sh -c 'kill -TSTP $$; exit 5'\n"
    assert "Stopped" in type_and_read(terminal, command)
    assert "status 5" in type_and_read(terminal, "fg; echo status $?\n")


def test_a_shell_under_it_controls_its_own_jobs(terminal):
    type_and_read(terminal, f"PS1='[]' {INQUEST} run bash --norc --noediting -i\n", "\n[]")
    type_and_read(terminal, "sh -c 'echo $((6*7)); exec cat'\n", "42")
    assert "Stopped" in type_and_read(terminal, "\x1a", "[]")
    type_and_read(terminal, "fg; exit\n\x04")
    assert "status 0" in type_and_read(terminal, "echo status $?\n")
