"""Frames of CPython, Node, HotSpot and other JITs, among the native ones."""

import os
import random
import sys
from pathlib import Path

import pytest

import runtimes
from gaps import gaps
from harness import (PYTHON_HEADERS, build, core_report, dump_core, frame_of, functions, inquest,
                     run, run_report)
from live import read_line, started
from runtimes import (RUNTIMES, CoreMemory, assert_in_order, crash_report, managed_frames,
                      symbol_address)

PYTHON = "/usr/bin/python3"
NODE = os.environ.get("INQUEST_TEST_NODE", "node")


def notes(process):
    return "\n".join(process["incomplete"])


def test_python_from_a_core():
    runtimes.check_python_crash(crash_report(PYTHON, RUNTIMES / "crash.py"))


@pytest.mark.parametrize("flags", [[], ["-X", "faulthandler"]])
def test_python_under_run(flags):
    [process] = run_report(PYTHON, *flags, RUNTIMES / "crash.py")["processes"]
    runtimes.check_python_crash(process)


def test_python_agrees_with_its_own_traceback():
    runtimes.check_python_calls(crash_report(PYTHON, RUNTIMES / "calls.py", "abort"))


def test_python_attached_while_it_waits():
    with started(PYTHON, RUNTIMES / "calls.py", "wait") as target:
        assert read_line(target.stdout) == "ready"
        runtimes.check_python_calls(runtimes.attach(target.pid))


def test_python_attached_while_it_runs():
    runtimes.check_python_attached(PYTHON)


def test_python_recursion_is_bounded():
    script = ("import os, sys\nsys.setrecursionlimit(10**6)\n"
              "def down(n): down(n - 1) if n else os.abort()\ndown(19998)")
    process = crash_report(PYTHON, "-c", script)
    calls = runtimes.python_calls(process)
    assert (calls[0], calls[-2]) == (("down", {"n": "0"}), ("down", {"n": "19998"}))
    assert gaps(process)["python-frames-left-out"] == {"omitted": 10000, "depth": 20000}


CURRENT_FRAME = (["PyThreadState.current_frame"] if sys.version_info >= (3, 13)
                 else ["PyThreadState.cframe", "_PyCFrame.current_frame"])


def python_offsets(*members):
    """Of each TYPE.MEMBER, by CPython's own headers."""
    lines = [f'printf("%zu ", offsetof({member.replace(".", ",", 1)}));' for member in members]
    Path("offsets.c").write_text(
        "#include <Python.h>\n#include <internal/pycore_runtime.h>\n"
        "#include <internal/pycore_frame.h>\n#include <internal/pycore_interp.h>\n"
        f"int main(void) {{ {' '.join(lines)} }}")
    program = build(Path("offsets.c").absolute(), "-DPy_BUILD_CORE", PYTHON_HEADERS)
    return [int(offset) for offset in run(program).stdout.split()]


@pytest.fixture
def python_core():
    """The core's memory, the address of Py_Version, and that of the innermost frame."""
    memory = CoreMemory(dump_core(PYTHON, "-c", "import os\ndef die(why): os.abort()\ndie('x')"))
    process = core_report(memory.path)
    frame = symbol_address(process, "_PyRuntime")
    for offset in python_offsets("_PyRuntimeState.interpreters.head",
                                 "PyInterpreterState.threads.head", *CURRENT_FRAME):
        frame = memory.word(frame + offset)
    return memory, process, frame


def test_python_whose_frames_loop_or_lack_code(python_core):
    memory, _, frame = python_core
    code, caller = python_offsets(
        "_PyInterpreterFrame." + ("f_executable" if sys.version_info >= (3, 13) else "f_code"),
        "_PyInterpreterFrame.previous")
    memory.write(frame + code, frame)
    process = core_report(memory.path)
    assert [name for name, _ in runtimes.python_calls(process)] == [None, "<module>"]
    assert "python-code-damaged" in gaps(process)
    memory.write(frame + caller, frame)
    process = core_report(memory.path)
    assert "python-frames-damaged" in gaps(process)
    assert_in_order(process, "abort", "Py_BytesMain")


