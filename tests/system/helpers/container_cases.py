"""What must hold inside containers, with the stand-in engine and with Podman alike.

A subclass gives the fixture `engine`, which has the images glibc, fixed and musl.
"""

import json
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, functions, inquest, run_report
from images import without_addresses
from live import wait_until


def is_running(marker):
    """Whether some process runs `sleep MARKER`."""
    def words(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""
    return any(words(path) == f"sleep\0{marker}\0".encode()
               for path in Path("/proc").glob("[0-9]*/cmdline"))


def unique_seconds():
    return f"900.{time.monotonic_ns()}"


class Cases:
    @pytest.mark.parametrize("image", ["glibc", "musl"])
    def test_the_report_is_the_same_as_outside(self, engine, image):
        inside = run_report(*engine.run(image, "app"), status=139)
        outside = run_report(engine.roots / image / "bin/app", status=-11)
        [process] = inside["processes"]
        assert functions(process)[:2] == ["shape_area", "main"]
        assert process["crash"]["summary"] == "read of 4 bytes at 0x4: `shape` is NULL"
        last = process["crash"]["findings"][-1]
        assert (last["id"], last["args"]) == ("ran-in-container", {"image": image})
        assert inside["machine"]["os"] == f"Test {image}"
        assert process["advice"].pop()["id"] == "source-not-found"  # it is not under this folder
        del outside["processes"][0]["crash"]["source"], outside["processes"][0]["excerpts"]
        assert without_addresses(process) == without_addresses(outside["processes"][0])

    def test_source_lines_come_from_the_project(self, engine):
        result = inquest("run", *engine.run("musl", "app"), cwd=PROGRAMS, status=139)
        assert "return shape->height;" in result.stderr and "--source-dir" not in result.stderr
        result = inquest("run", "--source-dir", PROGRAMS, *engine.run("musl", "app"), status=139)
        assert "return shape->height;" in result.stderr and "--source-dir DIR" not in result.stderr

    def test_the_guard_works_on_glibc_and_says_that_it_cannot_on_musl(self, engine):
        report = run_report(*engine.run("glibc", "overflow"), options=["--guard"], status=139)
        [process] = report["processes"]
        assert (process["crash"]["kind"], functions(process)[0]) == ("heap-overflow", "main")
        result = inquest("run", "--guard", *engine.run("musl", "overflow"))
        assert "musl" in result.stderr

    def test_crashes_inside_and_outside_are_in_order_of_time(self, engine):
        hidden = shlex.join(engine.run("musl", "sh", "-c", "app; true"))
        report = run_report("sh", "-c", f"sh -c 'kill -BUS $$'; {hidden}; sh -c 'kill -FPE $$'; :",
                            status=0)
        assert [(each["crash"]["signal"], each["started_by"]) for each in report["processes"]] == [
            ("SIGBUS", "sh"), ("SIGSEGV", "sh"), ("SIGFPE", "sh")]

    def test_a_crash_is_written_while_the_container_runs_on_and_only_once(self, engine):
        line = engine.run("musl", "sh", "-c", "app; read word; app; true", options=["-i"])
        report = Path("report")
        with subprocess.Popen([INQUEST, "run", "--report-dir", "crashes", "--json", "-o", report,
                               *line], stdin=subprocess.PIPE) as server:
            wait_until(lambda: report.exists() and "shape_area" in report.read_text())
            [kept] = Path("crashes").iterdir()
            assert "ran-in-container" in kept.read_text()
        assert server.returncode == 0 and len(list(Path("crashes").iterdir())) == 2
        assert len(json.loads(report.read_text())["processes"]) == 2

    def test_streams_and_statuses_are_the_commands_own(self, engine):
        line = engine.run("musl", "sh", "-c", "cat; echo b >&2; exit 7", options=["-i"])
        result = inquest("run", *line, input="a\n", status=7)
        assert (result.stdout, result.stderr) == ("a\n", "b\n")
        result = inquest("run", *engine.run("musl", "absent"), status=127)
        assert "cannot run absent in the container" in result.stderr

    def test_it_stands_in_as_process_1(self, engine):
        script = """
            kill -USR1 1; kill -USR2 $$
            orphan=$(sh -c 'sleep 0.01 & echo $!')
            while [ -e /proc/$orphan ]; do sleep 0.01; done
            trap 'exit 9' TERM; kill 1; while :; do sleep 0.01; done"""
        assert run_report(*engine.run("musl", "sh", "-c", script), status=9)["processes"] == []

    def test_a_time_out_shows_what_hangs_inside_and_ends_it(self, engine):
        marker = unique_seconds()
        line = shlex.join(engine.run("musl", "sleep", marker))
        for seconds in ("1", "4", "30"):  # a busy machine may not start it in time
            report = run_report("sh", "-c", f"{line}; :", options=["--timeout", seconds],
                                status=124)
            if report["processes"][0]["command"][0] == "sleep":
                break
        [process] = report["processes"]
        assert process["command"] == ["sleep", marker] and process["crash"]["kind"] == "hang"
        assert not is_running(marker)
        wait_until(lambda: engine.containers() == [])

    @pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
    def test_a_cancelled_try_ends_its_container_and_no_other(self, engine, ending):
        markers = [unique_seconds(), unique_seconds()]
        jobs = [subprocess.Popen([INQUEST, "repeat", *engine.run("musl", "sleep", marker)],
                                 stdout=subprocess.DEVNULL) for marker in markers]
        try:
            wait_until(lambda: all(is_running(marker) for marker in markers))
            jobs[0].send_signal(ending)
            wait_until(lambda: not is_running(markers[0]))
            assert is_running(markers[1])
        finally:
            for job in jobs:
                job.terminate()
                job.wait()
        wait_until(lambda: not is_running(markers[1]) and engine.containers() == [])

    def test_repeat_counts_crashes_and_keeps_a_core(self, engine):
        line = engine.run("glibc", "sh", "-c", "[ $((INQUEST_TRY % 2)) = 0 ] || app; true")
        result = inquest("repeat", "-n", "4", "-j", "2", "--json", "--keep-cores", *line, status=1)
        answer = json.loads(result.stdout)
        assert (answer["runs"], answer["crashes"]) == (4, 2)
        [core] = Path("inquest-cores").iterdir()
        shown = inquest("core", "--sysroot", engine.roots / "glibc", core).stdout
        assert "shape_area" in shown

    def test_compare_names_the_library_that_differs(self, engine):
        sides = [shlex.join(engine.run(image, "app")) for image in ("glibc", "fixed")]
        answer = json.loads(inquest("compare", "--json", "-j", "2", *sides).stdout)
        assert answer["sides"][1]["verdict"] == "better"
        files = [each for each in answer["differences"] if each["kind"] in ("library", "program")]
        assert [each["name"] for each in files] == ["libshape.so.1"]
        assert "libshape version 1.1.0" in json.dumps(files)

    def test_reduce_runs_the_container_on_its_copy(self, engine):
        Path("project").mkdir()
        Path("project/steps.sh").write_text("echo one\napp\n")
        line = engine.run("musl", "sh", "/.inquest/src/steps.sh",
                          options=["-v", f"{Path.cwd()}/project:/.inquest/src"])
        inquest("reduce", "project", "-o", "small", "--max-runs", "30", "--unconfined", "--",
                *line)
        assert Path("small/steps.sh").read_text().split() == ["app"]
