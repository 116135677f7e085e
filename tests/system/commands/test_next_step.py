"""Each answer ends with one command, and pasting those in turn leads to the faulty line."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

import schemas
from harness import INQUEST, PROGRAMS, build, dump_core, inquest, run, run_report

PYTHON = "/usr/bin/python3"
LAST_STEP = re.compile(r"^next: .*:\n  (.*)\n\Z", re.M)


def copy(name):
    return Path(shutil.copy(PROGRAMS / "way" / name, ".")).absolute()


def follow(line):
    """Pastes each answer's last line into a shell. Gives the commands, and the last answer."""
    way = []
    while line and len(way) < 5:
        way.append(re.search(r"inquest (\w+(?: --guard\S*| --recipe)*)", line)[1])
        text = run("bash", "-c", f"{line} 2>&1", status=None,
                   env={"PATH": f"{INQUEST.parent}:{os.environ['PATH']}"}).stdout
        line = (step := LAST_STEP.search(text)) and step[1]
    return way, text


def fault_in(name):
    lines = (PROGRAMS / "way" / name).read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if line.endswith("// FAULT")]
    return f"{name}:{number}"


def origin_in(text):
    return re.search(r"^it (?:came|may have come) from .*? at (\S+:\d+)", text, re.M)[1]


def test_a_cxx_service():
    build(copy("gateway.cc"), "-pthread", compiler="g++")
    shutil.copy(PROGRAMS / "way/requests.txt", "Ann's $requests")
    way, text = follow("inquest run -- ./gateway <Ann*")
    assert (way, origin_in(text)) == (["run", "why"], fault_in("gateway.cc"))
    assert text.count("frames of start-up") == 2


def test_a_python_extension():
    headers = run(PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout
    build(copy("tally_module.c"), "-O2", "-shared", "-fPIC", f"-I{headers.strip()}",
          output="tally.so")
    way, text = follow(f"inquest run -- {PYTHON} -S {copy('words.py')} 'to be' '{{\"a\": 1}}'")
    assert (way, origin_in(text)) == (["run", "why"], fault_in("tally_module.c"))


def test_a_rust_tool():
    build(copy("columns.rs"), compiler="rustc")
    Path("table").write_text("id,price in cents\n1,200\n")
    way, text = follow("inquest run -- ./columns table 'price in cents'")
    assert (way, origin_in(text)) == (["run", "why"], fault_in("columns.rs"))


def test_a_flaky_threaded_test():
    """With -O2 each thread's lambda is inlined into a function of std::thread."""
    build(copy("reload_test.cc"), "-O2", "-pthread", compiler="g++")
    way, text = follow("inquest repeat -n 3 -- ./reload_test")
    assert (way, origin_in(text)) == (["repeat", "provoke", "why --recipe"],
                                      fault_in("reload_test.cc"))


@pytest.mark.parametrize("command", ["run --", "check"])
def test_a_program_that_will_not_load(command):
    library = [copy("geo.cc"), "-shared", "-fPIC"]
    build(*library, "-DAS_RELEASED", output="libgeo.so")
    build(copy("route.c"), "-L.", "-lgeo", "-Wl,-z,now,-rpath,$ORIGIN")
    build(*library, output="libgeo.so")
    way, text = follow(f"inquest {command} ./route")
    assert len(way) == 1 and f"(double, double) at {Path.cwd()}/{fault_in('geo.cc')}" in text


def test_from_a_damaged_heap_to_the_write():
    build("repeat-overflow/ministat.c", "-O1")
    way, text = follow("inquest run -- sh -c './ministat 4; exit 1'")
    assert way == ["run", "run --guard"]
    assert "crashed: heap overflow (SIGSEGV)" in text and "next:" not in text


def test_from_a_folder_of_reports_and_from_a_core():
    program = build("trial/scripted.c", "-pthread")
    inquest("run", "--report-dir", "crashes", "--", program, "n", status=-11)
    assert follow("inquest show crashes")[0] == ["show", "show", "why"]
    assert follow(f"inquest core {dump_core(program, 'n')}")[0] == ["core", "why"]


def test_it_is_the_command_that_was_run_with_the_options_that_apply():
    program = build("trial/scripted.c", "-pthread")
    command = ["sh", "-c", f"cd /; {program} n 'a\tb'\n"]
    step = run_report(*command, options=["--timeout", 90, "--full"])["next_step"]["command"]
    words = run("bash", "-c", f"printf '%s\\0' {step}").stdout.split("\0")[:-1]
    assert words == ["inquest", "why", "--timeout", "90", "--", *command] and "\n" not in step

    answer = json.loads(inquest("repeat", "--json", "-n", 1, "--prepare", "make -v", "--match",
                                "BUG", "--", program, "n", status=1).stdout)
    assert shlex.split(answer["next_step"]["command"]) == [
        "inquest", "why", "--prepare", "make -v", "--", str(program), "n"]


def test_a_title_that_a_server_gave_itself_is_no_command():
    program = build("trial/scripted.c", "-pthread")
    core = dump_core("bash", "-c", f"exec -a 'shop: worker' {program} n")
    assert "next_step" not in json.loads(inquest("core", "--json", core).stdout)


@pytest.mark.parametrize("command", [
    "run -- ./scripted n ZqSecret", "repeat -n 1 -- ./scripted n ZqSecret",
    "why --max-runs 1 -- ./scripted p ZqSecret",
    "compare --max-runs 4 './scripted p ZqSecret' './scripted p'"])
def test_it_is_in_each_format_and_is_private(command):
    build("trial/scripted.c", "-pthread")
    name, *words = shlex.split(command)
    inquest(name, "--json", "-o", "answer.json", *words, status=None)
    answer = json.loads(Path("answer.json").read_text())
    step = answer["next_step"]["command"]
    assert schemas.problems(answer) == [] and step.endswith(" ZqSecret")
    for form, shown in [("text", f":\n  {step}\n"), ("markdown", f"\n{step}\n```"),
                        ("html", f">{step}"), ("json", json.dumps(step))]:
        assert shown in inquest("show", "--format", form, "answer.json").stdout
        assert "ZqSecret" not in inquest("show", "--redact", "--format", form, "answer.json").stdout
