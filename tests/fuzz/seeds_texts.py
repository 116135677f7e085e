"""Seeds for the targets that read source text, command lines and other programs' answers."""

import ast
import json
import re
import shlex
import struct
from pathlib import Path

from building import tiny
from harness import DEBIAN_PATH, PROGRAMS, RELEASE_INQUEST, ROOT, build, run
from live import wait_until
from parts import choices, file_part, section_parts
from seeds_files import job_hash

C_STRING = r'"(?:[^"\\\n]|\\.)*"'
PASSES = """units singly lines polish tidy merge llvm entry unopened anonymize plan clutter stubs
    code declarations decorations layout simplify unread gather binary sweep""".split()
SOURCES = """programs/cases/shapes.cc programs/cases/entry.c programs/run/Nulls.java
    programs/runtimes/Crash.cs programs/causes/panics.rs programs/causes/panics.go
    programs/runtimes/logged.js programs/crystal/app.cr programs/library/stackmaps/lisp.ll
    programs/cases/prelude.sh cases/tail-calls/expect.json ../bench/workloads/reduce/main.py
    ../bench/workloads/reduce/main.js ../examples/lisp/wreck.lisp""".split()


def project(files, answers=b"\1\2\0\2\5\0"):
    """Each path follows a letter, as project.h has it."""
    return [("paths.txt", "\n".join(files).encode()),
            *((f"text:{n}", text) for n, text in enumerate(files.values())), ("answers", answers),
            ("output.txt", "a.c:1: error: ‘f’ is not in 'b'\nundefined x\n".encode())]


def c_strings(text):
    """Adjacent ones are joined."""
    return [ast.literal_eval("(b" + re.sub(r'"\s*\n\s*"', "", each) + ")")
            for each in re.findall(rf"{C_STRING}(?:\s*\n\s*{C_STRING})*", text)]


def unit_test_projects():
    text = (ROOT / "tests/unit/tool/commands/test_reduce_text.c").read_text()
    rows = re.findall(rf'^ {{8}}\{{((?:{C_STRING},?\s*)+)\}},$', text, re.M)
    alone, paired = {}, []
    for name, first, second, *_ in map(c_strings, rows):
        name = name.decode()
        if "." in name:
            alone[name] = alone.get(name, b"") + first
        else:
            paired.append({f"Na.{name}": first, f"-b.{name}": second})
    pieces = c_strings(re.search(r"pieces\[\] = \{(.*?)\n    \};", text, re.S)[1])
    jumbles = [{f"Na.{extension}": b"".join(pieces[n:] + pieces[:n]),
                f"-b.{extension}": b" ".join(pieces[n % 2::2])}
               for n, extension in enumerate("cc java rs js go py cr lua lisp ll sh txt".split())]
    return [*({f"N{name}": text} for name, text in alone.items()), *paired, *jumbles]


CODE = b"""# 1 "a.cc"
#define TWICE(value) (value + value)
#pragma GCC visibility push(default)
extern "C" { typedef unsigned long size; extern int puts(const char *) __attribute__((pure)); }
namespace shop __attribute__((abi_tag("v1"))) { inline namespace v2 {
enum class Tier : char { none, gold = 2 };
template <class T, int N = 2> struct Box : Base<T>, private Other {
    using Item = typename T::item;
    static constexpr int most = N;
    Box(T first) noexcept(N > 1) : first(first), rest{0} {}
    ~Box() = default;
    [[nodiscard]] T operator()(int at) const { return at ? rest[at - 1] : first; }
    friend bool operator<(const Box &, const Box &) { return false; }
    T first, rest[N];
};
template <> struct Box<void> {};
} }
using namespace shop;
int unused(int (*)(void)) __asm__("other");
static size helper(size first, int spare) { return TWICE(first) / 7; }
static_assert(sizeof(size) == 8, "wide");
int main() {
    const size count = helper(3, 4);
    auto each = [&](auto box) -> decltype(box(0)) { return box(count); };
    for (size i = 0; i < count; i++) if (i) puts("a"); else { do continue; while (0); }
    switch (count) { case 1: break; default: goto done; }
    try { each(Box<long>(1)); } catch (...) { throw; }
done: return 0;
}
"""


