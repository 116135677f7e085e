"""The usual mistakes of someone who has read only --help: each gets the way to put it right."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from harness import build, core_report, dump_core, inquest


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        dump_core(build("cases/chain.c", output="app")).rename("dump")
        inquest("core", "dump", "--json", "-o", "saved.json")
        Path("build.log").write_text("Segmentation fault\n")
        Path("src").mkdir()
    return folder


@pytest.fixture(autouse=True)
def files(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "files"))


@pytest.mark.parametrize("typed, status, said", [
    ("./app", 2, "inquest run -- ./app"),
    ("sleep 1", 2, "inquest run -- sleep"),
    ("dump", 2, "inquest core dump"),
    ("--json core", 2, "the command comes before its options"),
    ("core build.log", 2, "inquest symbolize LOG"),
    ("core saved.json", 2, "inquest show saved.json"),
    ("pack src", 2, "inquest show src"),
    ("core --root src dump", 2, "did you mean --sysroot?"),
    ("symbolize dump", 2, "inquest core dump"),
    ("symbolize app", 2, "give it with --exe"),
    ("symbolize -e app", 2, "did you mean --exe?"),
    ("symbolize --exe app 0x1150", 2, "inquest addr2line -fie PROGRAM 0x1150"),
    ("show app", 2, "inquest run -- ./app"),
    ("show build.log", 2, "inquest symbolize build.log"),
    ("show saved.json --redact names", 2, "write --redact=names"),
    ("check sleep", 2, "/sleep?"),
    ("index sleep", 2, "/sleep?"),
    ("attach server", 2, "'pidof server'"),
    ("attach -p 99999999", 2, "no such process"),
    ("run app", 127, "did you mean ./app?"),
    ("run './app 1'", 127, "sh -c"),
    ("run A=1 ./app", 127, "put env before it"),
    ("run --guard before,exact ./app", 125, "write --guard=before,exact"),
    ("repeat 5 ./app", 125, "write -n 5"),
    ("compare -n 3 true false", 2, "did you mean --max-runs?"),
    ("compare -- ./app 1 -- ./app 2", 2, "one quoted word"),
    ("reduce src -o small gcc -c a.c", 2, "must follow --"),
    ("reduce src -o small gcc a.c -o app", 2, "unclear whose -o is"),
    ("check --link gcc a.c -o app", 2, "unclear whose -o is"),
])
def test_a_refusal_says_what_to_do(made, typed, status, said):
    result = inquest(*shlex.split(typed), status=status)
    assert said in result.stderr and result.stdout == ""
    assert Path("app").read_bytes() == (made / "app").read_bytes()


@pytest.mark.parametrize("typed, said", [
    ("run true --redact=names", "--redact=names goes to true"),
    ("repeat -n 1 true -n 3", "-n goes to true"),
    ("core dump --debug-dir nowhere", "warning: --debug-dir nowhere: No such file"),
    ("symbolize saved.json", "inquest show saved.json"),
    ("run -- true --redact", None),
    ("run true -o file --jsonnet", None),
    ("run true -- --json", None),
    ("show saved.json --format md", None),
    ("check --sysroot / app", None),
])
def test_what_may_be_meant_is_done_with_a_remark(typed, said):
    result = inquest(*typed.split())
    assert said in result.stderr if said else result.stderr == ""


def test_a_program_that_is_not_the_cores_is_not_passed_over_in_silence():
    def advice(program):
        return [each["id"] for each in core_report("dump", "--exe", program)["advice"]]

    assert "exe-not-used" in advice("/bin/true") and "exe-not-used" not in advice("app")


def test_a_program_that_cannot_start_is_told_of_once():
    Path("empty.c").write_text("")
    build(Path("empty.c").absolute(), "-shared", output="libgone.so")
    build("cases/chain.c", "-Wl,--no-as-needed", "-L.", "-lgone")
    inquest("run", "--json", "-o", "report.json", "./chain", status=127)
    [advice] = json.loads(Path("report.json").read_text())["processes"][0]["advice"]
    assert "libgone.so" in advice["problem"]
    for form in ("text", "markdown"):
        text = inquest("show", "report.json", "--format", form).stdout
        assert text.count("which the loader cannot find") == 1 and "patchelf" in text


def test_options_that_fit_everywhere_are_everywhere():
    for command in ("run", "core", "attach", "show", "repeat", "compare", "reduce"):
        text = inquest(command, "--help").stdout
        for option in ("format", "json", "redact", "full", "all-threads", "debug-dir", "no-cache"):
            assert f" --{option}" in text, (command, option)
