"""`--slurm`, against a stand-in for Slurm's commands that causes whatever a test plans.

tests/extended/test_slurm_cluster.py runs the real one."""

import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest

import harness
from live import is_gone, wait_until
from repeating import counts, numbers_in
from sharing import SAMPLES
from slurm_runs import GATED, finish, journaled_tries, open_gates, repeat, repeat_line, shell, start

SPOOL = Path("journal.slurm")


class StandIn:
    def __init__(self, folder):
        self.folder = folder

    def plan(self, *fates):
        (self.folder / "plan").write_text("".join(f"{fate}\n" for fate in fates))

    def calls(self, tool):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line.split()[1:] for line in lines if line.startswith(tool)]

    def cancelled(self):
        return sorted(int(path.stem) for path in self.folder.glob("*.cancelled"))

    def set(self, name):
        (self.folder / name).touch()


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    folder.mkdir()
    for tool in ("sbatch", "squeue", "scancel"):
        (folder / tool).symlink_to(harness.PROGRAMS / "slurm/stand-in")
    monkeypatch.setenv("PATH", f"{folder}:{harness.DEBIAN_PATH}")
    monkeypatch.setenv("STAND_IN", str(folder))
    monkeypatch.setenv("INQUEST_SLURM_POLL", "0.1")
    stand_in = StandIn(folder)
    stand_in.plan()
    stand_in.set("calls")
    yield stand_in
    stand_in.set("closed")


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return harness.build("trial/scripted.c", "-static",
                         output=tmp_path_factory.mktemp("slurm") / "scripted")


def refusal(*arguments, **options):
    return harness.inquest(*repeat_line(*arguments), status=125, **options).stderr


def test_crashes_are_counted_with_their_nodes(slurm, scripted):
    answer, _ = repeat("-n", 8, "--slurm=-p 'a b' --mem\\ 1G", scripted, "npnfapnn", status=1)
    assert counts(answer) == [8, 2, 1, 0, 5]
    assert answer["interval_method"] == "exact"
    null, aborted = answer["groups"]
    assert sorted((each["node"], each["count"]) for each in null["nodes"]) == [("n1", 3), ("n2", 1)]
    assert (aborted["node"], aborted["nodes"]) == ("n1", [{"node": "n1", "count": 1}])
    assert harness.functions(null["report"]["processes"][0])[:2] == ["emit_code", "main"]
    assert sorted(tuple(each.values()) for each in answer["nodes"]) == [("n1", 4, 4), ("n2", 3, 1)]
    assert "only_crashing_node" not in answer
    assert "--slurm=-p 'a b' '--mem 1G'" in shlex.split(answer["next"]["reduce"])
    assert [call[:5] for call in slurm.calls("sbatch")] == [["-p", "a", "b", "--mem", "1G"]] * 8
    assert not slurm.calls("scancel") and not SPOOL.exists()


def test_a_node_that_has_every_crash_is_pointed_out(slurm, scripted):
    text = harness.inquest(*repeat_line("-n", 6, scripted, "np"), status=1).stdout
    assert "every crash was on n1: 3 of 3 tries there, and 0 of 3 on 1 other node\n" in text
    assert "\n  on n1 (3)\n" in text
    assert repeat("--resume", scripted, "np")[0]["only_crashing_node"] == "n1"


def test_a_job_carries_every_setting_and_any_bytes(slurm, scripted):
    odd = "it's \"$HOME\"\r\n`x` \udcff"
    script = 'test -t 1 && cat made && printf %s "$1" >word && ls "$XDG_CACHE_HOME" && umask'
    answer, _ = repeat("-n", 1, "--prepare", "echo BUG 1 >made", "--terminal", "--fresh-cache",
                       "--match", "BUG [0-9]", *shell(script), "sh", odd, status=1)
    assert Path("word").read_bytes() == os.fsencode(odd)
    assert answer["groups"][0]["output"].split() == harness.run(
        "sh", "-c", "echo BUG 1; umask").stdout.split()
    answer, _ = repeat("-n", 1, "--full", "--keep-cores", scripted, "n", status=1)
    assert Path(answer["groups"][0]["core"]).exists()
    assert "registers" in answer["groups"][0]["report"]["processes"][0]["threads"][0]
    assert counts(repeat("-n", 1, "--timeout", 0.1, scripted, "h")[0]) == [1, 0, 0, 1, 0]


def test_a_job_carries_the_guard(slurm):
    Path("late.c").write_text("#include <stdlib.h>\n"
                              "int main() { char *p = malloc(8); free(p); return *p; }")
    program = harness.build(Path("late.c").absolute(), "-w")
    [group] = repeat("-n", 1, "--guard", program, status=1)[0]["groups"]
    assert group["report"]["processes"][0]["crash"]["kind"] == "use-after-free"


