"""`inquest show` on many reports, beside jq, which only counts the signatures that they carry."""

import json
import shutil
from pathlib import Path

from measure import INQUEST, ROOT, WORK, print_table, side_by_side
from other_build import GAIN_HEADER, gain

COUNT_WITH_JQ = "reduce inputs as $r ({}; .[$r.processes[0].crash.signature] += 1)"


def write_reports(count: int, bugs: int) -> tuple[Path, Path]:
    """The same reports as one file with a line for each, and as a folder."""
    records = (ROOT / "tests/samples/repeat-v1.journal").read_text().splitlines()
    report = next(json.loads(line)["report"] for line in records if '"report":' in line)
    lines, folder = WORK / "reports.jsonl", WORK / "reports"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with lines.open("w") as out:
        for number in range(count):
            report["processes"][0]["threads"][0]["frames"][0]["function"] = f"bug{number % bugs}"
            print(json.dumps(report), file=out)
            (folder / f"{number}.json").write_text(json.dumps(report))
    return lines, folder


def main() -> None:
    rows = []
    for count, bugs in ((1_000, 20), (10_000, 20), (10_000, 10_000)):
        lines, folder = write_reports(count, bugs)
        costs = side_by_side({"lines": [INQUEST, "show", lines],
                              "folder": [INQUEST, "show", folder],
                              "jq": ["jq", "-n", COUNT_WITH_JQ, lines]}, runs=3)
        rows.append([f"{count:,} ({lines.stat().st_size / 1e6:.0f} MB)", f"{bugs:,}",
                     *costs.values(), *gain(["show", lines], 3), *gain(["show", folder], 3)])
    print_table(["reports", "signatures", "one file", "a folder", "jq, one file",
                 *(f"{kind}: {title}" for kind in ("file", "folder") for title in GAIN_HEADER)],
                rows)


if __name__ == "__main__":
    main()