def code_seeds(seed):
    """For the passes that know a language's declarations and bodies, or none."""
    for name in "clutter code declarations decorations simplify sweep plan".split():
        yield f"code-{name}", seed({"Na.ii" if name == "clutter" else "Na.cc": CODE}, name)
    yield "code-layout", seed({"Na.cc": CODE.replace(b"\n", b"\n        ")}, "layout")
    unread = project({"Na.cc": CODE}, b"\0\2\0\2") + choices(PASSES.index("unread"), 0, 0)
    yield "code-unread", unread
    for name in "panics.rs", "panics.go":
        text = (PROGRAMS / "causes" / name).read_bytes()
        yield f"stubs-{name[-2:]}", seed({f"N{name}": text}, "stubs")
    chunks = b"WAVEfmt \4\0\0\0abcd" + b"data\0\0\0\x08efghijkl"
    yield "binary", seed({"Na.wav": b"RIFF" + bytes([len(chunks), 0, 0, 0]) + chunks}, "binary")


def reduce():
    def seed(files, name, number=0):
        return project(files) + choices(PASSES.index(name), number, number)

    sources = [{f"N{Path(path).name}": (ROOT / "tests" / path).read_bytes()[:1400]}
               for path in SOURCES]
    for number, files in enumerate(unit_test_projects() + sources):
        for name in "units", "polish", ("plan", "lines", "singly")[number % 3]:
            yield f"{number}-{name}", seed(files, name, number)
    yield from code_seeds(seed)
    small = PROGRAMS / "check"
    run("clang-19", "-g1", "-S", "-emit-llvm", "-fdebug-compilation-dir=.", "-xc", "-",
        "-o", "a.ll", input=(small / "twice.c").read_text())
    yield "llvm", seed({"Ba.bc": Path("a.ll").read_bytes()}, "llvm")
    mixed = {
        "Nsrc/main.c": b'#include "../lib/twice.h" // why\n' + (small / "uses.c").read_bytes(),
        "-lib/twice.h": (small / "twice.c").read_bytes(),
        "-Makefile": b"all: src/main\nclean:\n\trm -f src/main\n",
        "Nsrc/main.rs": b"mod hello;\n" + (small / "hello.rs").read_bytes(),
        "-src/hello/mod.rs": (small / "hello.rs").read_bytes(),
        "Khello.cr": (small / "hello.cr").read_bytes(),
        "Llink": b"lib/twice.h", "-data": b"\0twice\0",
        "-run": (ROOT / "examples/demo/build.sh").read_bytes(),
    }
    for name in PASSES:
        if name in PASSES[:PASSES.index("clutter")] and name != "llvm" or name == "gather":
            yield f"mixed-{name}", seed(mixed, name)


# As compilers print them that a test machine may lack, or that take long to make fail.
ANNOUNCED = {
    "rustc": "thread 'rustc' (7) panicked at /rustc/59/compiler/ty/src/closure.rs:328:18:\nno type",
    "rustc-old": "thread 'rustc' panicked at 'no type', compiler/ty/src/closure.rs:328:9",
    "rustc-delayed": "error[E0308]: mismatched types\n7 |  error: 1\n"
                     "error: aborting due to 1 error\nerror: internal compiler error: no `T`\n"
                     "  = note: delayed at a/b.rs:9:1 - 0",
    "javac": "An exception has occurred in the compiler (17).\njava.lang.AssertionError: no\n"
             "\tat jdk.compiler/com.sun.tools.javac.util.Assert.error(Assert.java:155)\n"
             "\tat jdk.compiler/com.sun.tools.javac.jvm.Gen.visitIdent(Gen.java:2290)\ndone",
    "javac-deep": "The system is out of resources.\njava.lang.StackOverflowError\n"
                  + "\tat com.sun.tools.javac.a.B.c()\n" * 102,
    "crystal": "BUG: trying to downcast A <- B (Exception)\n"
               "  from src/compiler/crystal/codegen/cast.cr:9:5 in 'downcast'\n"
               "Error: you've found a bug in the Crystal compiler.",
    "llvm": "LLVM ERROR: Cannot select: 0x55d: i32",
    "tsan": "WARNING: ThreadSanitizer: data race (pid=7)\n  Write of size 4 by thread T1:\n"
            "    #0 memcpy <null> (libtsan.so.2+0x1)\n    #1 <null> <null> (a+0x12)",
}


