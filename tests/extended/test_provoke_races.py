"""provoke on every race, and on real programs that have none."""

from pathlib import Path

import pytest

import correct_programs
import races
from test_podman import engine  # noqa: F401


@pytest.mark.parametrize("name", [name for name in races.NAMES if name not in races.QUICK])
def test_a_race_is_found_named_and_replayed(name):
    races.assert_holds(name)


@pytest.mark.parametrize("name", ["xz -T", "sort --parallel", "git grep", "Python", "Go"])
def test_a_correct_program_never_fails(name):
    command = correct_programs.prepare(Path.cwd())[name]
    answer = races.provoke("-n", 200, "-j", 4, "--", *command, status=0)
    assert answer["others"]["passes"] == 200 and answer["pauses_made"] > 100


def test_the_tries_may_run_on_a_cluster(cluster):
    races.build("used-before-set")
    answer = races.provoke("--slurm", "-j", 4, "--journal", "journal", "--until-crash", "--",
                           "./crash")
    assert "load_pages" in races.named_functions(answer)


def test_a_race_in_a_container(engine):  # noqa: F811
    races.build("check-then-use")
    command = engine.run("glibc", "/work/crash", options=["-v", f"{Path.cwd()}:/work"])
    answer = races.provoke("-n", 45, "--", *command)
    assert "describe" in races.named_functions(answer)
    assert races.replay(*command, runs=5)["crashes"] >= 3
    races.build("mended-check-then-use")
    assert races.replay(*command, runs=1, status=125)["unprovoked"] == 1
