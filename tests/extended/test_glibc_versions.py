"""The heap walk on other releases of glibc, whose layouts differ."""

import sys
from pathlib import Path

import pytest

from harness import build, run
from heap_bugs import BUGS, check, crash_of

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Without fastbins, glibc does not notice this one.
ABSENT = {"sid": {"write_after_free_fastbin"}}


def debian_root(suite, *more):
    """Unpacks another suite's libc and any other packages here, from this machine's mirror."""
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                 "Label: Debian").stdout.split()[0]
    Path("lists/partial").mkdir(parents=True)
    Path("sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
    here = Path.cwd()
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={here}/sources.list",
           f"-oDir::Etc::SourceParts={here}/none", f"-oDir::State::Lists={here}/lists",
           f"-oDir::Cache={here}", "-oDir::State::Status=/dev/null", "-oAcquire::Languages=none"]
    run(*apt, "update")
    run(*apt, "download", "libc6", "libc6-dev", *more)
    for package in here.glob("*.deb"):
        run("dpkg", "-x", package, "root")
    return here / "root"


def build_against(root, source, *flags):
    start, libc, threads, extras, loader = (
        next(path for path in sorted(root.rglob(name)) if path.exists()) for name in
        ("Scrt1.o", "libc.so.6", "libpthread.so.0", "libc_nonshared.a", "ld-linux-x86-64.so.2"))
    return build(source, *flags, "-w", "-nostdlib", start, start.parent / "crti.o", libc, threads,
                 extras, start.parent / "crtn.o", loader,
                 f"-Wl,-rpath,{libc.parent},--dynamic-linker,{loader}")


@pytest.mark.parametrize("release", ["2.17", "2.28", "bullseye", "trixie", "sid"])
def test_every_bug(conda, release):
    root = conda(f"sysroot_linux-64={release}") if release[0].isdigit() else debian_root(release)
    program = build_against(root, "heap/bugs.c", "-O1")
    for bug in BUGS:
        if bug not in ABSENT.get(release, ()):
            print(bug, file=sys.stderr)
            check(bug, crash_of(program, bug))
    for setting in ("thread", "second-heap", "own-sbrk", "no-sbrk"):
        for bug in ("overflow_text", "double_free_binned", "write_after_free_unsorted"):
            print(bug, setting, file=sys.stderr)
            check(bug, crash_of(program, bug, setting))


def test_c23s_frees():
    root = debian_root("sid")
    for level in ("-O0", "-O2"):
        program = build_against(root, "platforms/free_sized.c", level)
        for way in ([], ["aligned"]):
            check("double_free", crash_of(program, *way))
