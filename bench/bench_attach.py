"""How long a process of 1,000 threads stands still while its stacks are taken.

The process measures that itself, as the longest time that its main thread did not run. Inquest
stops that thread first and lets it go last."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import INQUEST, Command, compile_workload, print_table


def stall_and_total(program: Path,
                    tool: Callable[[str], Command], runs: int) -> tuple[float, float]:
    """The medians, in milliseconds."""
    with subprocess.Popen([program, "1000", "30", "live"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, bufsize=1) as target:
        def longest_stall() -> float:
            assert target.stdin and target.stdout
            target.stdin.write("\n")
            return float(target.stdout.readline().split()[0])

        assert target.stdout and target.stdout.readline() == "ready\n"
        stalls, totals = [], []
        for _ in range(runs):
            longest_stall()
            start = time.monotonic()
            subprocess.run(tool(str(target.pid)), check=True, capture_output=True)
            totals.append((time.monotonic() - start) * 1e3)
            stalls.append(longest_stall())
    return statistics.median(stalls), statistics.median(totals)


def main() -> None:
    program = compile_workload("threads", "-pthread")
    gdb = stall_and_total(
        program, lambda pid: ["gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"], 3)
    ours = stall_and_total(program, lambda pid: [INQUEST, "attach", "--no-cache", pid], 15)
    print_table(["1,000 threads", "stands still", "whole command"], [
        ["gdb", f"{gdb[0]:.0f} ms", f"{gdb[1]:.0f} ms"],
        ["inquest attach", f"{ours[0]:.1f} ms", f"{ours[1]:.0f} ms"],
        ["ratio", f"{gdb[0] / ours[0]:.0f}", f"{gdb[1] / ours[1]:.0f}"],
    ])


if __name__ == "__main__":
    main()
