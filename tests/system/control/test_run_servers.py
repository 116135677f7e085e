"""A crash under a command that runs on: reports at once, --report-dir, and daemons."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import schemas
from harness import INQUEST, build, core_report, functions, inquest, run, run_report
from live import is_gone, read_line, read_until, started, wait_until
from sharing import SAMPLES


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    return build("servers/master.c", output=tmp_path_factory.mktemp("master") / "master")


def serve(server, letters):
    for letter in letters:
        server.stdin.write(letter.encode())
        assert read_line(server.stdout) == "served"


def kept(ending, folder="crashes"):
    return sorted(Path(folder).glob(f"*.{ending}"))


def only_process(path):
    [process] = json.loads(Path(path).read_text())["processes"]
    return process


def overview(*paths):
    answer = json.loads(inquest("show", "--json", *paths).stdout)
    assert schemas.problems(answer, "groups") == [] and not answer["other_files"]
    return {group["function"]: group["count"] for group in answer["groups"]}


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_file_has_each_crash_while_the_command_runs_and_after_a_sigkill(master, form):
    path = Path("report")
    with started(INQUEST, "run", "--format", form, "-o", path, "--", master) as server:
        serve(server, "a")
        wait_until(lambda: path.exists() and "handle" in path.read_text())
        serve(server, "b")
        wait_until(lambda: "return header" in path.read_text())
        server.kill()
        server.wait()
        serve(server, "a")
    if form == "json":
        crashes = json.loads(path.read_text())["processes"]
        assert [functions(process)[0] for process in crashes] == ["handle", "parse"]
    assert set(os.listdir()) - {".cache"} == {"report"}


def test_standard_error_has_it_while_the_command_runs_and_not_twice(master):
    with started(INQUEST, "run", "--", master) as server:
        serve(server, "a")
        read_until(server.stderr.fileno(), "return *request;")
        rest = server.communicate(b"bq")[1].decode()
    assert "return *request;" not in rest and "return header[8];" in rest
    assert "in handle at master.c" in rest and server.returncode == 0


@pytest.mark.parametrize("room", [0, 4096])
def test_a_reader_that_has_stalled_holds_up_no_worker_and_misses_nothing(master, room):
    reading, writing = os.pipe()
    os.write(writing, b"." * (fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ) - room))
    command = [INQUEST, "run", "--full", "--report-dir", "crashes", "--", master]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=writing,
                          bufsize=0) as server, open(reading, "rb") as log:
        os.close(writing)
        serve(server, "ab")
        time.sleep(1.2)
        shutil.rmtree("crashes")
        Path("crashes").touch()
        serve(server, "aa")
        early = read_until(reading, "return header[8];")
        server.stdin.close()
        assert "crashes" in early + log.read().decode(errors="replace")
        assert server.wait() == 125


def test_json_on_standard_error_stays_one_document(master):
    with started(INQUEST, "run", "--json", "--", master) as server:
        serve(server, "a")
        time.sleep(1.2)
        assert len(json.loads(server.communicate(b"q")[1])["processes"]) == 1


def test_the_folder_has_a_private_report_and_core_before_the_master_learns_of_the_crash(master):
    with started(INQUEST, "run", "--report-dir", "crashes", "--", master) as server:
        serve(server, "a")
        server.kill()
    [report], [core] = kept("json"), kept("core")
    assert report.stem == core.stem and len(os.listdir("crashes")) == 2
    assert [path.stat().st_mode & 0o777 for path in (report.parent, report, core)] == [
        0o700, 0o600, 0o600]
    assert schemas.problems(json.loads(report.read_text())) == []
    assert core_report(core)["threads"] == only_process(report)["threads"]
    assert "handle (request=0x0)" in run("gdb", "-nx", "-batch", "-ex", "bt", master, core).stdout
    inquest("run", "--report-dir", "crashes", "--", "true")
    assert kept("json") == [report]


def test_a_core_whose_files_have_gone_points_to_its_report(master):
    shutil.copy(master, "gone")
    inquest("run", "--report-dir", "crashes", "--", "./gone", input="a")
    os.unlink("gone")
    report = json.loads(inquest("core", "--json", *kept("core")).stdout)
    assert report["next_step"]["command"] == f"inquest show {str(*kept('json'))}"


def test_a_crash_loop_is_counted_and_hides_no_other_crash(master):
    inquest("run", "--report-dir", "crashes", "-o", "report", "--", master, input="a" * 104 + "b")
    inquest("run", "--report-dir", "crashes", "-o", "report", "--", master, input="aa")
    assert [len(kept(ending)) for ending in ("json", "core", "count")] == [6, 6, 1]
    assert schemas.problems(json.loads(kept("count")[0].read_text())) == []
    assert overview("crashes") == {"handle": 106, "parse": 1}
    assert overview(*Path("crashes").iterdir()) == {"handle": 106, "parse": 1}


def test_a_crash_that_comes_back_another_day_is_kept_again(master):
    inquest("run", "--report-dir", "crashes", "--", master, input="a" * 6)
    for path in Path("crashes").iterdir():
        os.utime(path, (time.time() - 90000,) * 2)
    inquest("run", "--report-dir", "crashes", "--", master, input="a")
    assert len(kept("json")) == 6 and overview("crashes") == {"handle": 7}


def test_a_full_folder_loses_the_oldest_of_the_most_frequent_and_nobody_elses_file(master):
    Path("crashes").mkdir()
    others = [Path("crashes", name) for name in ("notes.json", "mine.core")]
    rare = Path("crashes/20200101T000000Z-old-1-000000aa.json")
    frequent = [Path(f"crashes/20200102T000000Z-old-{pid}-000000bb.json") for pid in range(199)]
    for age, path in enumerate([*others, rare, *frequent]):
        path.write_text("{}")
        os.utime(path, (1000 + age,) * 2)
    large = [path.with_suffix(".core") for path in frequent[-2:]]
    for path in large:
        path.touch()
        os.truncate(path, 200 << 20)
    inquest("run", "--report-dir", "crashes", "--", master, input="a")
    assert [path for path in [*others, rare, *frequent, *large] if not path.exists()] == [
        frequent[0], large[0]]


def test_a_full_disk_loses_no_report_and_holds_up_no_process(master):
    Path("crashes").mkdir()
    script = f"""mount -t tmpfs -o size=64k none crashes
        printf a | {INQUEST} run --report-dir crashes -- {master}; echo "status $?"
        cat /dev/zero >crashes/filler
        printf b | {INQUEST} run --report-dir crashes -- {master}; echo "status $?"
        rm crashes/filler; cp -r crashes left"""
    result = run("unshare", "-rm", "sh", "-c", script)
    assert result.stdout == "served\nstatus 0\nserved\nstatus 125\n"
    assert "return header[8];" in result.stderr
    [report] = Path("left").iterdir()
    assert functions(only_process(report))[0] == "handle"


def test_a_redacted_folder_has_no_core_and_no_name(master):
    shutil.copy(master, "ZqSecret")
    inquest("run", "--redact=names", "--report-dir", "crashes", "--", "./ZqSecret", input="a")
    [report] = Path("crashes").iterdir()
    assert "ZqSecret" not in report.name + report.read_text()


def test_the_core_is_of_the_fault_even_if_the_handler_runs_another_program(master):
    inquest("run", "--save-core", "small", "--", master, input="xb")
    process = core_report("small")
    assert functions(process)[0] == "handle" and process["crash"]["kind"] == "null-dereference"


def test_workers_whose_handlers_run_other_programs_at_once_each_keep_their_own_core():
    inquest("run", "--report-dir", "crashes", "--", build("servers/restarting.c", "-pthread"))
    cores = [core_report(core, "--print", "worker") for core in kept("core")]
    assert sorted(core["printed"][0]["value"] for core in cores) == ["0", "1", "2", "3"]
    assert [core["pid"] for core in cores] == [only_process(path)["pid"] for path in kept("json")]


def test_a_place_that_cannot_be_written_is_refused_before_the_command_runs():
    Path("file").write_text("mine")
    for option in (["--report-dir", "file"], ["--save-core", "file"], ["--save-core", "no/core"]):
        inquest("run", *option, "--", "touch", "ran", status=125)
    assert os.listdir() == ["file"]


def daemon_pid():
    log = Path("daemon.log")
    return int(wait_until(lambda: log.exists() and log.read_text()).split()[0])


def test_a_daemon_that_is_let_go_is_mentioned(master):
    os.mkfifo("requests")
    # The shell stays until the daemon has its own session.
    script = f"{master} requests; until [ -s daemon.log ]; do sleep 0.01; done"
    try:
        [advice] = run_report("sh", "-c", script, status=0)["advice"]
        assert advice["id"] == "daemon-let-go" and str(daemon_pid()) in advice["problem"]
    finally:
        os.kill(daemon_pid(), signal.SIGKILL)


@pytest.mark.parametrize("ending, status", [("q", 0), ("!", -signal.SIGSEGV),
                                            (None, -signal.SIGTERM)])
def test_a_daemon_that_is_followed_is_reported_and_gets_our_signals(master, ending, status):
    os.mkfifo("requests")
    with started(INQUEST, "run", "--follow-daemons", "--report-dir", "crashes", "--", master,
                 "requests") as server:
        pid = daemon_pid()
        try:
            Path("requests").write_text("b")
            wait_until(lambda: "served" in Path("daemon.log").read_text())
            assert functions(only_process(*kept("json")))[0] == "parse"
            if ending:
                Path("requests").write_text(ending)
            else:
                server.terminate()
            assert server.wait() == status
            wait_until(lambda: is_gone(pid))
        finally:
            if not is_gone(pid):
                os.kill(pid, signal.SIGKILL)


def test_the_sample_of_a_count():
    Path("crashes").mkdir()
    stem = "crashes/20270102T030405Z-vault-7-0badcafe"
    shutil.copy(SAMPLES / "report-v1.json", f"{stem}.json")
    before = json.loads(inquest("show", "--json", "crashes").stdout)["crashes"]
    shutil.copy(SAMPLES / "repeats-v1.count", f"{stem}.count")
    answer = json.loads(inquest("show", "--json", "crashes").stdout)
    assert answer["crashes"] == before + 195
    assert answer["groups"][0]["last_seen"] == "2027-01-15T08:00:00Z"
