"""`inquest core` beside gdb and eu-stack: every thread, with lines, inlined calls and arguments."""

import json
import os
import resource
import subprocess
from pathlib import Path

from measure import INQUEST, WORK, Command, Cost, compile_workload, print_table, side_by_side

STACK_FOR_100_000_FRAMES = 3200 << 10


def dump_core(name: str, program: Path, *arguments: str, stack: int = 8 << 20) -> Path:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))

    folder = WORK / "cores" / name
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    subprocess.run([program, *arguments], cwd=folder, preexec_fn=set_limits)
    for core in folder.iterdir():
        return core
    raise SystemExit(f"{program.name} left no core; kernel.core_pattern must be 'core'")


def inquest(core: Path) -> Command:
    return [INQUEST, "core", "--all-threads", "--no-cache", core]


def count_frames(core: Path) -> int:
    """How many frames Inquest walked, so that a short answer cannot pass for a fast one."""
    report = json.loads(subprocess.check_output([*inquest(core), "--json"]))
    return sum(len(thread["frames"])
               + sum(cycle["length"] * (cycle["count"] - 1) for cycle in thread["cycles"])
               for thread in report["processes"][0]["threads"])


def cell(cost: Cost) -> str:
    return str(cost) if cost.status == 0 else f"{cost} (status {cost.status})"


def compare(work: str, program: Path, core: Path) -> list[object]:
    costs = side_by_side({
        "inquest": inquest(core),
        "gdb": ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", program, core],
        "eu-stack": ["eu-stack", "-s", "-i", "-n", "0", "-e", program, "--core", core],
    }, budget=2)
    ratio = min(costs["gdb"].seconds, costs["eu-stack"].seconds) / costs["inquest"].seconds
    return [work, f"{count_frames(core):,}", *map(cell, costs.values()), f"{ratio:.1f}"]


def growth(work: str, smaller: Path, larger: Path) -> list[object]:
    before, after = side_by_side({"smaller": inquest(smaller), "larger": inquest(larger)}).values()
    return [work, f"{count_frames(larger):,}", cell(before), cell(after),
            f"{after.seconds / before.seconds:.2f}"]


def main() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    small, deep, heap = (compile_workload(name) for name in ("small", "deep", "bigheap"))
    threads = compile_workload("threads", "-pthread")
    cores = {
        "small": dump_core("small", small),
        "threads": dump_core("threads", threads, "1000"),
        "deep": dump_core("deep", deep, stack=STACK_FOR_100_000_FRAMES),
        "deeper": dump_core("deeper", deep, stack=10 * STACK_FOR_100_000_FRAMES),
        "heap": dump_core("heap", heap, "4096"),
        "no heap": dump_core("no-heap", heap, "0"),
    }
    print_table(["core", "frames", "Inquest", "gdb", "eu-stack -s -i", "times as fast"], [
        compare("small", small, cores["small"]),
        compare("1,000 threads", threads, cores["threads"]),
        compare("stack overflow", deep, cores["deep"]),
        compare("4 GiB heap", heap, cores["heap"]),
    ])
    print_table(["Inquest alone", "frames", "before", "after", "times the time"], [
        growth("ten times the depth", cores["deep"], cores["deeper"]),
        growth("from the small core to the 4 GiB heap", cores["small"], cores["heap"]),
        growth("one program, from no heap to 4 GiB", cores["no heap"], cores["heap"]),
    ])
    for core in cores.values():
        core.unlink()


if __name__ == "__main__":
    main()
