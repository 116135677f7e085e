"""Naming addresses of four real binaries, beside the other symbolizers.

Inlines and demangling are on, and every tool is given the file that holds the DWARF. A figure is
the mean over the samples of each one's median processor time. The first run downloads 700 MB. With
INQUEST_BEFORE set to another build's command, that is measured too.
"""

import argparse
import collections
import functools
import shutil
import statistics
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import addresses
import looks
from measure import (INQUEST, ROOT, WORK, Command, Cost, compile_workload, measure_once,
                     print_table, side_by_side)
from peers import elfutils, llvm

BINARIES = ["libc", "python", "jvm", "ceph"]
COMPAT = INQUEST.parent / "compat"
FEW, MANY = 30, 100_000
LONE_ADDRESSES = 4  # for each sample, since what one costs depends on where it lies


@dataclass(frozen=True)
class Binary:
    name: str
    corpus: Path

    @property
    def debug(self) -> Path:
        return self.corpus / f"{self.name}.debug"

    @property
    def is_large(self) -> bool:
        return self.name in ("jvm", "ceph")

    def sample(self, count: int, seed: int) -> Path:
        path = WORK / f"{self.name}-{count}-{seed}.addresses"
        if not path.exists():
            elf = addresses.Elf(str(self.corpus / self.name))
            path.write_text("".join(f"{a:#x}\n" for a in addresses.sample(elf, count, seed)))
        return path


def fed(command: Command, sample: Path, prefix: str = "") -> Command:
    """A few addresses go as arguments, so that no shell's start is counted."""
    lines = sample.read_text().split()
    if len(lines) <= FEW:
        return [*command, *(prefix + line for line in lines)]
    return ["sh", "-c", 'exec "$@" <"$0"', sample, *command]


@functools.cache
def libbacktrace() -> Path:
    return compile_workload("libbacktrace_addr2line", "-static", "-no-pie", "-lbacktrace",
                            "-lstdc++")


def peers(binary: Binary, sample: Path) -> dict[str, Command]:
    commands = {
        "llvm-symbolizer": fed([llvm("symbolizer"), "-a", "--obj", binary.debug], sample),
        "libbacktrace": [libbacktrace(), binary.debug, sample],
    }
    # These take minutes on the rest.
    if len(sample.read_text().split()) <= FEW:
        commands["eu-addr2line"] = fed([elfutils("addr2line"), "-Cafi", "-e", binary.debug], sample)
    if not binary.is_large:
        commands["addr2line"] = fed(["addr2line", "-Cafi", "-e", binary.debug], sample)
    return commands


def ours(binary: Binary, sample: Path) -> looks.Look:
    return lambda inquest, *options: fed(
        [inquest.parent / "compat/addr2line", "-Cafi", *options, "-e", binary.debug], sample)


def mean_costs(samples: Sequence[Mapping[str, Cost]]) -> dict[str, Cost]:
    failed = [name for sample in samples for name, cost in sample.items() if cost.status]
    if failed:
        raise SystemExit(f"{failed[0]} failed")
    return {name: Cost(statistics.mean(sample[name].seconds for sample in samples),
                       max(sample[name].mebibytes for sample in samples), 0,
                       statistics.mean(sample[name].cpu_seconds for sample in samples))
            for name in samples[0]}


def look_row(binary: Binary, count: int, seeds: range) -> list[str]:
    samples = [binary.sample(count, seed) for seed in seeds]
    costs = mean_costs([looks.measure(ours(binary, sample), peers(binary, sample), budget=1)
                        for sample in samples])
    return looks.row(f"{binary.name}, {count:,}", costs)


def index_row(binary: Binary, seeds: range) -> list[str]:
    gsym = WORK / f"{binary.name}.gsym"
    shutil.rmtree(looks.CACHE, ignore_errors=True)
    made = mean_costs([{
        "index": measure_once([INQUEST, "index", binary.debug]),
        "gsym": measure_once([llvm("gsymutil"), "--quiet", "--convert", binary.debug,
                              "--out-file", gsym])}])
    used = mean_costs([side_by_side({
        "index": ours(binary, sample)(INQUEST),
        "gsym": fed([llvm("gsymutil"), gsym], sample, "--address=")}, runs=9)
        for sample in (binary.sample(FEW, seed) for seed in seeds)])
    return [binary.name, *(cell for costs in (made, used) for cell in (
        costs["index"].in_cpu_time(), looks.times(costs["index"], costs["gsym"])))]


def stacks(tool: str | Path, binary: Binary) -> list[list[str]]:
    with binary.sample(MANY, 1).open() as sample:
        text = subprocess.run([tool, "--no-demangle", "--obj", binary.debug], stdin=sample,
                              capture_output=True, text=True, check=True).stdout
    return [answer.split("\n") for answer in text.split("\n\n")[:-1]]


def difference(mine: list[str], theirs: list[str]) -> str:
    if len(mine) != len(theirs):
        return "depth"
    if mine[1::2] != theirs[1::2]:
        return "position"
    return "inlined name" if mine[:-2] != theirs[:-2] else "symbol" if mine != theirs else "none"


def agreement_row(binary: Binary) -> list[object]:
    pairs = zip(stacks(COMPAT / "llvm-symbolizer", binary), stacks(llvm("symbolizer"), binary),
                strict=True)
    kinds = collections.Counter(difference(mine, theirs) for mine, theirs in pairs)
    same = 1 - (kinds["depth"] + kinds["position"]) / MANY
    return [binary.name, f"{same:.3%}",
            *(kinds[kind] for kind in ("depth", "position", "inlined name", "symbol"))]


def main() -> None:
    parts = ["one", "few", "many", "index", "agreement"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=WORK / "corpus")
    parser.add_argument("--binaries", nargs="+", choices=BINARIES, default=BINARIES)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--samples", type=int, default=3)
    options = parser.parse_args()
    subprocess.run([ROOT / "bench/corpus.sh", options.corpus, *options.binaries], check=True)
    WORK.mkdir(exist_ok=True)
    looks.use_own_cache()
    binaries = [Binary(name, options.corpus.absolute()) for name in options.binaries]
    seeds = range(1, options.samples + 1)

    work = {"one": (1, range(1, LONE_ADDRESSES * options.samples + 1)), "few": (FEW, seeds),
            "many": (MANY, seeds[:1])}
    print_table(["addresses", *looks.HEADER],
                [look_row(binary, *work[part]) for part in options.parts if part in work
                 for binary in binaries if binary.is_large or part != "one"])
    if "index" in options.parts:
        print_table(["binary", "making the index", "beside llvm-gsymutil", f"{FEW} addresses",
                     "beside llvm-gsymutil"], [index_row(binary, seeds) for binary in binaries])
    if "agreement" in options.parts:
        print_table(["binary", "same path, line, column and depth as llvm-symbolizer",
                     "other depth", "other position", "other inlined name", "other outer name"],
                    [agreement_row(binary) for binary in binaries])


if __name__ == "__main__":
    main()
