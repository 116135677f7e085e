"""Who waits for whom: each kind of hang in two forms, and the innocent twin of each."""

import contextlib
import functools
import json
import os
import signal
from pathlib import Path

import pytest

from findings import args_of, ids
from harness import (INQUEST, PATIENCE, PROGRAMS, WITHOUT_DEBUG_INFO, build, core_report, inquest,
                     run, run_report)
from libcxx import libcxx_flags
from live import children_of, read_line, started, status_of, wait_until
from waits import (OBJECTS, THREADS, able_to_dump, attached, check_gil, check_goroutines,
                   check_threads, deadlock_of, family, seen_waiting, threads_of, waits_of)

PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def once(source, *flags, compiler=None):
        output = tmp_path_factory.mktemp("waits") / Path(source).stem
        return build(f"waits/{source}", "-w", "-pthread", *flags, output=output,
                     compiler=compiler or ("g++" if source.endswith(".cc") else "gcc"))
    return once


@pytest.mark.parametrize("way", THREADS)
def test_threads(built, way):
    check_threads(built("threads.c", "-O2"), way, THREADS[way])


@pytest.mark.parametrize("way", OBJECTS)
def test_cpp_threads(built, way):
    check_threads(built("objects.cc"), way, OBJECTS[way])


@pytest.mark.parametrize("way", ["guarded", "pool", "call_once", "written"])
def test_cpp_threads_when_optimised_and_stripped(built, way):
    with started(built("objects.cc", "-O2", "-s"), way) as target:
        assert ids(deadlock_of(target.pid)["crash"])[0] == "deadlock"


def bare_report_on_abort(target):
    """From its core, where the system's debug info cannot be found."""
    target.send_signal(signal.SIGABRT)
    target.wait(PATIENCE)
    [core] = Path().glob("core*")
    answer = run(*WITHOUT_DEBUG_INFO, INQUEST, "core", "--json", core)
    return json.loads(answer.stdout)["processes"][0]


@pytest.mark.parametrize("way", ["members", "reader", "join", "once", "ended"])
def test_a_core_is_enough_even_without_libcs_symbols(built, way):
    with able_to_dump(built("threads.c", "-O2"), way) as target:
        live = deadlock_of(target.pid)
        saved = bare_report_on_abort(target)
    assert "was-deadlocked" in ids(saved["crash"]) and waits_of(saved) == waits_of(live)


@pytest.mark.parametrize("restarts", [[], ["restart"]])
def test_a_deadlock_beneath_a_crash_handler(built, restarts):
    with able_to_dump(built("threads.c", "-O2"), "watched", *restarts) as target:
        live = deadlock_of(target.pid)
        wait_until(lambda: status_of(target.pid, "State") == "S")
        saved = bare_report_on_abort(target)
    assert "was-deadlocked" in ids(saved["crash"]) and waits_of(saved) == waits_of(live)


def test_a_signal_handler_that_wants_the_allocators_lock(built):
    with started(built("threads.c", "-O2"), "handler") as target:
        assert ids(deadlock_of(target.pid)["crash"])[0] == "locked-under-handler"
    with started(built("threads.c", "-O2"), "handler", "innocent") as target:
        assert "crash" not in seen_waiting(target.pid)


@pytest.mark.parametrize("way", OBJECTS)
def test_libcxxs_locks(built, way):
    program = built("objects.cc", "-std=c++17", *libcxx_flags(), compiler="clang++-19")
    with started(program, way) as target:
        assert ids(deadlock_of(target.pid)["crash"])[0] == "deadlock"
    with started(program, way, "innocent") as target:
        assert "crash" not in seen_waiting(target.pid, OBJECTS[way][1])


def test_rusts_mutexes():
    with started(build("waits/ledger.rs", compiler="rustc")) as target:
        assert waits_of(deadlock_of(target.pid)) == ["lock `ledger::ACCOUNTS`",
                                                     "lock `ledger::JOURNAL`"]


