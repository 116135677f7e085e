"""`--print` beside gdb's `print`, and what the size of a container costs."""

import os
import subprocess

from bench_core import dump_core
from measure import INQUEST, ROOT, WORK, Command, print_table, side_by_side

CONTAINERS = ["order.vector", "order.list", "order.map", "order.table"]


def main() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    WORK.mkdir(exist_ok=True)
    program = WORK / "orders"
    subprocess.run(["g++", "-O2", "-g", ROOT / "bench/workloads/orders.cc", "-o", program],
                   check=True)
    few, many = (dump_core(f"orders-{count}", program, count) for count in ("10", "10000000"))

    def ours(core: object, *expressions: str) -> Command:
        return [INQUEST, "core", "--no-cache", *(f"--print={each}" for each in expressions),
                str(core)]

    def gdb(core: object, *expressions: str) -> Command:
        return ["gdb", "-nx", "-batch", "-iex", "set auto-load safe-path /",
                *(f"-ex=print {each}" for each in expressions), program, str(core)]

    rows = []
    for work, core, expressions, proof in (
            ("a member", few, ["order.note"], '"alice "'),
            ("four containers of 10", few, CONTAINERS, "8, 9"),
            ("four containers of 10,000,000", many, CONTAINERS, "198, 199")):
        commands = {"inquest": ours(core, *expressions), "gdb": gdb(core, *expressions)}
        for command in commands.values():  # so that a short answer cannot pass for a fast one
            assert proof in subprocess.run(command, capture_output=True, text=True).stdout
        costs = side_by_side(commands, budget=3)
        rows.append([work, *costs.values(),
                     f"{costs['gdb'].seconds / costs['inquest'].seconds:.0f}"])
    print_table(["--print of", "Inquest", "gdb", "times as fast"], rows)

    pairs = {"the report": (), "with --print of all four": CONTAINERS}
    rows = []
    for work, asked in pairs.items():
        small, large = side_by_side({"few": ours(few, *asked), "many": ours(many, *asked)},
                                    runs=41).values()
        rows.append([work, small, large, f"{large.seconds / small.seconds:.2f}"])
    print_table(["Inquest alone", "10 elements", "10,000,000", "times the time"], rows)
    few.unlink()
    many.unlink()


if __name__ == "__main__":
    main()