@pytest.mark.parametrize("fate, story", [
    ("never NODE_FAIL", "job 1 on n1 was lost with its node"),
    ("never PREEMPTED", "job 1 on n1 was pre-empted"),
    ("never CANCELLED", "job 1 on n1 was cancelled"),
    ("never TIMEOUT", "job 1 on n1 reached Slurm's time limit"),
    ("never REQUEUE_HOLD", "job 1 on n1 was requeued"),
    ("never COMPLETED", "job 1 on n1 ended and left no result"),
    ("never", "job 1 ended and left no result"),
    ("result {", "job 1 on n1 left a damaged result"),
    ('result {"version": 1, "tag": 7, "node": "n", "result": "passed"}', "left a damaged result"),
    ('result {"version": 2, "tag": 0, "node": "n", "result": "passed"}', "left a damaged result"),
])
def test_a_lost_job_is_tried_again_and_is_no_pass(slurm, fate, story):
    slurm.plan(fate)
    answer, said = repeat("-n", 1, *shell("exit 3"))
    assert counts(answer) == [1, 0, 1, 0, 0]
    assert f"{story}; try 0 will run again" in said
    assert len(slurm.calls("sbatch")) == 2


@pytest.mark.parametrize("state, first_run", [
    ("OUT_OF_MEMORY", "kill -KILL $$"),
    ("CANCELLED", "kill -TERM $$"),
    # Slurm's SIGCONT comes first, and the command answers the SIGTERM by exiting with 0.
    ("PREEMPTED", 'until test -s slurm/1.pid; do :; done; kill -CONT "$(cat slurm/1.pid)"; exit'),
])
def test_what_slurm_does_to_the_command_does_not_count(slurm, state, first_run):
    slurm.plan(f"end {state}")
    answer, _ = repeat("-n", 1, *shell(f"test -e ran && exit 3; touch ran; {first_run}"))
    assert counts(answer) == [1, 0, 1, 0, 0]


def test_a_kill_counts_if_slurm_had_no_part_in_it(slurm):
    assert counts(repeat("-n", 1, *shell("kill -KILL $$"))[0]) == [1, 0, 0, 0, 1]


def test_a_requeued_job_counts_once(slurm):
    slurm.plan("twice")
    answer, said = repeat("-n", 1, *shell(
        "echo 1 >>runs; test -e slurm/started && exit; touch slurm/started; exec sleep 999"))
    assert counts(answer) == [1, 1, 0, 0, 0]
    assert "job 1 on n1 was requeued" in said and numbers_in("runs") == [1, 1]


def test_a_try_that_is_always_cut_off_is_an_error(slurm):
    slurm.plan(*["never OUT_OF_MEMORY"] * 9)
    assert ("gave up on try 0 after 3 jobs: job 3 on n1 ran out of memory; ask for more with "
            "--slurm=--mem=SIZE") in refusal("-n", 1, "true")


def test_a_result_that_shows_late_is_awaited(slurm):
    slurm.plan("late 4")
    assert counts(repeat("-n", 1, "true")[0]) == [1, 1, 0, 0, 0]
    assert len(slurm.calls("sbatch")) == 1


def test_limits_and_a_silent_controller_are_ridden_out(slurm):
    slurm.plan("run", *["refuse QOSMaxSubmitJobPerUserLimit"] * 2, "ghost",
               "refuse Unable to contact slurm controller", "never NODE_FAIL")
    slurm.set("down")
    process = start(*repeat_line("--json", "-n", 2, "true"))
    wait_until(lambda: slurm.calls("squeue"))
    (slurm.folder / "down").unlink()
    assert counts(json.loads(finish(process, 0))) == [2, 2, 0, 0, 0]
    assert "QOSMaxSubmitJobPerUserLimit; further tries wait for room" in Path("said").read_text()
    assert slurm.cancelled() == [4]


def test_a_full_controller_is_waited_for(slurm):
    slurm.plan(*["asleep"] * 5)
    answer, said = repeat("-n", 1, "true", status=0)
    assert answer["passes"] == 1 and len(slurm.calls("sbatch")) == 6
    assert "job queue full" in said and "wait for room" in said


def test_a_job_whose_id_is_not_printed_is_submitted_once(slurm):
    slurm.plan("mute", "mute")
    answer, _ = repeat("-n", 2, "--slurm=--quiet", *shell("echo $INQUEST_TRY >>runs"), status=0)
    assert answer["passes"] == 2 and sorted(numbers_in("runs")) == [0, 1]
    assert ["--quiet" in call for call in slurm.calls("sbatch")] == [False, False]


