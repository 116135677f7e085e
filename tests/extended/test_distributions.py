"""The system tests in bare roots of Debian, and with other distributions' compiler flags."""

import os
from pathlib import Path

import pytest

import harness
from harness import ROOT, run
from shipping import DISTRIBUTION_FLAGS

PYTEST = ["/usr/bin/python3", "-m", "pytest", "-q", "--tb=short", "-n", os.cpu_count() + 1]


@pytest.fixture(autouse=True)
def time_for_a_whole_suite(monkeypatch):
    monkeypatch.setattr(harness, "PATIENCE", 3 * 3600)


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_the_readmes_two_commands_in_a_minimal(in_debian, suite):
    assert "slot_of(symbol=0x0" in in_debian(suite, "make", "demo").stdout
    in_debian(suite, "make", "test")


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_the_package_works_away_from_the_checkout(in_debian, suite):
    said = in_debian(suite, "sh", "-ec", """
        rm -f build/*.deb
        make deb
        apt-get install -y ./build/inquest_*.deb
        trap 'dpkg --purge inquest' EXIT
        cd "$(mktemp -d)"
        cp /inquest/examples/demo/compiler.c .
        cc -O2 -g compiler.c -o compiler
        mount -t tmpfs none /inquest
        inquest why -- ./compiler count cuont 2>&1""").stdout
    assert "`symbol` is NULL" in said and "it came from lookup at compiler.c:20" in said


def test_the_system_tests_pass_in_sid(in_debian):
    in_debian("sid", "scripts/install-packages", "build", "test*")
    in_debian("sid", "scripts/build", "build")
    # Its Mono is built neither for i386 nor with Boehm's collector.
    in_debian("sid", *PYTEST, "-k", "not (test_mono.py and (test_i386 or [i386] or boehm))")


def gcc_defaults(flags):
    """The environment in which GCC has these flags by itself, as Ubuntu's has, and so lets a
    command line overrule them. How to optimise and what to warn of is left to each test."""
    words = flags.replace("-Wp,-U_FORTIFY_SOURCE,", "").replace("-Wp,", "").split()
    macros = [f"%{{O*:%{{!O0:{word}}}}}" if "FORTIFY" in word else word for word in words
              if word.startswith("-D")]
    # As in Ubuntu's, there is no stack protector without the C library.
    code = [f"%{{!nostdlib:{word}}}" if "protector" in word else word for word in words
            if word.startswith(("-f", "-m")) and "lto" not in word]
    Path("defaults").mkdir()
    Path("defaults/specs").write_text(
        f"{run('gcc', '-dumpspecs').stdout}*cpp:\n+ {' '.join(macros)}\n\n"
        f"*cc1:\n+ {' '.join(code)}\n\n*link:\n+ -z now\n\n")
    return {"LIBRARY_PATH": str(Path("defaults").absolute())}


@pytest.mark.parametrize("distribution", DISTRIBUTION_FLAGS)
def test_the_system_tests_pass_with_the_flags_of(distribution):
    flags = DISTRIBUTION_FLAGS[distribution]
    built = Path("built").absolute()
    run(ROOT / "scripts/build", built, f"-DCMAKE_C_FLAGS={flags}")
    env = gcc_defaults(flags)
    run("gcc", "-O1", "-w", "-pthread", harness.PROGRAMS / "causes/causes.c", env=env)
    imports = run("nm", "-D", "a.out").stdout
    assert "__stack_chk_fail" in imports and "__longjmp_chk" in imports
    run(*PYTEST, cwd=ROOT, env=env | {"INQUEST_BUILD": str(built)})
