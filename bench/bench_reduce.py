"""How many runs `inquest reduce` needs, and how small it gets, beside C-Vise.

    bench_reduce.py [--seeds N] [--only inquest|cvise] [--cvise-runs N] [WORKLOAD]...

Every execution of the command counts. Each result is checked apart from the reducer: it must
print the mark of the right crash. The Python and JavaScript trees are the same for every seed, so
they are reduced once; C-Vise 2.7 cannot take them, as it takes no file in a subfolder.

The second table is of real compilers' crashes on real code, in CPU seconds of the reducer and all
that it runs. A result is valid if it has no error that the input lacks. C-Vise takes minutes on
each, so its rows are recorded figures unless --only=cvise asks for a run. rust-semver needs
rustc 1.95 on the PATH.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from measure import INQUEST, ROOT, WORK, print_table

PROGRAMS = ROOT / "tests/programs/fakecc"
DRIVERS = ROOT / "bench/workloads/reduce"
FAKECC = WORK / "fakecc"
ERROR = r"^\S+:[0-9]+: error: |^error\[|^error: (expected|unexpected|missing|cannot)"


@dataclass
class Workload:
    make: Callable[[Path, int], None]
    command: Sequence[str]
    mark: str  # what the right crash prints
    goal_bytes: int
    goal_runs: int
    options: Sequence[str] = ("--anonymize",)
    rates: Mapping[str, str] = field(default_factory=dict)
    has_seeds: bool = True
    kept: Sequence[str] = ()  # files that neither tool may change
    tries: int = 1  # how often C-Vise's test repeats a clean pass
    # Of a real crash.
    checker: Sequence[str] = ()  # a command that reads the whole result, if the crash does not
    errors: int = 0  # that the input has
    recorded: tuple[int, int, int] | None = None  # C-Vise's bytes, runs and CPU seconds


@dataclass
class Trial:
    before: int
    sizes: list[tuple[int, int]]  # (runs, bytes) at each gain
    runs: int
    is_right: bool
    own_seconds: float = 0
    is_valid: bool = False
    cpu: list[tuple[float, int]] = field(default_factory=list)  # (CPU seconds, bytes) as it went

    def seconds_to(self, size: int) -> float:
        return next((seconds for seconds, left in self.cpu if left <= size), float("inf"))

    def runs_to(self, size: int) -> float:
        return next((runs for runs, left in self.sizes if left < size), float("inf"))

    def size_after(self, runs: int) -> int:
        return [self.before, *(left for used, left in self.sizes if used <= runs)][-1]


def generated(kind: str, files: int = 60) -> Callable[[Path, int], None]:
    def make(folder: Path, seed: int) -> None:
        subprocess.run([sys.executable, PROGRAMS / "gen.py", kind, folder, f"--seed={seed}",
                        f"--files={files}"], check=True)
    return make


def make_python(folder: Path, _: int) -> None:
    shutil.copytree("/usr/lib/python3.11/email", folder / "postal",
                    ignore=shutil.ignore_patterns("__pycache__"))
    for path in folder.rglob("*.py"):
        path.write_text(re.sub(r"\bemail\b", "postal", path.read_text()))
    shutil.copy(DRIVERS / "main.py", folder)


def make_javascript(folder: Path, _: int) -> None:
    shutil.copytree("/usr/share/nodejs/semver", folder / "semver")
    for package in ("lru-cache", "yallist"):
        shutil.copytree(f"/usr/share/nodejs/{package}", folder / "node_modules" / package)
    shutil.copy(DRIVERS / "main.js", folder)


def preprocessed(command: str, output: str) -> Callable[[Path, int], None]:
    def make(folder: Path, _: int) -> None:
        folder.mkdir()
        subprocess.run([*command.split(), "-E", "-o", folder / output], cwd=DRIVERS, check=True)
    return make


def make_semver(folder: Path, _: int) -> None:
    shutil.copytree(next(Path("/usr/share/cargo/registry").glob("semver-1*")), folder,
                    ignore=shutil.ignore_patterns(".cargo*"))
    path, place = folder / "src/eval.rs", "pub(crate) fn matches_comparator"
    path.write_text(path.read_text().replace(place, (DRIVERS / "semver.rs").read_text() + place))


GO_FILES = "compile doc op_string parse perl_groups prog regexp simplify".split()


def make_go(folder: Path, _: int) -> None:
    folder.mkdir()
    for name in GO_FILES:
        shutil.copy(f"/usr/share/go-1.19/src/regexp/syntax/{name}.go", folder)
    shutil.copy(DRIVERS / "table.go", folder)


def real(make: Callable[[Path, int], None], command: str, mark: str, goal: tuple[int, int],
         recorded: tuple[int, int, int], checker: str = "", errors: int = 0) -> Workload:
    return Workload(make, command.split(), mark, *goal, has_seeds=False, checker=checker.split(),
                    errors=errors, recorded=recorded)


def stand_in(goal_runs: int, files: int = 60, tries: int = 1, **rates: str) -> Workload:
    return Workload(generated("fakecc", files), [str(FAKECC), "main.cr"], "emit_spill_slot", 1000,
                    goal_runs, rates=rates, tries=tries)


def matching(make: Callable[[Path, int], None], command: str, mark: str, goal_bytes: int,
             goal_runs: int, has_seeds: bool = True, kept: Sequence[str] = ()) -> Workload:
    return Workload(make, command.split(), mark, goal_bytes, goal_runs,
                    ["--anonymize", "--match", mark], has_seeds=has_seeds, kept=kept)


WORKLOADS = {
    "always": stand_in(80),
    "35%": stand_in(300, tries=10, FAKECC_P="0.35"),
    "10%": stand_in(1200, tries=30, FAKECC_P="0.1"),
    "falling": stand_in(1200, tries=30, FAKECC_P="0.35", FAKECC_P_SMALL="0.05"),
    "30-files": stand_in(80, files=30),
    "300-files": stand_in(80, files=300),
    "crystal": matching(
        generated("crystal"),
        "crystal build --prelude=empty --threads 1 --cross-compile -o out main.cr",
        "BUG: trying to downcast", 150, 100),
    "clang": Workload(
        generated("clang"),
        "clang++-14 -std=c++20 -fno-crash-diagnostics -w -c main.cc -o main.o".split(),
        "EmitAndRegisterVariableArrayDimensions", 400, 800, options=()),
    "python": matching(make_python, "/usr/bin/python3 -BS main.py",
                       "^IndexError in get_obs_local_part", 10000, 1000, has_seeds=False,
                       kept=["main.py"]),
    "javascript": matching(make_javascript, "node --no-global-search-paths main.js",
                           "^TypeError: Invalid comparator: latest", 2000, 1000, has_seeds=False),
    "clang-sort-ii": real(
        preprocessed("clang++-19 -std=c++20 rank.cc", "bug.ii"),
        "clang++-19 -std=c++20 -w -fno-crash-diagnostics -c bug.ii -o bug.o",
        "^status 139", (5000, 1500), (57427, 2293, 300)),  # its stack overflows in silence
    "gcc-ii": real(
        preprocessed("g++ -std=c++20 ledger.cc", "bug.ii"),
        "g++ -std=c++20 -w -fsyntax-only bug.ii",
        "internal compiler error: Segmentation fault", (300, 1000), (171290, 2821, 300),
        checker="clang++-19 -std=c++20 -w -fsyntax-only bug.ii"),
    "rust-semver": real(
        make_semver, "rustc --edition 2021 --crate-type lib --emit metadata -Awarnings "
        '--cfg feature="std" src/lib.rs', "panicked at .*closure.rs:328", (300, 1000),
        (490, 1197, 60), errors=1),
    "gcc-record": real(
        preprocessed("gcc record.c", "bug.i"), "gcc -w -S bug.i -o bug.s",
        "in force_constant_size", (300, 1000), (103, 1439, 60),
        checker="gcc -w -fsyntax-only bug.i"),
    "clang-tracer": real(
        preprocessed("clang++-14 -std=c++17 tracer.cc", "bug.ii"),
        "clang++-14 -std=c++17 -w -fno-crash-diagnostics -fomit-frame-pointer -S bug.ii -o bug.s",
        "register rbp is allocatable", (5000, 1500), (828036, 134, 60)),
    "go-syntax": real(
        make_go, f"go tool compile -p syntax -o x.o {'.go '.join(GO_FILES)}.go table.go",
        "internal compiler error: bad type", (300, 1000), (65593, 1285, 60)),
}


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def environment(scratch: Path, more: Mapping[str, str]) -> dict[str, str]:
    return {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", "NODE_PATH": "",
            "CRYSTAL_CACHE_DIR": str(scratch / "cache"), "TMPDIR": str(scratch), **more}


def output_of(command: Sequence[str], folder: Path, scratch: Path) -> str:
    copy = shutil.copytree(folder, scratch / "check", dirs_exist_ok=True)
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True, errors="replace",
                            env=environment(scratch, {"FAKECC_TRACE": "1"}))
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    return f"{result.stdout}{result.stderr}\nstatus {status}\n"


def check(workload: Workload, trial: Trial, folder: Path, scratch: Path) -> Trial:
    output = output_of(workload.command, folder, scratch)
    trial.is_right = re.search(workload.mark, output, re.MULTILINE) is not None
    if workload.checker:
        output += output_of(workload.checker, folder, scratch)
    trial.is_valid = len(re.findall(ERROR, output, re.MULTILINE)) <= workload.errors
    return trial


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, living or waited for."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(
        cpu_seconds(int(child)) for child in children)


def draws(workload: Workload, seed: int, scratch: Path) -> dict[str, str]:
    return {**workload.rates, "FAKECC_SEED": str(seed), "FAKECC_COUNTER": str(scratch / "counter")}


def run_inquest(workload: Workload, seed: int, scratch: Path) -> Trial:
    out = scratch / "out"
    # The static build spares each crash the reading of the C library's debug info.
    command = [f"{word}-static" if word == str(FAKECC) else word for word in workload.command]
    cpu = []
    with open(scratch / "summary", "w") as answer, subprocess.Popen(
            [str(INQUEST), "reduce", "--json", str(scratch / "in"), "-o", str(out), "-j1",
             *workload.options, *(f"--keep={name}" for name in workload.kept),
             f"--writable={scratch}", "--", *command], stdout=answer, stderr=subprocess.DEVNULL,
            env=environment(scratch, draws(workload, seed, scratch))) as job:
        while workload.recorded and job.poll() is None:
            with contextlib.suppress(OSError):  # the result is being replaced
                if size := size_of(out):
                    cpu.append((cpu_seconds(job.pid), size))
            time.sleep(0.2)
    summary = json.loads((scratch / "summary").read_text())
    with open(scratch / "out.inquest/journal") as journal:
        records = [json.loads(line) for line in journal]
    counter = scratch / "counter"
    if size_of(out) != summary["bytes_after"] or (
            counter.exists() and counter.stat().st_size != summary["runs"]):
        sys.exit("the summary's counts are wrong")
    in_command = sum(record["seconds"] for record in records if record.get("type") == "run")
    sizes = [(one["runs"], one["bytes"]) for one in records if one.get("type") == "best"]
    return check(workload, Trial(summary["bytes_before"], sizes, summary["runs"], False,
                                 summary["seconds"] - in_command, cpu=cpu), out, scratch)


def cvise_test(workload: Workload, scratch: Path) -> Path:
    """Retries a clean pass, as a user with a flaky crash must, and counts every run."""
    script = scratch / "test.sh"
    script.write_text(f"""#!/bin/sh
