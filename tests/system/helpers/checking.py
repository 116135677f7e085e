"""What the tests of `inquest check` share: its verdicts, and the truth to hold them against."""

import json
import platform
import re
from pathlib import Path

import schemas
from harness import PROGRAMS, inquest, run

SOURCES = PROGRAMS / "check"
STATUS = {"runs": 0, "fails": 1, "unsure": 3}
TEMPORARY = re.compile(r"\bcc\w{6}\.o")  # GCC names its objects anew for each link
# Two machines that run such a distribution need not have the same libraries.
IS_ROLLING = "VERSION_ID" not in platform.freedesktop_os_release()
EMULATED = {"x86-64": "qemu64", "x86-64-v2": "Nehalem", "x86-64-v3": "EPYC-Milan"}


def cc(output, *arguments, compiler="gcc"):
    """Compiles, taking any C source that is not in the current folder from SOURCES."""
    words = [SOURCES / word if str(word).endswith(".c") and not Path(word).exists() else word
             for word in arguments]
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    run(compiler, *words, "-o", output)
    return output


def message_ids(answer):
    """Every id in an answer: those of problems, and of messages however deep."""
    return sorted(each["id"] for each in schemas.objects_in(answer) if "id" in each)


def said(answer, id):
    """The arguments of the first message with this id, in any part of an answer."""
    found = [each["args"] for each in schemas.objects_in(answer)
             if each.get("id") == id and "args" in each]
    assert found, (id, answer)
    return found[0]


def holds_when_saved(saved, printed):
    """`show` prints what the command did, and redaction keeps every id but no folder.
    It leaves out the next step, which is the user's own command."""
    kept = {key: value for key, value in json.loads(saved).items() if key != "next_step"}
    shown = inquest("show", "-", input=saved).stdout
    assert TEMPORARY.sub("", shown) == TEMPORARY.sub("", printed), (shown, printed)
    for level in ("values", "names"):
        redacted = inquest("show", "--json", f"--redact={level}", "-", input=saved).stdout
        assert message_ids(json.loads(redacted)) == message_ids(kept)
        assert str(Path.cwd()) not in redacted


def check(*arguments, **options):
    """The one file in the JSON answer, whose verdict must match the exit status."""
    result = inquest("check", "--json", *arguments, status=None, **options)
    text = inquest("check", *arguments, status=result.returncode, **options)
    holds_when_saved(result.stdout, text.stdout)
    document = json.loads(result.stdout)
    assert schemas.problems(document) == []
    assert (document["format"], document["unreadable"]) == ("inquest-check", [])
    [file] = document["files"]
    assert result.returncode == STATUS[file["verdict"]]
    for problem in file["problems"]:
        assert all(problem.get(field) for field in ("id", "file", "culprit", "detail", "remedy"))
    return file


def ids(file):
    return sorted(problem["id"] for problem in file["problems"])


def only_problem(file, id):
    assert ids(file) == [id], file
    return file["problems"][0]


def emulate(program, level, **options):
    return run("qemu-x86_64", "-cpu", EMULATED[level], f"./{program}", status=None, **options)


def held_to_truth(program, level, verdict):
    """Checks a program for a level, and runs it on an emulated processor of that level."""
    file = check("--cpu", level, program)
    assert file["verdict"] == verdict, file
    assert (emulate(program, level).returncode == 0) == (verdict == "runs")
    return file


def held_to_truth_here(program, verdict, **options):
    file = check(program, **options)
    assert file["verdict"] == verdict, file
    really = run("sh", "-c", f"./{program}", status=None, **options)
    assert (really.returncode == 0) == (verdict == "runs"), really.stderr
    return file


def stamped_start_files():
    """As on a distribution whose glibc was built for x86-64-v4. Returns the option to use them."""
    Path("crt").mkdir()
    for name in ("Scrt1.o", "crt1.o"):
        original = run("gcc", f"-print-file-name={name}").stdout.strip()
        run("ld", "-r", "-z", "x86-64-v4", original, "-o", f"crt/{name}")
    return f"-B{Path.cwd()}/crt/"


def marked_archive():
    for name in ("twice", "unused"):
        cc(f"{name}.o", "-O2", "-fPIC", "-march=x86-64-v4", "-mneeded", "-c", f"{name}.c")
    run("ar", "rc", "libfast.a", "twice.o", "unused.o")
    return "libfast.a"


def newer_libc():
    return cc("stub/libc.so.6", "-w", "-fno-builtin", "-shared", "-fPIC", "-nostdlib", "stub.c",
              f"-Wl,-soname,libc.so.6,--version-script={SOURCES}/stub.map")


def library(path, source, *flags, compiler="gcc"):
    name = "source.c" if compiler == "gcc" else "source.cc"
    Path(name).write_text(source)
    return cc(path, "-shared", "-fPIC", name, *flags, compiler=compiler)


def script(path, text, mode=0o755):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    Path(path).chmod(mode)
    return path


def plugin_host(*flags, output="host"):
    return cc(output, PROGRAMS / "starting/host.c", *flags)


def plugin_without_its_library(path="plugin.so"):
    library("gone/libhelper.so", "int helper(void) { return 0; }")
    return library(path, "int helper(void); int entry(void) { return helper(); }",
                   "-Lgone", "-lhelper")


def tls_library(name, size):
    return cc(f"./lib{name}.so", "-shared", "-fPIC", f"-DSIZE={size}", f"-DNAME={name}",
              PROGRAMS / "starting/state.c")
