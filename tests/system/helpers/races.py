"""The races in tests/programs/races, and what must hold of `provoke` on each."""

import json
from pathlib import Path

import harness
import schemas

FOLDER = harness.PROGRAMS / "races"
NAMES = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())
QUICK = ["check-then-use", "destroyed-at-exit", "lock-order", "lost-wakeup", "unlinked-in-library",
         "used-before-set"]


def build(name):
    """Makes ./crash, and returns what is expected of it."""
    harness.run("sh", FOLDER / name / "build.sh", Path.cwd())
    return json.loads((FOLDER / name / "expect.json").read_text())


def provoke(*arguments, status=1):
    result = harness.inquest("provoke", "--json", "--save", "recipe", *arguments, status=status)
    answer = json.loads(result.stdout)
    assert schemas.problems(answer) == []
    return answer


def replay(*command, runs=10, status=None):
    return json.loads(harness.inquest("repeat", "--json", "-n", runs, "--recipe", "recipe", "--",
                                      *command, status=status).stdout)


def named_functions(answer):
    """Those on the stacks of the race and of the failure."""
    others = [each["other_party"] for each in [answer, *answer["pauses"]] if "other_party" in each]
    threads = [*answer["pauses"], *others, *answer["report"]["processes"][0]["threads"]]
    return " ".join([*(frame.get("function", "") for each in threads for frame in each["frames"]),
                     *(each.get("callee", "") for each in others)])


def assert_holds(name):
    expected = build(name)
    if expected["symptom"] == "none":
        answer = provoke("-n", 300, "--", "./crash", status=0)
        assert "found_at" not in answer and answer["pauses_made"] > 100
        return
    answer = provoke("-n", expected.get("max_runs", 0) + 600, "--", "./crash")
    kind = answer["report"]["processes"][0]["crash"]["kind"]
    assert (kind in ("hang", "deadlock")) == (expected["symptom"] == "hang")
    assert [name for name in expected["functions"] if name not in named_functions(answer)] == []
    assert len(answer["pauses"]) >= expected.get("pauses", 0)
    again = replay("./crash")
    assert again["crashes"] >= 8 and ("hangs" in again) == (expected["symptom"] == "hang")
