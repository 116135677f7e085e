"""How often a core alone tells of a use after free that crashed in the program's own code.

It takes the first seed and the number of crashes, to try others than the usual."""

import itertools
import json
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from measure import INQUEST, ROOT, WORK, print_table

BUILDS = [[compiler, *language, level] for level in ("-O0", "-O2")
          for compiler, *language in (["gcc"], ["g++", "-xc++"], ["clang"], ["clang++", "-xc++"])]
GRADES = ["right", "right, marked as unsure", "no cause", "wrong, marked as unsure", "wrong"]
FREED = {"stale-pointer", "stale-pointer-reused"}
OTHER_CAUSES = {"dead-stack-frame", "pointer-truncated", "pointer-half-overwritten",
                "unloaded-library", "pointer-past-array"}
FAULTS = {"bad-access", "null-dereference", "bad-jump"}


def grade(crash: dict[str, Any]) -> str:
    """A report that only describes the value, as text or as a link, gives no cause."""
    first = crash["findings"][0]
    if crash["kind"] == "use-after-free" and first["id"] in FREED:
        return GRADES[bool(first.get("uncertain"))]
    others = [each for each in crash["findings"] if each["id"] in OTHER_CAUSES]
    if others or crash["kind"] not in FAULTS:
        return GRADES[3 if (others or [first])[0].get("uncertain") else 4]
    return "no cause"


def examine(program: Path, seed: int, folder: Path, *mode: str) -> tuple[str, str, bool] | None:
    """The block's fate, the grade and whether the block is named; None unless its own code died."""
    ran = subprocess.run([program, str(seed), *mode], cwd=folder, capture_output=True, text=True,
                         timeout=60)
    cores = list(folder.glob("core*"))
    if not cores:
        return None
    report = subprocess.check_output([INQUEST, "core", "--json", cores[0]])
    [process] = json.loads(report)["processes"]
    cores[0].unlink()
    crash, frames = process["crash"], process["threads"][0]["frames"]
    if crash["signal"] == "SIGABRT" or any(
            "malloc" in frame.get("file", "") for frame in frames[:3]) or not ran.stdout:
        return None
    pointer, fate = ran.stdout.split()[-2:]
    return fate, grade(crash), crash["findings"][0]["args"].get("block") == pointer


def main() -> None:
    first, wanted = map(int, sys.argv[1:] or (900_000, 500))
    folder = WORK / "stale"
    folder.mkdir(parents=True, exist_ok=True)
    source = ROOT / "tests/programs/pointers/stale.c"
    programs = [folder / f"{build[0]}{build[-1]}" for build in BUILDS]
    for build, program in zip(BUILDS, programs):
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            subprocess.run([*build, "-g", "-w", "-pthread", source, "-o", program], check=True)
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))

    def collect(count: int, *mode: str) -> list[tuple[str, str, bool]]:
        return list(itertools.islice(filter(None, (
            examine(programs[seed % len(programs)], seed, folder, *mode)
            for seed in itertools.count(first))), count))

    results = collect(wanted)
    rows = []
    for title, fates in (("not reused on purpose", ["free"]), ("then allocated again", ["reused"]),
                         ("all", ["free", "reused"])):
        chosen = [result for result in results if result[0] in fates]
        counts = Counter(result[1] for result in chosen)
        rows.append([title, len(chosen), *(counts[name] for name in GRADES),
                     sum(result[2] for result in chosen)])
    print_table(["the block", "crashes", *GRADES, "with the very block"], rows)
    twins = Counter(result[1] for result in collect(wanted // 2, "innocent"))
    print_table(["crashes of other bugs", "called a use after free", "the same, marked as unsure"],
                [[twins.total(), twins[GRADES[0]], twins[GRADES[1]]]])


if __name__ == "__main__":
    main()
