"""What the tests of `inquest symbolize` share."""

import re

from harness import PROGRAMS, inquest

UNVERIFIED = " (unverified build)"


def chain_call(function):
    """As symbolize names that function's frame of programs/logs/chain.h."""
    path = PROGRAMS / "logs/chain.h"
    [line] = [n for n, text in enumerate(path.read_text().splitlines(), 1)
              if text.endswith(f"// {function}")]
    return f"{function} at {path}:{line}"


CHAIN = [chain_call(name) for name in ("count_rows", "load_tablet", "run_task", "dispatch")]


def symbolize(log, *options):
    """What was added to the lines, and the notes. All else must be untouched."""
    result = inquest("symbolize", *options, input=log)
    assert re.sub("  => .*", "", result.stdout) == log
    names = re.findall("  => (.*)", result.stdout)
    return [name.removesuffix(UNVERIFIED) for name in names], result.stderr


def chain_in(names):
    return [name for name in names if "chain.h" in name]


def counts(notes):
    """How many frames were named, and of how many."""
    [found] = re.findall(r"named (\d+) of (\d+) frame", notes)
    return tuple(map(int, found))
