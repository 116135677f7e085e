"""What `inquest run --guard` costs and catches, beside valgrind and Electric Fence.

usage: bench_guard.py [WORKLOAD | suite]...
"""

import importlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
from typing import Any

from measure import INQUEST, ROOT, WORK, Command, measure_once, print_table

sys.path.append(str(ROOT / "tests/system/helpers"))
guard_bugs = importlib.import_module("guard_bugs")

PYTHON: Command = ["/usr/bin/python3", "-S", ROOT / "bench/workloads/allocations.py"]
WORKLOADS: dict[str, Command] = {
    "python, small heap": [*PYTHON, "300", "100"],
    "python, big heap": [*PYTHON, "50000", "1"],
    "jq": ["jq", "map(.name)|sort|length", "records.json"],
}
VALGRIND: Command = ["valgrind", "-q"]
FENCE: Command = ["env", "LD_PRELOAD=libefence.so.0", "EF_ALLOW_MALLOC_0=1", "EF_PROTECT_FREE=1"]
FENCE_MODES: dict[str, list[str]] = {
    "": [], "none": [], "exact": ["EF_ALIGNMENT=1"], "before": ["EF_PROTECT_BELOW=1"]}
QUICK_ROUNDS, SLOW_ROUNDS = 11, int(os.environ.get("SLOW_ROUNDS", "3"))


def guarded(modes: str) -> Command:
    return [INQUEST, "run", f"--guard={modes}", "--json", "-o", WORK / "guard.json", "--"]


def last_report() -> Any:
    return json.loads((WORK / "guard.json").read_text())


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def in_turn(commands: list[Command], rounds: int) -> list[tuple[float, float]]:
    """The median processor time of each, and its peak memory."""
    samples: list[list[tuple[float, float]]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, taken in zip(commands, samples):
            start = processor_seconds()
            cost = measure_once(command)
            assert cost.status == 0, command
            taken.append((processor_seconds() - start, cost.mebibytes))
    return [(statistics.median(seconds for seconds, _ in taken), max(size for _, size in taken))
            for taken in samples]


def share_guarded() -> str:
    heap = last_report()["guard"][0]
    return f"{100 * heap['guarded_blocks'] / heap['blocks']:.3g}%"


def time_workload(name: str, command: Command) -> list[str]:
    bare, sample = in_turn([command, [*guarded("sample"), *command]], QUICK_ROUNDS)
    sample_share = share_guarded()
    whole, valgrind = in_turn([[*guarded(""), *command], [*VALGRIND, *command]], SLOW_ROUNDS)
    cells = [f"{seconds:.2f} s / {size:.0f} MiB" for seconds, size in
             [bare, sample, whole, valgrind]]
    return [name, cells[0], f"{cells[1]}, {sample_share}", f"{cells[2]}, {share_guarded()}",
            cells[3], f"{sample[0] / bare[0]:.2f}", f"{valgrind[0] / whole[0]:.2f}"]


def execute(command: Command) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, errors="replace", cwd=WORK, timeout=120)


def judge_report(bug: Any) -> tuple[bool, bool]:
    """Whether the bug was caught, and whether it was stopped at its own line."""
    processes = last_report()["processes"]
    if not processes:
        return False, False
    lines = [frame.get("line") for frame in processes[0]["threads"][0]["frames"]
             if frame.get("file", "").endswith("/" + bug.source)]
    return True, lines[:1] == [bug.lines["here"]]


def try_guard(bug: Any, command: Command, best_mode: bool) -> tuple[bool, bool]:
    execute([*guarded(bug.mode if best_mode and bug.mode != "none" else ""), *command])
    caught, placed = judge_report(bug)
    return caught and last_report()["processes"][0]["crash"]["kind"] == bug.kind, placed


def try_fence(bug: Any, command: Command, best_mode: bool) -> tuple[bool, bool]:
    """It only kills the process, so `inquest run` stands in for a debugger."""
    execute([INQUEST, "run", "--json", "-o", WORK / "guard.json", "--", *FENCE,
             *FENCE_MODES[bug.mode if best_mode else ""], *command])
    return judge_report(bug)


def try_valgrind(bug: Any, command: Command, best_mode: bool) -> tuple[bool, bool]:
    lines = re.findall(rf"\({re.escape(bug.source)}:(\d+)\)", execute([*VALGRIND, *command]).stderr)
    return bool(lines), lines[:1] == [str(bug.lines["here"])]


def score_suite() -> None:
    programs = guard_bugs.build_bugs(WORK)
    rows = []
    for name, attempt, best_mode in [
            ("`--guard`", try_guard, False),
            ("`--guard`, in the mode that suits each bug", try_guard, True),
            ("valgrind", try_valgrind, False),
            ("Electric Fence", try_fence, False),
            ("Electric Fence, in the mode that suits each bug", try_fence, True)]:
        results = [attempt(bug, [programs[bug.source], bug.name], best_mode)
                   for bug in guard_bugs.BUGS]
        rows.append([name, sum(caught for caught, _ in results),
                     sum(placed for _, placed in results)])
    print_table([f"of {len(guard_bugs.BUGS)} bugs", "caught", "at the faulty line"], rows)


def main() -> None:
    WORK.mkdir(exist_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["PYTHONMALLOC"] = "malloc"
    (WORK / "records.json").write_text(json.dumps(
        [{"id": i, "name": f"user{i}", "tags": [str(i), i / 2]} for i in range(100000)]))
    parts = sys.argv[1:] or [*WORKLOADS, "suite"]
    if rows := [time_workload(name, WORKLOADS[name]) for name in parts if name != "suite"]:
        print_table(["work", "bare", "`--guard=sample`", "`--guard`", "valgrind", "sample / bare",
                     "valgrind / `--guard`"], rows)
    if "suite" in parts:
        score_suite()


if __name__ == "__main__":
    main()
