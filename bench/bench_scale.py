"""Whether ten times the job costs more than ten times the processor time or the memory."""

import contextlib
import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import measure
from measure import INQUEST, Command

RUNS = 3
Jobs = Iterator[tuple[str, Command]]


def crash(*command: str | Path) -> Path:
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
    subprocess.run(command)
    return next(Path.cwd().glob("core*")).rename(Path("dump").absolute())


def threads(count: int) -> Jobs:
    program = measure.compile_workload("threads", "-pthread")
    yield "`core --json`", ["core", "--json", crash(program, str(count), "30")]
    yield "`run`", ["run", "--", "sh", "-c", f"{program} {count} 30; true"]
    with subprocess.Popen([program, str(count), "30", "live"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as live:
        assert live.stdout and live.stdout.readline() == b"ready\n"
        yield "`attach`", ["attach", str(live.pid)]


def libraries(count: int) -> Jobs:
    """A crash whose stack passes through every one of them."""
    Path("part.c").write_text("int AFTER(void); int SELF(void) { return AFTER() + 1; }")
    subprocess.run(["gcc", "-g", "-c", "-fPIC", "part.c"], check=True)
    Path("main.c").write_text(f"int part_0000(void); int main(void) {{ return part_0000(); }}\n"
                              f"int part_{count:04}(void) {{ return *(volatile int *)8; }}")
    for n in range(count):
        subprocess.run(["objcopy", f"--redefine-sym=SELF=part_{n:04}",
                        f"--redefine-sym=AFTER=part_{n + 1:04}", "part.o", "one.o"], check=True)
        subprocess.run(["ld", "-shared", "--build-id", "--eh-frame-hdr", "one.o", "-o",
                        f"lib{n}.so"], check=True)
    subprocess.run(["gcc", "-g", "main.c", "-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN",
                    *(f"-l{n}" for n in range(count)), "-o", "main"], check=True)
    yield "`core --json`", ["core", "--json", crash("./main")]
    yield "`check`", ["check", "main"]


def frames(count: int) -> Jobs:
    program = measure.compile_workload("tangle", "-pthread")
    for name, run in (("one recursion", count), ("recursions of 20", 20), ("no pattern", 1)):
        yield f"`core --full`, {name}", ["core", "--full", crash(program, str(count), str(run))]


def log_megabytes(count: int) -> Jobs:
    program = measure.compile_workload("tangle", "-pthread")
    [process] = json.loads(report_on(crash(program, "30")))["processes"]
    trace = "".join(f"{program}(+{frame['offset']})[{frame['address']}]\n"
                    for frame in process["threads"][0]["frames"][:30])
    line = "2026-03-02T09:14:08.120Z INFO [worker 3] GET /orders/1842 answered 200 in 12 ms\n"
    for name, text in (("a trace in each 100 kB", line * 1250 + trace), ("one line", "x" * 1000)):
        megabyte = (text * (10**6 // len(text) + 1))[:10**6]
        with open("log", "w") as log:
            log.writelines([megabyte] * count)
        yield f"`symbolize`, {name}", ["symbolize", "--no-cache", "log"]


def report_on(core: Path) -> str:
    return subprocess.check_output([INQUEST, "core", "--json", core], text=True)


def reports(count: int) -> Jobs:
    """Each bug comes about ten times."""
    report = report_on(crash(measure.compile_workload("tangle", "-pthread"), "30"))
    seeded = random.Random(1)
    Path("reports").mkdir()
    for n in range(count):
        Path(f"reports/{n}.json").write_text(
            report.replace('"north"', f'"north{seeded.randrange(count // 10)}"'))
    yield "`show`", ["show", *(f"reports/{n}.json" for n in range(count))]


def costs(make_jobs: Callable[[int], Jobs], size: int) -> Iterator[tuple[str, measure.Cost]]:
    with tempfile.TemporaryDirectory(dir=measure.WORK) as folder, contextlib.chdir(folder):
        for name, words in make_jobs(size):
            runs = [measure.measure_once([INQUEST, *words], Path.cwd()) for _ in range(RUNS)]
            assert all(run.status == 0 for run in runs), f"{name} failed"
            yield name, min(runs, key=lambda run: run.cpu_seconds)


def main() -> None:
    measure.WORK.mkdir(exist_ok=True)
    rows = []
    for make_jobs, size in ((threads, 1000), (libraries, 100), (frames, 100_000),
                            (log_megabytes, 100), (reports, 1000)):
        if sys.argv[1:] and make_jobs.__name__ not in sys.argv[1:]:
            continue
        usual, large = dict(costs(make_jobs, size)), dict(costs(make_jobs, size * 10))
        rows += [[f"{size:,} {make_jobs.__name__.replace('_', ' ')}", name,
                  *(f"{cost.cpu_seconds * 1e3:,.0f} ms / {cost.mebibytes:.0f} MiB"
                    for cost in (usual[name], large[name])),
                  f"{large[name].cpu_seconds / usual[name].cpu_seconds:.1f}",
                  f"{large[name].mebibytes / usual[name].mebibytes:.1f}"] for name in usual]
    measure.print_table(["usual size", "command", "usual", "ten times", "time grows",
                         "memory grows"], rows)


main()
