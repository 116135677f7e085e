"""How long a process with a large heap is held after its crash, and how large a core it leaves.

HEAP_MIB sets the size, for which memory must have room. bench_whole_core.py has the kernel's
figures for the same process."""

import os
import shutil
import subprocess
from pathlib import Path

from measure import INQUEST, WORK, Command, compile_workload, print_table

HEAP_MIB = int(os.environ.get("HEAP_MIB", 8192))
FOLDER = WORK / "small-core"
HEADER = ["core by", "live heap", "process held", "core"]


def held(command: Command, core_limit: str = "0") -> str:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    result = subprocess.run(["sh", "-c", f'ulimit -c {core_limit} && exec "$@"', "sh", *command],
                            cwd=FOLDER, check=True, capture_output=True, text=True)
    return f"{float(result.stdout):.3f} s"


def size_of(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.2f} MB"


def main() -> None:
    program = compile_workload("large_heap", "-pthread")
    rows = []
    for mebibytes in (1, HEAP_MIB):
        seconds = held([INQUEST, "run", "--report-dir", ".", "--", program, str(mebibytes)])
        [core] = FOLDER.glob("*.core")
        rows.append(["`inquest run --report-dir`", f"{mebibytes:,} MiB", seconds, size_of(core)])
    shutil.rmtree(FOLDER)
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
