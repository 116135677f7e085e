"""Runs a program on a terminal of its own, to see what its user would."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios

from harness import PATIENCE


class Terminal:
    def __init__(self, ours, process):
        self.fd, self.process, self.seen = ours, process, ""

    def type(self, text):
        os.write(self.fd, text.encode())

    def read(self):
        assert select.select([self.fd], [], [], PATIENCE)[0], f"nothing follows {self.seen!r}"
        try:
            more = os.read(self.fd, 65536).decode(errors="replace")
        except OSError:  # the other side has closed
            more = ""
        self.seen += more
        return more

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.seen, re.S)):
            assert self.read(), f"{pattern} is not in {self.seen!r}"
        return found

    def finish(self):
        while self.read():
            pass
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def terminal(*command, env=None):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    with subprocess.Popen([str(word) for word in command], stdin=theirs, stdout=theirs,
                          stderr=theirs, env=os.environ | {"TERM": "xterm"} | (env or {}),
                          start_new_session=True,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
