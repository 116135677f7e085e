"""repeat, compare and reduce on Debian's real Slurm, with two nodes on loopback."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import harness
import transcripts
from live import wait_until
from repeating import counts, numbers_in
from slurm_runs import GATED, finish, journaled_tries, open_gates, repeat, repeat_line, shell, start


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return harness.build("trial/scripted.c", "-static",
                         output=tmp_path_factory.mktemp("slurm") / "scripted")


def said():
    return Path("said").read_text()


def run_and_kill_a_node(cluster, words, status):
    """The command must hold its tries on n2 while the file `hold` exists."""
    Path("hold").touch()
    process = start(*words)
    wait_until(Path("held").exists)
    cluster.do("kill-node", "n2")
    Path("hold").unlink()
    try:
        answer = json.loads(finish(process, status))
    finally:
        cluster.do("start-node", "n2")
    assert "on n2 was lost with its node" in said()
    return answer


def holding(command, after):
    here = Path.cwd()
    return (f"while test $SLURMD_NODENAME = n2 -a $INQUEST_TRY -ge {after} -a -e {here}/hold; "
            f"do touch {here}/held; sleep .1; done; {command}")


def test_repeat_counts_right_when_a_node_dies(cluster, scripted):
    words = repeat_line("--json", "-n", 24, "-j", 6,
                        *shell(holding(f"exec {scripted} pnpfapnpnfpp", after=6)))
    answer = run_and_kill_a_node(cluster, words, 1)
    assert counts(answer) == [24, 12, 4, 0, 8]
    assert [group["count"] for group in answer["groups"]] == [6, 2]
    assert sum(node["count"] for group in answer["groups"] for node in group["nodes"]) == 8
    assert harness.functions(answer["groups"][0]["report"]["processes"][0])[0] == "emit_code"


def test_compare_decides_when_a_node_dies(cluster, scripted):
    sides = [holding(f"exec {scripted} {letter}", after=4) for letter in "np"]
    answer = run_and_kill_a_node(cluster, ["compare", "--slurm", "-j6", "--json", *sides], 0)
    first, second = answer["sides"]
    assert second["verdict"] == "better"
    assert (first["crashes"], second["passes"]) == (first["runs"], second["runs"])


def test_reduce_finishes_when_a_node_dies(cluster, scripted):
    Path("in").mkdir()
    Path("in/a.txt").write_text("one\ntwo\nbug\nthree\n")
    Path("in/b.txt").write_text("four\n")
    script = holding(f"grep -q bug a.txt && exec {scripted} n", after=2)
    words = ["reduce", "in", "-o", "out", "--slurm", "-j6", "--json", "--writable=.",
             *shell(script)]
    answer = run_and_kill_a_node(cluster, words, 0)
    assert [path.read_text().strip() for path in Path("out").iterdir()] == ["bug"]
    assert answer["final_crashes"] == answer["final_runs"] > 0
    assert answer["node"] in ("n1", "n2")


def test_a_crash_that_only_one_node_has(cluster, scripted):
    script = f"test $SLURMD_NODENAME = n1 || exec {scripted} n"
    answer, _ = repeat("-n", 12, "-j", 8, *shell(script), status=1)
    assert answer["only_crashing_node"] == "n2"


@pytest.mark.parametrize("trap", [":", "trap 'exit 0' TERM", "trap 'kill -ABRT $$' TERM"])
def test_a_cancelled_job_is_neither_a_pass_nor_a_crash(cluster, trap):
    process = start(*repeat_line("--json", "-n", 4, *shell(f"{trap}; {GATED}; exit 3")))
    wait_until(lambda: len(numbers_in("pids")) == 4)
    harness.run("scancel", *cluster.jobs())
    wait_until(lambda: len(numbers_in("pids")) == 8)
    open_gates(*range(4))
    assert counts(json.loads(finish(process, 125))) == [4, 0, 4, 0, 0]
    assert said().count("was cancelled") == 4


def test_a_requeued_job_counts_once(cluster):
    process = start(*repeat_line("--json", "-n", 1, *shell(GATED)))
    wait_until(lambda: numbers_in("pids"))
    [job] = cluster.jobs()
    harness.run("scontrol", "update", f"JobId={job}", "Requeue=1")
    harness.run("scontrol", "requeue", job)
    wait_until(lambda: len(numbers_in("pids")) == 2)
    open_gates(0)
    assert counts(json.loads(finish(process, 0))) == [1, 1, 0, 0, 0]
    assert "was requeued" in said()


def test_a_restart_of_the_controller_is_ridden_out(cluster):
    process = start(*repeat_line("--json", "-n", 4, "-j", 2, *shell(GATED)))
    wait_until(lambda: len(numbers_in("pids")) == 2)
    cluster.do("stop-controller")
    open_gates(*range(4))
    wait_until(lambda: "Unable to contact" in said())
    cluster.do("start-controller")
    assert counts(json.loads(finish(process, 0))) == [4, 4, 0, 0, 0]
    assert sorted(numbers_in("runs")) == [0, 1, 2, 3]


def test_ctrl_c_spares_other_jobs(cluster):
    other = harness.run("sbatch", "--parsable", "--wrap", "sleep 999").stdout.strip()
    process = start(*repeat_line("-n", 9, *shell(GATED)))
    wait_until(lambda: len(numbers_in("pids")) == 7 and "jobs wait for" in said())
    process.send_signal(signal.SIGINT)
    finish(process, -signal.SIGINT)
    assert cluster.jobs() == [other]
    harness.run("scancel", other)


def test_resuming_after_a_kill(cluster):
    process = start(*repeat_line("-n", 4, *shell(GATED)))
    wait_until(lambda: len(numbers_in("pids")) == 4)
    process.kill()
    finish(process, -signal.SIGKILL)
    open_gates(0, 1)
    wait_until(lambda: len(cluster.jobs()) == 2)
    process = start(*repeat_line("--json", "--resume", *shell(GATED)))
    wait_until(lambda: journaled_tries() == 2)
    open_gates(2, 3)
    assert counts(json.loads(finish(process, 0))) == [4, 4, 0, 0, 0]
    assert sorted(numbers_in("runs")) == [0, 1, 2, 3]


def test_a_kill_leaves_no_job_behind(cluster):
    process = start(*repeat_line("-n", 6, "--slurm=--quiet --exclusive", *shell(GATED)))
    wait_until(lambda: numbers_in("pids") and len(cluster.jobs()) == 6)
    process.kill()
    finish(process, -signal.SIGKILL)
    wait_until(lambda: not cluster.jobs())


def test_trouble_with_the_setup_is_named(cluster):
    def refusal(*options, program=harness.INQUEST, **more):
        return harness.run(program, "repeat", "--slurm", "-n2", *options, "true", status=125,
                           **more).stderr

    unshared = cluster.folder / "unshared"
    (unshared / "work").mkdir()
    assert f"cannot see {unshared}/work;" in refusal(cwd=unshared / "work")
    assert f"cannot see {unshared}/journal.slurm," in refusal("--journal", unshared / "journal")
    assert f"cannot see {unshared}/inquest;" in refusal(
        program=shutil.copy(harness.INQUEST, unshared))
    assert "sbatch refused the job: invalid partition specified: x" in refusal("--slurm=-p x")
    assert "unrecognized option '--bogus'" in refusal("--slurm=--bogus")
    assert "wait for their partition, which is down" in refusal("--slurm=-p closed", "--max-time=5")


@pytest.mark.parametrize("page", transcripts.pages_that_need("slurm"))
def test_the_manual(cluster, page):
    transcripts.assert_true(page, "slurm")
