"""Real programs that use many threads and are taken to be correct, on small inputs."""

import os
import random
import shutil
import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "programs/provoke"


def prepare(folder: Path) -> dict[str, list[str]]:
    """Makes the inputs, and returns the commands to run in that folder."""
    numbers = random.Random(1)
    (folder / "lines").write_text("".join(f"{numbers.randrange(99)}\n" for _ in range(140000)))
    for name in ("pool.py", "pool.go"):
        shutil.copy(SOURCES / name, folder)
    for number in range(12):
        (folder / f"note{number}").write_text(f"needle {number}\n" * 50)
    (folder / "text").write_text((folder / "lines").read_text()[:40000])
    environment = os.environ | {"GOCACHE": f"/tmp/inquest-go-cache-{os.getuid()}"}
    subprocess.run("go build -o pool pool.go && git init -q . && git add note*", shell=True,
                   cwd=folder, check=True, env=environment)
    return {
        "xz -T": ["xz", "-T4", "-0", "--block-size=5000", "-c", "text"],
        "sort --parallel": ["sort", "--parallel=4", "-s", "-k1.1,1.1", "-o", "sorted", "lines"],
        "git grep": ["git", "grep", "--threads=4", "-c", "needle"],
        "Python": ["/usr/bin/python3", "-S", "pool.py"],
        "Go": ["./pool"],
    }
