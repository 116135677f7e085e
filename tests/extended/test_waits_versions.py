"""Hangs on other releases of glibc, CPython, Go and Rust, whose locks are laid out otherwise."""

import pytest

from harness import build
from live import started
from test_glibc_versions import debian_root
from waits import THREADS, check_gil, check_goroutines, check_threads, deadlock_of, waits_of


@pytest.mark.parametrize("release", ["2.28", "trixie", "sid"])
def test_glibc(conda, release):
    root = conda(f"sysroot_linux-64={release}") if release[0].isdigit() else debian_root(release)
    start, libc, threads, extras, loader = (
        next(path for path in sorted(root.rglob(name)) if path.exists()) for name in
        ("Scrt1.o", "libc.so.6", "libpthread.so.0", "libc_nonshared.a", "ld-linux-x86-64.so.2"))
    program = build("waits/threads.c", "-O1", "-w", "-nostdlib", start, start.parent / "crti.o",
                    threads, libc, extras, start.parent / "crtn.o", loader,
                    f"-Wl,-rpath,{libc.parent},--dynamic-linker,{loader}")
    for way, expected in THREADS.items():
        print(way)
        check_threads(program, way, expected)


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_python(conda, version):
    check_gil(conda(f"python={version}") / "bin/python")


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go(conda, flags):
    check_goroutines(conda("go-nocgo") / "bin/go", flags)


def test_rusts_once(conda):
    with started(build("waits/ledger.rs", "-Clinker=gcc", compiler=conda("rust") / "bin/rustc"),
                 "once") as target:
        assert waits_of(deadlock_of(target.pid)) == [
            "once-flag `ledger::SETUP`, whose routine thread N is running", "thread N to end"]