def test_a_mutex_is_known_by_its_layout_in_a_stripped_static_program(built):
    with started(built("threads.c", "-O2", "-static", "-s"), "members") as target:
        assert ids(deadlock_of(target.pid)["crash"])[0] == "deadlock"


def test_musls_plain_mutex_is_given_no_holder(built):
    with started(built("threads.c", "-static", compiler="musl-gcc"), "members") as target:
        process = deadlock_of(target.pid)
    assert ids(process["crash"])[0] == "all-threads-wait"
    assert waits_of(process) == ["mutex `bank.accounts[0].lock`", "mutex `bank.accounts[1].lock`"]


@contextlib.contextmanager
def child_of(*command):
    with able_to_dump(*command) as target:
        yield wait_until(lambda: children_of(target.pid))[0]


def test_a_lock_that_was_held_at_fork(built):
    with child_of(built("threads.c", "-O2"), "forked") as child:
        crash = deadlock_of(child)["crash"]
        [holder] = set(threads_of(int(parent := status_of(child, "PPid")))) - {int(parent)}
        os.kill(child, signal.SIGABRT)
        wait_until(lambda: status_of(child, "State") in (None, "Z"))
    assert args_of(crash, "locked-at-fork")[0]["holder"] == holder
    [core] = Path().glob("core*")
    [was] = args_of(core_report(core)["crash"], "was-deadlocked")
    assert was["deadlock"]["id"] == "locked-at-fork"
    for twin in (["forked", "innocent"], ["inherited"]):
        with child_of(built("threads.c", "-O2"), *twin) as child:
            assert "crash" not in seen_waiting(child, "mutex")


def test_an_openmp_team_that_fork_did_not_copy(built):
    with child_of(built("team.c", "-fopenmp")) as child:
        assert ids(deadlock_of(child)["crash"])[0] == "team-lost-in-fork"
    with child_of(built("team.c", "-fopenmp"), "innocent") as child:
        assert "crash" not in seen_waiting(child)


def test_pythons_gil():
    check_gil(PYTHON)


def test_pythons_gil_from_a_core_without_symbols():
    with able_to_dump(PYTHON, PROGRAMS / "waits/gil.py", "mutex") as target:
        deadlock_of(target.pid)
        saved = bare_report_on_abort(target)
    assert "was-deadlocked" in ids(saved["crash"])
    assert {thread["wait_kind"] for thread in saved["threads"]} == {"mutex", "gil"}


@pytest.mark.parametrize("way, kind, words", [
    ("full_pipe", "descriptor", "to write to fd 4, a full pipe that only this process can read"),
    ("unclosed_pipe", "descriptor", "input on fd 3, a pipe that only this process can write"),
    ("flocked", "file-lock", "/lock (fd 6), held by this process and processes (pid"),
    ("range", "file-lock", "/lock (fd 5), held by this process"),
    ("shared_mutex", "mutex", ", held by thread"),
])
def test_processes(built, way, kind, words):
    with started(built("processes.c"), way) as target:
        crash = deadlock_of(target.pid)["crash"]
    assert ids(crash) == ["processes-deadlocked", "thread-waits", "other-waits"]
    assert words in crash["details"][1]
    with started(built("processes.c"), way, "innocent") as target:
        wait_until(lambda: len(children_of(target.pid)) == 2)
        children = children_of(target.pid)
        wait_until(lambda: all(status_of(pid, "State") == "S" for pid in children))
        views = [seen_waiting(target.pid, "process")]
        views += [attached(pid) for pid in children]
    assert [view.get("crash") for view in views] == [None] * 3
    assert kind in [view["threads"][0].get("wait_kind") for view in views]


