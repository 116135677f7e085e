"""How long a crashed process with a large heap is held, and how large a core it leaves.

It needs kernel.core_pattern to be `core`, which it leaves alone. So the kernel's dump goes to a
file, and zstd is timed on that file; a handler that compresses a pipe takes at least as long as the
slower of the two. HEAP_MIB sets the size, for which memory and the disk must have room."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from measure import INQUEST, WORK, Command, compile_workload, print_table

HEAP_MIB = int(os.environ.get("HEAP_MIB", 8192))
FOLDER = WORK / "small-core"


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
    heap = f"{HEAP_MIB:,} MiB"
    seconds = held([program, str(HEAP_MIB)], "unlimited")
    [core] = FOLDER.glob("core*")
    rows.append(["the kernel's dump", heap, seconds, size_of(core)])
    start = time.monotonic()
    subprocess.run(["zstd", "-q", "--rm", core, "-o", FOLDER / "packed"], check=True)
    rows.append(["that dump through zstd", heap, f"{time.monotonic() - start:.3f} s",
                 size_of(FOLDER / "packed")])
    shutil.rmtree(FOLDER)
    print_table(["core by", "live heap", "process held", "core"], rows)


if __name__ == "__main__":
    main()
