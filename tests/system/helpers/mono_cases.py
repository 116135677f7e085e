"""The programs in tests/programs/mono, and the stacks that every Mono must give for them."""

import json
import re
from pathlib import Path

from gaps import is_complete
from harness import PROGRAMS, arguments, build, dump_core, inquest, run
from live import read_line, started

SOURCES = PROGRAMS / "mono"
QUIET_DEATH = {"MONO_DEBUG": "no-gdb-backtrace", "MONO_CRASH_NOFILE": "1", "LD_LIBRARY_PATH": "."}


def compile_assembly(name, *flags, compiler=("mcs", "-debug")):
    run(*compiler, "-nowarn:649", *flags, f"-out:{name}", SOURCES / f"{Path(name).stem}.cs")
    Path(name).chmod(0o644)  # or the kernel would put its first page, names and all, in the core


def build_app(*c_flags, **options):
    build("mono/crashme.c", "-O1", "-shared", "-fPIC", *c_flags, output="libcrashme.so")
    compile_assembly("Lib.dll", "-target:library", **options)
    compile_assembly("App.exe", "-r:Lib.dll", **options)


def compile_ahead(mono, *assemblies, strip=True, option="--aot"):
    run(*mono, option, *assemblies)
    if strip:
        run("strip", *(f"{name}.so" for name in assemblies))


def mono_core(*command):
    return dump_core(*command, env=QUIET_DEATH)


def attach_to(pid):
    [process] = json.loads(inquest("attach", "--json", pid).stdout)["processes"]
    return process


def attach_report(*mono):
    with started(*mono, "App.exe", "wait") as app:
        assert read_line(app.stdout) == "ready"
        return attach_to(app.pid)


def at(file, text):
    """The one line of a source that has this text."""
    lines = (SOURCES / file).read_text().splitlines()
    [number] = [i + 1 for i, line in enumerate(lines) if text in line]
    return file, number


def place(frame):
    return Path(frame.get("file", "")).name, frame.get("line")


def assert_frames(frames, expected):
    """Each is a function, or a function with its place and its arguments. No frame comes between
    them, except at an ellipsis. An argument that is not certain may have any value, or none."""
    names = [frame.get("function") for frame in frames]
    index, may_skip = 0, True
    for item in expected:
        if item is ...:
            may_skip = True
            continue
        function, where, values = (*item, {})[:3] if isinstance(item, tuple) else (item, None, {})
        assert function in names[index:None if may_skip else index + 1], (function, names)
        index = names.index(function, index)
        frame = frames[index]
        assert where in (None, place(frame)), frame
        given = {argument["name"]: argument for argument in frame.get("args", [])}
        for name, value in values.items():
            assert given[name].get("value", value) == value or given[name].get("uncertain"), frame
        index, may_skip = index + 1, False


def thread_in(process, function):
    [frames] = [thread["frames"] for thread in process["threads"]
                if any(frame.get("function") == function for frame in thread["frames"])]
    return frames


def assert_parked_threads(process):
    program = "Contoso.Printing.Program:"
    # The AOT image of 6.14's class library has one call inlined, as its own stack traces show.
    is_ahead = any("module_index" in frame for frame in thread_in(process, program + "Sleeper")
                   if frame.get("function") == "System.Threading.ExecutionContext:Run")
    runs = 1 if is_ahead and "version 6.14." in run("mono", "--version").stdout else 2
    thread_start = ["System.Threading.ThreadHelper:ThreadStart_Context",
                    "System.Threading.ExecutionContext:RunInternal",
                    *["System.Threading.ExecutionContext:Run"] * runs,
                    "System.Threading.ThreadHelper:ThreadStart"]
    stacks = {
        "Sleeper": [("System.Threading.Thread:Sleep", None, {"millisecondsTimeout": "600000"}),
                    (program + "Sleeper", at("App.cs", "void Sleeper"),
                     {"ms": "600000", "why": '"nap"'}), ...],
        "Blocked": [(program + "Blocked", at("App.cs", "void Blocked"))],
        "Poller": ["(wrapper managed-to-native) Contoso.Util.Native:poll",
                   (program + "Poller", at("App.cs", "void Poller"))],
        "Spinner": [(program + "Spinner", at("App.cs", "void Spinner"))],
    }
    for name, expected in stacks.items():
        assert_frames(thread_in(process, program + name), expected + thread_start)
    assert {thread["stop_reason"] for thread in process["threads"]} == {"outermost"}
    assert is_complete(process)


