"""How reduce's wall time falls with more workers: the real search, in simulated time."""

import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, WORK, print_table

SEEDS = range(1, 21)
WORKERS = (1, 4, 16, 64)
FILES = 30
RATE = 0.35
GOAL = 6  # times as fast, with 16 workers


@dataclass
class Reduction:
    time: float  # in runs of the command
    runs: float
    bytes_before: float
    bytes_after: float


def build_simulator() -> Path:
    WORK.mkdir(exist_ok=True)
    program = WORK / "simulate_cluster"
    subprocess.run(
        ["gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/tests/unit",
         f"{ROOT}/tests/unit/tool/commands/simulate_cluster.c",
         f"{ROOT}/build/src/tool/libinquest-tool.a",
         f"{ROOT}/build/src/engine/libinquest-engine.a", "-Wl,--gc-sections", "-lcmocka", "-lm",
         "-o", str(program)], check=True)
    return program


def simulate(program: Path, seed: int, workers: int, queueing: float) -> Reduction:
    words = [str(word) for word in (program, seed, FILES, RATE, workers, queueing)]
    return Reduction(*map(float, subprocess.check_output(words).split()))


def table(program: Path, queueing: float) -> float:
    """Prints it, and returns the speed-up with 16 workers."""
    results = {workers: [simulate(program, seed, workers, queueing) for seed in SEEDS]
               for workers in WORKERS}
    times = {workers: statistics.mean(each.time for each in reductions)
             for workers, reductions in results.items()}
    rows = []
    for workers, reductions in results.items():
        gains = [alone.time / each.time for alone, each in zip(results[1], reductions)]
        rows.append([workers, f"{times[workers]:.0f}", f"{times[1] / times[workers]:.1f}x",
                     f"{min(gains):.1f} to {max(gains):.1f}x",
                     f"{statistics.mean(each.runs for each in reductions):,.0f}",
                     f"{statistics.median(each.bytes_after for each in reductions):.0f}"])
    size = statistics.mean(each.bytes_before for each in results[1])
    print(f"{len(SEEDS)} projects of {size:,.0f} bytes that crash {RATE:.0%} of the time; "
          f"a run takes 1 and first waits {queueing} on average\n")
    print_table(["workers", "mean time", "speed-up", "by project", "mean runs",
                 "median bytes left"], rows)
    return times[1] / times[16]


def main() -> None:
    program = build_simulator()
    if min(table(program, queueing) for queueing in (0, 0.5)) < GOAL:
        sys.exit(f"16 workers are less than {GOAL} times as fast as one")


if __name__ == "__main__":
    main()
