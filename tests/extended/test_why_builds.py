"""`inquest why` on the same bugs from both compilers and at each level, and in Crystal."""

import re

import pytest

from harness import run
from origins import CASES, LARGE, ROOT, SMALL, check_case, check_planted

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2", "-O3")]


def rebuilt(script, compiler, level):
    cxx = {"gcc": "g++", "clang": "clang++"}[compiler]
    script = re.sub(r"^(gcc|clang) ", compiler + " ", script, flags=re.M)
    script = re.sub(r"^(g|clang)\+\+ ", cxx + " ", script, flags=re.M)
    if compiler == "clang":  # which has no such option
        script = script.replace(" -fno-toplevel-reorder", "")
    script = script.replace("rustc -O ", f"rustc -C opt-level={level[-1]} ")
    return re.sub(r" -O\d ", f" {level} ", script)


def skip_unless_it_crashes(command):
    """A bug of layout or of a stale word need not show in every build."""
    result = run("sh", "-c", '"$@"; exit', "sh", *command, status=None)
    if not (result.returncode > 128 or re.search("Segmentation|Floating", result.stderr)):
        pytest.skip("this build does not crash")


@pytest.mark.parametrize("compiler, level", BUILDS)
@pytest.mark.parametrize("name", CASES)
def test_a_case_in_another_build(name, compiler, level):
    script = ROOT / "tests/origins" / name / "build.sh"
    run("sh", "-c", rebuilt(script.read_text(), compiler, level), script, ".")
    skip_unless_it_crashes(["./crash"])
    # There GCC drops every store to the dead local, and only its slot points to it.
    is_guess = (name, compiler, level) == ("report-style", "gcc", "-O3")
    check_case(name, lambda script: "", is_guess)


@pytest.mark.parametrize("compiler, level", BUILDS)
@pytest.mark.parametrize("name", SMALL)
def test_a_small_program_in_another_build(name, compiler, level):
    command = SMALL[name].build(compiler, level)
    if name not in ("random-share", "forked-worker"):
        skip_unless_it_crashes(command)
    check_planted(SMALL[name], compiler, level)


def test_a_crystal_program():
    check_planted(LARGE["crystal-setting"])
