"""Runs the manual's transcripts, and holds what they show to what is printed.

A transcript is a `console` block. A page's `$` commands run in one shell, after the script that is
named for the page in tests/programs/manual has set the scene. A line of `...` stands for any lines,
and ` ...` at the end of a line for the rest of it. `<!-- extended: NEED -->` before a block leaves
it to the extended tests, with the scene NEED.sh.
"""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import PATIENCE, PROGRAMS, RELEASE_INQUEST, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCENES = PROGRAMS / "manual"
HOME = "/home/me"  # how the manual spells the folder in which the commands run
FENCE = re.compile(r"^(?:<!-- extended: (\w+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)

# What differs from run to run, or with an update of Debian's packages.
MASKS = [(re.compile(pattern), mask) for pattern, mask in [
    (r"0x[0-9a-f]{4,}", "ADDRESS"),
    (r"\b[0-9a-f]{12,}\b|(?<=module-)[0-9a-f]{8}", "HASH"),
    (r"\b(pid|thread) \d+", r"\1 PID"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE"),
    (r"\b\d[\d.]* (ms|s|min)\b", "TIME"),
    (r"\b\d[\d.,]* [KMG]iB", "SIZE"),
    (r"#\d\d+|#[4-9]", "#N"),  # the depth of a frame under a library's
    (r"\bstdlib/\w+\.c:\d+", "stdlib"),
    (r"named (\d\d) of \1 frames|packed the core and \d files", "COUNT"),  # some are libc's
    (r"(?<=libz\.so\.1)[.\d]+", ""),
    (r"(?<=\S) +", " "),  # columns are as wide as their addresses
]]
# The shell's word on a command that died, and what inquest says only when the machine is slow.
NOISE = re.compile(r"""^(transcript:\ line\ \d+:\ +\d+\ (Segmentation\ fault|Aborted).*
    | inquest:\ .*(\ left|\ so\ far|\ runs,\ crashes\ \d+%:\ .*|no\ crash\ yet\ in\ .*)
    | .*warning:\ .*a\ build\ cache\ may\ be\ skipping.*)\n""", re.M | re.X)


class Step(NamedTuple):
    command: str
    shown: str


def steps_of(page, need=""):
    """The commands of a page's transcripts that have this need, each with its output."""
    return [Step(*step) for its_need, language, text in FENCE.findall(page.read_text())
            if language == "console" and its_need == need
            for step in re.findall(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)]


def pages_that_need(need):
    return [pytest.param(page, id=page.stem) for page in PAGES if steps_of(page, need)]


def masked(line):
    for pattern, mask in MASKS:
        line = pattern.sub(mask, line)
    return line.rstrip()


def first_untrue_line(shown, printed):
    """None if `shown` is a fair copy of `printed`."""
    lines = [masked(line) for line in printed.splitlines()]
    places = {0}  # where in `lines` the part that was matched may end
    for line in shown.splitlines():
        wanted = masked(line)
        if wanted.strip() == "...":
            places = set(range(min(places), len(lines) + 1))
            continue
        pattern = re.escape(wanted.removesuffix(" ...")) + ".*" * wanted.endswith(" ...")
        places = {at + 1 for at in places if at < len(lines) and re.fullmatch(pattern, lines[at])}
        if not places:
            return line
    return None if len(lines) in places else "(its end)"


def play(scene, commands):
    """What each command prints, on both streams. Whatever they leave running is killed."""
    home = Path("me").absolute()
    home.mkdir()
    script = ["set -e", f". {SCENES}/prelude.sh", f". {SCENES}/{scene}.sh", "set +e"]
    for command in commands:
        script += ["status=$?; printf '\\0'; (exit $status)", command]
    environment = os.environ | {
        "ROOT": str(ROOT), "HOME": str(home), "XDG_CACHE_HOME": f"{home}/.cache",
        "PATH": f"{RELEASE_INQUEST.parent}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
    with open("printed", "a") as output:
        shell = subprocess.Popen(["bash", "-c", "\n".join(script), "transcript"], cwd=home,
                                 env=environment, stdin=subprocess.DEVNULL, stdout=output,
                                 stderr=output, start_new_session=True)
    try:
        shell.wait(5 * PATIENCE)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    text = Path("printed").read_text().replace(str(home), HOME)
    setting, *printed = text.replace(str(RELEASE_INQUEST.parent), "/usr/bin").split("\0")
    assert len(printed) == len(commands), f"{scene}.sh failed:\n{setting}"
    return [NOISE.sub("", each) for each in printed]


def assert_true(page, need=""):
    steps = steps_of(page, need)
    printed = play(need or page.stem.lower(), [step.command for step in steps])
    faults = [f"{page.name} shows\n{line}\nbut this is what happens:\n$ {step.command}\n{text}"
              for step, text in zip(steps, printed)
              if (line := first_untrue_line(step.shown, text)) is not None]
    assert not faults, "\n".join(faults)
