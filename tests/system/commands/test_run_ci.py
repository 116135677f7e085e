"""`run` in continuous integration: expected crashes, and GitHub Actions."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, build, dump_core, inquest, run, run_report

HOSTILE = "x\n::set-output name=a::b\n\u00a0::stop-commands::c ##[error]d ``` 100%0A\r::e::"


@pytest.fixture
def death_test():
    Path("a,b:c").mkdir()
    return build(Path(shutil.copy(PROGRAMS / "servers/death_test.c", "a,b:c")).absolute())


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("summary").absolute()))
    Path("summary").write_text("earlier\n")
    return Path("summary")


def commands_in(log):
    """As the runner finds them, each with its properties and its data unescaped."""
    def plain(text):
        return re.sub("%(25|0D|0A|3A|2C)", lambda code: chr(int(code[1], 16)), text)

    assert "##[" not in log
    found = [re.match(r"\s*::([^ :]*) ?(.*?)::(.*)", line) for line in re.split("[\r\n]", log)]
    return [(each[1], {key: plain(value) for key, value in re.findall("([^,=]*)=([^,]*)", each[2])},
             plain(each[3])) for each in found if each]


def test_a_report_gives_its_command_line():
    build("servers/victim.c")
    line = "  command: victim --filter=Bank.Withdraw 'two words'\n"
    command = ["./victim", "--filter=Bank.Withdraw", "two words"]
    assert line in inquest("run", "--", *command, status=None).stderr
    assert line in inquest("core", dump_core(*command)).stdout


@pytest.mark.parametrize("way", ["pid", "pipe"])
def test_a_crash_that_its_parent_expected_is_one_line(death_test, way):
    [line] = inquest("run", "--", death_test, way, 0).stderr.splitlines()
    assert "failed assertion" in line and "withdraw" in line


@pytest.mark.parametrize("options, script", [
    ([], "./death_test pid 1"),
    ([], "./death_test pid 1; true"),  # the parent failed
    ([], "./death_test pid 0; false"),
    (["--full"], "./death_test pid 0"),
])
def test_otherwise_it_is_whole(death_test, options, script):
    assert "__assert_fail(words" in inquest("run", *options, "--", "sh", "-c", script,
                                            status=None).stderr


def test_a_shell_expects_nothing_and_a_file_loses_nothing(death_test):
    build("servers/master.c")
    assert "return *request" in inquest("run", "--", "sh", "-c", "./master; true", input="!").stderr
    assert len(run_report(death_test, "pid", 0, status=0)["processes"]) == 1
    inquest("run", "-o", "report", "--", death_test, "pid", 0)
    assert "__assert_fail(words" in Path("report").read_text()


def test_an_annotation_is_at_the_line_and_the_summary_is_the_log(death_test, github):
    log = inquest("run", "--", death_test, "pid", 1, status=1).stderr
    [(name, properties, data)] = commands_in(log)
    source = Path(properties["file"]).read_text().splitlines()
    assert name == "error" and properties["file"] == "a,b:c/death_test.c"
    assert "__assert_fail(words" in source[int(properties["line"]) - 1]
    assert "withdraw" in data and "amount > 0" in data
    html = run("cmark-gfm", github).stdout
    assert html.startswith("<p>earlier</p>") and html.count("<pre>") == 1
    assert re.search("```text\n(.*)```", github.read_text(), re.S)[1] == log.split("::error")[0]


@pytest.mark.parametrize("options", [["-o", "report"], ["--redact"]])
def test_what_is_kept_from_the_log_is_in_neither(death_test, github, options):
    log = inquest("run", *options, "--", death_test, "pid", 1, "ZqSecret", status=1).stderr
    assert [name for name, _, _ in commands_in(log)] == ["error"]
    assert "ZqSecret" not in log + github.read_text() and "withdraw" in github.read_text()


@pytest.mark.parametrize("redirection, shown", [
    ("", "ZqSecret"), ("2>&1", "ZqSecret"), ("2>&1 | sed s/ZqSecret/hidden/", "withdraw"),
    ("2>private", ""), ("2>/dev/null", ""),
])
def test_the_summary_has_nothing_that_the_step_kept_from_its_log(death_test, github, redirection,
                                                                 shown):
    step = run("bash", "-c", f"{INQUEST} run -- {death_test} pid 1 ZqSecret {redirection}; true")
    summary = github.read_text().removeprefix("earlier\n")
    assert shown in summary and bool(summary) == bool(shown)
    assert ("ZqSecret" in summary) == ("ZqSecret" in step.stdout + step.stderr)


def test_an_expected_crash_has_no_annotation_and_a_swallowed_one_a_warning(death_test, github):
    assert commands_in(inquest("run", "--", death_test, "pid", 0).stderr) == []
    assert github.read_text() == "earlier\n"
    log = inquest("run", "--", "sh", "-c", "./death_test pid 1; ./death_test pid 1; true").stderr
    assert [name for name, _, _ in commands_in(log)] == ["warning"]


def test_a_targets_text_is_never_a_command(death_test, github):
    program = death_test.rename("::error::##[x]")
    command = [f"./{program}", "pid", 1, HOSTILE]
    log = inquest("run", "--", *command, status=1).stderr
    assert [(name, properties["title"]) for name, properties, _ in commands_in(log)] == [
        ("error", "failed assertion")]
    assert run("cmark-gfm", "--unsafe", github).stdout.endswith("</code></pre>\n")
    assert commands_in(inquest("run", "--", f"./{program}", "pid", 0).stderr) == []
    log = inquest("run", "--json", "--", *command, status=1).stderr
    assert commands_in(log) == [] and json.loads(log)["processes"][0]["command"][3] == HOSTILE
    core = dump_core(*command)
    for form in ("text", "markdown", "html"):
        assert commands_in(inquest("core", "--full", "--format", form, core).stdout) == []
    assert commands_in(inquest("core", "##[absent]", status=2).stderr) == []
