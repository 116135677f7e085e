"""A target's words stay words: on a terminal, in JSON, and in a command that is pasted."""

import json
import os
import pty
import re
import shutil
import subprocess
import tty
from pathlib import Path

import pytest

from harness import (BUILD, INQUEST, PROGRAMS, RELEASE_INQUEST, build, core_report, dump_core,
                     inquest, run)
from live import read_until, started

STAND_IN = b"STAND_IN_FOR_BAD_BYTES"
# A new title, a bell, CSI in UTF-8 and as one byte, an override, an isolate, and broken UTF-8.
BAD_BYTES = b"\033]0;X\a\xc2\x9b2J\x9b\xe2\x80\xae\xe2\x81\xa6\xff\r\bzz"
BAD = os.fsdecode(BAD_BYTES)
OUR_CODES = re.compile("\033\\[[0-9;]*m|\r\033\\[K")
ACTS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
SHELL_BAIT = "a b'$(touch pwned)`touch pwned`;touch pwned;\"*\\%s"


def spoil(path):
    assert len(BAD_BYTES) == len(STAND_IN)
    path.write_bytes(path.read_bytes().replace(STAND_IN, BAD_BYTES))
    return path


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    source = Path(shutil.copy(PROGRAMS / "untrusted/named.c", folder / f"{STAND_IN.decode()}.c"))
    built = spoil(build(source, "-pthread", output=folder / f"x{BAD}"))
    spoil(source.rename(folder / f"{BAD}.c"))
    return built


def on_terminal(*command):
    """All that a command writes to a terminal."""
    master, slave = pty.openpty()
    tty.setraw(slave)
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=slave,
                          stderr=slave, env=os.environ | {"TERM": "xterm"}):
        os.close(slave)
        seen = b""
        try:
            while part := os.read(master, 65536):
                seen += part
        except OSError:  # the last writer has gone
            os.close(master)
    return seen


def assert_harmless(output):
    text = OUR_CODES.sub("", output.decode())
    assert not ACTS.search(text), text
    assert re.search(r"(\\x1b|\\033|\\u001b)\]0;X", text), text


def assert_shown_safely(command, *arguments):
    """On a terminal and in JSON; returns the JSON."""
    assert_harmless(on_terminal(INQUEST, command, *arguments))
    output = inquest(command, "--json", "-o", "-", *arguments, status=None, text=False).stdout
    assert_harmless(output)
    return json.loads(output)


def quietly(*command):
    return ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", *command]


@pytest.mark.parametrize("how", ["fault", "assert"])
def test_a_core(program, how):
    core = dump_core(program, how, BAD)
    [process] = assert_shown_safely("core", "--full", core)["processes"]
    decoded = BAD_BYTES.decode(errors="replace")
    assert f"f_{decoded}" in [frame.get("function") for frame in process["threads"][0]["frames"]]
    source = "\r".join(line["text"] for line in process["crash"]["source"]["lines"])
    assert decoded in source  # its CR ends a line, as it does for the compiler
    assert_harmless(on_terminal(INQUEST, "core", core))


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_saved_reports_and_bundles(program, form):
    core = dump_core(program, "assert", BAD)
    inquest("core", "--json", "--full", "-o", f"{BAD}.json", core)
    inquest("pack", "-o", "bundle", core)
    for inputs in ([f"{BAD}.json"], ["bundle"], [f"{BAD}.json", core]):
        assert_harmless(on_terminal(INQUEST, "show", "--full", "--format", form, *inputs))


def test_a_running_program(program):
    assert_shown_safely("run", "--", *quietly(program))
    with started(program, "wait") as process:
        read_until(process.stdout.fileno(), "ready\n")
        assert_shown_safely("attach", process.pid)


def test_the_preloaded_library(program):
    preload = {"LD_PRELOAD": str(RELEASE_INQUEST.with_name("libinquest-preload.so"))}
    for form in ("text", "json"):
        assert_harmless(run(program, status=None, text=False,
                            env=preload | {"INQUEST_FORMAT": form}).stderr)


def test_many_tries(program):
    assert_shown_safely("repeat", "-n", "3", "--", program, "assert")
    assert_shown_safely("repeat", "-n", "2", "--match", "X", "--", "echo", BAD)
    assert_shown_safely("compare", "--max-runs", "6", f"'{program}'", f"echo '{BAD}'")


def test_a_reduction(program):
    Path("project").mkdir()
    Path(f"project/{BAD}").write_bytes(BAD_BYTES + b"\nmore\n")
    assert_harmless(on_terminal(INQUEST, "reduce", "project", "-o", f"out{BAD}", "--max-runs", "12",
                                "--", program, BAD))


