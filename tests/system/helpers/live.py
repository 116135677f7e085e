"""For tests that deal with processes while they run."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import PATIENCE

NOBODY = 65534


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def status_of(pid, field):
    """The first word of a field in /proc/PID/status; None if the process is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def is_gone(pid):
    return status_of(pid, "State") in (None, "Z", "X")


def children_of(pid):
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")
            if status_of(entry.name, "PPid") == str(pid)]


def read_until(fd, text):
    """All that a descriptor gives, up to and including `text`."""
    seen = b""
    while not seen.endswith(text.encode()):
        assert select.select([fd], [], [], PATIENCE)[0], f"no {text!r} in {seen!r}"
        byte = os.read(fd, 1)
        assert byte, f"no {text!r} in {seen!r}"
        seen += byte
    return seen.decode(errors="replace")


def read_line(stream):
    return read_until(stream.fileno(), "\n").strip()


def reset_inherited_state():
    """A test run in the background inherits ignored signals."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def started(*command):
    """Runs a command on pipes in a process group of its own, which is killed afterwards."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0,
                          start_new_session=True, preexec_fn=reset_inherited_state) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
