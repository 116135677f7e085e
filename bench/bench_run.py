"""What `inquest run` adds to commands that do little but start processes or take signals.

With INQUEST_BEFORE set to another build's command, that is measured too."""

import os
import resource
import statistics
import subprocess
import time

from measure import INQUEST, Command, compile_workload, print_table
from other_build import BEFORE

ROUNDS = int(os.environ.get("ROUNDS", "9"))
PROCESSES = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
PARALLEL = "seq 2000 | xargs -n 1 -P $(nproc) /bin/true"


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def times(command: Command, folder: str) -> tuple[float, float]:
    wall, processor = time.monotonic(), processor_seconds()
    subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return time.monotonic() - wall, processor_seconds() - processor


def compare(work: str, command: Command, folder: str) -> list[str]:
    ways: list[Command] = [[], [INQUEST, "run", "--"], *([[BEFORE, "run", "--"]] if BEFORE else [])]
    rounds = [[times([*way, *command], folder) for way in ways] for _ in range(ROUNDS)]
    wall, processor = ([statistics.median(each[way][kind] for each in rounds)
                        for way in range(len(ways))] for kind in (0, 1))
    return [work, f"{wall[0] * 1e3:.1f} ms", f"{wall[1] * 1e3:.1f} ms",
            *(f"{kind[1] / kind[other]:.2f}"
              for other in range(0, len(ways), 2) for kind in (wall, processor))]


def print_comparison(works: list[tuple[str, Command]], folder: str) -> None:
    print_table(["work", "bare", "inquest run", "ratio", "in processor time",
                 *(["to the other build", "in processor time"] if BEFORE else [])],
                [compare(work, command, folder) for work, command in works])


def main() -> None:
    print_comparison([
        ("2,000 short processes in turn", ["sh", "-c", PROCESSES]),
        ("the same on every processor", ["sh", "-c", PARALLEL]),
        ("20,000 handled signals", [compile_workload("signals")]),
        ("a helper that is ended by SIGTERM", ["sh", "-c", "sleep 9 & sleep 0.6; kill $!"]),
        ("one process", ["/bin/true"]),
    ], ".")


if __name__ == "__main__":
    main()
