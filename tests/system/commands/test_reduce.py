"""`inquest reduce` on real processes. The search itself is tested by simulation, in tests/unit."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from answers import assert_shown_alike
from reducing import advice, contents, crashed_in, project, reduce

NOISE = "".join(f"line {number}\n" for number in range(6))
BOTH = f"{NOISE}alpha\n{NOISE}omega\n"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """They are static, which spares each crash the reading of the C library's debug info."""
    folder = tmp_path_factory.mktemp("reduce")
    harness.build("fakecc/fakecc.c", "-static", "-lm", output=folder / "fakecc")
    harness.build("reduce/picky.c", "-static", "-D_GNU_SOURCE", output=folder / "picky")
    return folder


@pytest.fixture
def picky(programs):
    return programs / "picky"


def generate(kind):
    harness.run("python3", harness.PROGRAMS / "fakecc/gen.py", kind, "in", "--files", 12)


def refusal(*arguments):
    return harness.inquest("reduce", *arguments, status=2).stderr


def test_a_flaky_project_becomes_small_and_anonymous(programs):
    generate("fakecc")
    before = contents("in")
    answer = reduce("--anonymize", "--max-runs", 250, "--writable", ".", "--",
                    programs / "fakecc", "main.cr",
                    env={"FAKECC_P": "0.7", "FAKECC_SEED": "1",
                         "FAKECC_COUNTER": str(Path("counter").absolute())})
    assert contents("in") == before
    [(name, text)] = contents("out").items()
    assert name == "main.cr" and answer["bytes_after"] == len(text) < 320
    assert answer["bytes_before"] == sum(map(len, before.values()))
    assert answer["runs"] == Path("counter").stat().st_size <= 250
    assert crashed_in(answer) == "emit_spill_slot"
    assert answer["interval"][0] < 0.7 < answer["interval"][1]
    assert answer["surviving_words"] == ["cr", "main"]
    original_words = set(re.findall(r"[A-Za-z_]\w*", "".join(before.values())))
    assert set(re.findall(r"\w+", text)) & original_words == set(answer["surviving_keywords"])
    traced = harness.run(programs / "fakecc", "main.cr", cwd="out", status=-signal.SIGSEGV,
                         env={"FAKECC_COUNTER": str(Path("last").absolute())})
    assert traced.stdout == "" and Path("last").read_text() == "A"


def test_another_crash_is_saved_and_not_followed(picky):
    project({"a.txt": BOTH})
    answer = reduce("--", picky, "a.txt")
    assert contents("out") == {"a.txt": "alpha\nomega\n"}
    assert (answer["format"], answer["end"]) == ("inquest-reduce", "finished")
    [other] = answer["other_crashes"]
    saved = contents(other["path"])
    assert saved["files/a.txt"] == "alpha\n" and "crash_with_alpha" in saved["report.txt"]


@pytest.mark.parametrize("options, script, advised", [
    ([], "exec {} a.txt", set()),
    (["--anonymize", "--max-runs", 9, "--prepare", "true"], "exec {} b.bin",
     {"binary-not-anonymized"}),
    (["--match", "alpha", "--max-runs", 12], "cat a.txt", {"match-may-be-another-bug"})])
def test_show_prints_what_reduce_printed(picky, options, script, advised):
    project({"a.txt": BOTH, "b.bin": b"\0 alpha"})
    job = [*options, "--", "sh", "-c", script.format(picky)]
    text = harness.inquest("reduce", "in", "-o", "out", *job).stdout
    for folder in ("out", "out.inquest"):
        shutil.rmtree(folder)
    answer = reduce(*job)
    assert set(advice(answer)) == advised
    assert_shown_alike(text, answer, varying=r"(?<= and )[\d.]+ m?s\b|(pid|thread) \d+|0x\w+")


