"""Each answer ends with one command, and pasting those in turn leads to the faulty line."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

import schemas
from checking import cc
from harness import INQUEST, PROGRAMS, build, dump_core, inquest, run, run_report
from live import read_line, started, wait_until

PYTHON = "/usr/bin/python3"
LAST_STEP = re.compile(r"^(?:inquest: )?next: .*:\n  (.*)\n\Z", re.M)


def copy(name):
    return Path(shutil.copy(PROGRAMS / "way" / name, ".")).absolute()


def follow(line, most=5):
    """Pastes each answer's last line into a shell. Gives the commands, and the last answer."""
    way = []
    while line and len(way) < most:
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


def test_from_a_bundle_to_its_report():
    core = dump_core(build("trial/scripted.c", "-pthread"), "n")
    way, text = follow(f"inquest pack {core} -o \"-Ann's core\"")
    assert (way, origin_in(text).split(":")[0]) == (["pack", "core", "why"], "scripted.c")
    assert "next:" not in inquest("pack", core, "-o", "-", text=False).stderr.decode()


def test_from_a_reduction_that_was_cut_short_to_the_bad_value():
    Path("in").mkdir()
    Path("in/letters").write_text("npppp\n" + "pf\n" * 20)
    program = build("trial/scripted.c", "-pthread")
    Path("debug").mkdir()
    command = f"sh -c 'unset INQUEST_TRY; {program} $(head -c1 letters)'"
    way, text = follow(f"inquest reduce in --max-runs 5 -o 'the result' --debug-dir debug "
                       f"-- {command}", most=9)
    assert len(way) > 2 and set(way[:-1]) == {"reduce"} and way[-1] == "why"
    assert origin_in(text).startswith("scripted.c:") and "warning" not in text
    assert Path("the result/letters").read_text().split() in (["n"], ["npppp"])


def test_a_reduction_with_no_crash_to_follow_is_the_end():
    Path("notes").write_text("6\n7\n")
    assert follow("inquest reduce notes -o out --match 7 -- cat notes")[0] == ["reduce"]


def test_from_a_deadlock_to_a_core_that_outlives_it():
    with started(build("attach/waiters.c", "-pthread"), "deadlock") as target:
        read_line(target.stdout)
        wait_until(lambda: "hangs: deadlock" in inquest("attach", target.pid).stdout)
        assert follow(f"inquest attach {target.pid}")[0] == ["attach", "attach"]
        assert follow(f"inquest attach {target.pid}")[0] == ["attach"]
    assert "hangs: deadlock" in inquest("core", f"deadlock-{target.pid}.core").stdout


def test_from_a_busy_thread_to_its_variables():
    with started(build("waits/threads.c", "-w", "-pthread"), "spin") as target:
        first = wait_until(lambda: LAST_STEP.search(inquest("attach", target.pid).stdout))
        way, text = follow(first[1])
    assert way == ["attach"] and "in_flight = ~1" in text and "in_flight" not in first.string
    with started("sh", "-c", "echo; read line") as target:
        read_line(target.stdout)
        wait_until(lambda: "next_step" not in inquest("attach", "--json", target.pid).stdout)


def test_from_a_doubt_of_check_to_a_run():
    cc("an app", "-O2", '-DBYTES="0x62,0xf4,0xfc,0x18,0x29,0xf7"', "future.c")
    answer = json.loads(inquest("check", "--json", "an app", status=3).stdout)
    assert answer["next_step"]["command"] == "inquest run -- './an app'"
    assert schemas.problems(answer) == []
    assert follow("inquest check --cpu x86-64-v3 'an app'")[0] == ["check", "run"]
    run("tar", "cf", "app.tar", "an app")
    for line in "app.tar", "/bin/true", "--glibc 2.17 'an app'":
        assert follow(f"inquest check {line}")[0] == ["check"], line


def test_from_a_log_to_the_package_with_its_names():
    Path("app.c").write_text("""#include <execinfo.h>
        #include <zlib.h>
        void *allocate(void *unused, unsigned count, unsigned size) {
            void *addresses[9];
            backtrace_symbols_fd(addresses, backtrace(addresses, 9), 1);
            return 0;
        }
        int main(void) { deflateInit(&(z_stream){.zalloc = allocate}, 1); }""")
    log = run(build(Path("app.c").absolute(), "-lz")).stdout
    result = inquest("symbolize", input=log)
    assert "next:" not in result.stdout
    assert re.search(r"\ninquest: next: no debug info for libz\S*: apt install zlib1g-dbgsym.*\n\Z",
                     result.stderr)
    own = "".join(line for line in log.splitlines(keepends=True) if "libz" not in line)
    run("strip", "app")
    assert "next:" not in inquest("symbolize", input=own).stderr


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
