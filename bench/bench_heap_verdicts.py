"""How often the heap walk names the right bug and block, over random bugs in random heaps."""

import json
import subprocess
from collections import Counter
from pathlib import Path

from measure import INQUEST, ROOT, WORK, print_table

SEEDS = range(40_000, 43_000)
GRADES = ["right kind and block", "right kind, no block", "no kind", "wrong, marked as unsure",
          "wrong"]


def grade(program: Path, seed: int) -> str | None:
    """None if the program survived its bug."""
    report = WORK / "verdict.json"
    kind, block = subprocess.run(
        [INQUEST, "run", "--json", "-o", report, "--timeout", "20", "--", program, str(seed)],
        capture_output=True, text=True).stdout.split()
    for process in json.loads(report.read_text())["processes"]:
        [damage, *_] = process["crash"].get("heap_damage") or [{"kind": "heap-corruption"}]
        if damage["kind"] == "heap-corruption":
            return "no kind"
        blamed = damage.get("neighbour" if kind == "heap-overflow" else "block", {}).get("address")
        if damage["kind"] != kind or blamed not in (block, None):
            return "wrong, marked as unsure" if damage.get("uncertain") else "wrong"
        return "right kind and block" if blamed else "right kind, no block"
    return None


def main() -> None:
    WORK.mkdir(exist_ok=True)
    program = WORK / "roulette"
    subprocess.run(["gcc", "-O1", "-g", ROOT / "tests/programs/heap/roulette.c", "-o", program],
                   check=True)
    counts = Counter(filter(None, (grade(program, seed) for seed in SEEDS)))
    print_table(["crashes", *GRADES],
                [[f"{count:,}" for count in (counts.total(), *(counts[name] for name in GRADES))]])


main()