def test_a_controller_that_stays_down_is_an_error(slurm):
    slurm.plan("wait Priority")
    slurm.set("down")
    said = refusal("-n", 1, "true", env={"INQUEST_SLURM_POLL": "0.001"})
    assert said.endswith("squeue failed: Unable to contact slurm controller (connect failure)\n")
    assert "will end by themselves" in said and not list(SPOOL.glob("*.order"))


def test_quick_jobs_need_no_squeue(slurm, monkeypatch):
    monkeypatch.setenv("INQUEST_SLURM_POLL", "3600")
    assert repeat("-n", 6, "-j", 2, "true")[0]["passes"] == 6
    assert not slurm.calls("squeue")


def test_trouble_with_the_setup_is_named(slurm):
    here = Path.cwd()
    slurm.plan("refuse invalid partition specified: x", f"blind {here}", f"blind {here / SPOOL}",
               f"blind {harness.INQUEST}")
    for message in ["sbatch refused the job: invalid partition specified: x",
                    f"n2 cannot see {here}; run inquest in a folder that all nodes share",
                    f"n1 cannot see {here / SPOOL}, which all nodes must share",
                    f"n2 cannot see {harness.INQUEST}; run an inquest that all nodes share"]:
        assert message in refusal("-n", 1, "true")
    assert "needs sbatch, which is not on the PATH" in refusal("true", env={"PATH": "/nowhere"})
    assert "INQUEST_SLURM_POLL must be" in refusal("true", env={"INQUEST_SLURM_POLL": "soon"})
    for options in ("short", "-p 'open", "--array=1-9", "-p a --wait"):
        assert "--slurm expects options" in refusal(f"--slurm={options}", "true")
    SPOOL.mkdir()
    SPOOL.chmod(0o777)
    assert "must be a folder that only you can use" in refusal("true")
    SPOOL.chmod(0o700)
    (SPOOL / "thesis").touch()
    assert "is damaged" in refusal("true") and (SPOOL / "thesis").exists()


def test_ctrl_c_cancels_by_id_and_says_what_jobs_waited_for(slurm):
    slurm.plan("run", "run", "wait Resources")
    open_gates(0)
    process = start(*repeat_line("--json", "-n", 3, *shell(GATED)))
    wait_until(lambda: journaled_tries() == 1 and len(numbers_in("pids")) == 2 and
               "jobs wait for a free node (Resources)" in Path("said").read_text())
    assert {path.stat().st_mode & 0o077 for path in [SPOOL, *SPOOL.iterdir()]
            if "refresh" not in path.name} == {0}
    process.send_signal(signal.SIGINT)
    assert counts(json.loads(finish(process, -signal.SIGINT))) == [1, 1, 0, 0, 0]
    [[name, _, *ids]] = slurm.calls("scancel")
    assert name.startswith("--name=inquest-") and sorted(ids) == ["2", "3"]
    wait_until(lambda: all(map(is_gone, numbers_in("pids"))))
    open_gates(1, 2)
    assert counts(repeat("--resume", *shell(GATED))[0]) == [3, 3, 0, 0, 0]
    assert sorted(numbers_in("runs")) == [0, 1, 1, 2]


def kill_part_way(*words):
    process = start(*words)
    wait_until(lambda: len(numbers_in("pids")) == 3 and all(
        '"id": "0x0"' not in path.read_text() for path in Path().rglob("*.ticket")))
    process.kill()
    finish(process, -signal.SIGKILL)
    open_gates(0)
    wait_until(lambda: list(Path().rglob("0-*.result")))


def test_resuming_takes_finished_results_and_adopts_running_jobs(slurm):
    kill_part_way(*repeat_line("-n", 3, *shell(GATED)))
    process = start(*repeat_line("--json", "--resume", *shell(GATED)))
    wait_until(lambda: journaled_tries() == 1)
    open_gates(1, 2)
    assert counts(json.loads(finish(process, 0))) == [3, 3, 0, 0, 0]
    assert len(slurm.calls("sbatch")) == 3 and not slurm.cancelled()


def test_jobs_are_cancelled_after_a_kill_unless_it_is_resumed(slurm):
    slurm.plan("run", "run", "run", "wait Resources")
    kill_part_way(*repeat_line("-n", 4, *shell(GATED)))
    wait_until(lambda: slurm.cancelled() == [2, 3, 4] and all(map(is_gone, numbers_in("pids"))))
    open_gates(1, 2, 3)
    assert counts(repeat("--resume", *shell(GATED))[0]) == [4, 4, 0, 0, 0]
    assert sorted(numbers_in("runs")) == [0, 1, 1, 2, 2, 3]