def test_a_log_and_the_drop_ins(program):
    Path("log").write_bytes(run(program, status=None, text=False).stdout + b"\033[31mred\033[m\n")
    shown = on_terminal(INQUEST, "symbolize", "--exe", program, "log").replace(b"\r", b"")
    assert_harmless(shown)
    assert b"\033[31mred" in shown
    [address] = re.findall(r"(\w+) T f_", run("nm", program).stdout)
    for words in (["addr2line", "-fe"], ["llvm-symbolizer", "--obj"],
                  ["llvm-symbolizer", "--output-style=JSON", "--obj"]):
        assert_harmless(on_terminal(BUILD / "compat" / words[0], *words[1:], program,
                                    f"0x{address}"))


def test_what_a_file_needs():
    name = STAND_IN.decode()
    Path("lib.c").write_text(f"void {name}(void) {{}}")
    Path("main.c").write_text(f"void {name}(void); int main(void) {{ {name}(); }}")
    run("gcc", "-shared", "lib.c", f"-Wl,-soname,lib{name}.so", "-o", "lib.so")
    run("gcc", "main.c", "lib.so", f"-Wl,-rpath,/{name}", "-o", "needy")
    run("gcc", "lib.c", "-nostdlib", "-pie", f"-Wl,-e,{name},-dynamic-linker,/{name}", "-o", "odd")
    Path("script").write_text(f"#!/{name}\n")
    Path("script").chmod(0o755)
    needy, odd, script = (spoil(Path(file).absolute()) for file in ("needy", "odd", "script"))
    for command in (quietly(needy), [odd], [script]):
        assert_harmless(on_terminal(INQUEST, "run", "--", *command))
    for file in (needy, odd):
        assert_shown_safely("check", file)


@pytest.mark.parametrize("words", [
    ["core", BAD], ["core", f"--{BAD}"], ["core", "--format", BAD], ["attach", BAD], [BAD],
    ["symbolize", BAD], ["check", BAD], ["check", "--on", BAD, "/bin/sh"], ["index", BAD],
    ["check", "--cpu", BAD, "/bin/sh"], ["run", "--", BAD], ["repeat", "--", BAD],
    ["reduce", BAD, "-o", "out", "--", "true"], ["profile", "-o", f"{BAD}/x"],
    ["show", BAD], ["pack", BAD],
], ids=lambda words: " ".join(words).replace(BAD, "BAD"))
def test_error_messages(words):
    assert_harmless(on_terminal(INQUEST, *words))


@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize("name", [SHELL_BAIT, f"-{BAD}{SHELL_BAIT}", "-R", "two\nlines"],
                         ids=["syntax", "controls", "option", "newline"])
def test_a_remedy_does_what_it_says(name, shell):
    shutil.copyfile("/bin/true", name)
    [remedy] = re.findall("chmod .*", inquest("check", "--", name, status=1).stdout)
    run(shell, "-c", remedy)
    assert os.access(name, os.X_OK) and not Path("pwned").exists()


def test_a_last_newline_survives_in_bash():
    shutil.copyfile("/bin/true", "x\n\n")
    run("bash", "-c", *re.findall("chmod .*", inquest("check", "x\n\n", status=1).stdout))
    assert os.access("x\n\n", os.X_OK)


def words_of(command):
    """What a shell would pass to the command."""
    return run("sh", "-c", f"printf '%s\\0' {command}").stdout.split("\0")[:-1]


@pytest.mark.parametrize("name, words", [
    (SHELL_BAIT, ["apt", "install", f"{SHELL_BAIT}-dbgsym"]),
    ("-oDPkg::Pre-Invoke::=id #", None),
    ("./local.deb", None),
])
def test_a_package_note_gives_no_orders(name, words):
    note = json.dumps({"type": "deb", "name": name})
    program = build("cases/chain.c", "-g0", "-Xlinker", f"--package-metadata={note}")
    [advice] = core_report(dump_core(program))["advice"]
    if words:
        assert words_of(re.split(r" \(from|; a?'", advice["remedy"])[0]) == words
    else:
        assert advice["remedy"].startswith("rebuild")
    assert not Path("pwned").exists()


def test_the_command_that_repeat_suggests_is_the_one_that_ran():
    command = ["sh", "-c", "kill -SEGV $$", SHELL_BAIT, "\033[2J\nx"]
    [suggested] = re.findall(r"inquest reduce .*", inquest("repeat", "-n", "3", "--", *command,
                                                           status=1).stdout)
    assert words_of(suggested)[-len(command):] == command and not Path("pwned").exists()


def test_nothing_is_executed_to_read_a_core_or_check_a_file():
    core = dump_core(build("core/in_zlib.c", "-lz"))
    for words in (["core", "--full", core], ["check", "in_zlib"], ["index", "in_zlib"]):
        run("strace", "-fy", "-o", "calls", "-e", "trace=execve,execveat,mmap", RELEASE_INQUEST,
            *words)
        calls = Path("calls").read_text()
        assert calls.count("execve") == 1
        assert "in_zlib>" in calls and not re.search("PROT_EXEC.*in_zlib>", calls)