def output():
    sources, said = PROGRAMS / "announce", dict(ANNOUNCED)
    Path("a.c").write_text("int f(void) { return missing + ; }\n")
    for name, command in {
        "gcc": ["gcc", "-w", "-S", sources / "nested.c"],
        "clang": ["clang-14", "-O1", "-fno-crash-diagnostics", "-S", sources / "register.c"],
        "go": ["go", "tool", "compile", "-p", "main", sources / "wide.go"],
        "errors": ["gcc", "-fdiagnostics-color=always", "-S", "a.c"],
        "asan": [build(sources / "unsound.c", "-fsanitize=address", output="asan"), "p"],
        "ubsan": [build(sources / "unsound.c", "-fsanitize=undefined", output="ubsan"), "o"],
    }.items():
        result = run(*command, status=None)
        said[name] = (result.stdout + result.stderr)[:1200]
    for name, text in said.items():
        yield name, [("text:output", text.encode() + b"\n"), *choices(0)]
    yield "buried", [("text:output", said["errors"].encode()), *choices(1)]


def journals():
    notes = b"one\ntwo\nthree\nfour\n"
    Path("in/notes").write_bytes(notes)
    run(RELEASE_INQUEST, "reduce", "in", "-o", "out", "--", "sh", "-c",
        "grep -q two notes && kill -SEGV $$; kill -ABRT $$")
    header, *records = Path("out.inquest/journal").read_text().splitlines()
    header = json.loads(header) | {"job_hash": hex(job_hash("reduce", "job"))}
    others = [line for line in records if '"other"' in line]
    for count in 4, 12:
        text = "\n".join([json.dumps(header), *records[:count], *others, ""])
        yield f"journal-{count}", [
            ("file:journal.json", text.encode()), *choices(0, 0),
            *project({"Nnotes": notes + b"five\n" * (count > 4)}, b"\0\1\0")]


def slurm_answers(environment):
    fates = ["never NODE_FAIL", "never PENDING", "never COMPLETED", "never REQUEUE_HOLD", "run",
             "refuse QOSMaxSubmitJobPerUserLimit", "refuse invalid partition specified: x"]
    Path("slurm/plan").write_text("\n".join(fates))
    for number in range(len(fates)):
        result = run("sbatch", input="exit 93", env=environment, status=None)
        if number == 0 or result.returncode:
            yield f"sbatch-{number}", [
                ("text:stdout", result.stdout.encode()), ("text:stderr", result.stderr.encode()),
                *choices(result.returncode, 0)]
    wait_until(lambda: "FAILED" in run("squeue", env=environment).stdout)
    listing = run("squeue", env=environment).stdout
    yield "squeue", [("text:stdout", listing.replace("None", "Priority").encode()),
                     ("text:log", b"inquest: cannot write\n"), *choices(0, 0)]


def spools(environment):
    here = Path.cwd()
    Path("ticket").touch()
    run(RELEASE_INQUEST, "reduce", "in", "-o", "spread", "--slurm", "-j1", "--max-runs", "1",
        "--writable", here / "ticket", "--",
        "sh", "-c", f"cat {here}/spread.inquest/journal.slurm/*.ticket >{here}/ticket",
        env=environment, status=None)
    for name, command in ("passed", "true"), ("crashed", tiny("cases/chain.c", "-O2")):
        Path(f"{name}.order").touch()
        run(RELEASE_INQUEST, "job", "--tag", "1", "--stem", here / name, "--observe", "--", command,
            env={"SLURMD_NODENAME": "n1"})
        result = json.dumps(json.loads(Path(f"{name}.result").read_text()))
        yield name, [("ticket.json", Path("ticket").read_bytes()), ("result.json", result.encode()),
                     ("text:pulse", b"%15.3f\n" % 0.25)]


