"""When a command under `inquest run` closes a descriptor, the other end sees it."""

import os
import select
import subprocess

import pytest

from harness import INQUEST, PATIENCE, build, run
from live import read_line, started


def has_ended(fd):
    return select.select([fd], [], [], PATIENCE)[0] and os.read(fd, 1) == b""


@pytest.mark.parametrize("options, number", [
    ([], 1), (["-o", "report"], 1), (["-o", "report"], 2), (["-o", "-"], 2)])
def test_the_reader_sees_the_end(options, number):
    with started(INQUEST, "run", *options, "sh", "-c", f"exec {number}>&-; read a") as supervisor:
        assert has_ended((supervisor.stdout if number == 1 else supervisor.stderr).fileno())
        assert supervisor.poll() is None


def test_the_writer_sees_that_nobody_reads():
    with started(INQUEST, "run", "sh", "-c", "exec <&-; exec sleep 1000") as supervisor:
        poll = select.poll()
        poll.register(supervisor.stdin, select.POLLERR)
        assert poll.poll(PATIENCE * 1000)


def test_any_other_descriptor_is_the_commands_alone():
    ours, theirs = os.pipe()
    command = [INQUEST, "run", "bash", "-c", f"exec {theirs}>&-; read a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs]) as supervisor:
        os.close(theirs)
        assert has_ended(ours) and supervisor.poll() is None
    os.close(ours)


@pytest.mark.parametrize("options, stream", [
    ([], "stderr"), (["-o", "-"], "stdout"), (["-o", "/dev/stdout"], "stdout")])
def test_the_report_outlasts_the_commands_streams(options, stream):
    script = f"exec >&- 2>&-; sleep 0.1; exec {build('run/crash.c', '-pthread')}"
    result = run(INQUEST, "run", *options, "sh", "-c", script, status=-11)
    assert "crash.c" in getattr(result, stream)


@pytest.mark.parametrize("change", ["7>&2 2>&-", "2>&-"])
def test_a_report_that_cannot_be_stored_still_reaches_standard_error(change):
    script = f"exec {change}; sleep 0.1; exec {build('run/crash.c', '-pthread')}"
    assert "crash.c" in run("sh", "-c", '"$@"; exit $?', "sh", INQUEST, "run", "-o", "/dev/full",
                            "sh", "-c", script, status=125).stderr


def test_closed_streams_stay_closed():
    script = "for n in 0 1 2 3; do [ -e /proc/$$/fd/$n ] && open=$open$n; done; echo $open. >&5"
    with started("sh", "-c", '"$@" 5>&1 <&- >&- 2>&-', "sh", INQUEST, "run", "-o", "report",
                 "sh", "-c", script) as shell:
        assert read_line(shell.stdout) == "."
