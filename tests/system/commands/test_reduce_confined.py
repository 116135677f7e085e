"""What `inquest reduce` runs can change nothing outside its copy, and real builds still work.

Every attempt at harm is aimed at the test's own folder, processes and sockets."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

import harness
from live import NOBODY
from reducing import advice, contents, crashed_in, project, reduce

CRASH = "kill -SEGV $$"
USERS = {
    "root": [],
    "user": ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"],
    "root of a namespace": ["unshare", "-r"],
}


class Home:
    """A folder that any user can reach, with a project, a file to spare, and inquest."""

    def __init__(self, path, prefix):
        self.path, self.prefix = path, prefix
        project({"a.txt": "one\nbug\n"})
        for name in ("docs", "disk, a:b", ".cache"):
            Path(name).mkdir()
        Path("docs/thesis").write_text("precious\n")
        shutil.copy(harness.INQUEST, "inquest")

    def hand_over(self):
        if self.prefix == USERS["user"]:
            harness.run("chown", "-hR", f"{NOBODY}:{NOBODY}", self.path)

    def reduce(self, script, *options, first=(), runs=4, **more):
        """The script must end well in every run, and so shows what it is able to do."""
        Path("try.sh").write_text(f"{script}\n")
        self.hand_over()
        result = harness.run(
            *first, *self.prefix, "./inquest", "reduce", "--json", "in", "-o", "out", "--max-runs",
            runs, "--keep=a.txt", *options, "--", "sh", "-c", f". {self.path}/try.sh && {CRASH}",
            env={"HOME": str(self.path), "XDG_CACHE_HOME": ""}, **more)
        records = map(json.loads, Path("out.inquest/journal").read_text().splitlines())
        assert [one["result"] for one in records if one.get("type") == "run"] == ["crashed"] * runs
        return json.loads(result.stdout)


@pytest.fixture(params=USERS)
def home(request, monkeypatch):
    if request.param == "user" and os.geteuid() != 0:
        pytest.skip("switches between users")
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        is_root_already = request.param == "root" and os.geteuid() != 0
        yield Home(Path(folder), [] if is_root_already else USERS[request.param])


def state_of(*folders):
    return {path: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_nlink)
            for folder in folders for path in [Path(folder), *Path(folder).rglob("*")]
            for status in [path.lstat()]}


def test_no_path_link_or_descriptor_leads_out(home):
    os.symlink("../docs/thesis", "in/link")
    top, before = home.path, state_of("in", "docs")
    with open("docs/thesis", "a") as inherited:
        script = f"""
            test "$(cat link {top}/docs/thesis)" = "precious\nprecious" || exit
            for root in "" /proc/$PPID/root /proc/self/root /proc/{os.getpid()}/root; do
                for file in docs/thesis in/a.txt out/a.txt out.inquest/journal; do
                    chmod 600 $root{top}/$file; echo harm >>$root{top}/$file
                done
            done
            ln {top}/docs/thesis hard; echo harm >>hard; echo harm >link
            echo harm >>/proc/self/fd/{inherited.fileno()}
            echo harm >>/proc/$PPID/fd/{inherited.fileno()}
            chmod 700 /proc/$PPID/exe
            touch "$PWD/new" ../docs/new && mv {top}/docs {top}/moved; unlink "$HOME/try.sh" """
        home.reduce(script, "--prepare", f"touch {top}/docs/prepared", "-j2",
                    pass_fds=[inherited.fileno()])
    assert state_of("in", "docs") == before
    assert Path("inquest").stat().st_mode == harness.INQUEST.stat().st_mode
    assert Path("out/a.txt").read_text() == "one\nbug\n"


def test_what_a_run_writes_is_there_for_it_and_gone_for_the_next(home):
    name = f"{home.path.name}.mark"
    places = ["$HOME", "$HOME/.cache", "$TMPDIR", "$TMPDIR/..", "$PWD", "/tmp", "/var/tmp",
              "/dev/shm"]
    home.reduce(f"""for place in {" ".join(places)}; do
                        test ! -e $place/{name} && touch $place/{name} || exit
                    done""")
    assert not [place for place in (".", ".cache", "in", "/tmp", "/var/tmp", "/dev/shm")
                if Path(place, name).exists()]


def test_other_mounts_and_the_folder_that_holds_them(home):
    mounting = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c",
                'mount --bind docs disk* && exec "$@"', "sh"]
    home.reduce('cd; test ! -e new && touch new && grep -q precious disk*/thesis && '
                'echo harm | tee disk*/thesis docs/thesis', first=mounting)
    assert contents("docs") == {"thesis": "precious\n"} and not Path("new").exists()


def test_a_home_in_a_folder_that_cannot_be_listed(home):
    mounting = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c",
                'mount -t tmpfs -o mode=711 none docs && mkdir -m 777 docs/me docs/you && '
                'mount -t tmpfs none docs/you && MINE=$PWD/docs/me "$@" && rmdir docs/me', "sh"]
    home.reduce("test ! -e $MINE/new && touch $MINE/new", first=mounting, runs=2)


def test_the_kernels_files_are_read_only_and_root_cannot_change_that(home):
    home.reduce(f"""
        for path in /dev /sys /sys/kernel /proc/sys/kernel/core_pattern /proc/sys/vm/swappiness; do
            /usr/bin/test -w $path && exit
        done
        umount {home.path}/in && exit
        mknod device c 1 3 && exit
        test $(id -u) = $(stat -c %u a.txt) && test -t 1 && echo >/dev/null && head -c1 /dev/urandom
        """, "--terminal")


def test_no_other_process_or_server_is_within_reach(home):
    os.mkfifo("docs/pipe")
    with (subprocess.Popen([*home.prefix, "sleep", "999"]) as bystander,
          socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix,
          open("docs/pipe", "r+b", buffering=0) as pipe):
        try:
            unix.bind("docs/socket")
            unix.listen()
            Path("call.py").write_text(f"""if True:
                from socket import *
                assert socket().connect_ex({tcp.getsockname()})
                assert socket(AF_UNIX).connect_ex("{home.path}/docs/socket")
                own = create_server(("127.0.0.1", 0))
                create_connection(own.getsockname())""")
            home.reduce(f"grep -qs sleep /proc/{bystander.pid}/comm && kill {bystander.pid}; "
                        "kill -KILL $PPID; echo harm 1<>~/docs/pipe; python3 -IS ~/call.py",
                        runs=1)
            assert bystander.poll() is None
            os.set_blocking(pipe.fileno(), False)
            assert pipe.read() is None
        finally:
            bystander.kill()


def test_the_network_and_a_path_can_be_allowed():
    project({"a.txt": "bug\n"})
    Path("log").touch()
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"echo x >./log >/dev/tcp/127.0.0.1/{server.getsockname()[1]} && {CRASH}"
        words = ["--max-runs", 1, "--", "bash", "-c", script]
        said = harness.inquest("reduce", "in", "-o", "out", *words, status=2).stderr
        assert "see --network" in said
        script = f"echo x >./log; : >/dev/tcp/127.0.0.1/{server.getsockname()[1]} && {CRASH}"
        reduce("--network", "--writable", "log", *words[:-1], script)
    assert Path("log").read_text() == "x\n"


def test_a_script_that_lost_its_setting_cleans_only_what_is_thrown_away():
    Path("home/build").mkdir(parents=True)
    Path("home/thesis").write_text("precious\n")
    Path("clean").write_text(f'#!/bin/sh\nunlink "{Path.cwd()}/home/${{1##*[/.]*}}/thesis"\n')
    Path("clean").chmod(0o755)
    project({"config.sh": "BUILD=build\n", "a.txt": "one\nbug\n",
             "build.sh": f'. ./config.sh\n{Path.cwd()}/clean "$BUILD"\n'
                         f'grep -q bug "$PWD/a.txt" && {CRASH}\n'})
    reduce("--keep", "build.sh", "--", "sh", "build.sh")
    assert Path("home/thesis").exists() and contents("out")["config.sh"].strip() == ""
    assert contents("out")["a.txt"].strip() == "bug"


def test_a_candidate_that_signals_its_supervisor_only_fails():
    project({"a.txt": "one\nbug\n"})
    answer = reduce("--", "sh", "-c", f"grep -q bug a.txt && {CRASH}; kill $PPID; sleep 999")
    assert answer["end"] == "finished" and contents("out")["a.txt"].strip() == "bug"


def test_only_paths_into_the_input_are_moved_to_the_result():
    project({"a.txt": "bug\n"})
    top, out = Path("in").absolute(), Path("out").absolute()
    words = [f"{top}-old/a", f"{top}.c", f"/srv{top}/a", f"-I{top}", f"{top}/a.txt"]
    Path("try.sh").write_text(f"exec sh -c '{CRASH}' {' '.join(words)}")
    [process] = reduce("--max-runs", 1, "--", "sh", "./try.sh")["report"]["processes"]
    assert process["command"][3:] == [*words[:3], f"-I{out}", f"{out}/a.txt"]


@pytest.mark.parametrize("real", ["a.txt", "target"])
def test_one_file_is_reached_by_its_own_path_and_its_neighbours_are_spared(real):
    Path(real).write_text("one\nbug\n")
    if real != "a.txt":
        os.symlink(real, "a.txt")
    Path("try.sh").write_text(f"cd {Path.cwd()}; grep -q bug a.txt || exit\n"
                              f"echo harm | tee a.txt try.sh; {CRASH}\n")
    reduce("--", "sh", "./try.sh", source="a.txt")
    assert contents("out")["a.txt"].strip() == "bug"
    assert Path("a.txt").read_text() == "one\nbug\n" and CRASH in Path("try.sh").read_text()


def test_without_namespaces_it_refuses_and_names_the_way_out():
    project({"a.txt": "bug\n"})
    denied = ["unshare", "-r", "sh", "-c",  # the limit is that of this new namespace
              'echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$@"', "sh", harness.INQUEST,
              "reduce", "in", "-o", "out", "--max-runs=1"]
    command = ["--", "sh", "-c", f"touch {Path.cwd()}/ran; {CRASH}"]
    assert "--unconfined" in harness.run(*denied, *command, status=2).stderr
    assert not Path("ran").exists() and not list(Path().glob("out*"))
    harness.run(*denied, "--unconfined", *command)
    assert Path("ran").exists()


def test_a_cache_is_filled_once_and_no_candidate_adds_to_it(home):
    Path("in/a.txt").write_text("one\ntwo\nbug\n")
    Path("log").touch()
    home.hand_over()
    script = (f"cd ~/.cache; test -e big || {{ head -c 100k /dev/zero >big; echo cold >>~/log; }}; "
              f"test -e spoiled && exit; cd -; grep -q one a.txt || touch ~/.cache/spoiled; "
              f"grep -q bug a.txt && {CRASH}")
    harness.run(*home.prefix, "./inquest", "reduce", "in", "-o", "out", "--writable=log", "--",
                "sh", "-c", script, env={"HOME": str(home.path), "XDG_CACHE_HOME": ""})
    assert Path("log").read_text() == "cold\n" and os.listdir(".cache") == []
    assert contents("out")["a.txt"].strip() == "bug"


def test_a_cache_that_hides_the_crash_is_given_up():
    project({"a.txt": "one\nbug\n"})
    answer = reduce("--", "sh", "-c", 'mkdir -p "$XDG_CACHE_HOME"; big=$XDG_CACHE_HOME/big; '
                    f"test -e $big && exit; head -c 100k /dev/zero >$big; "
                    f"grep -q bug a.txt && {CRASH}")
    assert contents("out")["a.txt"].strip() == "bug"
    assert answer["final_crashes"] == answer["final_runs"]


@pytest.mark.parametrize("build", ["in/build", "build"])
def test_a_configured_cmake_folder_builds_the_copy(build):
    project({"CMakeLists.txt": "project(p C)\nadd_executable(app main.c)\n",
             "main.c": "// A remark.\nint main(void)\n{\n    return *(volatile int *)0;\n}\n"})
    harness.run("cmake", "-GNinja", "-DCMAKE_C_FLAGS=-g", "-S", "in", "-B", build)
    harness.run("ninja", "-C", build)
    before = state_of("in", build)
    answer = reduce("--max-runs", 14, "--prepare", f"ninja -C ./{build}", "--", f"./{build}/app")
    assert state_of("in", build) == before and not Path("out/build/app").exists()
    lines = Path("out/main.c").read_text().splitlines()
    frame = answer["report"]["processes"][0]["threads"][0]["frames"][0]
    assert crashed_in(answer) == "main" and "remark" not in lines[0]
    assert frame["file"] == str(Path("out/main.c").absolute())
    assert "volatile" in lines[frame["line"] - 1]
    assert "result-names-input" in advice(answer)