def jobs():
    Path("in").mkdir()
    yield from journals()
    folder = Path("slurm").absolute()
    folder.mkdir()
    for tool in "sbatch", "squeue", "scancel":
        (folder / tool).symlink_to(PROGRAMS / "slurm/stand-in")
    environment = {"PATH": f"{folder}:{DEBIAN_PATH}", "STAND_IN": str(folder), "name": "",
                   "INQUEST_SLURM_POLL": "0.1"}
    yield from slurm_answers(environment)
    yield from spools(environment)


def word_lines(name, words):
    return [(f"text:{name}", "\n".join(map(str, words)).encode())]


def engine_lines():
    image = [{"Architecture": "amd64", "Config": {"Entrypoint": ["/entry"], "Cmd": ["a b"]}}]
    tests = ast.parse((ROOT / "tests/system/control/test_container_lines.py").read_text())
    lines = [node.value for node in ast.walk(tests) if isinstance(node, ast.Constant)
             and re.fullmatch(r"(sudo -E )?(docker|podman) .*(run|build|exec)\b.*", str(node.value))
             and not re.search(" (ps|--help) ", node.value)]
    lines.append("doas -u root A=1 podman run -v ./a:b/c -w . --mount type=bind,src=./a,dst=b")
    for number, line in enumerate(lines):
        yield f"engine-{number}", [*word_lines("engine", [*shlex.split(line), "img", "x"]),
                                   ("image.json", json.dumps(image).encode())]
    for name, text in {"config.json": b'{"currentContext": "default"}\n',
                       "containers.conf": b"[engine]\nremote = false # true\n"}.items():
        yield name, [*word_lines("engine", ["docker", "run", "img", "x"]), (f"file:{name}", text),
                     ("=image.json", json.dumps(image).encode())]


def links():
    start = build("cases/start.c", "-g0", "-c", output="start.o")
    build("cases/chain.c", "-g0", "-O2", "-c", output="chain.o")
    run("ar", "rcD", "libchain.a", "chain.o")
    files = file_part(start, scenery=True) + file_part("libchain.a", scenery=True)
    line = run("gcc", "-###", "-static", "-fno-use-linker-plugin", "start.o", "-lchain", "-oapp",
               "-Wl,-z,x86-64-v3,--sysroot=/r,-L=/lib,--push-state,-Bdynamic,-l:x.so,--pop-state")
    [words] = [shlex.split(each)[1:] for each in line.stderr.splitlines() if "collect2" in each]
    yield "link-failed", files + word_lines("linker", ["/bin/ld", *words]) + choices(1)
    Path("inputs.txt").write_text("'start.o' @more.txt\n")
    Path("more.txt").write_text('-L. "-lchain" -o a\\ b -Map map\n')
    files += file_part("inputs.txt") + file_part("more.txt")
    for linker, option in ("ld.bfd", "--trace"), ("ld.lld", "--trace"), ("mold", "--print-map"):
        listing = run(linker, "start.o", "-L.", "-lchain", option, option).stdout
        yield linker, [*files, *word_lines("linker", [f"/bin/{linker}", "@inputs.txt", "-Map=map"]),
                       ("text:stdout", listing.encode()), *choices(0)]


def requests():
    program = tiny("cases/chain.c", "-O2", output="program")
    symbols = [line.split() for line in run("nm", program).stdout.splitlines()]
    words = [word for address, _, name in symbols[-6:]
             for word in (hex(int(address, 16)), f"{name}+1")]
    lines = [f"{kind} {file} {word}" for word, (kind, file) in zip(words, 3 * [
        ("CODE", '"program"'), ("DATA", "program"), ("CODE", "program:x86_64"), ("FRAME", "gone")])]
    for tool in range(4):
        for way, encoding in (0, "utf-8"), (1, "utf-8"), (0, "utf-16"):
            text = "\r\n"[way:].join(words if tool == 3 else lines).encode(encoding)
            yield f"requests-{tool}-{way}-{encoding}", [
                *section_parts(program), ("text:requests", text), *choices(tool, way, 1, 3)]


