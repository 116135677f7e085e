"""`inquest why` as a command: its answer's forms, its runs, and what it leaves alone."""

import json
import os
import re
import signal
import socket
import subprocess
import shlex
from pathlib import Path

import pytest

import schemas
from harness import INQUEST, PROGRAMS, build, dump_core, inquest, run, run_report
from live import wait_until
from origins import SMALL, Planted, check_case, origin_of, why

CHOICE = Planted("effects.c", "").lines()[0]


@pytest.fixture
def effects():
    return build("origins/effects.c", "-O1", "-mrdrnd")


def advice(report):
    return [each["id"] for each in report.get("advice", [])]


def finding_ids(origin):
    return [each["id"] for each in origin["findings"]]


def replicas_in(folder):
    def is_ours(process):
        try:
            return ((process / "comm").read_text() == "inquest-replay\n"
                    and (process / "cwd").readlink() == folder)
        except OSError:
            return False
    return [process for process in Path("/proc").glob("[0-9]*") if is_ours(process)]


def test_the_chain_names_each_word_and_the_stack_has_its_arguments():
    origin = check_case("invoice-currency")
    assert origin["frames"][origin["frame"]]["args"][0]["value"].endswith('"CHF"')
    chain = [(link["function"], link.get("variable")) for link in origin["chain"]]
    assert chain[:2] == [("parse_invoice", "invoice.total.currency"),
                         ("post_invoice", "ledger[2].total.currency")]
    assert chain[-1][0] == "print_money"


def test_every_format_shows_the_origin_and_redaction_hides_its_data():
    check_case("invoice-currency")
    assert schemas.problems(json.loads(Path("why.json").read_text())) == []
    for form in "text", "markdown", "html":
        shown = inquest("show", "--format", form, "why.json").stdout
        shown = re.sub(r"`|</?code>", "", shown)
        assert "it came from find_currency" in shown and "ledger[2].total.currency" in shown
    for level, hidden in ("--redact", ["CHF", "ledger[2]", "tests/origins"]), (
            "--redact=names", ["CHF", "currenc", "ledger", "invoice"]):
        text = inquest("show", "--json", level, "why.json").stdout
        assert [word for word in hidden if word in text] == []
        assert schemas.problems(json.loads(text)) == []
        assert origin_of(json.loads(text))["kind"] == "returned"
    assert "currency.c:2" in inquest("why", "--redact", "--", "./crash").stdout


def test_a_replay_does_nothing_twice(effects):
    Path("counter").write_bytes(bytes(4))
    Path("once").touch()
    report = why(effects, "files")
    assert (origin_of(report)["line"], report["runs"]) == (CHOICE, 1)
    assert (Path("counter").read_bytes(), Path("log").read_text()) == (b"\1\0\0\0", "line\n")
    assert replicas_in(Path.cwd()) == []


@pytest.mark.parametrize("how", ["entropy", "wait"])
def test_the_program_sees_what_it_would_and_its_replay_the_same(effects, how):
    origin = origin_of(why(effects, how))
    assert (origin["line"], origin["uncertain"]) == (CHOICE, False)


def test_a_replay_that_takes_another_course_says_so(effects):
    origin = origin_of(why(effects, "shared"))
    assert origin["uncertain"] and "replay-diverged" in finding_ids(origin)


@pytest.mark.parametrize("piped", [True, False])
def test_each_run_gets_the_same_input(effects, piped):
    Path("input").write_text("bad\n")
    with open("input") as file:
        report = why(effects, "input", **({"input": "bad\n"} if piped else {"stdin": file}))
    assert (origin_of(report)["line"], report["runs"]) == (CHOICE, 2)


def test_each_run_gets_the_same_input_from_a_socket(effects):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"bad\n")
        ours.shutdown(socket.SHUT_WR)
        report = why(effects, "input", stdin=theirs)
    assert (origin_of(report)["line"], report["runs"]) == (CHOICE, 2)


