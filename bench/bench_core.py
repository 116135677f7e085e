"""`inquest core` beside its peers: every thread, with lines, inlined calls and arguments.

The JVM and its debug info are a download of 300 MB. With INQUEST_BEFORE set to another build's
command, that is measured too."""

import json
import resource
import subprocess
from pathlib import Path

import looks
from measure import INQUEST, ROOT, WORK, Command, Cost, compile_workload, print_table, side_by_side
from peers import elfutils

STACK_FOR_100_000_FRAMES = 3200 << 10
CORPUS = WORK / "corpus"
DRGN = """
import drgn, sys
program = drgn.Program()
program.set_core_dump(sys.argv[1])
try:
    program.load_debug_info(sys.argv[2:], default=True)
except drgn.MissingDebugInfoError:
    pass
for thread in program.threads():
    print(thread.stack_trace())
"""


def dump_core(name: str, program: Path, *arguments: str, stack: int = 8 << 20) -> Path:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))

    folder = WORK / "cores" / name
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    subprocess.run([program, *arguments], cwd=folder, preexec_fn=set_limits,
                   stdout=subprocess.DEVNULL)
    for core in folder.glob("core*"):
        return core
    raise SystemExit(f"{program.name} left no core; kernel.core_pattern must be 'core'")


def inquest(core: Path) -> Command:
    return [INQUEST, "core", "--all-threads", "--no-cache", core]


def count_frames(core: Path) -> int:
    """How many frames Inquest walked, so that a short answer cannot pass for a fast one."""
    report = json.loads(subprocess.check_output([*inquest(core), "--json"]))
    return sum(len(thread["frames"])
               + sum(cycle["length"] * (cycle["count"] - 1) for cycle in thread["cycles"])
               for thread in report["processes"][0]["threads"])


def cell(cost: Cost) -> str:
    return str(cost) if cost.status == 0 else f"{cost} (status {cost.status})"


def compare(work: str, program: Path, core: Path, debug_file: Path | None = None) -> list[str]:
    folder = debug_file.parents[2] if debug_file else Path("/usr/lib/debug")
    folders = f"{folder}:/usr/lib/debug"
    peers: dict[str, Command] = {
        "gdb": ["gdb", "-nx", "-batch", "-iex", f"set debug-file-directory {folders}",
                "-ex", "thread apply all bt", program, core],
        "eu-stack": [elfutils("stack"), "-s", "-i", "-n", "0", f"--debuginfo-path={folders}",
                     "-e", program, "--core", core],
    }
    frames = count_frames(core)
    if frames < 100_000:  # drgn ends a stack at 1,024 frames
        peers["drgn"] = ["/usr/bin/python3", "-c", DRGN, core, *filter(None, [debug_file])]
    extra: Command = ["--debug-dir", folder] if debug_file else []
    costs = looks.measure(
        lambda inquest, *options: [inquest, "core", "--all-threads", *extra, *options, core], peers)
    return looks.row(f"{work}, {frames:,} frames", costs)


def compare_jvm() -> list[str]:
    subprocess.run([ROOT / "bench/corpus.sh", CORPUS, "jvm"], check=True)
    home = (CORPUS / "jvm").resolve().parents[2]
    (home / "lib/jvm.cfg").unlink()  # a link into /etc
    (home / "lib/jvm.cfg").write_text("-server KNOWN\n")
    core = dump_core("jvm", home / "bin/java", "-Xmx32m", "-XX:+UnlockDiagnosticVMOptions",
                     "-XX:AbortVMOnException=java.lang.ClassNotFoundException", "NoSuchClass")
    row = compare("a JVM", home / "bin/java", core, (CORPUS / "jvm.debug").resolve())
    core.unlink()
    return row


def growth(work: str, smaller: Path, larger: Path) -> list[object]:
    before, after = side_by_side({"smaller": inquest(smaller), "larger": inquest(larger)}).values()
    return [work, f"{count_frames(larger):,}", cell(before), cell(after),
            f"{after.seconds / before.seconds:.2f}"]


def main() -> None:
    looks.use_own_cache()
    small, deep, heap = (compile_workload(name) for name in ("small", "deep", "bigheap"))
    threads = compile_workload("threads", "-pthread")
    cores = {
        "small": dump_core("small", small),
        "threads": dump_core("threads", threads, "1000"),
        "deep": dump_core("deep", deep, stack=STACK_FOR_100_000_FRAMES),
        "deeper": dump_core("deeper", deep, stack=10 * STACK_FOR_100_000_FRAMES),
        "heap": dump_core("heap", heap, "4096"),
        "no heap": dump_core("no-heap", heap, "0"),
    }
    print_table(["core", *looks.HEADER], [
        compare("small", small, cores["small"]),
        compare("1,000 threads", threads, cores["threads"]),
        compare("stack overflow", deep, cores["deep"]),
        compare("4 GiB heap", heap, cores["heap"]),
        compare_jvm(),
    ])
    print_table(["Inquest alone", "frames", "before", "after", "times the time"], [
        growth("ten times the depth", cores["deep"], cores["deeper"]),
        growth("from the small core to the 4 GiB heap", cores["small"], cores["heap"]),
        growth("one program, from no heap to 4 GiB", cores["no heap"], cores["heap"]),
    ])
    for core in cores.values():
        core.unlink()


if __name__ == "__main__":
    main()
