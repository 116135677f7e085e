"""What the command says of itself: --help, the man pages, suggestions and progress."""

import contextlib
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import RELEASE_INQUEST, ROOT, build, dump_core, inquest, run
from terminal import terminal

ERASE = "\r\x1b[K"


@pytest.fixture(scope="module")
def helps():
    commands = re.findall(r"^  (\w+) ", inquest("--help").stdout, re.M)
    assert {"run", "core", "pack"} <= set(commands)
    return {command: inquest(command, "--help").stdout for command in commands}


def options_in(help_text):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_text.partition("\noptions:\n")[2], re.M)


def man_page(section):
    result = run("man", "--warnings", "-l", RELEASE_INQUEST.parent / f"man/inquest.{section}",
                 env={"MANWIDTH": "200", "LC_ALL": "C"})
    assert result.stderr == ""
    return result.stdout


def test_each_command_has_an_example_that_uses_its_own_options(helps):
    for command, text in helps.items():
        assert inquest("help", command).stdout == text
        examples = re.findall(rf"^(?:examples?:)? +inquest {command}\b(.*)", text, re.M)
        assert examples and "\nexample" in text, command
        for example in examples:
            words = shlex.split(re.split(r" -- | \| ", example)[0])
            used = {word.partition("=")[0] for word in words if word.startswith("--")}
            assert used <= set(options_in(text)), command


def test_the_man_page_has_each_commands_options(helps):
    chapter = man_page(1).partition("\nCOMMANDS\n")[2].partition("\nEXIT STATUS\n")[0]
    parts = re.split(r"^   (\w+)\n", chapter, flags=re.M)[1:]
    sections = dict(zip(parts[::2], parts[1::2]))
    assert list(sections) == sorted(helps)
    for command, text in helps.items():
        listed = re.findall(r"\n\n {5,7}(?:-\w, )?(--[\w-]+)", sections[command])
        assert listed == options_in(text) != []
        for line in text.partition("\noptions:\n")[0].splitlines()[1:]:
            assert "".join(line.split()) in "".join(sections[command].split())


def test_the_librarys_man_page_explains_each_function_and_its_example_works():
    synopsis, _, prose = man_page(3).partition("\nDESCRIPTION\n")
    exported = run("nm", "-D", "--defined-only", RELEASE_INQUEST.with_name("libinquest.so")).stdout
    names = re.findall(r" T (inquest_\w+)", exported)
    assert len(names) > 10
    assert [name for name in names if f"{name}(" not in synopsis or name not in prose] == []
    Path("example.c").write_text(prose.partition("\nEXAMPLES\n")[2].partition("\nSEE ALSO")[0])
    folder = RELEASE_INQUEST.parent
    run(build(Path("example.c").absolute(), f"-I{ROOT}/include", f"-L{folder}", "-linquest"),
        env={"LD_LIBRARY_PATH": str(folder)}, status=-11)
    [report] = Path().glob("crash-*.txt")
    assert "null pointer dereference" in report.read_text()


def test_the_commands_are_grouped_by_question():
    groups = {question: re.findall(r"^  (\w+)", lines, re.M) for question, lines in
              re.findall(r"^(.*\?)\n((?:  .*\n)+)", inquest("--help").stdout, re.M)}
    [flaky] = [names for question, names in groups.items() if "sometimes" in question]
    assert flaky == ["repeat", "provoke", "compare"] and next(iter(groups.values()))[0] == "run"


def test_version():
    version = re.search(r"project\(inquest VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert inquest("--version").stdout.startswith(f"inquest {version}\n")


@pytest.mark.parametrize("typed, said", [
    ("atach 1", "did you mean 'attach'?"),
    ("--verison", "did you mean '--version'?"),
    ("help symbolise", "did you mean 'symbolize'?"),
    ("frobnicate", "unknown command 'frobnicate' (see"),
    ("core --sysrot=/", "unknown option --sysrot; did you mean --sysroot?"),
    ("core x -format json", "unknown option -format; did you mean --format?"),
    ("repeat --max 3", "did you mean --max-runs or --max-time?"),
    ("core --hepl", "did you mean --help?"),
    ("core -q", "unknown option -q (see"),
    ("core --frobnicate", "unknown option --frobnicate (see"),
    ("core --format jsno", "not 'jsno'; did you mean 'json'?"),
    ("check --color=allways", "did you mean 'always'?"),
    ("repeat --guard=before,exat x", "did you mean 'exact'?"),
    ("core --color purple", "not 'purple' (see"),
    ("index -j x", "a whole number above 0, not 'x' (see"),
])
def test_did_you_mean(typed, said):
    result = inquest(*typed.split(), status=125 if typed.startswith("repeat") else 2)
    assert said in result.stderr and result.stdout == ""


def test_slow_work_shows_a_line_on_a_terminal_and_takes_it_away():
    stall = {"NO_COLOR": "1", "LD_PRELOAD": str(build("ship/stall.c", "-shared", "-fPIC"))}
    core = dump_core(build("cases/chain.c", output="slow")).name
    Path("log").write_text(f"{Path.cwd()}/slow(+0x1140)[0x555555555140]\n")
    Path("asleep").mkdir()
    shutil.copy("/bin/sh", "asleep/slow")
    with contextlib.ExitStack() as stack:
        asleep = stack.enter_context(terminal("asleep/slow", "-c", "echo up; read line"))
        asleep.wait_for("up")
        piped = stack.enter_context(subprocess.Popen(
            [RELEASE_INQUEST, "core", core], env=stall, stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE))
        stack.callback(Path("go").touch)
        cases = [
            (f"core {core}", f"reading {core}", "slow (pid"),
            (f"pack {core} -o b", "packing b", "inquest: "),
            (f"attach {asleep.process.pid}", "reading the stacks", "slow (pid"),
            (f"show {core}", f"reading {core}", "slow (pid"),
            ("index slow", "indexing slow", "slow: indexed"),
            ("check slow", "checking slow", "slow"),
            ("symbolize log", "naming the frames", "/"),
        ]
        screens = [stack.enter_context(terminal(RELEASE_INQUEST, *typed.split(), env=stall))
                   for typed, _, _ in cases]
        for screen, (_, doing, _) in zip(screens, cases):
            screen.wait_for(rf"{re.escape(ERASE)}\d+ s: {doing}")
        Path("go").touch()
        for screen, (_, _, answer) in zip(screens, cases):
            assert screen.finish() == 0
            left = [line.rpartition(ERASE)[2] for line in screen.seen.split("\r\n")]
            assert answer in left[0] and not re.search(r"\d s: ", "\n".join(left)), screen.seen
        assert piped.stderr.read() == b""
