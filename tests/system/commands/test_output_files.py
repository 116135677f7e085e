"""-o never overwrites what the command needs, and an answer is written whole or told elsewhere."""

import json
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import INQUEST, PATIENCE, build, dump_core, inquest, run
from live import NOBODY, read_line, started, wait_until

CRASH = "depth_of(node=0x0, level=7)"
OLD = "an old report\n" * 3
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="switches between users")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    source = Path(shutil.copy(Path(__file__).parents[2] / "programs/machine/victim.c", folder))
    build(source, "-DLIBRARY", "-shared", "-fPIC", output=folder / "libvictim.so")
    build(source, "-L", folder, "-lvictim", "-Wl,-rpath,$ORIGIN", output=folder / "victim")
    return folder


@pytest.fixture(autouse=True)
def scene(private_world, built):
    for name in ("victim", "libvictim.so"):
        shutil.copy(built / name, name)
    os.symlink(built / "victim.c", "victim.c")
    dump_core("./victim").rename("core")
    Path("script").write_text("#!/bin/sh\n. ./settings\n./victim\n")
    Path("script").chmod(0o755)
    Path("settings").write_text("colour=blue\n")
    Path("log").write_text("./libvictim.so(depth_of+0x10)[0x7f0000001109]\n")
    Path("map").write_text("1000 10 jitted\n")


def shell(script, *words, **options):
    """Runs a script in which "$@" is inquest with these arguments, and mounts are private."""
    return run("unshare", "-rm", "sh", "-ec", script, "sh", INQUEST, *words, **options)


@pytest.mark.parametrize("needed, command", [
    ("victim", "check victim"), ("libvictim.so", "check victim"), ("victim", "core core"),
    ("libvictim.so", "core core"), ("victim.c", "core core"), ("map", "core --perf-map=map core"),
    ("core", "core"), ("victim", "pack core"), ("victim.c", "pack core"), ("victim", "show core"),
    ("victim.c", "show ."), ("libvictim.so", "symbolize log"), ("log", "symbolize log"),
    ("victim", "run -- ./script"), ("script", "run -- ./script"), ("settings", "run -- ./script"),
    ("victim.c", "run -- ./victim"), ("log", "run -- ./victim log"),
    ("victim", "repeat -n 1 -- ./script"), ("victim.c", "repeat -n 1 -- ./victim"),
    ("settings", "compare --max-runs 2 ./script true"), ("log", "compare cat<log true"),
    ("victim", "attach PID"),
])
def test_what_the_command_needs_is_kept_under_another_name(needed, command):
    before = Path(needed).read_bytes()
    os.link(Path(needed).resolve(), "twin")
    os.symlink("twin", "alias")
    name, *rest = command.replace("PID", str(os.getpid())).split()
    result = inquest(name, "-o", "alias", *rest, status=125 if name in ("run", "repeat") else 2)
    assert Path(needed).read_bytes() == before and Path("alias").read_bytes() == before
    assert "-o alias would overwrite" in result.stderr


def test_a_refusal_comes_before_the_command_runs_where_it_can():
    inquest("run", "-o", "log", "--", "sh", "-c", "touch ran; cat <log", status=125)
    with open("log") as log:
        inquest("run", "-o", "log", "--", "touch", "ran", stdin=log, status=125)
    assert not Path("ran").exists()


def test_a_refusal_that_comes_afterwards_still_gives_the_report():
    assert CRASH in inquest("run", "-o", "settings", "--", "./script", status=125).stderr


def test_what_the_command_writes_is_kept():
    said = inquest("run", "-o", "new", "--", "sh", "-c", "echo work >new; ./victim", status=125)
    assert Path("new").read_text() == "work\n" and said.stderr.count(CRASH) == 1
    inquest("repeat", "-n", 1, "--journal", "both", "-o", "both", "--", "true", status=125)
    assert "inquest-journal" in Path("both").read_text()


def test_an_earlier_answer_is_kept_when_it_is_the_input():
    os.mkdir("inbox")
    inquest("core", "--json", "-o", "inbox/a.json", "core")
    inquest("profile", "-o", "profile")
    before = Path("inbox/a.json").read_text(), Path("profile").read_text()
    assert "overwrite" in inquest("show", "-o", "inbox/a.json", "inbox", status=2).stderr
    assert "overwrite" in inquest("check", "--on=profile", "-oprofile", "victim", status=2).stderr
    assert (Path("inbox/a.json").read_text(), Path("profile").read_text()) == before


def test_an_earlier_answer_is_replaced_whoever_reads_it():
    for _ in range(2):
        inquest("run", "-o", "test", "--", "sh", "-c", "cat test; ./victim", status=139)
        inquest("profile", "--script", "-o", "profile.sh")
    assert Path("test").read_text().count(CRASH) == 1


def test_an_old_file_keeps_its_mode_and_its_links():
    Path("report").write_text(OLD * 1000)
    Path("report").chmod(0o640)
    os.symlink("report", "link")
    whole = inquest("core", "core").stdout
    inquest("core", "-o", "link", "core")
    assert Path("link").is_symlink() and Path("report").read_text() == whole
    os.link("report", "twin")
    inquest("core", "--json", "-o", "link", "core")
    assert json.loads(Path("twin").read_text()) and Path("twin").samefile("report")
    inquest("core", "-o", "link", "core")
    assert Path("twin").read_text() == whole
    assert stat.S_IMODE(Path("report").stat().st_mode) == 0o640


