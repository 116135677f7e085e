"""A stripped Go program, whose inlined calls only the runtime's own tables have."""

from pathlib import Path

from harness import PROGRAMS, core_report, dump_core, run

CALLS = [("main.store", 6), ("main.inner", 8), ("main.middle", 9), ("main.outer", 12),
         ("main.main", 14)]


def build_inlined(go):
    program = Path("inlined").absolute()
    run(go, "build", "-ldflags=-s -w", "-o", program, PROGRAMS / "platforms/inlined.go",
        env={"CGO_ENABLED": "0"})
    return program, dump_core(program, env={"GOTRACEBACK": "crash"})


def own_calls(core):
    return [(frame["function"], frame.get("line"))
            for frame in core_report(core)["threads"][0]["frames"]
            if frame.get("function", "").startswith("main.")]