def test_a_time_out_shows_both_sides_of_a_full_pipe():
    script = "import subprocess as s; s.Popen(['seq', '999999'], stdout=s.PIPE).wait()"
    report = run_report(PYTHON, "-c", script, options=["--timeout", "3"], status=124)
    assert {(each["name"], ids(each["crash"])[0]) for each in report["processes"]} == {
        ("seq", "processes-deadlocked"), ("python3", "processes-deadlocked")}


def test_a_pipe_that_a_signal_handler_may_write_is_no_deadlock(built):
    with started(built("processes.c"), "own_pipe") as target:
        assert ids(deadlock_of(target.pid)["crash"])[0] == "waits-for-itself"
    with started(built("processes.c"), "own_pipe", "innocent") as target:
        assert "crash" not in seen_waiting(target.pid, "descriptor")


@pytest.mark.parametrize("source, flags, way", [("processes.c", [], "ping_pong"),
                                                ("threads.c", ["-O2"], "busy")])
def test_those_who_take_turns_are_never_deadlocked(built, source, flags, way):
    with started(built(source, *flags), way) as target:
        assert [attached(target.pid).get("crash") for _ in range(12)] == [None] * 12


def timed_out(*command):
    [process] = run_report(*command, options=["--timeout", "1.5"], status=124)["processes"]
    return process


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-s"]], ids=" ".join)
def test_a_mutex_that_another_thread_will_unlock_is_no_deadlock(built, flags):
    program = built("hand_off.cc", *flags)
    for way, finding in {"global": "self-deadlock", "member": "self-deadlock",
                         "joined": "deadlock", "ended": "holder-ended"}.items():
        with started(program, way) as target:
            process = seen_waiting(target.pid, "mutex")
        assert "crash" not in process, way
        assert any(each.endswith("may be about to unlock it") for each in waits_of(process)), way
        with started(program, way, "deadlock") as target:
            assert ids(seen_waiting(target.pid, "mutex")["crash"])[0] == finding


def test_a_wake_up_that_cannot_come_is_a_guess_and_only_at_a_time_out(built):
    program = built("threads.c", "-O2")
    crash = timed_out(program, "unsignalled")["crash"]
    assert crash["kind"] == "hang" and crash["findings"][1]["id"] == "may-be-deadlocked"
    assert crash["findings"][1]["uncertain"] and "`has_work`" in crash["details"][2]
    assert "may-be-deadlocked" not in ids(timed_out(program, "unsignalled", "innocent")["crash"])
    with started(program, "unsignalled") as target:
        assert "crash" not in seen_waiting(target.pid, "condition")


def test_a_thread_that_spins_comes_first_with_its_source(built):
    process = timed_out(built("threads.c", "-O2"), "spin")
    spinner, reader = process["threads"]
    [busy] = args_of(process["crash"], "thread-busy")
    assert (busy["thread"], spinner["state"]) == (spinner["id"], "running")
    assert any("in_flight" in line["text"] for line in process["crash"]["source"]["lines"])
    assert reader["state"] == "blocked"
    assert reader["waits_for"] == "input on fd 3, a pipe that only this process can write"


def test_a_thread_that_polls_and_sleeps_does_not_spin(built):
    process = timed_out(built("threads.c", "-O2"), "spin", "innocent")
    assert "thread-busy" not in ids(process["crash"])


def test_attach_tells_a_busy_thread_from_one_that_sleeps():
    def thread_of(pid):
        return attached(pid)["threads"][0]

    with started("sh", "-c", "while :; do :; done") as target:
        busy = wait_until(lambda: "cpu_percent" in (thread := thread_of(target.pid)) and thread)
    assert busy["state"] == "running"
    with started("sleep", "1000") as target:
        wait_until(lambda: thread_of(target.pid)["state"] == "sleeping")
        wait_until(lambda: status_of(target.pid, "State") == "S")
        again = thread_of(target.pid)  # by now in restart_syscall
    assert again["state"] == "sleeping" and "cpu_percent" not in again


