"""Signals reach a command under `inquest run` as they would reach it alone."""

import ctypes
import os
import signal
from pathlib import Path

import pytest

from harness import INQUEST, PATIENCE, RELEASE_INQUEST, build, run
from live import children_of, is_gone, read_line, started, status_of, wait_until

LAST = signal.SIGRTMAX  # the kernel hands over lower numbers first, so it follows any second copy
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, LAST})


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    return build("run/signals.c", output=tmp_path_factory.mktemp("c") / "signals")


def taken(supervisor):
    return tuple(int(word) for word in read_line(supervisor.stdout).split())


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("way", ["handler", "sigwait", "signalfd", "sigwait in-own-group"])
def test_every_signal_arrives_once(signals, way, send):
    with started(INQUEST, "run", signals, *way.split()) as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        for number in CATCHABLE:
            wait_until(lambda: status_of(supervisor.pid, "State") == "S")  # or SIGCHLD may merge
            send(supervisor.pid, number)
            assert taken(supervisor)[0] == number
            supervisor.send_signal(LAST)
            assert taken(supervisor)[0] == LAST


def test_a_handler_learns_the_real_sender(signals):
    with started(INQUEST, "run", signals, "handler") as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        supervisor.send_signal(signal.SIGUSR1)
        assert taken(supervisor) == (signal.SIGUSR1, os.getpid(), 0)


@pytest.mark.parametrize("way", ["handler", "signalfd"])
def test_real_time_signals_keep_their_number_and_values(signals, way):
    number, count = signal.SIGRTMIN + 1, 50
    with started(INQUEST, "run", signals, way) as supervisor:
        assert read_line(supervisor.stdout) == "ready"
        for value in range(1, count + 1):
            ctypes.CDLL(None).sigqueue(supervisor.pid, number, ctypes.c_long(value))
            os.killpg(supervisor.pid, number)
            os.kill(supervisor.pid, number)
        supervisor.send_signal(LAST)
        values = []
        while (each := taken(supervisor))[0] != LAST:
            values.append(each[2])
    assert [value for value in values if value] == list(range(1, count + 1))
    assert len(values) == 3 * count


def test_a_signal_for_the_commands_parent_reaches_ours():
    script = f"trap 'echo told; exit' USR1; {INQUEST} run sh -c 'kill -USR1 $PPID'; echo untold"
    assert run("sh", "-c", script).stdout == "told\n"


def test_the_signals_that_glibc_keeps_for_itself_are_passed_on():
    with started(INQUEST, "run", "sh", "-c", "echo $$; read line") as supervisor:
        pid = int(read_line(supervisor.stdout))
        supervisor.send_signal(signal.SIGRTMIN - 2)
        supervisor.wait(PATIENCE)
        assert is_gone(pid)


def test_the_helper_does_not_answer_to_inquests_name():
    with started(INQUEST, "run", "sh", "-c", "echo; read line") as supervisor:
        read_line(supervisor.stdout)
        wait_until(lambda: len(children_of(supervisor.pid)) == 2 and not any(
            b"inquest" in Path(f"/proc/{pid}/{name}").read_bytes()
            for pid in children_of(supervisor.pid) for name in ("comm", "cmdline")))


@pytest.mark.parametrize("kill, survives", [(os.killpg, False), (os.kill, True)])
def test_sigkill_for_the_group_reaches_a_command_that_has_made_its_own(kill, survives):
    with started(INQUEST, "run", "timeout", "1000", "sh", "-c", "echo $$; exec cat") as supervisor:
        pid = int(read_line(supervisor.stdout))
        [helper] = [child for child in children_of(supervisor.pid)
                    if os.getpgid(child) == supervisor.pid]
        wait_until(lambda: len(os.listdir(f"/proc/{helper}/fd")) == 3)  # it has made its pipe
        kill(supervisor.pid, signal.SIGKILL)
        wait_until(lambda: is_gone(helper))
        if survives:
            supervisor.stdin.write(b"alive\n")
            assert read_line(supervisor.stdout) == "alive"
        else:
            wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("leader", ["setsid", "timeout 1000"])
def test_a_script_can_signal_the_group_that_the_command_makes(leader):
    script = (f"mkfifo up; {INQUEST} run {leader} sh -c 'sleep 1000 & echo $! >up; wait' & "
              "cat up; kill -TERM -$!; wait $!")
    pid = int(run("sh", "-c", script, status=143).stdout)
    wait_until(lambda: is_gone(pid))


def test_a_stop_is_seen_by_the_parent_and_ends_by_either_id():
    with started(INQUEST, "run", "sh", "-c",
                 "echo $$; kill -STOP $$; echo one; kill -STOP $$; echo two") as supervisor:
        pid = int(read_line(supervisor.stdout))
        for target, word in (pid, "one"), (supervisor.pid, "two"):
            assert os.WSTOPSIG(os.waitpid(supervisor.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
            os.kill(target, signal.SIGCONT)
            assert read_line(supervisor.stdout) == word
        assert supervisor.wait(PATIENCE) == 0


def test_children_run_on_while_the_command_is_stopped():
    script = "while sleep 0.2; do kill -CONT $$; done & kill -STOP $$; kill $!; echo on"
    assert run(INQUEST, "run", "sh", "-c", script).stdout == "on\n"


def test_a_stopped_command_still_times_out():
    run(INQUEST, "run", "--timeout", "0.3", "sh", "-c", "kill -STOP $$", status=124)


def test_a_fault_of_inquests_own_still_kills_it():
    with started(RELEASE_INQUEST, "run", "sh", "-c", "echo; read a; echo on") as supervisor:
        read_line(supervisor.stdout)
        run("gdb", "-nx", "-batch", "-readnever", "-p", supervisor.pid, "-ex", "set $pc = 16")
        assert supervisor.wait(PATIENCE) == -signal.SIGSEGV
        supervisor.stdin.write(b"\n")
        assert read_line(supervisor.stdout) == "on"
