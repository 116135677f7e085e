"""A script that does not start is explained, whichever descendant tries it."""

from pathlib import Path

import pytest

from checking import cc, script
from harness import run_report

SCRIPTS = {
    "crlf": ("#!/bin/sh\r\necho\r\n", "line-ends"),
    "crlf-env": ("#!/usr/bin/env python3\r\nprint()\r\n", "line-ends"),
    "crlf-option": ("#!/bin/bash -e\r\necho\r\n", "line-ends"),
    "missing": ("#!/opt/none/bin/python\n", "missing-interpreter"),
    "missing-env": ("#!/usr/bin/env ruby9\n", "missing-interpreter"),
}
STARTERS = {
    "itself": ["bin/tool"],
    "sh": ["sh", "-ec", "bin/tool a; echo"],
    "sh-last": ["sh", "-c", "cd bin && exec ./tool"],
    "sh-path": ["sh", "-c", 'PATH=$PWD/bin:$PATH; tool || exit; echo'],
    "bash": ["bash", "-ec", "bin/tool a; echo"],
    "bash-last": ["bash", "-c", "bin/tool"],
    "busybox": ["busybox", "sh", "-ec", "bin/tool a; echo"],
    "env": ["env", "A=b", "bin/tool"],
    "make": ["make"],
    "make-shell": ["make", "deep"],
    "xargs": ["sh", "-c", "echo a | xargs timeout 60 bin/tool"],
    "python": ["/usr/bin/python3", "-c", "import subprocess as s; s.run('bin/tool', check=True)"],
}


def problems(*command):
    return [(process["name"], process["crash"]["kind"], process["advice"][0]["id"])
            for process in run_report(*command)["processes"]]


@pytest.mark.parametrize("name", SCRIPTS)
def test_whoever_starts_it(name):
    text, problem = SCRIPTS[name]
    script("bin/tool", text)
    Path("Makefile").write_text("all:\n\tbin/tool\ndeep:\n\tcd bin && ./tool && echo\n")
    told = {starter: problems(*command) for starter, command in STARTERS.items()}
    assert told == dict.fromkeys(STARTERS, [("tool", "load-failure", problem)])


def test_a_program_whose_loader_is_missing():
    cc("tool", "hello.c", "-Wl,--dynamic-linker=/no/such/ld.so")
    assert problems("sh", "-ec", "./tool; echo") == [
        ("tool", "load-failure", "missing-interpreter")]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_one_that_is_not_run_or_is_got_over_is_no_news(shell):
    script("bad", "#!/bin/sh\r\n")
    script("good", "#!/usr/bin/env sh\nexit 127\n")
    for line in ("./bad || true", "./bad; exit 3", "./bad || /bin/true; /bin/false", "./good",
                 "cat ./bad; nosuch", "test -x ./bad && nosuch", "./bad; (nosuch); exit",
                 "./bad; ./nosuch; exit", "env nosuch ./bad", "./bad; ./good; exit",
                 "for f in ./bad; do :; done; exit 127"):
        assert problems(shell, "-c", line) == [], line
