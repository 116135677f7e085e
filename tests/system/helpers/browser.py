"""Drives headless Chromium through its DevTools pipe."""

import contextlib
import json
import os
import select
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe""".split()
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}


class Page:
    def __init__(self, pipes):
        self.pipes, self.unread, self.events, self.session = pipes, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.pipes.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            part = os.read(self.pipes.stdout.fileno(), 1 << 20)
            assert part, "Chromium has gone"
            self.unread += part
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters} | self.session
        self.pipes.stdin.write(json.dumps(request).encode() + b"\0")
        self.pipes.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events = []
        self.call("Page.navigate", url=Path(path).absolute().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        return reply["result"].get("value")

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))


@contextlib.contextmanager
def chromium(profile):
    program = shutil.which("chromium")
    assert program, "the tests need Debian's chromium"
    # It reads descriptor 3 and writes 4. As root, it cannot start in its sandbox.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >&2 </dev/null', "sh", program, *FLAGS,
               "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}",
               *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield Page(process)
        finally:
            process.stdin.close()  # which ends it
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