def test_python_of_an_unknown_version():
    program = Path("python3")
    core = dump_core(PYTHON, "-c", "import os; os.abort()")
    at = symbol_address(core_report(core), "Py_Version")
    program.write_bytes(Path(PYTHON).read_bytes())
    memory = CoreMemory(program)  # an executable at a fixed address reads like a core
    assert memory.word(at) >> 16 == sys.hexversion >> 16
    memory.write(at, 0x036300f0)
    process = core_report(core, "--exe", program)
    assert "CPython 3.99 is not a version" in notes(process)
    assert not managed_frames(process, "python") and "Py_BytesMain" in functions(process)


def test_node_from_a_core():
    runtimes.check_node_crash(NODE)


@pytest.mark.parametrize("tier", runtimes.NODE_TIERS)
def test_node_agrees_with_its_own_trace(tier):
    runtimes.check_node_tier(NODE, tier)


def test_node_attached_while_its_collector_runs():
    with started(NODE, "--no-opt", "--max-semi-space-size=1", RUNTIMES / "churn.js") as target:
        assert read_line(target.stdout) == "ready"
        stacks = [functions(runtimes.attach(target.pid)) for _ in range(4)]
    for names in stacks:
        assert "main" in names
        if "spin" in names:
            assert names[names.index("spin"):][:4] == ["spin", "young", "forEach", "main"]


def test_node_in_an_es_module():
    script = Path("my module.mjs").absolute()
    script.write_text("await 0;\nclass A { static get size() { process.abort(); } }\nA.size;\n")
    [process] = run_report(NODE, script)["processes"]
    assert [(frame["function"], frame["file"], frame["line"])
            for frame in managed_frames(process, "node")[:2]] == [
        ("get size", str(script), 2), ("(anonymous)", str(script), 3)]


def test_node_says_when_inlined_calls_are_unknown():
    process, frames = runtimes.node_calls(NODE, "discarded")
    assert [frame["function"] for frame in frames[:2]] == ["outer", "each"]
    assert gaps(process)["v8-inlined-call-unknown"] == {"function": "outer"}


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_of_an_unknown_version_is_named_by_its_perf_files(flag):
    memory = CoreMemory(dump_core(NODE, flag, "--always-sparkplug", "--allow-natives-syntax",
                                  RUNTIMES / "logged.js"))
    process = core_report(memory.path)
    memory.write(symbol_address(process, "_ZN2v88internal7Version6major_E"), 99, size=4)
    process = core_report(memory.path)
    Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    memory.path.unlink()
    assert gaps(process)["v8-not-read"]["major"] == 99
    runtimes.assert_node_aborted(process, "inner", "outer")
    frame = frame_of(process, "outer")
    assert frame["file"] == str(RUNTIMES / "logged.js") and "mode" not in frame
    assert frame.get("line") == (8 if flag == "--perf-prof" else None)
    assert "line" not in frame_of(process, "inner")  # V8 logs false ones for baseline code


