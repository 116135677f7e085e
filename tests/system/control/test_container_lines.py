"""How `docker run` lines are found and rewritten, against a stand-in that starts nothing."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, INQUEST, PROGRAMS, ROOT, inquest, run, run_report
from images import provide_static_tool

ENTRY = "--entrypoint=/.inquest/inquest"


@pytest.fixture(autouse=True)
def engine(monkeypatch, tmp_path):
    provide_static_tool()
    for name in ("docker", "podman"):
        (tmp_path / name).symlink_to(PROGRAMS / "container/docker")
    Path("sudo").write_text('#!/bin/sh\nshift\nexec "$@"\n')
    Path("sudo").chmod(0o755)
    Path("tmp").mkdir()
    for name, value in {"IMAGES": tmp_path, "STATUS": 0, "TMPDIR": tmp_path / "tmp",
                        "PATH": f"{tmp_path}:{os.environ['PATH']}"}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "CONTAINER_HOST",
                 "CONTAINER_CONNECTION"):
        monkeypatch.delenv(name, raising=False)
    describe("img.json", Entrypoint=["/entry", "-x"], Cmd=["serve", "a b"])
    yield
    assert list(Path("tmp").iterdir()) == []


def describe(file, architecture="amd64", **config):
    Path(file).write_text(json.dumps([{"Architecture": architecture, "Config": config}]))


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


def last_run():
    """The user's words before the image, and the command that inquest is to start inside."""
    words = calls()[-1]
    at = words.index(ENTRY)
    return [word for word in words[:at] if "target=/.inquest/" not in word], words[at + 6:]


def advice(report):
    return [(each["id"], cause_of(each["problem_message"]), each.get("remedy"))
            for each in report.get("advice", [])]


def cause_of(message):
    """The id of the innermost reason."""
    return cause_of(message["args"]["why"]) if "why" in message["args"] else message["id"]


@pytest.mark.parametrize("before, after, command", [
    ("docker run --rm", "", "/entry -x serve 'a b'"),
    ("docker run --rm -it -u 5 --read-only", "test --rm -v", "/entry -x test --rm -v"),
    ("docker run --rm -itv /a:/b -eA=1 -e img -w=/c --name img -d=false", "x", "/entry -x x"),
    ("docker run --rm --entrypoint sh", "", "sh"),
    ("docker run --rm --entrypoint a --entrypoint=b", "-c x", "b -c x"),
    ("docker run --rm --entrypoint ''", "ls", "ls"),
    ("""podman run --rm --entrypoint '["a", "b c"]'""", "d", "a 'b c' d"),
    ("docker -D --context run -lerror --tls container run --rm --init --new=1", "x",
     "/entry -x x"),
    ("podman --root /r --syslog run --runroot /s --rm -d --platform linux/386", "x", "/entry -x x"),
    ("sudo -E docker run --rm --sig-proxy=false -P", "''", "/entry -x ''"),
])
def test_the_users_options_and_the_images_entry_point_stay(before, after, command):
    words = shlex.split(before)
    assert advice(run_report(*words, "img", *shlex.split(after), status=0)) == []
    options = words[3:] if words[0] == "sudo" else words[1:]
    assert last_run() == (options, shlex.split(command))
    assert calls()[-1][calls()[-1].index(ENTRY) + 5] == "native"


def test_the_image_is_looked_up_in_the_same_store():
    run_report("podman", "--root", "/r", "run", "--runroot", "/s", "--rm", "-e", "A", "--", "img",
               status=0)
    assert calls()[0] == ["--root", "/r", "image", "inspect", "--runroot=/s", "img"]
    assert "--" not in calls()[1]


def test_it_is_found_under_make_and_by_its_whole_path():
    Path("Makefile").write_text(f"all:\n\ttrue && {Path.cwd()}/docker run --rm img x | cat\n")
    run_report("make", status=0)
    assert last_run() == (["run", "--rm"], ["/entry", "-x", "x"])


def test_a_missing_image_is_pulled_apart_from_the_commands_output():
    describe("new.remote", "arm64", Cmd=["sh"])
    result = inquest("run", "docker", "run", "--rm", "--platform", "linux/arm64/v8", "new")
    assert (result.stdout, result.stderr) == ("", "pulling\n")
    assert ["image", "pull", "--platform=linux/arm64/v8", "new"] in calls()
    assert calls()[-1][-2:] == ["arm64", "sh"]


@pytest.mark.parametrize("line, why", [
    ("docker run --brand-new img x", "unknown-engine-option"),
    ("docker run --rm --pull never missing", "image-unknown"),
    ("docker -H ssh://far run img", "engine-elsewhere"),
    ("docker run -d img", "container-kept"),
    ("podman run --name db img", "container-kept"),
    ("docker run --rm=false img", "container-kept"),
    ("docker run --restart always img", "container-may-restart"),
    ("docker run --rm --entrypoint /sbin/init img", "must-be-init"),
])
def test_a_line_that_cannot_be_followed_runs_unchanged_and_counts_by_status(line, why):
    report = run_report(*line.split(), env={"STATUS": "139"}, status=139)
    assert calls()[-1] == line.split()[1:]
    assert not any("pull" in call for call in calls())
    [(name, problem, _)] = advice(report)
    assert name == "container-not-watched" and problem == why
    [process] = report["processes"]
    assert process["crash"]["signal"] == "SIGSEGV"