def test_the_printed_command_includes_the_preparation():
    project({"bug.sh": "echo\nkill -SEGV $$\n"})
    text = harness.inquest("reduce", "in", "-o", "out", "--max-runs", 5, "--prepare",
                           "cp bug.sh made", "--", "sh", "made").stdout
    command = re.search("command: (.*)", text)[1]
    assert harness.run("sh", "-c", f"{command}; echo $?").stdout.split() == ["139"]


@pytest.mark.parametrize("tie, content, command", [
    ("build/CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL={}/in", "sh {}/build/bin/run"),
    ("build/Makefile", "VPATH = ../in", "sh {}/build/bin/run"),
    ("build/test.sh", "cd {0}/in; . {0}/build/bin/run", "sh {}/build/test.sh"),
    ("$SOURCES", "{}/in", "sh {}/build/bin/run"),
    (None, "{}/in-old ../input", "sh {}/build/bin/run")])
def test_what_leads_the_command_back_to_the_input_is_named(tie, content, command):
    project({"a.txt": BOTH})
    here = Path.cwd()
    Path("build/bin").mkdir(parents=True)
    Path("build/bin/run").write_text("grep -q alpha a.txt && kill -SEGV $$\n")
    env = {"SOURCES": content.format(here)} if tie == "$SOURCES" else {}
    if not env:
        Path(tie or "build/Makefile").write_text(content.format(here))
    answer = reduce("--max-runs", 6, "--", *command.format(here).split(), env=env)
    assert [(one["id"], one["problem_message"]["args"]["path"].removeprefix(f"{here}/"))
            for one in answer["advice"]] == ([("result-names-input", tie)] if tie else [])


def test_the_report_names_the_results_files_and_no_scratch_copy(picky):
    project({"a.txt": BOTH})
    answer = reduce("--", "sh", "-c", f'exec {picky} "$PWD/a.txt"')
    assert answer["report"]["processes"][0]["command"][1] == str(Path("out/a.txt").absolute())
    [other] = answer["other_crashes"]
    assert other["summary_message"]["args"]["function"] == "crash_with_alpha"
    assert "/work/1" not in json.dumps(answer) + contents(other["path"])["report.txt"]


def test_the_command_for_a_result_of_the_guard_heap_crashes():
    project({"a.txt": "alpha\n"})
    overflow = harness.build("container/overflow.c")
    command = reduce("--guard", "--max-runs", 5, "--", overflow)["command"]
    assert command[0] == "inquest"
    harness.inquest(*command[1:], cwd="out", status=-signal.SIGSEGV)


def test_any_crash_follows_it(picky):
    project({"a.txt": BOTH})
    assert crashed_in(reduce("--any-crash", "--", picky, "a.txt")) == "crash_with_alpha"
    assert contents("out") == {"a.txt": "alpha\n"}


def test_every_signature_of_the_input_counts(picky):
    project({"a.txt": BOTH})
    answer = reduce("--writable", ".", "--", picky, "a.txt",
                    env={"PICKY_TURNS": str(Path("turns").absolute())})
    assert len(answer["signatures"]) == 2
    assert answer["final_crashes"] == answer["final_runs"]
    assert contents("out") == {"a.txt": "alpha\nomega\n"}


def test_one_file_in_parallel_with_a_summary_for_people(picky):
    project({"a.txt": BOTH, "unrelated.txt": NOISE})
    text = harness.inquest("reduce", "in/a.txt", "-o", "out", "-j", 3, "--", picky, "in/a.txt")
    assert contents("out") == {"a.txt": "alpha\nomega\n"}
    assert "3 of 3 runs crashed" in text.stderr
    for part in (f"cd out && {picky} a.txt", "10 of 10 runs crashed", "crash_with_both"):
        assert part in text.stdout


def test_unopened_binary_and_kept_files(picky):
    project({"a.txt": NOISE + "alpha\n", "data.bin": b"\0 omega \0 rest", "docs/notes.md": NOISE,
             "unused.bin": b"\0", "vendor/x/LICENSE": "# mine\n\n" + NOISE})
    answer = reduce("--keep", "vendor", "--", "sh", "-c", f"exec {picky} a.txt *a.bin")
    assert contents("out") == {"a.txt": "alpha\n", "data.bin": "omega",
                               "vendor/x/LICENSE": "# mine\n\n" + NOISE}
    assert crashed_in(answer) == "crash_with_both"


