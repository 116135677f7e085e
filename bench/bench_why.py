"""What `inquest why` costs beside one bare run of a program that computes and allocates for 5 s."""

import json
import resource
import subprocess
import sys
import time

from measure import INQUEST, WORK, Command, compile_workload, print_table

SECONDS = 5
TRIAL_ROUNDS = 4_000_000


def cost(command: Command) -> tuple[float, float]:
    """In seconds: on the clock, and of processor time."""
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    wall, processor = time.monotonic(), used()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - wall, used() - processor


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    program, answer = compile_workload("late_crash"), WORK / "why.json"
    rounds = str(int(TRIAL_ROUNDS * SECONDS / cost([program, str(TRIAL_ROUNDS), "0"])[1]))
    bare, _ = cost([program, rounds, "0"])
    rows = []
    for percent in sys.argv[1:] or ["0", "50", "99"]:
        seconds, _ = cost([INQUEST, "why", "--json", "-o", answer, "--", program, rounds, percent])
        report = json.loads(answer.read_text())
        origin = report["processes"][0]["crash"]["origin"]
        assert origin["function"] == "owner_of" and not origin["uncertain"], origin["findings"]
        rows.append([f"{percent}% into the run", f"{bare:.1f} s", f"{seconds:.1f} s",
                     f"{seconds / bare:.1f}", report["runs"], origin["replays"]])
    print_table(["the NULL is made", "bare", "inquest why", "ratio", "runs", "replays"], rows)


if __name__ == "__main__":
    main()
