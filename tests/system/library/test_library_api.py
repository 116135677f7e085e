"""Capture, frames, registration, and what the library brings into a program."""

import os
import re
from pathlib import Path

import pytest

import harness
import libinquest

SHARED = libinquest.FOLDER / "libinquest.so"
STATIC = libinquest.FOLDER / "libinquest.a"
DECOMPRESSORS = ("-lisal", "-lz", "-lzstd", "-llzma")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    for name, size in (("small", 256), ("large", 1024)):
        harness.build("library/plugin.c", "-O2", "-shared", "-fPIC", f"-DFRAME={size}",
                      output=folder / f"lib{name}.so")
    harness.build("library/twice.c", "-c", output=folder / "twice.o")
    libinquest.build("api", "-fno-optimize-sibling-calls", output=folder / "api")
    return folder


@pytest.mark.parametrize("part", ["capture", "reload", "coroutine", "unannounced", "wild_contexts",
                                  "damaged_objects", "registry", "refusals", "reading"])
def test_part(programs, part):
    harness.run("./api", part, cwd=programs)


def test_frames_through_registered_code(programs):
    visited = ["show_both_ways()", "made() 11", "enter_code() inlined", "through(answer=42)"]
    named = visited[:-1] + ["through()"]
    lines = harness.run("./api", "registered", cwd=programs).stdout.splitlines()
    assert lines == (visited + named) * 2


def test_a_registered_object_gives_its_dwarf(programs):
    lines = harness.run("./api", "object", cwd=programs).stdout.splitlines()
    assert re.fullmatch(r"twice\(back=0x\w+ <show_both_ways>\) 4", lines[1])
    assert lines[3:6] == ["through(answer=42)", "show_both_ways()", "twice() 4"]


def test_the_order_of_hooks(programs):
    assert harness.run("./api", "order", cwd=programs).stdout == "freeze hold thaw visit release "


def test_100_000_interruptions_each_reach_the_outermost_frame(programs):
    stress = libinquest.build("stress")
    samples, in_generated_code = harness.run(stress, 1, 100000, cwd=programs).stdout.split()
    assert int(samples) >= 100000 and int(in_generated_code) > 100


def symbols(path, *options):
    lines = harness.run("nm", *options, path).stdout.splitlines()
    return {line.split()[-1].split("@")[0] for line in lines if " " in line} - {"INQUEST_1"}


def test_only_the_header_and_the_registry_are_exported():
    header = (harness.ROOT / "include/inquest.h").read_text()
    promised = set(re.findall(r"^(?!typedef)\w+ (inquest_\w+)\(", header, re.MULTILINE))
    promised.add("inquest_registry_v1")
    assert symbols(SHARED, "-D", "--defined-only") == promised
    assert symbols(STATIC, "-g", "--defined-only") == promised
    assert symbols(libinquest.PRELOAD["LD_PRELOAD"], "-D", "--defined-only") == promised | {
        "pthread_create", "sigaction", "signal", "__sysv_signal", "kill", "_exit", "_Exit", "prctl",
        "sigaltstack", "syscall"}


def test_it_needs_only_libc_and_the_decompressors_and_nothing_that_allocates():
    allowed = re.compile(r"""(ZSTD_|isal_|lzma_|inflate|crc32|mem|str(?!n?dup|error|ftime)|sig
        |_ITM_|pthread_(mutex|once|key|[gs]etspecific|sigmask|setcancelstate
        |self|getcpuclockid)).*
        |__(cxa_finalize|errno_location|gmon_start__|register_atfork|sigsetjmp|stack_chk_fail)
        |__isoc23_strto.*|_dl_find_object|clock_gettime|clone|close|[fl]?stat|getauxval|getpid|getrlimit
        |madvise|mmap|mprotect|mremap|munmap|open|poll|pread|read|readlink|abort|dlsym
        |time|uname|write|bcmp
        |fstatat|openat|readlinkat|f?statfs|geteuid|_setjmp|_longjmp
        |__getauxval|__stack_chk_guard""", re.VERBOSE)
    assert {name for name in symbols(SHARED, "-D", "-u") if not allowed.fullmatch(name)} == set()
    needed = set(re.findall(r"NEEDED.*\[lib(\w+)\.so", harness.run("readelf", "-d", SHARED).stdout))
    assert needed <= {"c", "isal", "z", "zstd", "lzma"}
    assert "safe-ctype" not in harness.run("readelf", "-s", STATIC).stdout  # it is under the LGPL


@pytest.mark.parametrize("compiler, standard", [("gcc", "c99"), ("g++", "c++11")])
def test_one_line_is_enough_with_the_static_library(compiler, standard):
    Path("one.c").write_text("#include <inquest.h>\nint arena_alloc;\n"
                             "int main(void) { return inquest_install(0) / arena_alloc; }\n")
    program = harness.build(Path("one.c").absolute(), f"-std={standard}", "-Wall", "-Wextra",
                            "-pedantic", "-Werror", libinquest.INCLUDE, STATIC, *DECOMPRESSORS,
                            "-Wl,--gc-sections", compiler=compiler)
    assert re.search(r"#0  main\(\) +one.c:3", harness.run(program, status=-8).stderr)
    assert "inquest_print_backtrace" in symbols(program)


def test_a_program_prints_its_own_stack_from_the_caller_on():
    output = harness.run(libinquest.build("printing", "-O0")).stderr
    frames = re.findall(r"#(\d+) +(\w+)", output)
    assert frames[:3] == [("0", "descend"), ("1", "descend"), ("51", "run")], output
    assert "repeated 50 times" in output and "has 1 thread" not in output


FRAME_POINTER = {"x86_64": "rbp", "aarch64": "x29"}[os.uname().machine]
DEBUGGERS = {
    "gdb": lambda place, call: ["gdb", "-nx", "-batch", "-ex", "set breakpoint pending on", "-ex",
                                "break outer", "-ex", "run", "-ex", f"tbreak {place}", "-ex",
                                "continue", "-ex", f"call {call}", "-ex", "continue"],
    "lldb": lambda place, call: ["lldb-19", "-x", "-b", "-O",
                                 "settings set target.disable-aslr false", "-o", "b outer", "-o",
                                 "run", "-o", f"tbreak {place}", "-o", "continue", "-o",
                                 f"call {call}", "-o", "continue"],
}


@pytest.mark.parametrize("debugger", DEBUGGERS)
@pytest.mark.parametrize("level, call", [
    ("-O0", "inquest_print_backtrace()"), ("-O2", "inquest_print_backtrace()"),
    ("-O2", f"inquest_print_backtrace_at((void*)$pc, (void*)$sp, (void*)${FRAME_POINTER})")])
def test_a_debugger_calls_it_inside_malloc(debugger, level, call):
    result = harness.run(*DEBUGGERS[debugger]("sysmalloc_mmap", call),
                         libinquest.build("stopped", level))
    output = result.stdout + result.stderr
    frames = re.findall(r"^  #\d+ +(\w+)", output, re.MULTILINE)
    assert frames[0].startswith("sysmalloc") and "_int_malloc" in frames, output
    assert frames[frames.index("inner"):][:3] == ["inner", "outer", "main"], output
    assert "outer(answer=42)" in output and "went on" in output
