"""For the tests of --slurm, with the stand-in and with a real cluster."""

import json
import signal
import subprocess
from pathlib import Path

import harness

GATED = "echo $$ >>pids; echo $INQUEST_TRY >>runs; until test -e go$INQUEST_TRY; do sleep .05; done"


def repeat_line(*arguments):
    return ["repeat", "--slurm", "--journal", "journal", *map(str, arguments)]


def repeat(*arguments, status=None):
    result = harness.inquest(*repeat_line("--json", *arguments), status=status)
    return json.loads(result.stdout), result.stderr


def start(*words):
    return subprocess.Popen([harness.INQUEST, *words], text=True, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=Path("said").open("w"),
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def finish(process, status):
    try:
        output = process.communicate(timeout=harness.PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == status, Path("said").read_text()
    assert not harness.SANITIZER_REPORT.search(Path("said").read_text())
    return output


def shell(script):
    return ["--", "sh", "-c", script]


def journaled_tries():
    return Path("journal").exists() and Path("journal").read_text().count('"type": "try"')


def open_gates(*tries):
    for number in tries:
        Path(f"go{number}").touch()