@needs_root
def test_an_old_file_keeps_its_owner():
    Path("report").write_text(OLD)
    os.chown("report", NOBODY, NOBODY)
    inquest("core", "-o", "report", "core")
    assert (Path("report").owner(), CRASH in Path("report").read_text()) == ("nobody", True)


@pytest.mark.parametrize("prepare", [
    "mount --bind outside closed/report",
    "mount --bind -o ro closed closed; mount --bind outside closed/report",
], ids=["mount point", "closed folder"])
def test_a_file_that_no_rename_can_replace(prepare):
    os.mkdir("closed")
    Path("closed/report").touch()
    Path("outside").write_text(OLD * 1000)
    shell(f'{prepare}; exec "$@"', "core", "-o", "closed/report", "core")
    assert Path("outside").read_text() == inquest("core", "core").stdout
    assert os.listdir("closed") == ["report"]


FULL = "cat /dev/zero >disk/filler 2>/dev/null || true"


@pytest.mark.parametrize("trouble, command, status", [
    (FULL, "core --full --json core", 2), (FULL, "run --json -- ./victim", 125),
    (FULL, "repeat -n 1 --json -- ./victim", 125), (FULL, "check --json victim", 2),
    (f"ln disk/report disk/more; {FULL}", "core --full --json core", 2),
    ("ulimit -f 1", "core --json core", 2), ("ulimit -f 1", "run --json -- ./victim", 125)])
def test_an_answer_that_does_not_fit_spares_the_old_file_and_is_told(trouble, command, status):
    name, *rest = command.replace("PID", str(os.getpid())).split()
    result = shell(f"""mkdir disk; mount -t tmpfs -o size=16k none disk; printf '{OLD}' >disk/report
        status=0; ({trouble}; exec "$@") || status=$?
        cat disk/report; ls -A disk | grep -v -e filler -e more; exit $status""",
                   name, "-o", "disk/report", *rest, status=status)
    assert result.stdout == OLD + "report\n"
    answer, _ = json.JSONDecoder().raw_decode(result.stderr[result.stderr.index("{"):])
    assert answer["format"].startswith("inquest-")


def test_a_long_answer_that_stops_fitting_is_told_from_its_start():
    text = "".join(f"line {number}\n" for number in range(50000))
    Path("long").write_text(text)
    result = shell('ulimit -f 300; exec "$@"', "symbolize", "-o", "out", "long", status=2)
    assert result.stderr.startswith(text) and not Path("out").exists()


def test_being_killed_leaves_the_old_file_and_nothing_else():
    Path("report").write_text(OLD)
    before = set(os.listdir())
    with subprocess.Popen([INQUEST, "symbolize", "-o", "report"], stdin=subprocess.PIPE) as job:
        job.stdin.write(b"a line\n" * 100000)  # more than a pipe holds, so it has begun
        job.stdin.flush()
        job.kill()
    assert set(os.listdir()) == before and Path("report").read_text() == OLD


def test_a_new_file_follows_a_log_that_never_ends():
    with subprocess.Popen([INQUEST, "symbolize", "-o", "out"], stdin=subprocess.PIPE) as job:
        job.stdin.write(b"a line\n")
        job.stdin.flush()
        wait_until(lambda: Path("out").exists() and Path("out").read_text() == "a line\n")
    assert job.returncode == 0 and Path("out").read_text() == "a line\n"


@pytest.mark.parametrize("change", ["rm -r work", "rm -r work; mkdir work", "mv work moved",
                                    "mv work moved; mkdir work"])
def test_a_report_survives_what_happens_to_its_folder(change):
    os.mkdir("work")
    inquest("run", "-o", "work/report", "--", "sh", "-c", f"{change}; ./victim", status=139)
    assert CRASH in Path("work/report").read_text()


def test_a_report_survives_the_current_folder_being_remade():
    os.mkdir("work")
    inquest("run", "-o", "report", "--", "sh", "-c", "cd ..; rm -r work; mkdir work; ./victim",
            cwd="work", status=139)
    assert CRASH in Path("work/report").read_text()


def test_no_folder_is_remade_for_no_report():
    os.mkdir("work")
    assert inquest("run", "-o", "work/report", "--", "rmdir", "work").stderr == ""
    assert not Path("work").exists()


def test_streams_and_pipes_are_written_directly():
    whole = inquest("core", "core").stdout
    for name in ("/dev/stdout", "/dev/fd/3", "all"):
        shell('{ echo before; "$@" 3>&1; echo after; } >all', "core", "-o", name, "core")
        assert Path("all").read_text() == f"before\n{whole}after\n"
    os.mkfifo("pipe")
    with started("cat", "pipe") as reader:
        inquest("core", "-o", "pipe", "core")
        assert read_line(reader.stdout) == whole.splitlines()[0] and reader.wait(PATIENCE) == 0
    assert Path("pipe").is_fifo()
    assert inquest("run", "-o", "/dev/null", "./victim", status=-signal.SIGSEGV).stderr == ""
    assert CRASH in inquest("core", "-o", "/dev/full", "core", status=2).stderr
