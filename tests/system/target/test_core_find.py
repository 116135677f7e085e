"""Bare `inquest core`. A sysroot stands in for the machine, whose own settings are left alone."""

import gzip
import os
from pathlib import Path

import pytest

from harness import build, dump_core, inquest

PATTERN = "root/proc/sys/kernel/core_pattern"


def write(path, contents, time=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    if time:
        os.utime(path, (time, time))


def test_the_newest_core_is_taken_wherever_it_is():
    core = dump_core(build("cases/chain.c"))
    contents = core.read_bytes()
    core.unlink()
    write(PATTERN, b"/var/dumps/%u/%e-%p\n")
    write("core.c", b"int newest_but_no_core;\n")
    write("libcore.so", Path("chain").read_bytes())
    for time, (path, place, stored) in enumerate([
        ("core.41", "in this folder", contents),
        ("root/var/lib/systemd/coredump/core.chain.0.5f.41.17.gz", "in systemd's store",
         gzip.compress(contents)),
        ("root/var/lib/apport/coredump/core._chain.0.5f.41.17", "in apport's store", contents),
        ("root/var/dumps/0/chain-41", "where kernel.core_pattern points", contents),
        ("chain.core", "in this folder", contents),
    ], start=1_700_000_000):
        write(path, stored, time)
        result = inquest("core", "--json", "--sysroot", "root", "--exe", "chain")
        assert f"reading {path}," in result.stderr and place in result.stderr
        assert '"dispatch"' in result.stdout
    assert '"2023-11-14T22:13:24Z"' in result.stdout


@pytest.mark.parametrize("pattern, words", [
    ("|/lib/systemd/systemd-coredump %P %u", "coredumpctl dump | inquest core -"),
    ("|/usr/share/apport/apport -p%p", "programs from no package"),
    ("|/opt/uploader %p", "look on the host"),
    ("/dev/null", "sysctl kernel.core_pattern=core"),
    ("/no/such/core.%p", "/no/such/, which is missing"),
    ("core", "the folder that the program ran in"),
])
def test_it_says_why_there_is_none(pattern, words):
    write(PATTERN, pattern.encode() + b"\n")
    write("root/lib/systemd/systemd-coredump", b"")
    write("root/usr/share/apport/apport", b"")
    [line] = inquest("core", "--sysroot", "root", status=2).stderr.splitlines()
    assert words in line and "inquest run --" in line


def test_a_core_size_limit_of_zero_is_named():
    assert "ulimit -c unlimited" in inquest("core", status=2).stderr
