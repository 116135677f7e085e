"""provoke on every race, and on real programs that have none."""

from pathlib import Path

import pytest

import correct_programs
import races


@pytest.mark.parametrize("name", [name for name in races.NAMES if name not in races.QUICK])
def test_a_race_is_found_named_and_replayed(name):
    races.assert_holds(name)


@pytest.mark.parametrize("name", ["xz -T", "sort --parallel", "git grep", "Python", "Go"])
def test_a_correct_program_never_fails(name):
    command = correct_programs.prepare(Path.cwd())[name]
    answer = races.provoke("-n", 200, "--", *command, status=0)
    assert answer["others"]["passes"] == 200 and answer["pauses_made"] > 100


def test_the_tries_may_run_on_a_cluster(cluster):
    races.build("used-before-set")
    answer = races.provoke("--slurm", "-j", 4, "--journal", "journal", "--until-crash", "--",
                           "./crash")
    assert "load_pages" in races.named_functions(answer)
