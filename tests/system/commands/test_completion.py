"""The completions, each in its own shell: what a line becomes when Tab is pressed."""

import os
import re
from pathlib import Path

import pytest

from harness import RELEASE_INQUEST, ROOT, inquest, run
from terminal import terminal

SCRIPTS = ROOT / "completions"
# What is typed before Tab, and the line after it.
CASES = [
    ("inquest symb", "inquest symbolize"),
    ("inquest --ver", "inquest --version"),
    ("inquest help att", "inquest help attach"),
    ("inquest core --sysr", "inquest core --sysroot"),
    ("inquest core --format js", "inquest core --format json"),
    ("inquest core --color=ne", "inquest core --color=never"),
    ("inquest core --format=json --all-t", "inquest core --format=json --all-threads"),
    ("inquest run --guard=before,ex", "inquest run --guard=before,exact"),
    ("inquest core --json sample.c", "inquest core --json sample.core"),
    ("inquest core -o sample.c", "inquest core -o sample.core"),
    ("inquest core --exe=sample.c", "inquest core --exe=sample.core"),
    ("inquest core two", "inquest core two\\ words"),
    ("inquest core --sysroot sam", "inquest core --sysroot sample.d/"),
    ("inquest core --sysroot=sam", "inquest core --sysroot=sample.d/"),
    ("inquest run --timeout sam", "inquest run --timeout sam"),
    ("inquest run --timeout 5 zzto", "inquest run --timeout 5 zztool"),
    ("inquest run --color=never -- zzto", "inquest run --color=never -- zztool"),
    ("inquest run zztool sample.c", "inquest run zztool sample.core"),
    ("inquest run zztool --sysr", "inquest run zztool --sysr"),
    ("inquest reduce sample.d -o out -- zzto", "inquest reduce sample.d -o out -- zztool"),
]
SHOW_BASH = r"""bind -x '"\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='"""
SHOW_ZSH = r"""show() { print -rn "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey '^T' show"""
SHELLS = {
    "bash": (["bash", "--norc"], f". {SCRIPTS}/inquest.bash; {SHOW_BASH}"),
    "bash-completion": (["bash", "--norc"], ". /usr/share/bash-completion/bash_completion; "
                                            f". {SCRIPTS}/inquest.bash; {SHOW_BASH}"),
    "zsh": (["zsh", "-f"], f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -uD; "
                           f"bindkey -e; {SHOW_ZSH}"),
}


@pytest.fixture(autouse=True)
def surroundings(private_world, monkeypatch):
    for folder in ("bin", "sample.d"):
        Path(folder).mkdir()
    for file in ("sample.core", "two words"):
        Path(file).touch()
    Path("bin/zztool").touch(0o755)
    Path("bin/inquest").symlink_to(RELEASE_INQUEST)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(Path.cwd()))


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell):
    command, setup = SHELLS[shell]
    with terminal(*command) as screen:
        screen.type(f"PS1='ready$((1+1))'; [ $ZSH_NAME ] && PS1=ready$((1+1)); {setup}\n")
        screen.wait_for("ready2")
        for typed, completed in CASES:
            screen.seen = ""
            screen.type(f"{typed}\t\x14")
            assert screen.wait_for("<<(.*?)>>")[1].strip().rstrip("/") == completed.rstrip("/")


def test_fish():
    lines = [typed for typed, _ in CASES] + ["inquest attach "]
    script = f"source {SCRIPTS}/inquest.fish; for line in $argv; complete -C $line; echo ==; end"
    result = run("fish", "--no-config", "-c", script, *lines)
    assert result.stderr == ""
    *answers, pids = [re.findall(r"^[^\t\n]+", answer, re.M)
                      for answer in result.stdout.split("==\n")[:-1]]
    for (typed, completed), offered in zip(CASES, answers, strict=True):
        word = completed[typed.rindex(" ") + 1:].replace("\\", "")
        assert offered == ([] if typed == completed else [word]), typed
    assert str(os.getpid()) in pids


def test_every_command_and_option_is_offered():
    def offered(*words):
        return re.findall(r"^(\S+)\t", inquest("__complete", *words).stdout, re.M)

    assert offered("") == sorted(re.findall(r"^  (\w+) ", inquest("--help").stdout, re.M))
    for command in offered(""):
        listed = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", inquest(command, "--help").stdout, re.M)
        assert offered(command, "-") == listed + ["--help"]
    assert offered("core", "--color", "") == ["auto", "always", "never"]
