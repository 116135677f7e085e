"""usage: keep.py TARGET INPUT NAME

Keeps an input for CI to replay. Run it before the fault is mended: it first drops the parts that
the failure does not need."""

import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import parts

HERE = Path(__file__).resolve().parent
REPLAY = HERE.parents[1] / "build-fuzz/tests/fuzz/inquest-replay"
PATIENCE = 20  # seconds


def failure(target, some):
    """Where it fails, or None."""
    with tempfile.NamedTemporaryFile() as trial:
        Path(trial.name).write_bytes(parts.join(some))
        result = subprocess.run([REPLAY, target, trial.name], capture_output=True, errors="replace",
                                env={"ASAN_OPTIONS": "symbolize=0", "UBSAN_OPTIONS": "symbolize=0"})
    return next((line for line in result.stderr.splitlines() if line.startswith("SUMMARY")), None)


def minimised(target, kept):
    wanted, deadline = failure(target, kept), time.monotonic() + PATIENCE
    step = len(kept) // 2 if wanted else 0
    while step:
        for start in reversed(range(0, len(kept), step)):
            fewer = kept[:start] + kept[start + step:]
            if time.monotonic() < deadline and failure(target, fewer) == wanted:
                kept = fewer
        step //= 2
    return kept


def main(target, path, name):
    kept = HERE / "kept" / target / f"{name}.gz"
    kept.parent.mkdir(parents=True, exist_ok=True)
    whole = parts.join(minimised(target, parts.split(Path(path).read_bytes())))
    kept.write_bytes(gzip.compress(whole, mtime=0))
    print(f"{kept.relative_to(HERE.parents[1])}: {kept.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
