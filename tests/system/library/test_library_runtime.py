"""Language runtimes: the example Lisp under both collectors, and LLVM's stack maps."""

import re
import signal
from pathlib import Path

import pytest

import harness
import libinquest

LISP = harness.ROOT / "examples/lisp"


@pytest.fixture(scope="module", params=["boehm", "moving"])
def lisp(request, tmp_path_factory):
    sources = [LISP / f"{name}.c" for name in ("eval", "read", "compile", "backtrace")]
    return harness.build(LISP / f"collector_{request.param}.c", *sources, "-O2", "-Wall", "-Werror",
                         *libinquest.LINK, "-lgc", output=tmp_path_factory.mktemp("lisp") / "lisp")


def script_ending_in(primitive):
    Path("script.lisp").write_text((LISP / "wreck.lisp").read_text().replace("(wreck)", primitive))
    return "script.lisp"


def lisp_frames(process):
    return [re.sub(r" 0x\w+", "", f"{frame['line']}: ({frame['function']}"
                   + "".join(f" {value}" for value in harness.arguments(frame).values()) + ")")
            for frame in process["threads"][0]["frames"] if frame.get("runtime") == "lisp"]


PRINTED = ["8: (finish (1 2) done)", "5: (count-down 0 (1 2))", "4: (count-down 1 (2))",
           "4: (count-down 2 nil)", "11: (start 2)", "15: (toplevel)"]
BY_TAGS = ['8: (finish #<cons> #<symbol "done">)', "5: (count-down 0 #<cons>)",
           "4: (count-down 1 #<cons>)", "4: (count-down 2 nil)", "11: (start 2)", "15: (toplevel)"]


def test_its_own_printer_gets_the_frames_and_may_collect(lisp):
    assert harness.run(lisp, script_ending_in("(backtrace)")).stdout.splitlines() == PRINTED


def test_a_crash_report_uses_its_printer(lisp):
    result = harness.run(lisp, "--json", script_ending_in("(abort)"), status=-signal.SIGABRT)
    process = libinquest.only_process(result.stderr)
    assert lisp_frames(process) == PRINTED and process["incomplete"] == []


def test_a_wrecked_heap_still_gives_every_frame_with_its_arguments(lisp):
    result = harness.run(lisp, "--json", LISP / "wreck.lisp", status=-signal.SIGSEGV)
    process = libinquest.only_process(result.stderr)
    frames = [frame.replace(" done)", ' #<symbol "done">)') for frame in lisp_frames(process)]
    assert frames == BY_TAGS
    assert "the runtime's print hook faulted" in process["incomplete"]
    assert "main" in harness.functions(process)


def test_from_outside_the_registry_and_the_tags_give_the_compiled_frames(lisp):
    script = script_ending_in("(abort)")
    assert lisp_frames(harness.core_report(harness.dump_core(lisp, script))) == BY_TAGS[1:-1]
    [process] = harness.run_report(lisp, script)["processes"]
    assert lisp_frames(process) == BY_TAGS[1:-1]


def test_a_runaway_recursion_is_folded(lisp):
    Path("deep.lisp").write_text("(defun ping (n) (pong n))\n(defun pong (n) (ping (+ n 1)))\n"
                                 "(compile (quote pong))\n(ping 0)\n")
    process = libinquest.only_process(
        harness.run(lisp, "--json", "deep.lisp", status=-signal.SIGSEGV).stderr)
    assert process["crash"]["kind"] == "stack-overflow"
    assert {"ping", "pong", "toplevel"} <= set(harness.functions(process))
    assert len(harness.functions(process)) < 50


LLVM_MODES = {
    "library": ["./host"],
    "mcjit": ["lli-19", "-jit-kind=mcjit", "all.bc"],
    "rtdyld": ["lli-19", "-jit-kind=orc", "-jit-linker=rtdyld", "all.bc"],
    "jitlink": ["lli-19", "-jit-kind=orc", "-jit-linker=jitlink", "all.bc"],
}


@pytest.mark.parametrize("mode", LLVM_MODES)
def test_llvm_stack_maps(mode, monkeypatch):
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")
    sources = [harness.PROGRAMS / f"library/stackmaps/{name}.ll" for name in ("lisp", "main")]
    if mode == "library":
        for source in sources:
            harness.run("llc-19", "-O2", "-relocation-model=pic", "-filetype=obj", source,
                        "-o", f"{source.stem}.o")
        harness.run("gcc", "-shared", "lisp.o", "main.o", "-o", "liblisp.so")
        harness.run("gcc", "-L.", "-llisp", "-Wl,-rpath,$ORIGIN", "-o", "host")
    else:
        harness.run("llvm-link-19", *sources, "-o", "all.bc")
    inside = libinquest.preloaded_report(*LLVM_MODES[mode], status=-signal.SIGABRT)
    for process in (libinquest.only_process(inside),
                    harness.core_report(harness.dump_core(*LLVM_MODES[mode]))):
        calls = [" ".join(map(str, [frame.get("function"), *harness.arguments(frame).values()]))
                 for frame in process["threads"][0]["frames"]]
        assert calls[calls.index("abort"):][1:6] == [
            "COUNT-DOWN^CL-USER 0 480", "COUNT-DOWN^CL-USER 4 440", "COUNT-DOWN^CL-USER 8 400",
            "TOPLEVEL^CL-USER 8 400 20 81985529216486895", "main"]
