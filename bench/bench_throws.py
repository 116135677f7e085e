"""What `inquest run` adds to C++ and Rust programs, whose throws and panics it watches.

With INQUEST_BEFORE set to another build's command, that is measured too."""

import subprocess
import tempfile
from pathlib import Path

from bench_run import print_comparison
from measure import ROOT, Command

MAKEFILE = "N = 1 2 3 4 5 6 7 8 9 10\nall: $N\n$N:\n\tg++ -c small.cc -o $@.o\n"


def repeated(times: int, command: str) -> Command:
    return ["sh", "-c", f"for i in $(seq {times}); do {command}; done"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "small.cc").write_text("int twice(int x) { return 2 * x; }\n")
        Path(folder, "empty.rs").write_text("fn main() {}\n")
        Path(folder, "build.mk").write_text(MAKEFILE)
        Path(folder, "CTestTestfile.cmake").write_text(
            "".join(f"add_test(t{number} {folder}/throws 3)\n" for number in range(50)))
        subprocess.run(["g++", "-O2", "-g", ROOT / "bench/workloads/throws.cc", "-o", "throws"],
                       check=True, cwd=folder)
        subprocess.run(["rustc", "-O", "empty.rs"], check=True, cwd=folder)
        print_comparison([
            ("200,000 exceptions, all caught", ["./throws", "200000"]),
            ("a thousand", ["./throws", "1000"]),
            ("one C++ process", ["./throws", "0"]),
            ("500 short C++ processes in turn", repeated(500, "./throws 0")),
            ("200 short Rust processes in turn", repeated(200, "./empty")),
            ("make compiles 10 files with g++", ["make", "-s", "-f", "build.mk"]),
            ("ctest runs 50 C++ tests", ["ctest", "-Q"]),
            ("clang-format on 10 files in turn", repeated(10, "clang-format small.cc")),
        ], folder)


if __name__ == "__main__":
    main()
