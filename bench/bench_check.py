"""`inquest check`: its speed beside objdump and ldd, and its verdicts on this machine's files."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from measure import INQUEST, WORK, print_table, side_by_side

LLVM = "/usr/lib/x86_64-linux-gnu/libLLVM.so.19.1"
PROGRAMS = ["/bin/true", "/bin/ls", "/usr/bin/cmake", "/usr/bin/gdb", LLVM]
SURVEYED = ["/usr/bin", "/usr/lib"]


def scan_speed() -> None:
    check: list[str | Path] = [INQUEST, "check", LLVM]
    costs = side_by_side({"inquest check": check, "inquest check -j1": [*check, "-j1"],
                          "objdump -d": ["objdump", "-d", LLVM]}, budget=5)
    peer = costs["objdump -d"].seconds
    print_table([Path(LLVM).name, "cost", "times as fast as objdump"],
                [[name, cost, f"{peer / cost.seconds:.0f}"] for name, cost in costs.items()])


def loader_speed() -> None:
    rows = []
    for program in PROGRAMS:
        costs = side_by_side({"rest": [INQUEST, "check", "--no-scan", program],
                              "ldd": ["ldd", program], "whole": [INQUEST, "check", program]},
                             runs=41, budget=2)
        rows.append([Path(program).name, costs["rest"], costs["ldd"], costs["whole"]])
    print_table(["file", "inquest check --no-scan", "ldd", "inquest check"], rows)


def survey() -> None:
    """Lists each file that is not said to run, for a person to hold against the truth."""
    rows, listed = [], []
    targets = {"this machine": list[str](), "--cpu x86-64": ["--cpu", "x86-64"]}
    for name, options in targets.items():
        start = time.monotonic()
        answer = subprocess.run([INQUEST, "check", "--json", *options, *SURVEYED],
                                capture_output=True, check=False)
        files: list[Any] = [file for file in json.loads(answer.stdout)["files"]
                            if file["kind"] != "archive"]
        counts = Counter(file["verdict"] for file in files)
        rows.append([name, len(files), counts["runs"], counts["fails"],
                     f"{counts['unsure']} ({counts['unsure'] / len(files):.2%})",
                     f"{time.monotonic() - start:.0f} s"])
        listed += [[name, file["verdict"], file["path"], file["problems"][0]["detail"][:100]]
                   for file in files
                   if file["problems"] and file["problems"][0]["id"] != "wrong-architecture"]
    print_table(["target", "ELF files", "runs", "fails", "unsure", "time"], rows)
    print("Those that do not run, other than files for another architecture:\n")
    print_table(["target", "verdict", "file", "why"], listed)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    parts = {"scan": scan_speed, "loader": loader_speed, "survey": survey}
    for part in sys.argv[1:] or parts:
        parts[part]()
