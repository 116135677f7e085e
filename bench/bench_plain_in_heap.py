"""What the look into the heap costs a plain crash's report, in a small heap and in a huge one."""

import os

from bench_core import cell, dump_core
from measure import INQUEST, compile_workload, print_table, side_by_side

VALUES = {"NULL": "0", "a wild pointer": "0x123456789a00"}


def main() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    program = compile_workload("plain_in_heap")
    rows: list[list[object]] = []
    for count in (100, 3_000_000):
        row: list[object] = [f"{count:,}"]
        for value in VALUES.values():
            core = dump_core("plain_in_heap", program, str(count), value)
            row.append(cell(side_by_side({"": [INQUEST, "core", "--no-cache", core]})[""]))
            core.unlink()
        rows.append(row)
    print_table(["blocks", *VALUES], rows)


if __name__ == "__main__":
    main()
