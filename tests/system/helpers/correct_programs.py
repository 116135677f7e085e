"""Real programs that use many threads and are taken to be correct, on small inputs."""

import os
import random
import subprocess
from pathlib import Path

PYTHON = """import concurrent.futures, hashlib, zlib
work = lambda n: hashlib.sha256(zlib.compress(bytes(range(256)) * n)).digest()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    assert list(pool.map(work, range(20, 40))) == [work(n) for n in range(20, 40)]
"""

GO = """package main

import "sync"

func main() {
	jobs, sums := make(chan int), map[int]int{}
	var lock sync.Mutex
	var group sync.WaitGroup
	for w := 0; w < 4; w++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for n := range jobs {
				block := make([]byte, n*4000)
				lock.Lock()
				sums[n%2] += len(block)
				lock.Unlock()
			}
		}()
	}
	for n := 0; n < 60; n++ {
		jobs <- n
	}
	close(jobs)
	group.Wait()
	if sums[0]+sums[1] != 1770*4000 {
		panic("wrong sum")
	}
}
"""


def prepare(folder: Path) -> dict[str, list[str]]:
    """Makes the inputs, and returns the commands to run in that folder."""
    numbers = random.Random(1)
    (folder / "lines").write_text("".join(f"{numbers.randrange(99)}\n" for _ in range(140000)))
    (folder / "pool.py").write_text(PYTHON)
    (folder / "pool.go").write_text(GO)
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