def assert_app_crash(process, how):
    native, last_line = "Contoso.Util.Native:", at("App.cs", "spool.Each")
    frames = process["threads"][0]["frames"][process["crash"]["frame"]:]
    deeper = at("Lib.cs", "depth - 1")
    assert_frames(frames, [
        f"crash_{how}",
        f"(wrapper managed-to-native) {native}crash_{how}",
        (native + "FromNative", at("Lib.cs", "(IntPtr)16"), {"n": "1234"}),
        f"(wrapper native-to-managed) {native}FromNative",
        "call_back",
        f"(wrapper managed-to-native) {native}call_back",
        (native + "Die", at("Lib.cs", "cb, 1234"), {"how": f'"{how}"', "depth": "0"}),
        (native + "Die", deeper, {"how": f'"{how}"', "depth": "1"}),
        (native + "Die", deeper, {"how": f'"{how}"', "depth": "2"}),
        ("Contoso.Util.Spooler`1/Job:Submit", at("Lib.cs", "+ Copies")), ...,
        ("Contoso.Util.Spooler`1<string>:Each<int>", at("Lib.cs", "foreach")),
        ("Contoso.Printing.Program:Main", last_line),
        "(wrapper runtime-invoke) <Module>:runtime_invoke_int_object", ...,
        "mono_jit_exec",
    ])
    [submit] = [i for i, frame in enumerate(frames) if "Submit" in frame.get("function", "")]
    assert arguments(frames[submit]) == {"this": "<Contoso.Util.Spooler`1/Job<string>>",
                                         "payload": '"page one"', "how": f'"{how}"', "depth": "2"}
    closure = frames[submit + 1]
    assert re.fullmatch(r"Contoso.Printing.Program/<.*>c__\w+:<.*>[mb]__\d", closure["function"])
    assert (place(closure), closure["runtime"]) == (last_line, "mono")
    assert all(frame["trust"] in ("context", "cfi", "runtime", "call-site") for frame in frames)
    if how == "segv":
        assert (process["crash"]["signal"], process["crash"]["address"]) == ("SIGSEGV", "0x10")
        assert arguments(frames[0]) == {"p": "0x10", "v": "1234"}
    else:
        assert process["crash"]["signal"] == "SIGABRT"
    assert_parked_threads(process)


def hard_stack(mode):
    def main():
        return method("Hard:Main", "CreateDelegate" if mode == "dynamic" else f'case "{mode}"')

    def method(name, text):
        return name, at("Hard.cs", text)

    die = method("Hard:Die", "int Die()")
    return {
        "cctor": [die, "Hard/Lazy:.cctor", ..., "(trampoline) generic_trampoline_jit", main()],
        "finally": [die, method("Hard:InFinally", "void InFinally"), main()],
        "plainfinally": [die, method("Hard:PlainFinally", "void PlainFinally"), main()],
        "catch": [die, method("Hard:InCatch", "void InCatch"), main()],
        "sort": [die, "Hard:<Main>m__0",
                 "System.Collections.Generic.ArraySortHelper`1<int>:SwapIfGreater", ...,
                 "System.Collections.Generic.List`1<int>:Sort", main()],
        "async": [die, method("Hard/<Later>c__async0:MoveNext", "Task Later"), ...,
                  "System.Threading.Timer/Scheduler:TimerCB"],
        "domain": [die, method("Hard:Other", "void Other"), "System.AppDomain:DoCallBack", ...,
                   main()],
        "dynamic": [die, "(wrapper dynamic-method) Hard:Emitted", main()],
        "failfast": [("System.Environment:FailFast", None, {"message": '"out of toner"'}), main()],
    }[mode]


HARD_MODES = ["cctor", "finally", "plainfinally", "catch", "sort", "async", "domain", "dynamic",
              "failfast"]


def assert_arguments(process):
    expected = {
        "Integers": {"a": "-5", "b": "65535", "c": "-70000", "d": "4000000000", "e": "-5000000000",
                     "f": "true", "g": "233 'é'", "h": "18446744073709551615"},
        "Floats": {"x": "2.5", "between": "7", "y": "-0.25"},
        "Enums": {"price": "{...}", "tray": "Lower", "day": "Friday", "unnamed": "9"},
        "Structs": {"pair": "{...}", "a": "1", "wide": "{...}", "b": "2", "span": "{...}",
                    "maybe": "{...}", "c": "3"},
        "ReturnsWide": {"first": "11", "second": '"two"'},
        "ReturnsPair": {"this": "<Arguments>", "first": "12"},
        "ReturnsSpan": {"first": '"one"', "second": "13"},
        "Objects": {"text": r'"a \"b\"\n\u001b[0m é 😀"', "none": "null", "boxed": "<int>",
                    "grid": "<int[,]>", "list": "<System.Collections.Generic.List`1<string>>"},
        "Generic<double,string>": {"key": "1.5", "value": '"value"',
                                   "longText": '"' + "x" * 200 + '"...'},
    }
    found = {frame["function"].removeprefix("Arguments:"): arguments(frame)
             for frame in process["threads"][0]["frames"]
             if "runtime" in frame and frame.get("args")}
    assert found == expected, found