def test_two_stars_may_stand_for_no_folder(picky):
    project({"a.txt": "alpha\n", "doc/top.md": NOISE, "doc/deep/low.md": NOISE, "b.md": NOISE})
    reduce("--keep", "doc/**/*.md", "--max-runs", 8, "--", picky, "a.txt")
    assert set(contents("out")) == {"a.txt", "doc/top.md", "doc/deep/low.md"}


def test_the_input_is_never_written_to(picky):
    project({"src/a.txt": BOTH, "log": "untouched\n"})
    Path("outside").write_text("untouched\n")
    os.symlink(Path("in/log").absolute(), "in/absolute")
    os.symlink("../in/log", "in/round-about")
    os.symlink(Path("in/new").absolute(), "in/dangling")
    os.symlink("../outside", "in/away")
    os.symlink("..", "in/up")
    os.symlink("src", "in/sources")
    before = contents("in")
    script = (f"test -e stale && exit; for f in stale log absolute round-about dangling away "
              f"up/in/log {Path('in/log').absolute()}; do echo x >>$f; done; "
              f"exec {picky} sources/a.txt")
    reduce("--", "sh", "-c", script)
    assert contents("in") == before and Path("outside").read_text() == "untouched\n"
    assert Path("out/sources/a.txt").read_text() == "alpha\nomega\n"


def test_a_script_in_c_reduces_convention():
    project({"data.json": json.dumps({"acme": [1, {"bad": None, "fine": 2}], "more": [3] * 9})})
    Path("test.sh").write_text("#!/bin/sh\ngrep -q '\"bad\": null' data.json\n")
    Path("test.sh").chmod(0o755)
    assert reduce("--test", "test.sh", "--anonymize")["surviving_words"] == ["bad", "data", "json"]
    assert Path("out/data.json").stat().st_size < 25


def test_a_candidate_that_hangs_is_ended(picky):
    project({"a.txt": "spin alpha omega\nstop\n"})
    answer = reduce("--max-runs", 6, "--", picky, "a.txt")
    assert answer["runs"] == 6 and "stop" in Path("out/a.txt").read_text()
    assert '"result": "failed"' in Path("out.inquest/journal").read_text()


def test_advice_for_a_fault_in_llvm_that_needs_no_input():
    project({"a.txt": NOISE})
    backend = harness.build("reduce/backend.cc", "-static", compiler="g++")
    answer = reduce("--max-runs", 8, "--", backend)
    assert [one["id"] for one in answer["advice"]] == ["reduce-llvm-ir", "crash-needs-no-input"]


def test_python_with_a_cycle_of_imports_and_private_file_names():
    project({"main.py": "import payroll\nprint('hello')\npayroll.run([])\n",
             "payroll.py": "import taxes\n\n\ndef unused():\n    return 1\n\n\n"
                           "def run(staff):  # secret\n    return taxes.first(staff)\n",
             "taxes.py": "import payroll\n\n\ndef first(rows):\n    return rows[0]\n"})
    answer = reduce("--anonymize", "--max-runs", 50, "--match", "^IndexError", "--", "python3",
                    "-BS", "main.py")
    assert answer["surviving_words"] == ["main", "py"]
    assert not re.search("payroll|taxes|staff|secret|unused", str(contents("out")))
    assert "IndexError" in harness.run("python3", "main.py", cwd="out", status=1).stderr


def test_the_real_crystal_bug():
    generate("crystal")
    command = "crystal build --prelude=empty --threads 1 --cross-compile -o out main.cr".split()
    answer = reduce("--anonymize", "--max-runs", 50, "--match", "BUG: trying to downcast", "--",
                    *command)
    assert answer["bytes_after"] < 150
    assert "BUG: trying to downcast" in harness.run(*command, cwd="out", status=1).stderr


