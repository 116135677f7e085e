"""What `repeat` adds to a try, and how many runs `compare` needs.

usage: bench_trial.py [overhead | verdicts]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measure import INQUEST, ROOT, WORK, print_table, side_by_side

TRIES = 500
TRIALS = 200
TRIALS_AT_ONCE = 16
FAKECC = ROOT / "tests/programs/fakecc"


def overhead(folder: Path) -> None:
    loop = f'i=0; while [ $((i += 1)) -le {TRIES} ]; do "$@"; done'
    repeat: list[str | Path] = [INQUEST, "repeat", "--journal", folder / "journal"]
    repeat += ["-n", str(TRIES)]
    costs = side_by_side({
        "a shell's loop": ["sh", "-c", loop, "sh", "/bin/true"],
        "`repeat`": [*repeat, "/bin/true"],
        "`repeat --fresh-cache --match BUG`": [*repeat, "--fresh-cache", "--match=BUG",
                                               "/bin/true"],
    }, runs=7)
    bare = costs["a shell's loop"].seconds
    assert not any(cost.status for cost in costs.values())
    print_table([f"{TRIES} tries of /bin/true", "a try", "added", "peak memory"],
                [[name, f"{cost.seconds / TRIES * 1e3:.2f} ms",
                  f"{(cost.seconds - bare) / TRIES * 1e3:.2f} ms", f"{cost.mebibytes:.0f} MiB"]
                 for name, cost in costs.items()])


def trial(folder: Path, rates: tuple[float, float], seed: int) -> tuple[int, str]:
    """Returns the runs, as the compiler itself counted them, and the verdict."""
    counter = folder / f"counter-{rates[1]}-{seed}"
    answer = subprocess.run(
        [INQUEST, "compare", "--json", "--seed", str(seed), "--journal", f"{counter}.journal",
         *(f"FAKECC_P={rate} ./fakecc app/main.cr" for rate in rates)],
        cwd=folder, env=os.environ | {"FAKECC_SEED": str(seed), "FAKECC_COUNTER": str(counter)},
        check=True, stdout=subprocess.PIPE).stdout
    return counter.stat().st_size, json.loads(answer)["sides"][1]["verdict"]


def verdicts(folder: Path) -> None:
    subprocess.run(["gcc", "-O0", "-g", "-static", FAKECC / "fakecc.c", "-lm", "-o",
                    folder / "fakecc"], check=True)
    subprocess.run([sys.executable, FAKECC / "gen.py", "fakecc", folder / "app", "--files=20"],
                   check=True)
    names = ["better", "worse", "no-large-difference", "undecided"]
    rows = []
    for rates in ((0.35, 0.0), (0.35, 0.35)):
        with ThreadPoolExecutor(TRIALS_AT_ONCE) as pool:
            results = list(pool.map(partial(trial, folder, rates), range(1, TRIALS + 1)))
        given = Counter(verdict for _, verdict in results)
        rows.append([f"{rates[0]} against {rates[1]}",
                     f"{statistics.mean(runs for runs, _ in results):.1f}",
                     *(f"{given[name] / TRIALS:.1%}" for name in names)])
    print_table([f"`compare`, {TRIALS} seeded trials", "mean runs", *names], rows)


def main() -> None:
    WORK.mkdir(exist_ok=True)
    for part in (overhead, verdicts):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory(dir=WORK) as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()
