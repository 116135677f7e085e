"""Times commands side by side, and prints the tables that docs/performance.md holds."""

import functools
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INQUEST = ROOT / "build/inquest"
WORK = ROOT / "build-bench"
Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float  # the median wall time
    mebibytes: float  # the greatest peak resident size
    status: int
    cpu_seconds: float = 0  # the median processor time

    def __str__(self) -> str:
        return f"{duration(self.seconds)} / {self.mebibytes:.0f} MiB"

    def in_cpu_time(self) -> str:
        return f"{duration(self.cpu_seconds)} / {self.mebibytes:.0f} MiB"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.1f} ms"


def compile_workload(name: str, *flags: str) -> Path:
    """Builds bench/workloads/NAME.c."""
    WORK.mkdir(exist_ok=True)
    source = ROOT / "bench/workloads" / f"{name}.c"
    subprocess.run(["gcc", "-O2", "-g", str(source), *flags, "-o", str(WORK / name)], check=True)
    return WORK / name


@functools.cache
def _meter() -> Path:
    return compile_workload("measure", "-static")


def measure_once(command: Command, cwd: Path = WORK, cpu_limit: int = 120) -> Cost:
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (0, hard_limit))
    with tempfile.NamedTemporaryFile("r") as result:
        subprocess.run([_meter(), str(cpu_limit), result.name, "-", *command], cwd=cwd,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                       stderr=subprocess.DEVNULL)
        _, wall, cpu, mebibytes, status = result.read().split()
    return Cost(float(wall), float(mebibytes), int(status), float(cpu))


def side_by_side(commands: Mapping[str, Command], runs: int = 15, budget: float = 10,
                 cwd: Path = WORK, prepare: Callable[[str], None] | None = None) -> dict[str, Cost]:
    """Runs the commands in turn, each `runs` times or until it has used `budget` seconds.

    `prepare` is given a command's name before each of its runs."""
    samples: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            if sum(cost.seconds for cost in samples[name]) < budget:
                if prepare:
                    prepare(name)
                samples[name].append(measure_once(command, cwd))
    return {name: Cost(statistics.median(cost.seconds for cost in costs),
                       max(cost.mebibytes for cost in costs),
                       max(cost.status for cost in costs),
                       statistics.median(cost.cpu_seconds for cost in costs))
            for name, costs in samples.items()}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)