def commands():
    yield from engine_lines()
    yield from links()
    yield from requests()


def recipe():
    sample = (ROOT / "tests/samples/check-then-use-v1.recipe").read_text()
    more = "search survey=own budget=1\nhung after=9\nlayout seed=7\nfill byte=90\nend"
    yield "sample", [("file:recipe", sample.encode())]
    yield "every-line", [("file:recipe", sample.replace("end", more).encode("utf-16"))]


def texts(files):
    return [(f"text:{name}", text.encode()) for name, text in files.items()]


def options():
    for name, line in {
        "settings": "--timeout 1.5 --match BUG --fresh-cache --guard=exact --debug-dir a "
                    "--debug-dir b --origin-run 2 --print x --thread 7 --frame 1 -- app --full",
        "try": "--tag 3 --folder /a --try-timeout 9 --observe -- sh -c true",
        "order": "--version 1 --try 4 --guard --whole-try --core --kept-core a",
    }.items():
        yield name, word_lines("words", line.split())
    yield "secrets", texts({"command": "app --key='hünter2' -v", "variable": "TOKEN=sésame-7",
                            "output": "app: bad key hünter2\nTOKEN is sésame-7"})


STATUS = """Name:\tshop\nState:\tS (sleeping)\nTgid:\t7\nPPid:\t1\nUid:\t5\t5\t5\t5
Gid:\t6\t6\t6\t6\nNSpid:\t7\t1\nVmSize:\t 900 kB\nVmHWM:\t 80 kB\nVmRSS:\t 70 kB\nSigPnd:\t0400
ShdPnd:\t0000\nSigBlk:\t0002\nSigIgn:\t1000\nSigCgt:\t0400\nvoluntary_ctxt_switches:\t3\n"""
PROC = {
    "status": STATUS, "comm": "shop\n", "cmdline": "shop\0-v\0", "schedstat": "0 0 0\n",
    "stat": "7 (a) b) S 1 7 7 0 -1 4194368 90 0 0 0 12 3 0 0\n",
    "syscall": "202 0x1000 0x80 0x2 0x0 0x0 0x0 0x7ffd0000 0x7f001000\n",
    "2": "pos:\t0\nflags:\t02\nino:\t9\ntfd: 4 events: 19\n"  # of fdinfo
         "lock:\t1: POSIX  ADVISORY  WRITE 7 00:13:9 0 EOF\n",
    "smaps": "1000-3000 rw-p 0 00:00 0\nRss: 4 kB\nVmFlags: rd wr dd\n"
             "4000-5000 r--p 0 00:00 0\nVmFlags: rd\n",
    "limits": "Limit\nMax data size  4096 4096\nMax address space  unlimited unlimited\n",
    "cgroup": "4:memory:/a\n0::/a/b\n", "memory.max": "1048576\n", "operands": "7\n7\n11\n1\n5\n6",
}


def system():
    yield "process", [*texts(PROC), ("file:auxv", struct.pack("<6Q", 6, 4096, 23, 0, 0, 0))]
    yield "machine", [("program", b"\0\x7fELF"), *texts({
        "mountinfo": "1 0 8:1 / / rw - ext4 a rw\n2 1 0:5 / /my\\040disk rw - tmpfs b rw\n",
        "status": "enabled\n",
        "emulator": "enabled\ninterpreter /qemu\noffset 1\nmagic 7f454c46\nmask fffe\n"})]
    yield "catch", texts({
        "core_pattern": "|/bin/sh catch --report-dir=/srv/crashes %P %I %s %d %u %g\n",
        "zz-inquest-catch.conf": (ROOT / "tests/samples/catch-v1.conf").read_text()})
    small = "-g0", "-s", "-Wl,-z,noseparate-code,-z,norelro"
    for name, program in {
        "c++": build("linking/throws.cc", *small, "-pthread", compiler="g++"),
        "leaks": build("check/hello.c", *small, "-fsanitize=leak"),
    }.items():
        yield f"program-{name}", section_parts(program, ".dyn", name="exe")
