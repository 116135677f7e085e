"""What `inquest run` adds to C++ programs, whose throws it watches."""

import subprocess

from bench_run import compare
from measure import ROOT, WORK, print_table


def main() -> None:
    WORK.mkdir(exist_ok=True)
    program = WORK / "throws"
    subprocess.run(["g++", "-O2", "-g", ROOT / "bench/workloads/throws.cc", "-o", program],
                   check=True)
    print_table(["work", "bare", "inquest run", "ratio", "ratio of processor time"], [
        compare("a million exceptions, all caught", [program, "1000000"]),
        compare("a thousand", [program, "1000"]),
        compare("500 short C++ processes in turn",
                ["sh", "-c", f"for i in $(seq 500); do {program} 0; done"]),
        compare("one C++ process", [program, "0"]),
    ])


if __name__ == "__main__":
    main()