def test_jobs_end_by_themselves_when_the_login_node_is_lost(slurm):
    slurm.plan("run", "wait Resources")
    process = start(*repeat_line("-n", 2, *shell(GATED)))
    wait_until(lambda: numbers_in("pids") and len(slurm.calls("sbatch")) == 2)
    process.send_signal(signal.SIGSTOP)
    [keeper] = [pid for pid in numbers_in(f"/proc/{process.pid}/task/{process.pid}/children")
                if os.getsid(pid) == pid]
    os.kill(keeper, signal.SIGKILL)
    process.kill()
    finish(process, -signal.SIGKILL)
    os.utime(SPOOL / "lease", (0, 0))
    slurm.set("release")
    wait_until(lambda: all("FAILED" in (slurm.folder / f"{job}.state").read_text()
                           for job in (1, 2)))
    assert numbers_in("runs") == [0] and is_gone(*numbers_in("pids")) and not slurm.cancelled()


def test_resuming_runs_again_what_slurm_has_forgotten(slurm, monkeypatch):
    slurm.plan("never")
    monkeypatch.setenv("INQUEST_SLURM_POLL", "3600")
    process = start(*repeat_line("-n", 1, "true"))
    wait_until(lambda: any('"0x1"' in path.read_text() for path in SPOOL.glob("*.ticket")))
    process.kill()
    finish(process, -signal.SIGKILL)
    (SPOOL / "junk.ticket").write_text("[")
    assert counts(repeat("--resume", "true")[0]) == [1, 1, 0, 0, 0]


def test_the_shared_folder_of_version_1_is_still_resumed_from(slurm):
    shutil.copytree(SAMPLES / "slurm-v1", "kept")
    Path("kept/journal.slurm").chmod(0o700)
    result = harness.inquest("repeat", "--slurm", "--journal", Path("kept/journal").absolute(),
                             "--json", "--resume", *shell("kill -SEGV $$"), cwd="/", status=1)
    [group] = json.loads(result.stdout)["groups"]
    assert (group["node"], group["report"]["processes"][0]["pid"]) == ("n1", 7916)
    assert not slurm.calls("sbatch")


def test_starting_afresh_cancels_old_jobs_but_not_one_that_took_over_an_id(slurm):
    kill_part_way(*repeat_line("-n", 3, *shell(GATED)))
    here = harness.inquest("repeat", "--journal", "journal", "-n", 1, "true")
    assert "left jobs on the cluster" in here.stderr
    (slurm.folder / "3.name").write_text("thesis\n")
    assert repeat("-n", 1, "true")[0]["runs"] == 1
    assert slurm.cancelled() == [2]
    wait_until(lambda: all(map(is_gone, numbers_in("pids"))))  # as its order has gone


def test_quick_crashes_give_no_rate_while_slow_tries_are_out(slurm, scripted):
    process = start(*repeat_line("--json", "-n", 8, scripted, "hn"))
    wait_until(lambda: journaled_tries() == 4)
    process.send_signal(signal.SIGINT)
    answer = json.loads(finish(process, -signal.SIGINT))
    assert (answer["crashes"], answer["overtaken"]) == (4, 4)
    assert "rate" not in answer and answer["interval"][0] < 0.15


def test_a_quick_crash_in_the_stead_of_a_slow_try_is_doubted(slurm, scripted):
    script = f"test -e again && exec {scripted} n; exec sleep 999"
    process = start(*repeat_line("-n", 1, *shell(script)))
    wait_until(lambda: any(path.read_text() for path in SPOOL.glob("*.pulse")))
    process.send_signal(signal.SIGINT)
    finish(process, -signal.SIGINT)
    wait_until(lambda: not (slurm.folder / "1.pid").exists())
    [pulse] = SPOOL.glob("*.pulse")
    pulse.write_text("3600")
    Path("again").touch()
    answer, _ = repeat("--resume", *shell(script))
    assert (answer["crashes"], answer["doubtful"], answer["interval"]) == (1, 1, [0, 1])


def test_a_side_whose_passes_are_slow_does_not_seem_worse(slurm, scripted):
    process = start("compare", "--slurm", "--json", "--journal", "journal", "--max-runs", "32",
                    "-j", "32", f"{scripted} ppnn", f"{scripted} hhnn")
    wait_until(lambda: journaled_tries() == 24)
    process.send_signal(signal.SIGINT)
    second = json.loads(finish(process, 0))["sides"][1]
    assert (second["verdict"], second["crashes"], second["runs"]) == ("undecided", 8, 8)
    assert "rate" not in second and second["interval"][0] < 0.25


