"""How soon `provoke` makes a race fail, beside repetition on an idle and on a busy machine.

usage: bench_provoke.py [speed | all-races | correct]

`speed` takes under two minutes. The other two are longer, and run only when they are named.
"""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import INQUEST, ROOT, WORK, print_table

sys.path.append(str(ROOT / "tests/system/helpers"))

import correct_programs  # type: ignore  # noqa: E402

RACES = ROOT / "tests/programs/races"
TIMED = ["check-then-use", "destroyed-at-exit", "inside-libc", "lock-order", "locked-twice-apart",
         "lost-wakeup", "used-before-set", "vector-grows-under-reader"]
SEEDS = 3
REPETITION_SECONDS = float(os.environ.get("REPETITION_SECONDS", 5))  # for each race and machine
Answer = dict[str, Any]


def provoke(folder: Path, *arguments: str | Path) -> Answer:
    result = subprocess.run([INQUEST, "provoke", "--json", "--journal", "journal", "--save",
                             "recipe", *arguments], cwd=folder, capture_output=True)
    answer: Answer = json.loads(result.stdout)
    return answer


def first_failures(folder: Path, *options: str) -> list[Answer]:
    return [provoke(folder, "--until-crash", "-n", "4000", "--seed", str(seed), *options, "./crash")
            for seed in range(1, SEEDS + 1)]


def median_runs(answers: list[Answer]) -> float:
    return float(statistics.median(each["runs"] for each in answers))


def search(folder: Path, name: str) -> tuple[float, float, float]:
    """Runs and seconds to the first failure, and runs with --like."""
    subprocess.run(["sh", RACES / name / "build.sh", folder], check=True)
    blind = first_failures(folder)
    (folder / "seen.json").write_text(json.dumps(next(each for each in blind if "report" in each)))
    return (median_runs(blind), statistics.median(each["seconds"] for each in blind),
            median_runs(first_failures(folder, "--like", "seen.json")))


@contextlib.contextmanager
def load() -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"])
                for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def repeat_barely(folder: Path) -> tuple[int, int, float]:
    """Runs, failures and seconds. Four run at once, as these programs mostly sleep."""
    loop = ('n=0 f=0; trap \'echo $n $f; exit\' TERM; while :; do '
            'timeout --foreground 1 ./crash >/dev/null 2>&1 || f=$((f+1)); n=$((n+1)); done')
    shells = [subprocess.Popen(["sh", "-c", loop], cwd=folder, stdout=subprocess.PIPE,
                               stderr=subprocess.DEVNULL) for _ in range(4)]
    time.sleep(REPETITION_SECONDS)
    for shell in shells:
        shell.terminate()
    counts = [[int(word) for word in shell.communicate()[0].split()] for shell in shells]
    return sum(n for n, _ in counts), sum(f for _, f in counts), REPETITION_SECONDS * len(shells)


def cost_of(runs: int, failures: int, seconds: float) -> str:
    return (f"{runs / failures:,.0f} / {seconds / failures:.1f} s" if failures
            else f"over {runs:,} / {seconds:.0f} s")


def speed(folder: Path) -> None:
    rows, gains = [], []
    for name in TIMED:
        runs, seconds, aimed = search(folder, name)
        idle = repeat_barely(folder)
        with load():
            busy = repeat_barely(folder)
        gains.append([each[0] / max(each[1], 1) / runs for each in (idle, busy)])
        rows.append([name, cost_of(*idle), cost_of(*busy), f"{runs:.0f} / {seconds:.2f} s",
                     f"{aimed:.0f}"])
    rows.append(["median: times fewer runs, at least",
                 *(f"{statistics.median(column):,.0f}" for column in zip(*gains)), "", ""])
    print_table(["runs / time to a failure", "repeated", "repeated under load", "`provoke`",
                 "with `--like`"], rows)


def all_races(folder: Path) -> None:
    names = sorted(path.name for path in RACES.iterdir()
                   if path.is_dir() and not path.name.startswith("mended"))
    results = [search(folder, name) for name in names]
    medians = [statistics.median(column) for column in zip(*results)]
    print_table([f"median of {SEEDS} seeds", "runs", "seconds", "runs with `--like`"],
                [[name, f"{runs:.0f}", f"{seconds:.2f}", f"{aimed:.0f}"]
                 for name, (runs, seconds, aimed) in zip([*names, "median"], [*results, medians])])


def correct(folder: Path) -> None:
    rows = []
    for name, command in correct_programs.prepare(folder).items():
        answer = provoke(folder, "-n", "200", "--", *command)
        rows.append([name, answer["runs"], answer["runs"] - answer["others"]["passes"],
                     answer["pauses_made"], answer["places"], f"{answer['seconds']:.0f} s"])
    print_table(["a correct program", "runs", "that did not pass", "pauses", "places", "time"],
                rows)


def main() -> None:
    WORK.mkdir(exist_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for part in (speed, all_races, correct):
        if part.__name__.replace("_", "-") in (sys.argv[1:] or ["speed"]):
            with tempfile.TemporaryDirectory(dir=WORK) as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()
