"""When the machine fails inquest, it says how; it neither crashes nor gives a wrong answer."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from gaps import gaps
from harness import (INQUEST, PATIENCE, RELEASE_INQUEST, arguments, build, frame_of, functions,
                     inquest, run, run_report)
from live import NOBODY, is_gone, read_line, started, status_of, wait_until

AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="switches between users")

# Each of these answers from the files of the `scene` fixture.
READERS = {
    "core": "core core",
    "check": "check victim",
    "symbolize": "symbolize log",
    "addr2line": "addr2line -f -e libvictim.so {address}",
    "index": "index libvictim.so",
    "profile": "profile",
    "repeat": "repeat -n 1 -- true",
    "compare": "compare --max-runs 2 true true",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    build("machine/victim.c", "-DLIBRARY", "-shared", "-fPIC", output=folder / "libvictim.so")
    build("machine/victim.c", "-L", folder, "-lvictim", "-Wl,-rpath,$ORIGIN",
          output=folder / "victim")
    build("machine/shrinker.c", "-shared", "-fPIC", output=folder / "shrinker.so")
    build("machine/restless.c", "-static", "-pthread", output=folder / "restless")
    return folder


@pytest.fixture
def scene(built):
    """Fills the current folder, and gives the arguments of a command in READERS."""
    for name in ("victim", "libvictim.so"):
        shutil.copy(built / name, name)
    run("./victim", status=-signal.SIGSEGV, cores=True)
    Path("log").write_text("./libvictim.so(depth_of+0x10)[0x7f0000001109]\n")
    address = re.search(r"(\w+) T depth_of", run("nm", "libvictim.so").stdout)[1]
    return lambda name: READERS[name].format(address=address).split()


def shell(script, *words, program=INQUEST, private_mounts=False, **options):
    """Runs a script in which "$@" is inquest with these arguments."""
    prefix = ["unshare", "--map-root-user", "--mount"] if private_mounts else []
    return run(*prefix, "sh", "-c", script, "sh", program, *words, **options)


def failure_status(name):
    return {"repeat": 125, "addr2line": 1}.get(name, 2)


# A full disk

ON_FULL_DISK = """mkdir -p full && mount -t tmpfs -o size=16k none full &&
    { cat /dev/zero >full/filler 2>/dev/null; "$@"; status=$?; ls -A full >left; exit $status; }"""


@pytest.mark.parametrize("name", sorted(set(READERS) - {"index"}))
def test_an_answer_that_cannot_be_written_is_a_failure(scene, name):
    result = shell('"$@" >/dev/full', *scene(name), status=failure_status(name))
    assert "no space left on device" in result.stderr.lower()


def test_a_full_disk_leaves_no_half_of_a_report(scene):
    result = shell(ON_FULL_DISK, "core", "core", "-o", "full/report", private_mounts=True, status=2)
    assert "cannot write full/report: no space left on device" in result.stderr
    assert Path("left").read_text() == "filler\n"


def test_a_crash_whose_report_cannot_be_saved_is_still_told(scene):
    result = shell(ON_FULL_DISK, "run", "-o", "full/report", "--", "./victim", private_mounts=True,
                   status=125)
    assert "cannot write full/report: no space left on device" in result.stderr
    assert "depth_of(node=0x0, level=7)" in result.stderr


def test_a_full_disk_leaves_no_half_of_an_index(scene):
    script = ON_FULL_DISK.replace("ls -A full", "find full -type f")
    result = shell(script, *scene("index"), private_mounts=True, status=2,
                   env={"XDG_CACHE_HOME": str(Path("full").absolute())})
    assert "no space left on device" in result.stderr
    assert Path("left").read_text() == "full/filler\n"


def test_a_core_that_cannot_be_unpacked_says_where(scene):
    run("gzip", "core")
    result = shell('ulimit -f 8; exec "$@"', "core", "core.gz", status=None)
    assert "TMPDIR names another folder" in result.stdout + result.stderr


def test_a_full_disk_stops_a_reduction_and_spares_its_input(scene):
    Path("in").mkdir()
    Path("in/text").write_text("line\n" * 100)
    result = shell(ON_FULL_DISK, "reduce", "in", "-o", "full/out", "--", "./victim",
                   private_mounts=True, status=2)
    assert "no space left on device" in result.stderr
    assert Path("in/text").read_text() == "line\n" * 100


def test_a_limit_on_file_size_is_no_signal(scene):
    result = shell('ulimit -f 1; exec "$@"', "core", "--json", "core", "-o", "report", status=2)
    assert "cannot write report: file too large" in result.stderr


# Closed pipes and streams

def with_no_reader(stream, *command, ignoring=False):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    result = subprocess.run([INQUEST, *command], stdin=subprocess.DEVNULL, text=True,
                            restore_signals=not ignoring, timeout=PATIENCE, **streams)
    os.close(writer)
    return result


@pytest.mark.parametrize("name", ["core", "check", "symbolize", "addr2line", "profile"])
def test_a_closed_pipe_ends_it_as_it_does_any_filter(scene, name):
    result = with_no_reader("stdout", *scene(name))
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, "")
    result = with_no_reader("stdout", *scene(name), ignoring=True)
    assert result.returncode == failure_status(name) and "broken pipe" in result.stderr.lower()


def test_a_closed_pipe_does_not_change_the_commands_status(scene):
    assert with_no_reader("stderr", "run", "--", "sh", "-c", "exec 2>&-; ./victim; exit 3"
                          ).returncode == 3
    assert with_no_reader("stderr", "run", "--", "./victim").returncode == -signal.SIGSEGV


def test_closed_streams_stay_closed_and_take_no_file_of_ours(scene):
    shell('exec "$@" <&- >&- 2>&-', "run", "--json", "-o", "report", "--", "sh", "-c",
          "for fd in 0 1 2; do test -e /proc/$$/fd/$fd && exit 1; done; ./victim; exit 0")
    assert functions(json.loads(Path("report").read_text())["processes"][0])[0] == "depth_of"
    assert "bad file descriptor" in shell('exec "$@" >&-', *scene("core"), status=2).stderr


# A file that shrinks

def shrinking(built, path):
    return {"LD_PRELOAD": str(built / "shrinker.so"), "SHRINK": str(Path(path).absolute())}


@pytest.mark.parametrize("name", ["check", "symbolize", "addr2line", "index"])
def test_a_file_that_shrinks_is_named_and_gives_no_answer(built, scene, name):
    result = run(RELEASE_INQUEST, *scene(name), env=shrinking(built, "libvictim.so"),
                 status=failure_status(name))
    assert "libvictim.so shrank" in result.stderr and result.stdout == ""
    assert not [path for path in Path(".cache").rglob("*") if path.is_file()]


def test_a_core_that_shrinks_is_named(built, scene):
    result = run(RELEASE_INQUEST, *scene("core"), env=shrinking(built, "core"), status=2)
    assert "core shrank" in result.stderr


@pytest.mark.parametrize("command, status", [("core core", 0), ("run -- ./victim", -11)])
def test_a_report_survives_a_library_that_shrinks(built, scene, command, status):
    name, *rest = command.split()
    run(RELEASE_INQUEST, name, "--json", "-o", "report", *rest, status=status,
        env=shrinking(built, "libvictim.so") | ({"SHRINK_AFTER_FAULT": "1"} if status else {}))
    [process] = json.loads(Path("report").read_text())["processes"]
    assert process["crash"]["signal"] == "SIGSEGV" and process["advice"] == []
    assert gaps(process)["file-shrank"]["file"].endswith("libvictim.so")


# No memory, no descriptors

def outcomes_under(limit, values, words):
    """Each way in which it ends, from the least room in which it can be loaded."""
    whole = run(RELEASE_INQUEST, *words).stdout
    seen = set()
    for value in values:
        result = shell(f'ulimit {limit} {value}; exec "$@"', *words, program=RELEASE_INQUEST,
                       status=None)
        if result.returncode == 127 or (result.returncode < 0 and not seen):  # the loader's
            continue
        if result.returncode == 0 and result.stdout == whole:
            return seen | {"whole"}
        said = result.stdout if result.returncode == 0 else result.stderr
        assert result.returncode in (0, failure_status(words[0])) and re.search(
            "out of (memory|file descriptors)|too many open files", said), (value, result)
        assert "no debug info" not in said
        seen.add("partial" if result.returncode == 0 else "refused")
    return seen


@pytest.mark.parametrize("name", ["core", "check", "symbolize", "addr2line"])
def test_every_limit_on_memory_gives_the_answer_or_says_why_not(scene, name):
    kilobytes = [int(3000 * 1.08 ** step) for step in range(80)]
    outcomes = outcomes_under("-v", kilobytes, scene(name))
    assert outcomes == {"refused", "whole", *["partial"] * (name == "core")}


def test_a_file_that_is_larger_than_the_limit_on_memory(scene):
    limited = 'ulimit -v 524288; exec "$@"'
    os.truncate("core", 1 << 30)
    assert "depth_of(node=0x0" in shell(limited, *scene("core"), program=RELEASE_INQUEST).stdout
    os.truncate("victim", 1 << 30)
    result = shell(limited, *scene("check"), program=RELEASE_INQUEST, status=2)
    assert result.stderr == "inquest: out of memory; ulimit -v is 524288\n"


def test_every_limit_on_descriptors_gives_the_answer_or_says_why_not(scene):
    assert outcomes_under("-n", range(3, 20), scene("core")) > {"whole"}


# A read-only home

@pytest.mark.parametrize("name", sorted(READERS))
def test_a_read_only_home(scene, name):
    script = """mkdir home && mount -t tmpfs -o ro none home &&
                exec env -u XDG_CACHE_HOME -u XDG_STATE_HOME HOME="$PWD/home" "$@" """
    result = shell(script, *scene(name), private_mounts=True, status=2 if name == "index" else 0)
    if name == "index":
        assert "read-only file system" in result.stderr and "XDG_CACHE_HOME" in result.stderr
    elif name in ("repeat", "compare"):
        assert "read-only file system" in result.stderr and "--journal" in result.stderr
    elif name == "symbolize":
        assert result.stdout and result.stderr == "inquest: named 1 of 1 frame\n"
    else:
        assert result.stdout and not result.stderr


# A target that will not hold still

@pytest.mark.parametrize("threads", [1, 20])
def test_attaching_to_a_process_that_keeps_execing(built, threads):
    with started(built / "restless", "exec", threads) as target:
        assert read_line(target.stdout) == "ready"
        for _ in range(20):
            result = inquest("attach", "--json", target.pid, status=None)
            if result.returncode:
                assert "starts one program after another" in result.stderr
                continue
            [process] = json.loads(result.stdout)["processes"]
            assert process["threads"] and "read-without-stopping" not in gaps(process)
        assert status_of(target.pid, "TracerPid") == "0"
        assert status_of(target.pid, "State") not in ("t", "T")


def test_attaching_to_a_process_that_is_about_to_exit():
    for step in range(20):
        with started("sleep", step / 2000) as target:
            result = inquest("attach", target.pid, status=None)
            assert result.returncode == 0 or "it has exited" in result.stderr, result.stderr
            assert target.wait(PATIENCE) == 0


def test_one_crash_is_found_in_a_fork_storm(built):
    [process] = run_report(built / "restless", "storm", 1000, status=0)["processes"]
    assert functions(process)[:3] == ["crash_in_the_crowd", "storm", "main"]


def group_members(group):
    return [int(pid) for pid in run("pgrep", "-g", group, status=None).stdout.split()
            if not is_gone(int(pid))]


def test_a_time_out_ends_a_storm_that_never_would(built):
    with started(INQUEST, "run", "--timeout", 0.3, "-o", "report", "--", built / "restless",
                 "spread") as job:
        assert job.wait(PATIENCE) == 124
        wait_until(lambda: not group_members(job.pid))
    assert "spread" in Path("report").read_text()


def test_no_process_of_a_storm_stays_stopped_when_inquest_is_killed(built):
    with started(INQUEST, "run", "--", built / "restless", "spread") as job:
        assert read_line(job.stdout) == "ready"
        wait_until(lambda: len(group_members(job.pid)) > 3)
        job.kill()
        job.wait(PATIENCE)
        first = set(group_members(job.pid))
        wait_until(lambda: len(first & set(group_members(job.pid))) == 1)  # only their parent


# An unprivileged user

@pytest.fixture
def as_nobody(monkeypatch, built):
    """Runs inquest as another user, in a folder that this user can read but not write."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        for path in (RELEASE_INQUEST, built / "victim", built / "libvictim.so", built / "restless"):
            shutil.copy(path, folder)
        yield lambda words, script='exec "$@"', **options: run(
            *AS_NOBODY, "bash", "-c", script, "sh", "./inquest", *shlex.split(words), **options)


@needs_root
def test_an_unprivileged_user_gets_the_same_report(as_nobody):
    [process] = json.loads(as_nobody("run --json -- ./victim", status=-11).stderr)["processes"]
    assert arguments(frame_of(process, "depth_of")) == {"node": "0x0", "level": "7"}


@needs_root
def test_an_unprivileged_user_is_told_what_is_not_theirs(as_nobody):
    run("./victim", status=-signal.SIGSEGV, cores=True)
    assert "permission denied" in as_nobody("core core", status=2).stderr
    assert "permission denied" in as_nobody("run -o report -- true", status=125).stderr
    assert "sudo" in as_nobody(f"attach {os.getpid()}", status=2).stderr
    os.chmod("core", 0o644)
    os.chmod("libvictim.so", 0o600)
    assert re.search(r"libvictim.so.*permission denied", as_nobody("core core").stdout)


@needs_root
def test_no_room_for_another_process(as_nobody):
    result = as_nobody("run -- true", 'ulimit -u 1; exec "$@"', status=125)
    assert "cannot start true" in result.stderr and "ulimit -u" in result.stderr