def test_it_says_how_many_runs_and_replays_there_were(effects):
    done = inquest("why", "--json", "--", effects, "input", input="bad\n")
    replays = origin_of(json.loads(done.stdout))["replays"]
    assert re.findall(r"\d+", done.stderr.splitlines()[-1]) == ["2", str(replays)]


def test_the_time_limit_ends_a_preparation():
    report = why("touch", "ran", options=["--max-time", "0.3", "--prepare", "sleep 999"], status=1)
    assert report["advice"][0]["remedy_message"]["id"] == "why-out-of-time"
    assert not Path("ran").exists()


def test_no_crash_is_status_1_after_the_runs_that_were_allowed():
    report = why("true", options=["--max-runs", "3", "--prepare", "echo >>prepared"], status=1)
    assert (report["runs"], advice(report), report["processes"]) == (3, ["why-no-crash"], [])
    assert Path("prepared").read_text() == "\n" * 3


def test_time_limits_end_a_run():
    hung = why("sleep", "999", options=["--timeout", "0.3"], status=1)
    assert (hung["runs"], hung["processes"][0]["crash"]["kind"]) == (1, "hang")
    assert hung["advice"][-1]["remedy_message"]["id"] == "why-timed-out"
    assert why("sleep", "999", options=["--max-time", "0.3"], status=1)["processes"] == []


@pytest.mark.parametrize("words", [[], ["./absent"], ["--prepare", "false", "true"]])
def test_what_cannot_be_run_is_status_2(words):
    assert inquest("why", *words, status=2).stdout == ""


def start_long_search():
    """The search has begun once the crashed program is held at its exit."""
    def is_exiting(child):
        return Path(f"/proc/{child}/stat").read_text().split()[-1] == str(signal.SIGSEGV.value)

    program = build(PROGRAMS / "../../bench/workloads/late_crash.c", "-O2")
    tool = subprocess.Popen([INQUEST, "why", "--json", "-o", "why.json", program, "3000000", "0"],
                            stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: any(map(is_exiting, run("pgrep", "-P", tool.pid, "late_crash",
                                               status=None).stdout.split())))
    return tool


def test_ctrl_c_gives_what_is_proved():
    tool = start_long_search()
    tool.send_signal(signal.SIGINT)
    assert tool.wait() == 0
    origin = origin_of(json.loads(Path("why.json").read_text()))
    assert origin["uncertain"] and "search-called-off" in finding_ids(origin)
    assert replicas_in(Path.cwd()) == []


def test_nothing_outlives_a_killed_inquest():
    tool = start_long_search()
    os.kill(tool.pid, signal.SIGKILL)
    tool.wait()
    wait_until(lambda: not replicas_in(Path.cwd()))


def test_a_recipe_brings_the_race_and_the_other_thread_is_named():
    program = build("races/check-then-use/status.c", "-O2", "-pthread")
    inquest("provoke", "--save", "recipe", "--", program, status=1)
    origin = origin_of(why(program, options=["--recipe", "recipe"]))
    assert (origin["function"], origin["line"], origin["kind"]) == ("finish_query", 13, "assigned")


def test_a_panic_is_followed_though_it_has_unwound():
    run("rustc", "-O", "-g", PROGRAMS / "origins/grid.rs")
    assert origin_of(why("./grid"))["line"] == Planted("grid.rs", "").lines()[0]


def test_a_program_of_another_kind_is_said_to_be_so():
    Path("i386.c").write_text("void _start(void) { *(volatile int *)0 = 1; }")
    program = build(Path("i386.c").absolute(), "-m32", "-nostdlib", "-static")
    assert finding_ids(origin_of(why(program))) == ["origin-needs-x86-64"]


def test_run_and_core_advise_it_where_it_would_help():
    command = SMALL["word-overflow"].build()
    for report in run_report(*command), json.loads(inquest("core", "--json",
                                                           dump_core(*command)).stdout):
        assert report["next_step"]["command"] == f"inquest why -- {shlex.join(map(str, command))}"
    assert "next_step" not in why(*command)
    assert "next_step" not in run_report("sh", "-c", "kill -SEGV $$")