def test_webassembly_is_named_by_the_perf_map():
    core = dump_core(NODE, "--perf-basic-prof", RUNTIMES / "wasm.js")
    process = core_report(core)
    Path(f"/tmp/perf-{process['pid']}.map").unlink()
    names = functions(process)
    assert any("relay" in (name or "") for name in names[names.index("die"):names.index("start")])
    assert "wasm-needs-perf-map" in gaps(core_report(core))
    core.unlink()


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run("/usr/bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, *RUNTIMES.glob("*.java"))
    return folder


def test_java_from_a_core(classes):
    runtimes.check_java_crash("java", classes)


@pytest.mark.parametrize("how", ["compiled", "discarded"])
def test_java_agrees_with_its_own_trace(classes, how):
    runtimes.check_java_inlining("java", classes, how)


def test_java_whose_tables_are_damaged(classes):
    memory = CoreMemory(dump_core("java", *runtimes.SMALL_JVM, "-cp", classes, "Crash"))
    memory.write(symbol_address(core_report(memory.path), "gHotSpotVMStructs"), 8)
    process = core_report(memory.path)
    memory.path.unlink()
    assert gaps(process).keys() & {"jvm-structs-damaged", "jvm-version"}
    assert "Unsafe_PutLong" in functions(process) and not managed_frames(process, "jvm")


@pytest.mark.parametrize("runtime", ["python", "node", "java"])
def test_damaged_structures_are_survived(runtime, classes):
    core = dump_core(*{
        "python": [PYTHON, RUNTIMES / "calls.py", "abort"],
        "node": [NODE, "--allow-natives-syntax", RUNTIMES / "calls.js", "optimized"],
        "java": ["java", *runtimes.SMALL_JVM, "-cp", classes, "Calls", "compiled"],
    }[runtime])
    runtimes.check_survives_damage(core, int(os.environ.get("INQUEST_TEST_ROUNDS", 3)))
    core.unlink()


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return build("runtimes/jit.c", output=tmp_path_factory.mktemp("jit") / "jit")


def assert_steps_to_main(process, name, trust):
    at = functions(process).index(name)
    assert functions(process)[at - 1:at + 2] == ["die", name, "main"]
    assert process["threads"][0]["frames"][at + 1]["trust"] == trust


def test_a_perf_map_is_found_by_pid_or_given(jit):
    Path("elsewhere").mkdir()
    core = dump_core(jit, "map", "elsewhere")
    assert "sum of (two)" not in functions(core_report(core))
    [path] = Path("elsewhere").iterdir()
    assert_steps_to_main(core_report(core, "--perf-map", path), "sum of (two)", "prologue")
    path.rename(path.name)
    process = core_report(core)
    assert frame_of(process, "sum of (two)")["runtime"] == "jit" and not process["incomplete"]
    assert "absent.map" in notes(core_report(core, "--perf-map", "absent.map"))
    assert "perf-map-bad-lines" in gaps(core_report(core, "--perf-map", RUNTIMES / "jit.c"))


def test_a_jitdump_gives_lines_and_unwind_rules(jit):
    [live] = run_report(jit, "jitdump", ".")["processes"]
    for process in live, core_report(dump_core(jit, "jitdump", ".")):
        assert_steps_to_main(process, "sum", "cfi")
        frame = frame_of(process, "sum")
        assert (frame["file"], frame["line"]) == ("sum.calc", 11) and not process["incomplete"]


def test_a_damaged_jitdump_costs_only_its_own_frames(jit):
    core = dump_core(jit, "jitdump", ".")
    [path] = Path().glob("jit-*.dump")
    sound, chance = path.read_bytes(), random.Random(5)
    for _ in range(25):
        damaged = bytearray(sound[:chance.choice([len(sound), chance.randrange(len(sound))])])
        for at in chance.sample(range(len(damaged)), min(4, len(damaged))):
            damaged[at] = chance.choice([0, 0xff, chance.randrange(256)])
        path.write_bytes(damaged)
        assert_in_order(core_report(core), "abort", "die")


def test_a_perf_map_is_believed_only_if_it_is_known_to_be_the_processs_own(jit):
    [fresh] = run_report(jit, "map", ".")["processes"]
    assert "unverified" not in frame_of(fresh, "sum of (two)")
    [stale] = run_report(jit, "map", ".", "old")["processes"]
    assert "sum of (two)" not in functions(stale) and "perf-map-stale" in gaps(stale)
    core = dump_core(jit, "map", ".")
    assert frame_of(core_report(core), "sum of (two)")["unverified"]
    assert "[jit] (unverified)" in inquest("core", core).stdout


def test_a_jitdump_is_held_to_the_processs_code(jit):
    core = dump_core(jit, "jitdump", ".")
    assert "unverified" not in frame_of(core_report(core), "sum")
    [dump] = Path().glob("jit-*.dump")
    own, code = dump.read_bytes(), bytes.fromhex("eb00 4883ec28 4887fe ffd6 0f0b")
    dump.write_bytes(own.replace(code, code[:-1] + b"\x90"))
    assert frame_of(core_report(core), "sum")["unverified"]
    dump.write_bytes(own.replace(code, b"\x90" * len(code)))
    assert "sum" not in functions(core_report(core))


def test_node_marks_the_line_at_which_optimized_code_ran_out_of_heap():
    [process] = run_report(NODE, "--max-old-space-size=8", "--max-semi-space-size=1",
                           RUNTIMES / "fill.js")["processes"]
    fill, caller, *_ = managed_frames(process, "node")
    assert (fill["function"], fill["mode"], fill["line_uncertain"]) == ("fill", "compiled", True)
    assert "line_uncertain" not in caller
