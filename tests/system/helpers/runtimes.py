"""Checks of one runtime's frames, shared by the tests of its Debian and conda-forge versions.

Where it can, a program saves the runtime's own view of its stack just before it dies."""

import contextlib
import json
import random
import struct
from pathlib import Path

from gaps import is_complete
from harness import PROGRAMS, arguments, core_report, dump_core, frame_of, functions, inquest, run
from live import read_line, started

RUNTIMES = PROGRAMS / "runtimes"
SMALL_JVM = ["-Xmx16m", "-Xss512k", "-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=8m",
             "-XX:ReservedCodeCacheSize=8m", "-XX:-UsePerfData", "-Xbatch",
             "-XX:CompileCommand=quiet"]
NODE_TIERS = {
    "interpreted": ["--no-opt", "--no-sparkplug"],
    "baseline": ["--no-opt", "--always-sparkplug"],
    "optimized": [],
}


def crash_report(*command, **options):
    """The report on a command's core, which may be large and is not kept."""
    core = dump_core(*command, **options)
    try:
        return core_report(core)
    finally:
        core.unlink()


def managed_frames(process, runtime, thread=0):
    """With recursion unfolded."""
    frames = list(process["threads"][thread]["frames"])
    for cycle in reversed(process["threads"][thread]["cycles"]):
        turn = slice(cycle["start"], cycle["start"] + cycle["length"])
        frames[turn] = frames[turn] * cycle["count"]
    return [frame for frame in frames if frame.get("runtime") == runtime]


def assert_in_order(process, *names):
    rest = iter(functions(process))
    assert all(name in rest for name in names), functions(process)


def symbol_address(process, name):
    for module in process["modules"]:
        for line in run("nm", "-D", module["path"], status=None).stdout.splitlines():
            if line.split()[-1].split("@")[0] == name and line[0] != " ":
                is_fixed = "EXEC" in run("readelf", "-h", module["path"]).stdout
                return int(line.split()[0], 16) + (0 if is_fixed else int(module["base"], 16))
    raise AssertionError(f"no module has {name}")


class CoreMemory:
    """Reads and damages the memory in a 64-bit core."""

    def __init__(self, path):
        self.path = path
        with open(path, "rb") as file:
            table, count = struct.unpack("<32xQ16xH", file.read(58))
            file.seek(table)
            self.segments = [struct.unpack("<I4xQQ8xQ16x", file.read(56)) for _ in range(count)]

    def offset(self, address):
        return next(offset + address - start for kind, offset, start, size in self.segments
                    if kind == 1 and start <= address < start + size)

    def word(self, address):
        with open(self.path, "rb") as file:
            file.seek(self.offset(address))
            return int.from_bytes(file.read(8), "little")

    def write(self, address, value, size=8):
        with open(self.path, "r+b") as file:
            file.seek(self.offset(address))
            file.write(value.to_bytes(size, "little"))


def check_survives_damage(core, rounds, *options):
    """Spoils words that the crashed thread's stack leads to, a few steps deep."""
    memory, chance = CoreMemory(core), random.Random(5)
    registers = core_report(core, "--full")["threads"][0]["registers"]
    stack = next(int(each["value"], 16) for each in registers if each["name"] == "rsp")
    for _ in range(rounds):
        sound = {}
        while len(sound) < 300:
            address = stack + 8 * chance.randrange(400)
            with contextlib.suppress(StopIteration):
                for _ in range(chance.randrange(1, 6)):
                    address = (memory.word(address) & ~7) + 8 * chance.randrange(24)
                sound[address] = memory.word(address)
        for address, word in sound.items():
            spoiled = [0, 2**64 - 1, address, address + 1, word ^ 1 << chance.randrange(64),
                       chance.choice(list(sound.values()))]
            memory.write(address, chance.choice(spoiled))
        assert core_report(core, *options)["threads"][0]["frames"]
        for address, word in sound.items():
            memory.write(address, word)


def python_calls(process, thread=0):
    return [(frame.get("function"), arguments(frame))
            for frame in managed_frames(process, "python", thread)]


def check_python_crash(process):
    assert process["crash"]["signal"] == "SIGSEGV" and is_complete(process)
    assert python_calls(process) == [
        ("string_at", {"ptr": "16", "size": "-1"}),
        ("inner", {"address": "16", "label": "'boom'"}),
        ("middle.<locals>.<lambda>", {"n": "42"}),
        ("middle", {"count": "42"}),
        ("outer", {}),
        ("<module>", {}),
    ]
    assert_in_order(process, "ffi_call", "inner", "_PyEval_EvalFrameDefault", "middle",
                    "_PyEval_EvalFrameDefault", "Py_BytesMain")
    sleeper, *starters = python_calls(process, 1)
    assert sleeper == ("sleeper", {"seconds": "600"})
    assert [name for name, _ in starters] == [
        "Thread.run", "Thread._bootstrap_inner", "Thread._bootstrap"]


