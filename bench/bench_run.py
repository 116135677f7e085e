"""What `inquest run` adds to commands that do little but start processes or take signals."""

import resource
import statistics
import subprocess
import time

from measure import INQUEST, Command, compile_workload, print_table

ROUNDS = 9
PROCESSES = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
PARALLEL = "seq 2000 | xargs -n 1 -P $(nproc) /bin/true"


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wall_and_processor_time(command: Command) -> tuple[float, float]:
    wall, processor = time.monotonic(), processor_seconds()
    subprocess.run(command, check=True)
    return time.monotonic() - wall, processor_seconds() - processor


def compare(work: str, command: Command) -> list[str]:
    rounds = [(*wall_and_processor_time(command),
               *wall_and_processor_time([INQUEST, "run", "--", *command])) for _ in range(ROUNDS)]
    bare, bare_processor, watched, watched_processor = (
        statistics.median(figures[i] for figures in rounds) for i in range(4))
    return [work, f"{bare * 1e3:.1f} ms", f"{watched * 1e3:.1f} ms", f"{watched / bare:.2f}",
            f"{watched_processor / bare_processor:.2f}"]


def main() -> None:
    print_table(["work", "bare", "inquest run", "ratio", "ratio of processor time"], [
        compare("2,000 short processes in turn", ["sh", "-c", PROCESSES]),
        compare("the same on every processor", ["sh", "-c", PARALLEL]),
        compare("20,000 handled signals", [compile_workload("signals")]),
        compare("a helper that is ended by SIGTERM", ["sh", "-c", "sleep 9 & sleep 0.6; kill $!"]),
        compare("one process", ["/bin/true"]),
    ])


if __name__ == "__main__":
    main()
