"""`inquest core` on a crash in free(), which makes it walk a heap of millions of chunks."""

import json
import os
import subprocess

from bench_core import cell, dump_core
from measure import INQUEST, Command, compile_workload, print_table, side_by_side
from other_build import GAIN_HEADER, gain


def main() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    program = compile_workload("chunks")
    rows: list[list[object]] = []
    for count in (100, 1_000_000, 5_000_000):
        core = dump_core("chunks", program, str(count))
        command: Command = [INQUEST, "core", "--no-cache", core]
        [process] = json.loads(subprocess.check_output([*command, "--json"]))["processes"]
        if "(`culprit`) overflowed" not in process["crash"]["summary"] or process["incomplete"]:
            raise SystemExit(f"a wrong or partial answer: {process['crash']['summary']}")
        costs = side_by_side({
            "inquest": command,
            "gdb": ["gdb", "-nx", "-batch", "-ex", "bt", program, core],
        }, runs=5, budget=2)
        rows.append([f"{count:,}", f"{core.stat().st_size >> 20:,} MiB",
                     *map(cell, costs.values()), *gain(command[1:])])
        core.unlink()
    print_table(["chunks", "core", "Inquest, with the walk", "gdb, the stack alone",
                 *GAIN_HEADER], rows)


if __name__ == "__main__":
    main()
