"""How often `inquest symbolize` finds a load address from bare return addresses, and errs."""

import random
import re
import subprocess
import sys

import measure

TRIALS = 1000
PAIRS = [("/lib/x86_64-linux-gnu/libc.so.6", "/bin/bash"), ("/bin/bash", "/usr/bin/perl"),
         ("/usr/bin/gdb", "/bin/bash")]


def return_addresses(path: str) -> list[int]:
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", path], text=True)
    return [int(address, 16) for address in re.findall(r"\tcall .*\n +([0-9a-f]+):", listing)]


def bases_found(path: str, log: str) -> list[int]:
    notes = subprocess.run([measure.INQUEST, "symbolize", "--no-cache", "--exe", path], input=log,
                           capture_output=True, text=True, check=True).stderr
    name = re.escape(path.rsplit("/", 1)[1])
    return [int(base, 16) for base in re.findall(name + r" was loaded at (0x\w+):", notes)]


def trial_row(path: str, other: str, sites: list[int], frames: int, trials: int) -> list[object]:
    seeded = random.Random(frames)
    bases = [base + seeded.randrange(4096) * 4096
             for base in seeded.sample(range(0x550000000000, 0x7f0000000000, 1 << 28), trials)]
    log = "".join("".join(f"[{base + site:#x}] ???\n" for site in seeded.sample(sites, frames))
                  + "\n" * 10 for base in bases)
    found = bases_found(path, log)
    right = len(set(found) & set(bases))
    return [path, frames, right, len(found) - right, len(bases_found(other, log))]


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else TRIALS
    rows = []
    for path, other in PAIRS:
        sites = return_addresses(path)
        rows += [trial_row(path, other, sites, frames, trials) for frames in (4, 5)]
    measure.print_table(["file", "frames", f"right, of {trials}", "wrong",
                         "fits in another program"], rows)


main()