@pytest.mark.parametrize("line", ["docker ps run", "docker run --help img", "docker run -e",
                                  "docker"])
def test_other_lines_are_left_alone(line):
    assert advice(run_report(*line.split(), status=0)) == []
    assert calls() == [line.split()[1:]]


def test_an_engines_own_refusal_needs_no_advice():
    assert advice(run_report("docker", "run", "--typo", "img", env={"STATUS": "125"})) == []


def test_it_can_be_turned_off():
    run_report("docker", "run", "img", env={"INQUEST_CONTAINERS": "off"}, status=0)
    assert calls() == [["run", "img"]]


def test_it_says_when_inquest_static_is_missing():
    Path("alone").mkdir()
    result = run(shutil.copy(INQUEST, "alone"), "run", "docker", "run", "img")
    assert "no inquest-static beside inquest" in result.stderr


def test_a_build_gets_its_run_line():
    [(name, _, remedy)] = advice(run_report("docker", "buildx", "build", ".", status=0))
    assert name == "container-build" and f"--build-context inquest={BUILD}," in remedy
    assert "RUN --mount=from=inquest,source=inquest-static,target=/inquest /inquest run" in remedy
    assert advice(run_report("sh", "-c", "docker build .; true", status=0)) == []


def test_a_try_gets_no_terminal_input_and_whole_paths():
    inquest("repeat", "-n", "1", "--", "docker", "run", "-it", "-v", "./a:/b:ro", "-vname:/c",
            "--mount", "type=bind,src=a/b,dst=/d", "-w", "sub", "img")
    here = Path.cwd()
    assert last_run()[0] == ["run", "-it", "-v", f"{here}/a:/b:ro", "-vname:/c", "--mount",
                             f"type=bind,src={here}/a/b,dst=/d", "-w", f"{here}/sub",
                             "--interactive=false", "--rm"]


def test_reduce_prints_a_line_that_an_engine_takes():
    Path("in/sub").mkdir(parents=True)
    Path("in/sub/a").write_text("a\n")
    top, out = Path.cwd() / "in", Path.cwd() / "out"
    result = inquest("reduce", "in", "-o", "out", "--json", "--max-runs", "5", "--unconfined", "--",
                     "docker", "run", "-v", f"{top}:{top}", "-w", top / "sub", "img",
                     env={"ANSWER": answer({"signature": "1:a"})})
    assert json.loads(result.stdout)["command"] == [
        "docker", "run", "-v", f"{out}:{out}", "-w", f"{out}/sub", "img"]


def test_tries_say_once_what_they_cannot_watch():
    result = inquest("repeat", "-n", "3", "-j", "2", "--", "docker", "run", "--brand-new", "img",
                     status=125)
    assert result.stderr.count("--brand-new takes a value") == 1
    assert "warning: crashes inside 'docker run' show only in its exit status" in result.stdout


def answer(crash, frames=(), **more):
    process = {"name": "x", "crash": {"signal": "SIGSEGV", "frame": 0} | crash,
               "threads": [{"frames": list(frames)}]}
    report = {"format": "inquest-report", "version": 1, "processes": [process]}
    return json.dumps({"version": 1, "event": 5, "report": report} | more) + "\n"


@pytest.mark.parametrize("text", ["{", "[]\n", "[" * 50000, '{"version": 1, "event": 99}\n',
                                  answer({})[:-20], "\n" * 5000], ids=range(6))
def test_a_damaged_answer_is_said_to_be(text):
    [(_, problem, _)] = advice(run_report("docker", "run", "--rm", "img",
                                          env={"ANSWER": text}, status=0))
    assert problem == "container-answer-damaged"


def test_a_container_that_is_started_again_keeps_its_first_crash():
    started = answer({}, event=3, report={"format": "inquest-report", "version": 1,
                                          "processes": []})
    text = started + answer({}) + started + answer({"signal": "SIGBUS"})
    report = run_report("docker", "run", "--rm", "img", env={"ANSWER": text}, status=0)
    assert [each["crash"]["signal"] for each in report["processes"]] == ["SIGSEGV", "SIGBUS"]


@pytest.mark.parametrize("script, added, is_watched", [
    ("docker run img", "--rm", True), ("docker run img; docker ps -l", "--name=inquest-", True),
    ("docker run -d img; docker ps -l", "-d", False), ("docker run --name kept img", None, False)])
def test_a_try_keeps_any_container_that_it_could_use_again(script, added, is_watched):
    inquest("repeat", "-n", "1", "--", "sh", "-c", script, status=0 if is_watched else 125)
    [line] = [call for call in calls() if call[0] == "run"]
    assert (ENTRY in line) == is_watched
    assert line[1].startswith(added) if added else line == script.split()[1:]
    removals = [call for call in calls() if "rm" in call]
    if added == "--name=inquest-":
        assert removals == calls()[-1:] == [["container", "rm", "-fv", line[1].partition("=")[2]]]
    else:
        assert removals == []


