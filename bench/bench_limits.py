"""The most that real programs bring of each thing that docs/limits.md limits."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import measure
from measure import ROOT, WORK

DEBIAN = ["libc", "python", "jvm", "ceph"]
LEAST_PACKED_SECTION = 1 << 20  # the ratio of a smaller one is not limited


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace",
                          check=True).stdout


def section_extremes(path: Path) -> Iterator[tuple[str, int]]:
    listing = output_of("readelf", "-tW", path)
    for packed, plain in re.findall(r"PROGBITS +\w+ \w+ (\w+).*\n.*\n +Z\w+, (\w+)", listing):
        yield "inflated section", int(plain, 16)
        if int(plain, 16) >= LEAST_PACKED_SECTION:
            yield "compression ratio", int(plain, 16) // int(packed, 16)


def extremes(walker: Path, path: Path) -> Iterator[tuple[str, int]]:
    for line in output_of(walker, path).splitlines():
        yield line.split()[0], int(line.split()[1])
    yield from section_extremes(path)
    symbols = output_of("nm", "--format=just-symbols", path)
    yield "symbol", max(map(len, symbols.splitlines()), default=0)
    plain = output_of("c++filt", "--no-recurse-limit", "--no-params", text=symbols)
    yield "demangled symbol", max(map(len, plain.splitlines()), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=WORK / "corpus")
    parser.add_argument("files", nargs="*", type=Path, help="more files with DWARF")
    options = parser.parse_args()
    walker = measure.compile_workload("extremes", "-ldw")
    subprocess.run([ROOT / "bench/corpus.sh", options.corpus, *DEBIAN], check=True)
    most: dict[str, tuple[int, str]] = {}
    for path in [*(options.corpus / f"{name}.debug" for name in DEBIAN), *options.files]:
        for name, value in extremes(walker, path):
            most[name] = max(most.get(name, (0, "")), (value, path.stem))
    measure.print_table(["measure", "most", "in"],
                        [[name, f"{value:,}", where] for name, (value, where) in most.items()])


main()