def check_python_calls(process):
    calls = [[frame["function"], frame["file"], frame["line"]]
             for frame in managed_frames(process, "python")]
    assert calls[0][0] == "finish"
    assert calls[1:] == json.loads(Path("oracle.json").read_text())
    frame = frame_of(process, "größe")
    assert not any(argument.get("uncertain") for argument in frame["args"])
    values = arguments(frame)
    assert values.pop("more").startswith("<dict at 0x")
    assert values == {
        "none": "None", "yes": "True", "negative": "-7", "big": str(2**100), "real": "0.1",
        "text": r"'it\'s\n\x1b'", "wide": "'é€😀'", "raw": r"b'\x00\xff'", "captured": "5",
        "keyword": "2.0", "rest": "<tuple of 2>"}


def attach(pid):
    [process] = json.loads(inquest("attach", "--json", pid).stdout)["processes"]
    return process


def check_python_attached(python):
    """The process calls and returns all the while, so frames read too late would not agree."""
    with started(python, RUNTIMES / "calls.py", "spin") as target:
        assert read_line(target.stdout) == "ready"
        for _ in range(3):
            process = attach(target.pid)
            calls = python_calls(process)
            assert "größe" in dict(calls) and calls[-1][0] == "<module>"
            assert not any(argument.get("uncertain") for frame in managed_frames(process, "python")
                           for argument in frame.get("args", []))
            if "pong" in dict(calls):
                assert dict(calls)["ping"]["same"] == dict(calls)["ping"]["turn"]


def assert_node_aborted(process, *calls):
    assert_in_order(process, "abort", *calls, "node::Start")
    names = functions(process)  # Debian 13's Node has no symbol for the caller of abort
    assert "node::Abort" in names or names[names.index("abort") + 1] is None


def check_node_crash(node):
    process = crash_report(node, RUNTIMES / "crash.js")
    assert_node_aborted(process, "inner")
    assert [frame["function"] for frame in managed_frames(process, "node")][:5] == [
        "inner", "middle", "outer", "coldCaller", "(anonymous)"]
    assert frame_of(process, "middle")["file"] == str(RUNTIMES / "crash.js")


def node_calls(node, tier, *flags):
    process = crash_report(node, "--allow-natives-syntax", *flags, RUNTIMES / "calls.js", tier)
    return process, managed_frames(process, "node")[1:]


def check_node_tier(node, tier):
    process, frames = node_calls(node, tier, *NODE_TIERS[tier])
    oracle = json.loads(Path("oracle.json").read_text())
    assert [[frame.get("line"), frame.get("column")] for frame in frames] == [
        place for _, *place in oracle]
    own = 57  # Node's loader follows
    assert [frame["function"] for frame in frames[:own]] == [name for name, *_ in oracle[:own]]
    assert frames[2]["mode"] == ("interpreted" if tier == "interpreted" else "compiled")
    assert [frame["inlined"] for frame in frames[:3]] == [tier == "optimized"] * 2 + [False]
    assert process["threads"][0]["cycles"] and is_complete(process)


def check_java_crash(java, classes):
    process = crash_report(java, *SMALL_JVM, "-XX:CompileCommand=dontinline,Crash::*", "-cp",
                           classes, "Crash")
    assert (process["crash"]["signal"], process["crash"]["address"]) == ("SIGSEGV", "0x10")
    assert_in_order(process, "Unsafe_PutLong", "jdk.internal.misc.Unsafe.putLong",
                    "jdk.internal.misc.Unsafe.putAddress", "jdk.internal.misc.Unsafe.putAddress",
                    "sun.misc.Unsafe.putAddress", "Crash.inner", "<call_stub>", "JavaMain")
    assert [(frame["function"], frame["mode"], frame["file"], frame["line"])
            for frame in managed_frames(process, "jvm")[4:-1]] == [
        ("Crash.inner", "interpreted", "Crash.java", 3),
        ("Crash.middle", "compiled", "Crash.java", 4),
        ("Crash.outer", "interpreted", "Crash.java", 5),
        ("Crash.main", "interpreted", "Crash.java", 9),
    ]
    assert all(thread["stop_reason"] == "outermost" for thread in process["threads"])
    assert any("java.lang.ref.Reference$ReferenceHandler.run" in functions(process, thread)
               for thread in range(len(process["threads"])))


def check_java_inlining(java, classes, how):
    process = crash_report(java, *SMALL_JVM, "-XX:CompileCommand=exclude,Calls::finish",
                           "-XX:CompileCommand=exclude,Calls::main", "-cp", classes, "Calls", how)
    frames = [call for call in managed_frames(process, "jvm") if call.get("file") == "Calls.java"]
    assert [f"{frame['function']} {frame['line']}" for frame in frames[1:]] == (
        Path("oracle.txt").read_text().splitlines()[1:])
    assert [frame["inlined"] for frame in frames[:4]] == [False, True, True, False]
    assert process["threads"][0]["cycles"] and is_complete(process)