def test_bitcode_is_reduced_as_text():
    functions = "".join(f"define i32 @f{n}(i32 %0) {{\n  %2 = add i32 %0, {n}\n"
                        f"  %3 = {'udiv' if n == 5 else 'mul'} i32 %0, 3\n  ret i32 %2\n}}\n"
                        for n in range(8))
    Path("in").mkdir()
    harness.run("llvm-as", "-o", "in/module.bc", input=functions)
    reduce("--max-runs", 40, "--match", "udiv", "--", "llvm-dis", "module.bc", "-o", "-")
    text = harness.run("llvm-dis", "out/module.bc", "-o", "-").stdout
    assert text.count("define") == 1 and "udiv" in text and " add " not in text


def wait_for_a_gain(process, journal):
    deadline = time.monotonic() + harness.PATIENCE
    while not journal.exists() or journal.read_text().count('"best"') < 4:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_leaves_a_whole_result_and_resumes(programs, stop):
    generate("fakecc")
    here = Path.cwd()
    script = (f"until [ -e {here}/go ] || [ $(grep -c '\"best\"' {here}/out.inquest/journal) -lt 4 "
              f"]; do sleep 0.05; done; exec {programs}/fakecc main.cr")
    arguments = ["--timeout", harness.PATIENCE, "--writable", ".", "--", "sh", "-c", script]
    with subprocess.Popen([harness.INQUEST, "reduce", "in", "-o", "out", *map(str, arguments)],
                          stdout=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as job:
        wait_for_a_gain(job, Path("out.inquest/journal"))
        job.send_signal(stop)
        assert ("partial: interrupted" in job.stdout.read()) == (stop == signal.SIGINT)
    harness.run(programs / "fakecc", "main.cr", cwd="out", status=-signal.SIGSEGV)
    size = sum(map(len, contents("out").values()))
    Path("go").touch()
    assert "go on with --resume" in refusal("in", "-o", "out", *arguments)
    answer = reduce("--resume", "--max-runs", 30, *arguments)
    assert (answer["end"], answer["runs"]) == ("max-runs", 30)
    assert answer["bytes_after"] < size and crashed_in(answer) == "emit_spill_slot"


def test_a_job_that_ended_with_nothing_does_not_start_again_when_resumed():
    project({"a.txt": BOTH})
    command = ["--", "sh", "-c", "kill -SEGV $$"]
    first = reduce(*command)
    assert first["files_after"] == 0
    assert reduce("--resume", *command)["progress"] == first["progress"]


def test_others_files_in_out_are_never_touched(picky):
    project({"a.txt": BOTH})
    Path("out").mkdir()
    Path("out/thesis.tex").write_text("mine")
    for more in ([], ["--resume"]):
        assert "thesis.tex" in refusal("in", "-o", "out", *more, "--", picky, "a.txt")
    Path("out/thesis.tex").unlink()
    out = Path("out").absolute()
    command = ["--writable", ".", "--", "sh", "-c",
               f"[ -e {out}/a.txt ] && echo late >{out}/note; exec {picky} a.txt"]
    reduce(*command)
    assert contents("out") == {"a.txt": "alpha\nomega\n", "note": "late\n"}
    assert "holds note" in refusal("in", "-o", "out", "--resume", *command)


@pytest.mark.parametrize("arguments, message", [
    ("in -o out --max-runs 4 -- true", "did not crash in 4 runs"),
    ("in -o out --max-runs 2 -- cat missing", "exits with 1 (\"cat: missing: No such file"),
    ("in -o out -- no-such-program", "cannot run no-such-program"),
    ("in -o out --max-runs 2 --match BUG -- true", "--match"),
    ("in -o in/out -- true", "lies in the input"),
    ("in -o . -- true", "the input lies in"),
    ("missing -o out -- true", "cannot read missing"),
    ("in -o out --keep *.rs -- true", "matches no file"),
    ("in -o out --writable missing -- true", "cannot make missing writable"),
    ("in -o out --writable in/a.txt -- true", "lies in the input"),
    ("in -o out -- podman run img", "add --unconfined"),
    ("in -- true", "with -o"),
    ("in -o out", "give the command"),
])
def test_a_job_that_cannot_start_says_why_and_leaves_nothing(arguments, message):
    project({"a.txt": BOTH})
    assert message in refusal(*arguments.split())
    assert os.listdir("in") == ["a.txt"] and not list(Path().glob("out*"))


def test_the_command_is_fitted_to_the_copy(picky):
    project({"src/a.txt": BOTH})
    script = "sed s/x/y/ {} >./made && exec %s ./made" % picky
    answer = json.loads(harness.inquest(
        "reduce", "--json", ".", "-o", "../out", "--max-runs", 3, "--", "sh", "-c",
        script.format(Path("in/src/a.txt").absolute()), cwd="in").stdout)
    assert answer["command"] == ["sh", "-c", script.format("src/a.txt")]


@pytest.mark.parametrize("spelling", ["'{}/made'", '"{}"/made', "{escaped}/made", "../log"])
def test_a_path_with_separators_is_fitted_whole(picky, spelling):
    top = Path("job@2 (old)").absolute()
    source = top / "my büg"
    source.mkdir(parents=True)
    (source / "a.txt").write_text(BOTH)
    (top / "log").touch()
    path = spelling.format(source, escaped=re.sub(r"([ ()])", r"\\\1", str(source)))
    answer = reduce("--max-runs", 3, "--writable", top, "--",
                    "sh", "-c", f"echo x >{path} && exec {picky} a.txt",
                    "sh", source / "new", f"--to={source}/a b", "-I../log", source=source)
    assert answer["command"][4:] == ["new", "--to=./a b", f"-I{top}/log"]
    assert os.listdir(source) == ["a.txt"]
    assert (top / "log").read_text() == ("x\n" if spelling == "../log" else "")


@pytest.mark.parametrize("build, product", [
    ("cp bug.sh a.out", "a.out"), ("cp bug.sh bug", "bug"), ("sort -o ./made bug.sh", "made")])
def test_what_the_command_builds_is_not_taken_from_an_earlier_build(build, product):
    for name in ("bug.sh", product):
        Path(name).write_text("echo\nkill -SEGV $$\n")
    reduce("--max-runs", 20, "--prepare", build, "--", "sh", f"./{product}", source="bug.sh")
    assert "kill -SEGV" in Path("out/bug.sh").read_text()
    assert Path(product).read_text() == "echo\nkill -SEGV $$\n"


def test_a_file_that_the_copy_lacks_is_named():
    Path("data").write_text("1\n")
    Path("load.sh").write_text("kill -SEGV $$\n")
    assert "write ./load.sh" in refusal(*"data -o out --max-runs 2 -- sh load.sh data".split())


def test_unconfined_a_file_that_leads_to_the_original_draws_a_warning(picky):
    top = Path("in").absolute()
    project({"a.txt": BOTH, "a.log": f"{top}\n", "b.sh": f"# {top}-old\n. ./c.sh\n",
             "c.sh": f"{picky} {top}/a.txt\n"})
    said = harness.inquest("reduce", "in", "-o", "out", "--max-runs", 3, "--unconfined", "--",
                           "sh", "b.sh").stderr
    assert re.findall(r"warning: (\S+) names (\S+),", said) == [("c.sh", str(top))]


def test_a_binary_file_is_said_not_to_be_anonymous(picky):
    project({"a.bin": b"\0 alpha \0 payroll"})
    answer = reduce("--anonymize", "--max-runs", 5, "--", picky, "a.bin")
    assert "alpha" in answer["surviving_words"]
    assert [one["problem"] for one in answer["advice"]] == [
        "a.bin is binary, so it is not anonymized"]


def test_the_result_holds_no_copy_of_a_file_from_outside(picky):
    project({"a.txt": NOISE})
    Path("secret.env").write_text("alpha hunter2\n")
    Path("vault").mkdir()
    Path("vault/key").write_text("omega hunter2\n")
    os.symlink("../secret.env", "in/.env")
    os.symlink("../vault", "in/keys")
    answer = reduce("--anonymize", "--", "sh", "-c", f"exec {picky} .env keys/key")
    here = Path.cwd()
    assert contents("out") == {".env": f"{here}/secret.env", "keys": f"{here}/vault"}
    assert [one["problem_message"]["args"]["link"] for one in answer["advice"]
            if one["id"] == "link-leads-outside"] == [".env", "keys"]
    assert crashed_in(answer) == "crash_with_both"


def test_every_number_that_survives_is_listed_and_so_is_a_piece_of_a_word():
    project({"a.c": "long card = 4111111111111111;\nint key = 0xfeedbeef;\n",
             "b.txt": "x" * 150 + "payroll" + "y" * 150 + "\n"})
    answer = reduce("--anonymize", "--", "sh", "-c", "grep -qE '41{15}' a.c && "
                    "grep -q 0xfeedbeef a.c && grep -q payroll b.txt && kill -SEGV $$")
    assert answer["surviving_numbers"] == ["0xfeedbeef", "4111111111111111"]
    piece = Path("out/b.txt").read_text().strip()
    assert len(piece) < 300 and piece in answer["surviving_words"]


def test_a_result_of_match_says_that_it_may_be_another_bug():
    project({"a.txt": "IndexError: in the parser, far from here\nIndexError: x\n"})
    problem = advice(reduce("--match", "IndexError: [ix]", "--", "cat", "a.txt"))[
        "match-may-be-another-bug"]
    assert "IndexError: in the parser" in problem and Path("out/a.txt").read_text()[:13] in problem


@pytest.mark.parametrize("rebuilt", ["tool", "tool.sh"])
def test_the_runs_of_two_builds_are_never_mixed(picky, rebuilt):
    project({"a.txt": BOTH})
    shutil.copy(picky, "tool")
    Path("tool.sh").write_text(f"exec {Path.cwd()}/tool a.txt\n")
    command = ["--", "sh", "./tool.sh"]
    reduce("--max-runs", 5, *command)
    os.utime(rebuilt)
    assert reduce("--resume", "--max-runs", 6, *command)["runs"] == 6
    before = contents("out")
    Path(rebuilt).write_bytes(Path("/bin/true").read_bytes())
    for _ in range(2):
        assert f"/{rebuilt} has changed" in refusal("in", "-o", "out", "--resume", *command)
    assert contents("out") == before


def test_a_rebuild_stops_a_job_that_is_under_way():
    project({"a.txt": BOTH, "b.txt": BOTH})
    Path("tool.sh").write_text("grep -q alpha a.txt && kill -SEGV $$\n")
    rebuild = "test $INQUEST_TRY != 4 || echo >>./tool.sh"
    answer = reduce("--writable=tool.sh", "--prepare", rebuild, "--", "sh", "./tool.sh", status=2)
    cause = answer["error_message"]["id"]
    assert (answer["end"], answer["runs"]) == ("error", 4) and cause == "tool-changed"


@pytest.mark.parametrize("room", [0, 8, 200, 400])
def test_a_full_disk_gives_no_result_and_the_job_can_go_on(picky, room):
    project({"a.txt": BOTH} | {f"f{n}": "x\n" * 8000 for n in range(16)})
    Path("disk").mkdir()
    script = f"""mount -t tmpfs -o size=1m none disk && head -c {1024 - room}k /dev/zero >disk/fill
        "$@" -- {picky} a.txt >first 2>&1; echo $? >>first
        unlink disk/fill && "$@" --resume -- {picky} a.txt && cp -r disk/out out"""
    harness.run("unshare", "-rm", "sh", "-c", script, "sh", harness.INQUEST, "reduce", "in", "-o",
                "disk/out")
    first = Path("first").read_text()
    assert "no space left" in first and first.endswith("\n2\n") and "reduced" not in first
    assert contents("out") == {"a.txt": "alpha\nomega\n"}
