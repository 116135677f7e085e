"""A kill by a real kernel's out-of-memory killer, within a cgroup's limit."""

import json

from findings import args_of, ids
from guest import Guest
from harness import INQUEST, build, run

# The limit is on the group above the process's own, as that of a slice or a pod is.
CONFINED = """cd /sys/fs/cgroup && echo +memory >cgroup.subtree_control && mkdir -p pod/job &&
echo 48M >pod/memory.max && cd /tmp && inquest run --json -o report.json -- \\
sh -c 'echo $$ >/sys/fs/cgroup/pod/job/cgroup.procs; exec grow sessions'"""


def test_a_kill_gives_the_cgroups_limit_and_what_filled_it(guest_disk, tmp_path):
    run("strip", "-o", tmp_path / "inquest", INQUEST)
    program = build("memory/grow.cc", "-O1", "-static", compiler="g++", output=tmp_path / "grow")
    with Guest(guest_disk(), tmp_path) as machine:
        machine.put("/usr/bin", tmp_path / "inquest", program)
        machine.run(CONFINED, status=137)
        [process] = json.loads(machine.run("cat /tmp/report.json"))["processes"]
    crash = process["crash"]
    assert "killed-for-memory" in ids(crash)
    assert args_of(crash, "memory-resident")[0]["limit"]["args"] == {"amount": 48, "unit": "MiB"}
    assert args_of(crash, "heap-blocks")[0]["type"] == "Session"
