"""What the programs of tests/programs/waits must be found to wait for."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

from findings import args_of, ids
from harness import PROGRAMS, inquest, run, run_report
from live import children_of, started, wait_until

STATE = "mutex `state`, held by thread N"

# The first finding, the kind of wait that the twin has too, and what the threads wait for.
THREADS = {
    "members": ("deadlock", "mutex", ["mutex `bank.accounts[0].lock`, held by thread N",
                                      "mutex `bank.accounts[1].lock`, held by thread N"]),
    "twice": ("self-deadlock", "mutex", ["mutex `state`, which it holds itself"]),
    "reader": ("deadlock", "rwlock", [STATE, "rwlock `config`, held for writing by thread N"]),
    "writer": ("deadlock", "rwlock", [STATE, "rwlock `config`, held for writing by thread N"]),
    "upgrade": ("waits-for-itself", "rwlock", ["rwlock `config`, held by 1 reader"]),
    "join": ("deadlock", "thread", [STATE, "thread N to end"]),
    "once": ("deadlock", "once", [STATE, "once-flag `setup`, whose routine thread N is running"]),
    "ended": ("holder-ended", "mutex", [STATE + ", which is not in the process now"]),
    "stream": ("deadlock", "mutex", [STATE, "the lock of a stdio stream, held by thread N"]),
}
OBJECTS = {
    "written": ("deadlock", "rwlock", ["mutex `s.state_lock`, held by thread N",
                                       "rwlock `s.config_lock`, held for writing by thread N"]),
    "read": ("deadlock", "rwlock", ["mutex `s->state_lock`, held by thread N",
                                    "rwlock `s->config_lock`, held for reading by thread N"]),
    "call_once": ("deadlock", "once", ["mutex `s.state_lock`, held by thread N",
                                       "once-flag `s.started`, whose routine thread N is running"]),
    "guarded": ("deadlock", "once", [
        "mutex `registry_lock`, held by thread N",
        "static `instance` of registry, which thread N is initializing"]),
    "pool": ("deadlock", "thread", ["static `size` of pool_size, which thread N is initializing",
                                    "thread N to end"]),
}


@contextlib.contextmanager
def able_to_dump(*command):
    """Like `started`, whose commands may leave no core."""
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    with subprocess.Popen(command, start_new_session=True, preexec_fn=allow_cores) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def threads_of(pid):
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


def family(pid):
    return [pid] + [each for child in children_of(pid) for each in family(child)]


def attached(pid):
    [process] = json.loads(inquest("attach", "--json", pid).stdout)["processes"]
    return process


def waits_of(process):
    return sorted(re.sub(r"thread \d+", "thread N", thread["waits_for"])
                  for thread in process["threads"] if "waits_for" in thread)


def deadlock_of(pid):
    process = wait_until(lambda: "crash" in (seen := attached(pid)) and seen)
    assert process["crash"]["kind"] == "deadlock"
    return process


def seen_waiting(pid, kind=None):
    """The process once none of its threads runs, and one waits in this way."""
    def has_settled(process):
        return (all(thread["state"] != "running" for thread in process["threads"]) and
                kind in [None] + [thread.get("wait_kind") for thread in process["threads"]])

    return wait_until(lambda: has_settled(seen := attached(pid)) and seen)


def check_threads(program, way, expected):
    finding, kind, waits = expected
    with started(program, way) as target:
        process = deadlock_of(target.pid)
    assert (ids(process["crash"])[0], waits_of(process)) == (finding, waits)
    with started(program, way, "innocent") as target:
        assert "crash" not in seen_waiting(target.pid, kind)


def check_gil(python):
    script = PROGRAMS / "waits/gil.py"
    for way in ("mutex", "rwlock"):
        with started(python, script, way) as target:
            waiter, holder = deadlock_of(target.pid)["threads"]
        assert (waiter["wait_kind"], holder["wait_kind"]) == (way, "gil")
        assert holder["waits_for"] == f"Python's GIL, held by thread {waiter['id']}"
    for way, kind in (("sleep", "gil"), ("released", "mutex")):
        with started(python, script, way) as target:
            wait_until(lambda: len(threads_of(target.pid)) == 2)
            assert "crash" not in seen_waiting(target.pid, kind)


def check_goroutines(go, flags):
    def place_of(goroutine):
        own = next(frame for frame in goroutine["frames"] if frame["function"].startswith("main."))
        return own["function"], own["line"], goroutine.get("wait_kind", goroutine["state"])

    run(go, "build", *flags, "-o", "parked", PROGRAMS / "waits/parked.go")
    expected = ([("main.tick", 25, "sleeping")] + [("main.transfer", 16, "mutex")] * 2 +
                [("main.work", 20, "condition")] * 3)
    [process] = run_report("./parked", options=["--timeout", "2"], status=124)["processes"]
    assert sorted(map(place_of, process["goroutines"])) == expected
    assert [(group["count"], group["function"], group["line"])
            for group in args_of(process["crash"], "goroutines-wait")] == [
                (2, "main.transfer", 16), (3, "main.work", 20)]
    for form in ([], ["--format", "markdown"], ["--redact"]):
        assert "3 goroutines" in inquest("show", *form, "report.json").stdout
    text = inquest("show", "report.json").stdout
    assert "2 frames of time.Sleep" in text and "runtime.gopark" not in text
    with started(Path("parked").absolute()) as target:
        process = wait_until(lambda: len((seen := attached(target.pid)).get("goroutines", [])) == 6
                             and all(each["state"] != "running" for each in seen["goroutines"])
                             and seen)
    assert "crash" not in process and sorted(map(place_of, process["goroutines"])) == expected