@pytest.mark.parametrize("line", ["docker run --label a=b img", "docker exec db app",
                                  "docker compose up", "docker build ."])
def test_tries_that_would_hide_a_crash_do_not_pass_as_sure(line):
    inquest("repeat", "-n", "2", "--journal", "journal", "--", *line.split(), status=125)
    records = [json.loads(each) for each in Path("journal").read_text().splitlines()]
    assert [each["unwatched"] for each in records if each.get("type") == "try"] == [True, True]


def test_no_debug_folder_is_mounted_unless_that_is_asked_for():
    Path("secret").mkdir()
    for setting, mounted in (("", False), ("mount-debug-info", True)):
        run_report("docker", "run", "--rm", "img", options=["--debug-dir", "secret"],
                   env={"INQUEST_CONTAINERS": setting}, status=0)
        line = " ".join(calls()[-1])
        assert ("/secret," in line, "/usr/lib/debug" in line) == (mounted, mounted)


CHOSEN_ENGINES = [
    ("docker --context far run", {}), ("docker -c far run", {}),
    ("docker run", {"DOCKER_CONTEXT": "far"}), ("docker run", {"DOCKER_CONFIG": "."}),
    ("docker run", {"DOCKER_HOST": "unix:///lent.sock"}), ("podman --remote run", {}),
    ("podman -r run", {}), ("podman --connection=far run", {}), ("podman run --connection far", {}),
    ("podman run", {"CONTAINER_CONNECTION": "far"}), ("podman run", {"CONTAINERS_CONF": "conf"}),
    ("podman run", {"XDG_CONFIG_HOME": "."})]


@pytest.mark.parametrize("start, env", CHOSEN_ENGINES)
def test_an_engine_that_cannot_mount_our_files_gets_the_users_own_line(start, env):
    Path("config.json").write_text('{"currentContext": "far"}')
    Path("containers/containers.conf.d").mkdir(parents=True)
    for name in ("conf", "containers/containers.conf.d/far.conf"):
        Path(name).write_text("[engine]\nremote = true\n")
    line = [*start.split(), "--rm", "img"]
    [(_, problem, _)] = advice(run_report(*line, env=env | {"ELSEWHERE": "1"}, status=0))
    assert problem == "engine-cannot-mount" and calls()[-1] == line[1:]


def test_a_context_on_this_machine_is_tried_once_and_then_watched():
    inquest("repeat", "-n", "3", "--", "docker", "--context", "rootless", "run", "--rm", "img")
    assert [call[-1] for call in calls() if ENTRY in call] == ["probe", "a b", "a b", "a b"]


def test_the_next_command_is_one_that_works_outside():
    Path("twice.c").write_text("#include <stdlib.h>\n"
                               "int main(void) { char *p = malloc(9); free(p); free(p); }\n")
    run("cc", "-w", "twice.c", "-o", "twice")
    inner = json.dumps({"version": 1, "event": 5, "report": run_report("./twice", "--", "x")})
    report = run_report("docker", "run", "--rm", "img", env={"ANSWER": inner}, status=0)
    [remedy] = [each["remedy"] for each in report["processes"][0]["advice"]
                if each["id"] == "use-guard"]
    assert remedy == "inquest run --guard -- docker run --rm img"


@pytest.mark.parametrize("finding, crashes", [("killed-for-memory", 1), ("earlier-panics", 0)])
def test_a_kill_counts_by_its_cause_and_not_by_any_remark(finding, crashes):
    crash = {"kind": "killed", "signal": "SIGKILL", "summary": "killed", "details": ["a remark"],
             "findings": [{"id": "signal-only", "args": {"signal": "SIGKILL"}, "text": "killed"},
                          {"id": finding, "text": "a remark"}]}
    result = inquest("repeat", "-n", "1", "--json", "--", "docker", "run", "img", status=None,
                     env={"ANSWER": answer(crash), "STATUS": "1"})
    assert json.loads(result.stdout)["crashes"] == crashes


def test_an_answer_stays_text_and_reads_no_file_outside_the_project():
    frames = [{"function": "f\x1b[2J", "line": 1,
               "file": str(ROOT / "src/tool/main.c")}]
    result = inquest("run", "docker", "run", "--rm", "img", env={"ANSWER": answer({}, frames)})
    assert "f\\x1b[2J" in result.stderr and "#include" not in result.stderr


def test_an_answer_cannot_choose_where_its_core_goes():
    signature = "1:/../../../escaped"
    inquest("repeat", "-n", "1", "--", "docker", "run", "img", status=1,
            env={"ANSWER": answer({"signature": signature}, core_of=signature)})
    assert [path for path in Path().rglob("*") if path.is_dir() and ".core" in path.name] == []
    assert list(Path().rglob("escaped*")) == []