def test_what_a_descriptor_is(built):
    with started(built("processes.c"), "listening") as target:
        [words] = waits_of(seen_waiting(target.pid, "descriptor"))
    assert words.startswith("a connection on fd 5, a TCP socket that listens on 127.0.0.1:")
    script = """import os, select, socket
pair = socket.socketpair(); event = os.eventfd(0); print(flush=True)
select.select([pair[0], event], [], [])"""
    with started(PYTHON, "-c", script) as target:
        read_line(target.stdout)
        [words] = waits_of(seen_waiting(target.pid, "descriptor"))
    assert words == "an event on fd 3, a Unix socket; on fd 5, [eventfd]"


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_goroutines(flags):
    check_goroutines("go", flags)


def test_goroutines_from_a_core():
    run("go", "build", "-o", "parked", PROGRAMS / "waits/parked.go")
    with able_to_dump("env", "GOTRACEBACK=crash", "./parked") as target:
        wait_until(lambda: sum(each.get("wait_kind") == "mutex"
                               for each in attached(target.pid).get("goroutines", [])) == 2)
        saved = bare_report_on_abort(target)
    assert args_of(saved["crash"], "goroutines-wait")[0]["function"] == "main.transfer"


def ended_by_sigterm(*command, name):
    """The notes on a command that a runner ends, once a process of that name has long waited."""
    def has_waited(pid):
        with contextlib.suppress(OSError):
            born = int(Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[19])
            now = float(Path("/proc/uptime").read_text().split()[0])
            return status_of(pid, "Name") == name and now - born / os.sysconf("SC_CLK_TCK") > 1.5

    with started(INQUEST, "run", "--json", "-o", "report.json", "--", *command) as runner:
        wait_until(lambda: any(map(has_waited, family(runner.pid))))
        runner.terminate()
        assert runner.wait(PATIENCE) == -signal.SIGTERM
    report = json.loads(Path("report.json").read_text())
    assert report["processes"] == []
    assert json.loads(inquest("show", "--json", "report.json").stdout)["advice"] == report["advice"]
    return report["advice"]


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]],
                         ids=["alone", "under sh"])
def test_sigterm_from_a_runner_leaves_a_note_and_no_crash(built, wrapper):
    notes = ended_by_sigterm(*wrapper, built("threads.c", "-O2"), "spin", name="threads")
    assert [note["id"] for note in notes] == ["terminated"] + ["thread-at-sigterm"] * 2
    assert "running, in drain (threads.c:" in notes[1]["problem"]
    assert "fd 3" in notes[2]["problem"]


def test_sigterm_from_timeout_inside_the_command():
    report = run_report("timeout", "2", "sleep", "1000", status=124)
    assert report["processes"] == [] and report["advice"][0]["id"] == "terminated"


def test_sigterm_from_a_script_that_passes_on_the_status(built):
    script = '"$0" spin & sleep 1.5; kill $!; wait $!'
    notes = run_report("sh", "-c", script, built("threads.c", "-O2"), status=143)["advice"]
    assert "running, in drain (threads.c:" in notes[1]["problem"] and "fd 3" in notes[2]["problem"]


@pytest.mark.parametrize("status", [0, 1])
def test_a_helper_that_is_ended_on_purpose_gets_no_note(status):
    script = f"sleep 1000 & sleep 0.7; kill $!; wait; exit {status}"
    assert inquest("run", "sh", "-c", script, status=status).stderr == ""


def test_a_test_that_ctest_kills_is_reported_with_its_command(built):
    Path("CTestTestfile.cmake").write_text(f"""add_test(joins {built("threads.c", "-O2")} join)
set_tests_properties(joins PROPERTIES TIMEOUT 1)
add_test(dies sh -c "sh -c 'kill -ABRT $$'; true")""")
    hung, died = run_report("ctest", status=8)["processes"]
    assert "was-deadlocked" in ids(hung["crash"]) and died["crash"]["signal"] == "SIGABRT"
    assert "command: threads join\n" in inquest("show", "report.json").stdout