ulimit -c 0
{"".join(f"cp {scratch}/in/{name} .; " for name in workload.kept)}
for try in $(seq {workload.tries}); do
    printf r >>{scratch}/runs
    output=$(FAKECC_TRACE=1 timeout 10 {shlex.join(workload.command)} 2>&1)
    status=$?
    [ $(printf %s "$output" | grep -cE '{ERROR}') -le {workload.errors} ] || exit 1
    printf '%s\\nstatus %s' "$output" $status | grep -qE {shlex.quote(workload.mark)} && exit 0
    [ $status -eq 0 ] || exit 1
done
exit 1
""")
    script.chmod(0o755)
    return script


def run_cvise(workload: Workload, seed: int, scratch: Path, max_runs: int,
              max_seconds: float) -> Trial:
    folder, counter = scratch / "in", scratch / "runs"
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())

    def size() -> int:
        return sum((folder / name).stat().st_size for name in files)

    counter.touch()
    trial = Trial(size(), [], 0, False)
    editable = [name for name in files if name not in workload.kept]
    language = [] if files in (["main.cc"], ["bug.i"], ["bug.ii"]) else ["--not-c"]
    with subprocess.Popen(["cvise", "-n", "1", "--tidy", "--skip-interestingness-test-check",
                           *language, str(cvise_test(workload, scratch)), *editable], cwd=folder,
                          env=environment(scratch, draws(workload, seed, scratch)),
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True) as cvise:
        try:
            while cvise.poll() is None and (cpu_seconds(cvise.pid) < max_seconds
                                            if workload.recorded else trial.runs < max_runs):
                time.sleep(0.2)
                trial.cpu.append((cpu_seconds(cvise.pid), size()))
                trial.runs = counter.stat().st_size
                trial.sizes.append((trial.runs, size()))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(cvise.pid, signal.SIGKILL)
    if trial.runs == 0:
        sys.exit("C-Vise did not start")
    for i in reversed(range(len(trial.sizes) - 1)):  # a file may be seen half written
        trial.sizes[i] = trial.sizes[i][0], max(trial.sizes[i][1], trial.sizes[i + 1][1])
    return check(workload, trial, folder, scratch)


def run_trials(workload: Workload, seeds: int,
               reducer: Callable[[Workload, int, Path], Trial]) -> list[Trial]:
    trials = []
    for seed in range(1, (seeds if workload.has_seeds else 1) + 1):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            workload.make(Path(scratch, "in"), seed)
            trials.append(trial := reducer(workload, seed, Path(scratch)))
        print(f"seed {seed}: the goal's size after {trial.runs_to(workload.goal_bytes)} runs, "
              f"{trial.size_after(trial.runs)} bytes after {trial.runs}, right crash: "
              f"{trial.is_right}", file=sys.stderr, flush=True)
    return trials


def describe(name: str, tool: str, trials: Sequence[Trial]) -> list[str]:
    workload = WORKLOADS[name]

    def median(measure: Callable[[Trial], float]) -> str:
        value = statistics.median(map(measure, trials))
        return "not reached" if value == float("inf") else f"{value:,.0f}"

    row = [name, tool, median(lambda trial: trial.before),
           f"{workload.goal_bytes:,} in {workload.goal_runs:,}",
           median(lambda trial: trial.runs_to(workload.goal_bytes)),
           median(lambda trial: trial.size_after(workload.goal_runs)),
           median(lambda trial: trial.runs), median(lambda trial: trial.size_after(trial.runs)),
           f"{sum(trial.is_right for trial in trials)} of {len(trials)}",
           median(lambda trial: 1e3 * trial.own_seconds / trial.runs) if tool == "inquest" else ""]
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row


def describe_real(name: str, tool: str, trial: Trial) -> list[str]:
    workload = WORKLOADS[name]
    assert workload.recorded
    row = [name, tool, f"{trial.before:,}", f"{workload.goal_bytes:,} in {workload.goal_runs:,}",
           f"{trial.runs_to(workload.goal_bytes):,.0f}".replace("inf", "not reached"),
           f"{trial.size_after(trial.runs):,}", f"{trial.runs:,}", f"{max(trial.cpu)[0]:.0f}",
           f"{trial.seconds_to(workload.recorded[0]):.1f}".replace("inf", "not reached"),
           "yes" if trial.is_right and trial.is_valid else "NO"]
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(
        WORKLOADS).replace("%", "%%"))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", choices=("inquest", "cvise"))
    parser.add_argument("--cvise-seeds", type=int, default=1)
    parser.add_argument("--cvise-runs", type=int, default=1500, help="when to stop C-Vise")
    parser.add_argument("--cvise-seconds", type=float, default=60,
                        help="likewise on a real crash, in CPU time")
    args = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    for suffix, linking in ("", "-rdynamic"), ("-static", "-static"):
        subprocess.run(["gcc", "-O0", "-g", linking, PROGRAMS / "fakecc.c", "-lm", "-o",
                        f"{FAKECC}{suffix}"], check=True)
    rows, real_rows = [], []

    def cvise(workload: Workload, seed: int, scratch: Path) -> Trial:
        return run_cvise(workload, seed, scratch, args.cvise_runs, args.cvise_seconds)

    for name in args.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        if workload.recorded and args.only == "cvise":
            real_rows.append(describe_real(name, "C-Vise", run_trials(workload, 1, cvise)[0]))
        elif workload.recorded:
            real_rows += [describe_real(name, "inquest", run_trials(workload, 1, run_inquest)[0]),
                          [name, "C-Vise, recorded", "", "", "",
                           *(f"{figure:,}" for figure in workload.recorded), "", ""]]
        if workload.recorded:
            continue
        if args.only != "cvise":
            rows.append(describe(name, "inquest", run_trials(workload, args.seeds, run_inquest)))
        if args.only != "inquest" and workload.has_seeds and not name.endswith("-files"):
            rows.append(describe(name, "C-Vise", run_trials(workload, args.cvise_seeds, cvise)))
    print_table(["workload", "tool", "bytes", "goal: bytes in runs", "runs to goal's bytes",
                 "bytes at goal's runs", "runs in all", "bytes at the end", "right crash",
                 "own ms a run"], rows)
    print_table(["real crash", "tool", "bytes", "goal: bytes in runs", "runs to goal's bytes",
                 "bytes at the end", "runs in all", "CPU s", "CPU s to C-Vise's bytes",
                 "right and valid"], real_rows)


if __name__ == "__main__":
    main()
