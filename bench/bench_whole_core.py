"""The kernel's whole dump of the process in bench_small_core.py, and zstd on that dump.

It needs kernel.core_pattern to be `core`, which it leaves alone, and a disk with room for the heap.
So no handler is timed: the kernel writes a file, and zstd then reads it. A handler that compresses
a pipe holds the process for at least zstd's CPU time, which is the figure given, since it leaves
out the wait for the disk. An emulated guest would slow zstd far more than it slows Inquest."""

import resource
import shutil
import subprocess

from bench_small_core import FOLDER, HEADER, HEAP_MIB, held, size_of
from measure import compile_workload, print_table


def main() -> None:
    heap = f"{HEAP_MIB:,} MiB"
    seconds = held([compile_workload("large_heap", "-pthread"), str(HEAP_MIB)], "unlimited")
    [core] = FOLDER.glob("core*")
    rows = [["the kernel, to a file", heap, seconds, size_of(core)]]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    subprocess.run(["zstd", "-q", "--rm", core, "-o", FOLDER / "packed"], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    rows.append(["zstd on that file (its user CPU time)", heap, f"at least {used:.3f} s",
                 size_of(FOLDER / "packed")])
    shutil.rmtree(FOLDER)
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
