"""What `inquest run` adds to a container, with Podman and an image of busybox alone."""

import subprocess
import tempfile

from measure import INQUEST, WORK, print_table, side_by_side

ISOLATION = ["--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
WORKS = {"one process": "true", "a crash": "/busybox sh -c 'kill -SEGV $$'; true"}


def main() -> None:
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as store:
        podman = ["podman", "--root", f"{store}/images", "--runroot", f"{store}/state",
                  "--runtime", "runc", "--storage-driver", "vfs", "--cgroup-manager", "cgroupfs",
                  "--events-backend", "none"]
        subprocess.run(["tar", "-C", "/bin", "-cf", f"{store}/image.tar", "busybox"], check=True)
        subprocess.run([*podman, "import", "--quiet", f"{store}/image.tar", "bench"], check=True,
                       stdout=subprocess.DEVNULL)
        rows = []
        for work, script in WORKS.items():
            line = [*podman, "run", "--rm", *ISOLATION, "bench", "/busybox", "sh", "-c", script]
            costs = side_by_side({"bare": line, "watched": [INQUEST, "run", "--", *line]}, runs=9)
            assert all(cost.status == 0 for cost in costs.values())
            rows.append([work, *(f"{cost.seconds * 1e3:.0f} ms" for cost in costs.values())])
    print_table(["in a container", "podman run", "under inquest run"], rows)


if __name__ == "__main__":
    main()