def test_compare(slurm, scripted):
    slurm.plan("never NODE_FAIL")
    text = harness.inquest("compare", "--slurm", "-j", 4, f"{scripted} n", f"{scripted} p").stdout
    assert text.startswith("B is better than A")
    assert "\n     on n" in text


def reduce_line(script):
    Path("in").mkdir(exist_ok=True)
    Path("in/a.txt").write_text("one\nbug\n")
    return ["reduce", "in", "-o", "out", "--slurm", "--json", "--writable=.", *shell(script)]


def test_reduce_runs_a_lost_try_in_a_clean_folder_and_counts_no_queueing(slurm, scripted):
    slurm.plan("end CANCELLED", *["run"] * 3, "wait Priority")
    script = (f"test -e litter && touch {Path.cwd()}/dirty; touch litter; "
              f"mkdir {Path.cwd()}/first && kill -TERM $$; grep -q bug a.txt && exec {scripted} n")
    words = reduce_line(script)
    process = start(*words[:4], "-j1", *words[4:])
    wait_until(lambda: "jobs wait" in Path("said").read_text())
    [ticket] = Path("out.inquest").rglob("*.ticket")
    assert "candidate" in ticket.read_text()
    asked = len(slurm.calls("squeue"))
    wait_until(lambda: len(slurm.calls("squeue")) > asked + 35)  # past the shortest time-out
    slurm.set("release")
    answer = json.loads(finish(process, 0))
    assert Path("out/a.txt").read_text().strip() == "bug"
    assert answer["node"] in ("n1", "n2") and len(answer["nodes"]) == 2
    assert not Path("dirty").exists() and 5 not in slurm.cancelled()


def test_reduce_ends_a_candidate_that_hangs(slurm, scripted, monkeypatch):
    monkeypatch.setenv("INQUEST_SLURM_POLL", "2")
    script = f"grep -q bug a.txt && exec {scripted} n; mkdir {Path.cwd()}/hung && exec sleep 999"
    harness.inquest(*reduce_line(script))
    assert Path("out/a.txt").read_text().strip() == "bug" and slurm.cancelled()


def test_reduce_allows_for_slow_runs_that_ctrl_c_cut_off(slurm, scripted):
    words = reduce_line(f"test $INQUEST_TRY -lt 3 && exec {scripted} n; exec sleep 999")
    words = [*words[:4], "--keep=a.txt", "-j8", *words[4:]]
    process = start(*words)
    journal = Path("out.inquest/journal")
    wait_until(lambda: journal.exists() and journal.read_text().count('"type": "run"') == 3)
    process.send_signal(signal.SIGINT)
    answer = json.loads(finish(process, -signal.SIGINT))
    assert (answer["final_crashes"], answer["final_runs"]) == (3, 3)
    assert answer["interval"][0] < 0.2  # three of three alone give 0.23


def test_reduce_resumes_with_finished_runs_and_cancels_the_rest(slurm, scripted):
    words = reduce_line(f"cd {Path.cwd()}; {GATED}; exec {scripted} n")
    kill_part_way(*words[:4], "-j3", *words[4:])
    answer = json.loads(harness.inquest(*words[:4], "--resume", "--max-runs=1", *words[4:]).stdout)
    assert (answer["runs"], len(slurm.calls("sbatch")), slurm.cancelled()) == (1, 3, [2, 3])


def test_any_bytes_reach_a_job_as_they_are(slurm):
    odd = os.fsdecode(b"caf\xe9 '--x=\n")
    answer, _ = repeat("-n", 1, "--prepare", f"touch {shlex.quote(odd)}", "--", "test", "-e", odd)
    assert counts(answer) == [1, 1, 0, 0, 0] and Path(odd).exists()


def test_a_result_that_an_earlier_release_left_gets_todays_signature(slurm):
    arguments = ["-n", 2, *shell(GATED + "; kill -SEGV $$")]
    open_gates(0)
    process = start(*repeat_line(*arguments))
    wait_until(lambda: journaled_tries() == 1 and len(numbers_in("pids")) == 2)
    process.kill()
    process.communicate()
    open_gates(1)
    wait_until(lambda: list(SPOOL.glob("*.result")))
    [result] = SPOOL.glob("*.result")
    text = result.read_text()
    result.write_text(text.replace(json.loads(text)["signature"], "1:0123456789abcdef"))
    answer, _ = repeat("--resume", *arguments, status=1)
    assert [group["count"] for group in answer["groups"]] == [2]
    assert len(slurm.calls("sbatch")) == 2
