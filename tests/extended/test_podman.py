"""Supervision inside real containers, on images that are imported into a private store."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import transcripts
from container_cases import Cases, is_running, unique_seconds
from harness import INQUEST, functions, inquest, run, run_report
from images import make_root, provide_static_tool
from live import wait_until

ISOLATION = ["--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]


class Podman:
    def __init__(self, roots):
        self.roots = roots
        self.podman = ["podman", "--root", f"{roots}/store", "--runroot", f"{roots}/state",
                       "--runtime", "runc", "--storage-driver", "vfs",
                       "--cgroup-manager", "cgroupfs", "--events-backend", "none"]

    def add_image(self, name, root, *changes):
        run("tar", "-C", root, "--exclude=./.inquest", "-cf", self.roots / "image.tar", ".")
        run(*self.podman, "import", *[f"--change={change}" for change in changes],
            self.roots / "image.tar", name)

    def run(self, image, *command, options=()):
        return [*self.podman, "run", "--rm", *ISOLATION, *options, image, *command]

    def containers(self):
        return run(*self.podman, "ps", "--all", "--quiet").stdout.split()


@pytest.fixture(scope="module")
def engine():
    provide_static_tool()
    podman = Podman(Path(tempfile.mkdtemp(prefix="podman")))  # its paths must be short
    for name, libc in {"glibc": "glibc", "fixed": "glibc", "musl": "musl"}.items():
        podman.add_image(name, make_root(podman.roots / name, libc, fixed=name == "fixed"))
    podman.add_image("entry", podman.roots / "musl", 'ENTRYPOINT ["/bin/echo", "a b"]',
                     'CMD ["c"]')
    yield podman
    run(*podman.podman, "rm", "--all", "--force", "--time", "0")
    shutil.rmtree(podman.roots)


def forbidding_ptrace(action):
    Path("seccomp.json").write_text(json.dumps({
        "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["ptrace"], "action": action}]}))
    return ["--security-opt", f"seccomp={Path.cwd()}/seccomp.json"]


class TestPodman(Cases):
    @pytest.mark.parametrize("options, command", [
        ([], []), ([], ["d", "--rm"]), (["--entrypoint", "echo"], []), (["-t"], []),
        (["--entrypoint", '["echo", "x"]'], ["y"]), (["--entrypoint="], ["echo", "z"]),
        (["--entrypoint", "id", "--user", "12:34"], []),
        (["--entrypoint", "env", "-e", "A=b c", "--hostname", "h"], []),
    ])
    def test_it_runs_what_podman_alone_would(self, engine, options, command):
        line = engine.run("entry", *command, options=options)
        result = inquest("run", *line)
        assert sorted(result.stdout.splitlines()) == sorted(run(*line).stdout.splitlines())
        assert result.stderr == ""

    @pytest.mark.parametrize("options", [
        ["--user", "1000", "--read-only", "--cap-drop=all", "--security-opt=no-new-privileges"],
        ["--init"], ["--pid=host"], ["-it"]])
    def test_stacks_come_from_every_kind_of_container(self, engine, options):
        [process] = run_report(*engine.run("musl", "app", options=options), status=139)["processes"]
        assert functions(process)[:2] == ["shape_area", "main"]
        assert "instruction" in process["crash"]

    @pytest.mark.parametrize("action", ["SCMP_ACT_ERRNO", "SCMP_ACT_KILL"])
    def test_without_ptrace_it_names_the_option_and_goes_by_status(self, engine, action):
        line = engine.run("musl", "sh", "-c", "echo out; app; exit $?",
                          options=forbidding_ptrace(action))
        result = inquest("run", *line, status=139)
        assert result.stdout == "out\n"
        assert "--cap-add=SYS_PTRACE" in result.stderr and "SIGSEGV" in result.stderr
        result = inquest("repeat", "-n", "2", "--json", *line, status=1)
        assert json.loads(result.stdout)["crashes"] == 2
        assert result.stderr.count("only its exit status and output count") == 1

    def test_without_ptrace_a_timed_out_try_still_ends(self, engine):
        marker = unique_seconds()
        line = engine.run("musl", "sleep", marker, options=forbidding_ptrace("SCMP_ACT_ERRNO"))
        inquest("repeat", "-n", "1", "--timeout", "5", *line, status=125)
        assert not is_running(marker) and engine.containers() == []

    def test_podman_stop_reaches_the_commands_handler(self, engine):
        marker = unique_seconds()
        line = engine.run("musl", "sh", "-c", f"trap 'exit 5' TERM; sleep {marker} & wait",
                          options=["--name", "stopped"])
        with subprocess.Popen([INQUEST, "run", *line]) as job:
            wait_until(lambda: is_running(marker))
            run(*engine.podman, "stop", "--time", "60", "stopped")
        assert job.returncode == 5

    def test_a_detached_container_reports_and_is_let_go(self, engine):
        marker = unique_seconds()
        line = engine.run("musl", "sh", "-c", f"app; touch /out/done; sleep {marker}; :",
                          options=["-d", "--name", "server", "-v", f"{Path.cwd()}:/out"])
        script = f"{shlex.join(line)}; until [ -e done ]; do sleep 0.1; done"
        try:
            [process] = run_report("sh", "-c", script, status=0)["processes"]
            assert functions(process)[0] == "shape_area"
            wait_until(lambda: is_running(marker))
        finally:
            run(*engine.podman, "rm", "--force", "--time", "0", "server")

    @pytest.mark.parametrize("command", [["run"], ["repeat", "-n", "1"]])
    def test_a_kept_container_needs_nothing_of_inquest(self, engine, command):
        line = engine.run("entry", "d", options=["--name", "kept", "--user", "12"])
        line.remove("--rm")
        os.mkdir("tmp")
        tool = [shutil.copy(path, "tmp") for path in (INQUEST, f"{INQUEST}-static")][0]
        try:
            run(tool, *command, "--", *line, env={"TMPDIR": f"{Path.cwd()}/tmp"},
                status=0 if command == ["run"] else 125)
            shutil.rmtree("tmp")
            again = run(*engine.podman, "start", "--attach", "kept")
            assert (again.stdout, again.stderr) == ("a b d\n", "")
            run(*engine.podman, "commit", "kept", "committed")
            [image] = json.loads(run(*engine.podman, "image", "inspect", "committed").stdout)
            config = image["Config"]
            assert (config["Entrypoint"], config["Cmd"]) == (["/bin/echo", "a b"], ["d"])
        finally:
            run(*engine.podman, "rm", "--force", "--time", "0", "kept")

    @pytest.mark.parametrize("options", [[], ["--name", "kept"]])
    def test_a_kept_container_ends_when_its_time_is_up(self, engine, options):
        marker = unique_seconds()
        line = engine.run("musl", "sleep", marker, options=options)
        line.remove("--rm")
        try:
            inquest("run", "--timeout", "5", *line, status=124)
            assert not is_running(marker) and len(engine.containers()) == 1
        finally:
            run(*engine.podman, "rm", "--all", "--force", "--time", "0")

    def test_a_commit_of_a_running_container_is_warned_of(self, engine):
        line = engine.run("musl", "sh", "-c", "touch /out/up; sleep 900",
                          options=["-d", "--name", "live", "-v", f"{Path.cwd()}:/out"])
        commit = shlex.join([*engine.podman, "commit", "live", "of-live"])
        try:
            report = run_report("sh", "-c", f"{shlex.join(line)}; "
                                f"until [ -e up ]; do sleep 0.1; done; {commit}", status=0)
            assert [each["id"] for each in report["advice"]] == ["container-committed"]
        finally:
            run(*engine.podman, "rm", "--force", "--time", "0", "live")

    def test_an_engine_that_may_be_elsewhere_is_watched_if_it_is_here(self, engine):
        Path("conf").write_text('[containers]\nenv = ["remote=true"]\n')
        report = run_report(*engine.run("musl", "app"), status=139,
                            env={"CONTAINERS_CONF_OVERRIDE": f"{Path.cwd()}/conf"})
        assert functions(report["processes"][0])[0] == "shape_area" and engine.containers() == []

    def test_resuming_stops_at_a_rebuilt_image(self, engine):
        line = engine.run("moving", "app")
        run(*engine.podman, "tag", "glibc", "moving")
        inquest("repeat", "-n", "2", *line, status=1)
        run(*engine.podman, "tag", "fixed", "moving")
        result = inquest("repeat", "--json", "--resume", "-n", "4", *line, status=125)
        answer = json.loads(result.stdout)
        assert answer["runs"] == 2 and answer["warnings"][0].endswith("/lib/libshape.so.1")

    def test_a_try_watches_and_removes_a_container_that_nobody_keeps(self, engine):
        line = engine.run("musl", "sh", "-c", "app; true")
        line.remove("--rm")
        script = f"{shlex.join(line)}; {shlex.join(engine.podman)} ps -lq >>seen"
        result = inquest("repeat", "-n", "2", "--json", "--", "sh", "-c", script, status=1)
        assert json.loads(result.stdout)["crashes"] == 2
        assert len(Path("seen").read_text().split()) == 2 and engine.containers() == []

    def test_a_try_ends_its_detached_container(self, engine):
        marker = unique_seconds()
        inquest("repeat", "-n", "2", *engine.run("musl", "sleep", marker, options=["-d"]))
        wait_until(lambda: not is_running(marker) and engine.containers() == [])

    def test_a_crash_is_kept_though_the_container_is_killed(self, engine):
        line = engine.run("musl", "sh", "-c", "app; touch /out/done; sleep 900",
                          options=["--name", "killed", "-v", f"{Path.cwd()}:/out"])
        kill = shlex.join([*engine.podman, "kill", "killed"])
        script = f"{shlex.join(line)} & until [ -e done ]; do sleep 0.1; done; {kill}; wait"
        [process] = run_report("sh", "-c", script, status=0)["processes"]
        assert functions(process)[0] == "shape_area"

    def test_compare_tells_glibc_from_musl(self, engine):
        sides = [shlex.join(engine.run(image, "app")) for image in ("musl", "fixed")]
        answer = json.loads(inquest("compare", "--json", "-j", "2", *sides).stdout)
        assert answer["sides"][1]["verdict"] == "better"
        names = {each["name"] for each in answer["differences"]}
        assert {"libshape.so.1", "libc.so.6", "ld-musl-x86_64.so.1"} <= names

    def test_the_run_line_for_a_build_works(self, engine):
        build = [*engine.podman, "build", "--pull-never", *ISOLATION]
        Path("Dockerfile").write_text("FROM musl\nRUN app\n")
        [advice] = [each for each in run_report(*build, ".")["advice"]
                    if each["id"] == "container-build"]
        context, step = re.search(r"--build-context (\S+), .*: (RUN .*)", advice["remedy"]).groups()
        Path("Dockerfile").write_text(f"FROM musl\n{step.replace('COMMAND', 'app')}\n")
        result = run(*build, "--build-context", context, ".", status=None)
        assert "shape_area" in result.stdout + result.stderr

    def test_a_temporary_folder_may_have_an_odd_name(self, engine):
        os.mkdir("a,b: c")
        report = run_report(*engine.run("musl", "app"), env={"TMPDIR": f"{Path.cwd()}/a,b: c"})
        assert functions(report["processes"][0])[0] == "shape_area"
        assert os.listdir("a,b: c") == []


@pytest.mark.parametrize("page", transcripts.pages_that_need("podman"))
def test_the_manual(engine, page, monkeypatch):
    monkeypatch.setenv("ROOTS", str(engine.roots))
    transcripts.assert_true(page, "podman")
