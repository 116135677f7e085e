"""The suite of heap bugs in tests/programs/guard, as its sources describe it."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "programs/guard"
COMPILERS = {"bugs.c": "gcc", "bugs.cpp": "g++"}


@dataclass
class Bug:
    source: str
    name: str
    kind: str
    mode: str  # that stops it at the bad access; "none" if no mode does
    lines: dict[str, int] = field(default_factory=dict)  # "here", "allocated" and "freed"


def read_bugs(source: str) -> list[Bug]:
    text = (FOLDER / source).read_text()
    bugs = {name: Bug(source, name, kind, mode)
            for name, kind, mode in re.findall(r'^BUG\((\w+), "(.*)", "(.*)"\)', text, re.M)}
    current = ""
    for number, line in enumerate(text.splitlines(), 1):
        if start := re.match(r"BUG\((\w+)", line):
            current = start[1]
        if mark := re.search(r"; +// (here|allocated|freed)(?: in (.*))?$", line):
            for name in (mark[2] or current).split(", "):
                bugs[name].lines[mark[1]] = number
    return list(bugs.values())


def build_bugs(folder: Path) -> dict[str, Path]:
    """The program for each source."""
    programs = {source: folder / source.replace(".", "-") for source in COMPILERS}
    for source, program in programs.items():
        subprocess.run([COMPILERS[source], "-g", "-O0", "-w", "-fno-builtin", "-pthread",
                        str(FOLDER / source), "-o", str(program)], check=True)
    return programs


BUGS = [bug for source in COMPILERS for bug in read_bugs(source)]
