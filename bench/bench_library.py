"""libinquest beside libunwind, glibc and libbacktrace, in code without frame pointers."""

import statistics
import subprocess
from pathlib import Path

import measure

BUILD = measure.INQUEST.parent
LINK = ("-fomit-frame-pointer", f"-I{measure.ROOT / 'include'}", f"-L{BUILD}", "-linquest",
        f"-Wl,-rpath,{BUILD}")


def workload(name: str, *flags: str) -> Path:
    (measure.WORK / "library").mkdir(parents=True, exist_ok=True)
    return measure.compile_workload(f"library/{name}", *LINK, *flags)


def figures(program: Path, *ways: str, runs: int = 9) -> dict[str, list[float]]:
    """For each way to run the program, the medians of the numbers that it prints."""
    rows: dict[str, list[list[float]]] = {way: [] for way in ways}
    for _ in range(runs):
        for way in ways:
            output = subprocess.run([program, way], capture_output=True, text=True, check=True)
            rows[way].append([float(word) for word in output.stdout.split()])
    return {way: [statistics.median(column) for column in zip(*rows[way])] for way in ways}


def capture() -> None:
    program = workload("capture", "-lunwind")
    results = figures(program, "inquest", "libunwind", "glibc")
    measure.print_table(["warm capture", "ns a frame", "frames", "times ours"], [
        [way, f"{each:.1f}", int(frames), f"{each / results['inquest'][0]:.1f}"]
        for way, (each, frames) in results.items()])


def first_trace() -> None:
    program = workload("first_trace", "-lbacktrace")
    results = figures(program, "inquest", "libbacktrace")
    measure.print_table(["first named trace", "ms", "frames with a line", "peak MiB"], [
        [way, f"{time:.1f}", int(lines), f"{measure.measure_once([program, way]).mebibytes:.1f}"]
        for way, (time, lines) in results.items()])
    install = figures(program, "install")["install"][0]
    measure.print_table(["call", "ms"], [["inquest_install", f"{install:.3f}"]])


def registry() -> None:
    program = workload("registry", f"-I{measure.ROOT / 'src'}", "-fPIC")
    results = figures(program, "10000", "100000", "1000000", runs=3)
    measure.print_table(
        ["functions", "bytes each beyond the name", "ns to register", "ns to look up",
         "nodes visited"],
        [[f"{int(count):,}", *(f"{figure:.0f}" for figure in row)]
         for count, row in results.items()])


if __name__ == "__main__":
    capture()
    first_trace()
    registry()
