"""Naming addresses of four real binaries, beside the other symbolizers.

Inlines and demangling are on, and every tool is given the file that holds the DWARF. A figure is
the mean over the samples of each one's median wall time. The first run downloads 700 MB.
"""

import argparse
import collections
import functools
import os
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import addresses
from measure import (INQUEST, ROOT, WORK, Command, Cost, compile_workload, measure_once,
                     print_table, side_by_side)

BINARIES = ["libc", "python", "jvm", "ceph"]
COMPAT = INQUEST.parent / "compat"
CACHE = WORK / "cache"
FEW, MANY = 30, 100_000
GOALS = {  # how many times as fast as the fastest peer, on the small binaries and on the large
    "few": (3, 3), "many": (3, 4), "cached": (15, 200), "gsym": (None, 3), "index": (4, 4),
}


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


def peers(binary: Binary, sample: Path, skipped: Sequence[str]) -> dict[str, Command]:
    commands = {
        "addr2line": fed(["addr2line", "-Cafi", "-e", binary.debug], sample),
        "eu-addr2line": fed(["eu-addr2line", "-Cafi", "-e", binary.debug], sample),
        "llvm-symbolizer": fed(["llvm-symbolizer-19", "-a", "--obj", binary.debug], sample),
        "libbacktrace": [libbacktrace(), binary.debug, sample],
    }
    return {name: command for name, command in commands.items() if name not in skipped}


def ours(binary: Binary, sample: Path, *options: str) -> Command:
    return fed([COMPAT / "addr2line", "-Cafi", *options, "-e", binary.debug], sample)


def mean_costs(samples: Sequence[Mapping[str, Cost]]) -> dict[str, Cost]:
    failed = [name for sample in samples for name, cost in sample.items() if cost.status]
    if failed:
        raise SystemExit(f"{failed[0]} failed")
    return {name: Cost(statistics.mean(sample[name].seconds for sample in samples),
                       max(sample[name].mebibytes for sample in samples), 0)
            for name in samples[0]}


def race(binary: Binary, seeds: range,
         commands: Callable[[int], Mapping[str, Command]]) -> dict[str, Cost]:
    return mean_costs([side_by_side(commands(seed), runs=9, budget=1.5) for seed in seeds])


def row(binary: Binary, work: str, goal: str, own: Cost, rivals: Mapping[str, Cost]) -> list[str]:
    name, best = min(rivals.items(), key=lambda rival: rival[1].seconds)
    others = "; ".join(f"{other} {cost}" for other, cost in rivals.items() if other != name)
    wanted = GOALS[goal][binary.is_large]
    return [binary.name, work, str(own), f"{name} {best}", f"{best.seconds / own.seconds:.1f}x",
            f"{wanted}x" if wanted else "", f"{own.mebibytes / best.mebibytes:.2f}", others]


def index_rows(binary: Binary, seeds: range) -> Iterator[list[str]]:
    convert: Command = ["llvm-gsymutil-19", "--quiet", "--convert", binary.debug,
                        "--out-file", WORK / f"{binary.name}.gsym"]
    samples = []
    for _ in seeds:
        shutil.rmtree(CACHE, ignore_errors=True)
        samples.append({"inquest": measure_once([INQUEST, "index", binary.debug]),
                        "llvm-gsymutil": measure_once(convert)})
    costs = mean_costs(samples)
    yield row(binary, "making the index", "index", costs.pop("inquest"), costs)


def few_rows(binary: Binary, seeds: range, skipped: Sequence[str]) -> Iterator[list[str]]:
    gsym = WORK / f"{binary.name}.gsym"
    subprocess.run([INQUEST, "index", binary.debug], check=True, stdout=subprocess.DEVNULL)

    def commands(seed: int) -> dict[str, Command]:
        sample = binary.sample(FEW, seed)
        converted = {"llvm-gsymutil": fed(["llvm-gsymutil-19", gsym], sample, "--address=")}
        return {"cold": ours(binary, sample, "--no-cache"), "cached": ours(binary, sample),
                **(converted if gsym.exists() else {}), **peers(binary, sample, skipped)}

    costs = race(binary, seeds, commands)
    cold, cached = costs.pop("cold"), costs.pop("cached")
    converted = costs.pop("llvm-gsymutil", None)
    yield row(binary, f"{FEW}, no cache", "few", cold, costs)
    yield row(binary, f"{FEW}, indexed", "cached", cached, costs)
    if converted:
        yield row(binary, f"{FEW}, indexed", "gsym", cached, {"llvm-gsymutil": converted})


def many_rows(binary: Binary, seeds: range, skipped: Sequence[str]) -> Iterator[list[str]]:
    def commands(seed: int) -> dict[str, Command]:
        sample = binary.sample(MANY, seed)
        return {"inquest": ours(binary, sample, "--no-cache"),
                **peers(binary, sample, [*skipped, "eu-addr2line"])}  # which takes minutes

    costs = race(binary, seeds, commands)
    yield row(binary, f"{MANY:,}, no cache", "many", costs.pop("inquest"), costs)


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
    pairs = zip(stacks(COMPAT / "llvm-symbolizer", binary), stacks("llvm-symbolizer-19", binary),
                strict=True)
    kinds = collections.Counter(difference(mine, theirs) for mine, theirs in pairs)
    same = 1 - (kinds["depth"] + kinds["position"]) / MANY
    return [binary.name, f"{same:.3%}",
            *(kinds[kind] for kind in ("depth", "position", "inlined name", "symbol"))]


def main() -> None:
    parts = ["index", "few", "many", "agreement"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=WORK / "corpus")
    parser.add_argument("--binaries", nargs="+", choices=BINARIES, default=BINARIES)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--samples", type=int, default=3)
    options = parser.parse_args()
    subprocess.run([ROOT / "bench/corpus.sh", options.corpus, *options.binaries], check=True)
    WORK.mkdir(exist_ok=True)
    os.environ.update(XDG_CACHE_HOME=str(CACHE), DEBUGINFOD_URLS="", INQUEST_NO_CACHE="")
    binaries = [Binary(name, options.corpus.absolute()) for name in options.binaries]
    seeds = range(1, options.samples + 1)

    rows: list[list[str]] = []
    for binary in binaries:
        rows += index_rows(binary, seeds) if "index" in options.parts else []
        rows += few_rows(binary, seeds, options.skip) if "few" in options.parts else []
        rows += many_rows(binary, seeds, options.skip) if "many" in options.parts else []
    if rows:
        print_table(["binary", "addresses", "inquest", "fastest peer", "speed", "goal", "memory",
                     "other peers"], rows)
    if "agreement" in options.parts:
        print_table(["binary", "same path, line, column and depth as llvm-symbolizer",
                     "other depth", "other position", "other inlined name", "other outer name"],
                    [agreement_row(binary) for binary in binaries])


if __name__ == "__main__":
    main()
