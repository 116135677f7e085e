"""`inquest core` beside gdb on the core of a C# program. gdb names none of its managed frames."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from bench_core import cell, dump_core, inquest
from measure import ROOT, WORK, print_table, side_by_side

MONO = Path("/usr/bin/mono-sgen")


def compile_server(name: str, ahead: bool) -> Path:
    folder = WORK / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    assembly = folder / "Server.exe"
    subprocess.run(["mcs", "-debug", f"-out:{assembly}", ROOT / "bench/workloads/Server.cs"],
                   check=True)
    if ahead:
        subprocess.run([MONO, "--aot", assembly], check=True, stdout=subprocess.DEVNULL)
        subprocess.run(["strip", f"{assembly}.so"], check=True)
    return assembly


def count_managed_frames(core: Path) -> int:
    """So that a short answer cannot pass for a fast one."""
    report = json.loads(subprocess.check_output([*inquest(core), "--json"]))
    return sum("runtime" in frame and "function" in frame
               for thread in report["processes"][0]["threads"] for frame in thread["frames"])


def compare(ahead: bool, threads: int) -> list[object]:
    name = f"mono-{'aot' if ahead else 'jit'}-{threads}"
    quietly = 'exec "$0" "$@" >/dev/null 2>&1'
    core = dump_core(name, Path("/bin/sh"), "-c", quietly, str(MONO),
                     str(compile_server(name, ahead)), str(threads))
    ours, gdb = side_by_side({
        "inquest": inquest(core),
        "gdb": ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", MONO, core],
    }, budget=4).values()
    row: list[object] = [f"{'AOT' if ahead else 'JIT'}, {threads} workers",
                         f"{count_managed_frames(core):,}", cell(ours), cell(gdb),
                         f"{gdb.seconds / ours.seconds:.1f}"]
    core.unlink()
    return row


def main() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ.update(MONO_DEBUG="no-gdb-backtrace", MONO_CRASH_NOFILE="1")
    print_table(["Mono core", "managed frames named", "inquest", "gdb", "times as fast"],
                [compare(False, 4), compare(True, 4), compare(False, 200)])


if __name__ == "__main__":
    main()
