"""`inquest attach` looks at a running process and leaves it as it was."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from harness import INQUEST, PATIENCE, arguments, build, frame_of, functions, inquest
from live import children_of, read_line, started, status_of, wait_until


@pytest.fixture(scope="module")
def waiters(tmp_path_factory):
    return build("attach/waiters.c", "-pthread", output=tmp_path_factory.mktemp("c") / "waiters")


def threads_of(pid):
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


def wait_until_asleep(pid):
    wait_until(lambda: all(status_of(tid, "State") in ("S", "D", "Z") for tid in threads_of(pid)))


@contextlib.contextmanager
def waiting(*command):
    with started(*command) as target:
        assert read_line(target.stdout) == "ready"
        wait_until_asleep(target.pid)
        yield target


def attach(pid):
    [process] = json.loads(inquest("attach", "--json", pid).stdout)["processes"]
    return process


def finish(target):
    target.stdin.write(b"\n")
    assert read_line(target.stdout) == "served"
    assert target.wait(PATIENCE) == 0


def test_every_thread_is_shown_and_no_wait_is_disturbed(waiters):
    with waiting(waiters, "many") as target:
        process = attach(target.pid)
        assert [thread["id"] for thread in process["threads"]] == threads_of(target.pid)
        assert "crash" not in process and process["command"] == [str(waiters), "many"]
        assert all("rest" in functions(process, thread) for thread in range(1, 201))
        assert len(inquest("attach", target.pid).stdout.splitlines()) < 40
        finish(target)


def test_what_was_read_after_the_stop_is_uncertain(waiters):
    with waiting(waiters, "serve") as target:
        process = attach(target.pid)
    [greeting] = frame_of(process, "serve")["args"]
    assert greeting["value"].endswith('"served"') and greeting["uncertain"]
    assert "uncertain" not in frame_of(process, "main")["args"][0]


def test_frames_that_were_read_after_the_stop_are_owned_up_to(waiters):
    with waiting("prlimit", "--stack=67108864", waiters, "deep") as target:
        process = attach(target.pid)
    assert "main" in functions(process)
    assert ["read after it had run on" in line for line in process["incomplete"]] == [True]


@pytest.mark.parametrize("mode, advice", [("timed", ["wait-disturbed"]), ("serve", [])])
def test_a_timeout_that_starts_afresh_is_owned_up_to(waiters, mode, advice):
    with waiting(waiters, mode) as target:
        process = attach(target.pid)
        finish(target)
    assert [each["id"] for each in process.get("advice", [])
            if each["id"].startswith("wait")] == advice
    assert not process.get("incomplete")


def test_a_deadlock_is_named(waiters):
    with waiting(waiters, "deadlock") as target:
        process = attach(target.pid)
    assert process["crash"]["kind"] == "deadlock"
    assert arguments(frame_of(process, "transfer")) == {"amount": "42"}
    assert "audit" in functions(process, 1)


def test_a_mutex_that_is_merely_held_is_no_deadlock(waiters):
    with waiting(waiters, "contended") as target:
        process = attach(target.pid)
    assert "crash" not in process
    assert str(target.pid) in process["threads"][1]["waits_for"]


def test_a_main_thread_that_has_exited(waiters):
    with waiting(waiters, "main-exits") as target:
        wait_until(lambda: status_of(target.pid, "State") == "Z")
        process = attach(target.pid)
        assert attach(process["threads"][0]["id"])["pid"] == target.pid
    assert len(process["threads"]) == 1 and "rest" in functions(process)


def test_threads_that_come_and_go(waiters):
    with started(waiters, "churn") as target:
        assert read_line(target.stdout) == "ready"
        for _ in range(3):
            assert attach(target.pid)["threads"][0]["id"] == target.pid
        finish(target)


def test_a_stopped_process_stays_stopped(waiters):
    with waiting(waiters, "serve") as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(target.pid, "State") == "T")
        assert "serve" in functions(attach(target.pid))
        wait_until(lambda: status_of(target.pid, "State") == "T")


def test_a_thread_that_cannot_be_stopped_is_no_reason_to_hang(waiters):
    with waiting(waiters, "vfork") as target:
        process = attach(target.pid)
        assert "vfork" in functions(process)[0]
        assert any("cannot be interrupted" in line for line in process["incomplete"])
        target.stdin.write(b"\n")
        assert target.wait(PATIENCE) == 0


def test_a_process_that_another_traces_is_read_without_stopping_it(waiters):
    with waiting(INQUEST, "run", waiters, "serve") as supervisor:
        [pid] = [pid for pid in children_of(supervisor.pid) if status_of(pid, "Name") == "waiters"]
        wait_until_asleep(pid)
        process = attach(pid)
        assert "serve" in functions(process)
        assert any("inquest" in line for line in process["incomplete"])
        finish(supervisor)


def test_a_process_in_another_mount_namespace(waiters):
    """Outside, the folder that holds its program and debug file is empty."""
    Path("private").mkdir()
    script = f"""mount -t tmpfs none private && cd private &&
        objcopy --only-keep-debug {waiters} hidden.debug &&
        objcopy --strip-all --add-gnu-debuglink=hidden.debug {waiters} hidden && exec ./hidden x"""
    with waiting("unshare", "--map-root-user", "--mount", "sh", "-c", script) as target:
        assert frame_of(attach(target.pid), "serve")["file"].endswith("waiters.c")


@pytest.mark.parametrize("operands, message", [
    ([], "name one process id"),
    (["nginx"], "not a process id"),
    (["0"], "not a process id"),
    (["2147483647"], "no such process"),
])
def test_bad_input_gets_one_line(operands, message):
    [line] = inquest("attach", "-o", "answer", *operands, status=2).stderr.splitlines()
    assert message in line and not Path("answer").exists()


def test_a_zombie():
    with started("true") as target:
        wait_until(lambda: status_of(target.pid, "State") == "Z")
        assert "has exited" in inquest("attach", target.pid, status=2).stderr
