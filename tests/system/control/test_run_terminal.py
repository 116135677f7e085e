"""At an interactive shell, a command under `inquest run` is a job like any other."""

import fcntl
import os
import signal
import struct
import termios
from pathlib import Path

import pytest

from harness import INQUEST
from live import is_gone, status_of, wait_until
from terminal import terminal

RUN = f"{INQUEST} run"
ECHO = """sh -c 'echo "pid=$$."; while read line; do echo "got $line."; done'"""
SLEEP = """sh -c 'echo "pid=$$."; exec sleep 1000'"""
OWN_GROUP = "perl -e 'setpgrp; exec @ARGV'"
WRAPPERS = [("timeout 1000", ""), ("timeout 1000", "| cat"), (OWN_GROUP, ""), (OWN_GROUP, "| cat")]


class Shell:
    def __init__(self, screen):
        self.screen = screen

    def ask(self, keys, answer):
        self.screen.seen = ""
        self.screen.type(keys)
        return self.screen.wait_for(answer)

    def start(self, line):
        return int(self.ask(line + "\n", r"pid=(\d+)\.")[1])

    def status(self):
        return int(self.ask("echo status=${PIPESTATUS[0]}.\n", r"status=(\d+)\..*<>")[1])


@pytest.fixture
def shell():
    with terminal("env", "--default-signal", "bash", "--norc", "--noediting", "-i",
                  env={"PS1": "<>", "HISTFILE": ""}) as screen:
        screen.wait_for("<>")
        yield Shell(screen)


@pytest.mark.parametrize("key, status", [("\x03", 130), ("\x1c", 131)])
@pytest.mark.parametrize("wrapper, rest", WRAPPERS)
def test_keys_end_a_command_with_a_group_of_its_own(shell, wrapper, rest, key, status):
    pid = shell.start(f"ulimit -c 0; {RUN} {wrapper} {SLEEP} {rest}")
    wait_until(lambda: status_of(pid, "Name") == "sleep")
    shell.ask(key, "<>")
    assert shell.status() == status and is_gone(pid)


@pytest.mark.parametrize("wrapper, rest", WRAPPERS)
def test_such_a_command_reads_the_terminal_and_can_be_suspended(shell, wrapper, rest):
    pid = shell.start(f"{RUN} {wrapper} {ECHO} {rest}")
    shell.ask("one\n", "got one")
    shell.ask("\x1a", "Stopped.*<>")
    assert status_of(pid, "State") == "t"
    shell.ask("fg\ntwo\n", "got two")
    shell.ask("\x04", "<>")
    assert shell.status() == 0


def test_in_the_background_it_waits_for_the_terminal(shell):
    shell.start(f"{RUN} {OWN_GROUP} {ECHO} &")
    shell.ask("until jobs -l | grep 'tty input'; do sleep 0.01; done\n", r"\(tty input\).*<>")
    shell.ask("fg\none\n", "got one")
    shell.ask("\x1a", "Stopped.*<>")
    shell.ask("kill %1; wait %1; while jobs %1; do sleep 0.01; done; echo $((6*7))\n", "42")


def test_a_pipeline_shares_the_terminal_and_its_keys(shell):
    first = """sh -c 'read a; echo $a; read b <go; read c; echo $c; exec sleep 1000'"""
    second = """sh -c 'echo "pid=$$."; read a; read b </dev/tty; echo >go; read c
        echo "$a+$b+$c"; exec sleep 1000'"""
    os.mkfifo("go")
    pid = shell.start(f"{RUN} timeout 1000 {first} | {second}")
    shell.ask("1\n2\n3\n", r"1\+2\+3")
    wait_until(lambda: status_of(pid, "Name") == "sleep")
    shell.screen.type("\x03")
    wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("inner, stop", [
    ("bash --norc --noediting -i", "suspend"), ("dash -i", "kill -STOP $$")])
def test_a_shell_can_suspend_itself(shell, inner, stop):
    shell.ask(f"PS1=@ {RUN} {inner}\n", "\n@")
    shell.ask(f"word=inner; {stop}\n", "Stopped.*<>")
    shell.ask("fg\necho $word.\n", r"inner\.")
    shell.ask("exit 5\n", "<>")
    assert shell.status() == 5


def test_a_command_in_a_session_of_its_own_can_be_suspended_and_interrupted(shell):
    pid = shell.start(f"{RUN} setsid {SLEEP}")
    shell.ask("\x1a", "Stopped.*<>")
    shell.screen.type("fg\n")
    wait_until(lambda: status_of(pid, "State") == "S")
    shell.ask("\x03", "<>")
    assert is_gone(pid)


def test_a_command_that_was_let_go_can_be_suspended(shell):
    Path("untraced.py").write_text(
        "import os\n"
        "os.system(f'eu-stack -p {os.getpid()} >/dev/null 2>&1')\n"
        "print(f'pid={os.getpid()}.', flush=True)\n"
        "print('got', input())\n")
    pid = shell.start(f"{RUN} /usr/bin/python3 untraced.py")
    assert status_of(pid, "TracerPid") == "0"
    shell.ask("\x1a", "Stopped.*<>")
    shell.ask("fg\none\n", "got one.*<>")


@pytest.mark.parametrize("rest", ["", "| cat"])
def test_a_new_window_size_and_a_hang_up_arrive(shell, rest):
    script = 'trap "stty size" WINCH; echo "pid=$$."; while :; do sleep 0.05; done'
    pid = shell.start(f"{RUN} timeout 1000 sh -c '{script}' {rest}")
    fcntl.ioctl(shell.screen.fd, termios.TIOCSWINSZ, struct.pack("4H", 33, 77, 0, 0))
    shell.screen.wait_for("33 77")
    shell.screen.process.send_signal(signal.SIGHUP)
    wait_until(lambda: is_gone(pid))


def test_ctrl_z_does_nothing_where_no_shell_could_undo_it():
    script = 'echo ready; read line; echo "got $line"'
    with terminal("env", "--default-signal", INQUEST, "run", "timeout", "1000", "sh", "-c",
                  script) as screen:
        screen.wait_for("ready")
        screen.type("\x1aone\n")
        screen.wait_for("got one")
        assert screen.finish() == 0
