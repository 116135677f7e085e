"""Building programs on libinquest. They use the release build, since sanitizers take over the
allocator and the signal handlers that these tests are about."""

import json
from pathlib import Path

import harness

FOLDER = harness.RELEASE_INQUEST.parent
PRELOAD = {"LD_PRELOAD": str(FOLDER / "libinquest-preload.so")}
INCLUDE = f"-I{harness.ROOT / 'include'}"
LINK = (INCLUDE, f"-L{FOLDER}", "-linquest", f"-Wl,-rpath,{FOLDER}")
STATIC = (FOLDER / "libinquest.a", "-lisal", "-lz", "-lzstd", "-llzma")


def build(name, *flags, output=None):
    return harness.build(f"library/{name}.c", "-O2", *flags, *LINK, output=output)


def only_process(text):
    """The process in the one JSON report among a program's output."""
    [document] = [line for line in text.splitlines() if line.startswith('{"')]
    [process] = json.loads(document)["processes"]
    return process


def preloaded_report(*command, status, form="json"):
    Path("report").unlink(missing_ok=True)
    harness.run(*command, status=status,
                env=PRELOAD | {"INQUEST_FORMAT": form, "INQUEST_OUTPUT": "report"})
    return Path("report").read_text(errors="replace")
