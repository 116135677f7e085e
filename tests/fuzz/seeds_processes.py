"""Seeds that are recordings of crashed processes. Each function yields (name, parts)."""

import json
import re
from pathlib import Path

import libinquest
import mono_cases
from building import DWARF_BUILDS, dwarf_build, from_conda, tiny
from harness import PROGRAMS, RELEASE_INQUEST, ROOT, build, dump_core, run
from libcxx import libcxx_flags
from parts import Elf, file_part, section_parts
from recording import Recording
from runtimes import NODE_TIERS, RUNTIMES, SMALL_JVM, CoreMemory

SMALL = "-Wl,-z,noseparate-code"


def recorded(*command, expressions=(), **options):
    core = dump_core(*command, **options)
    recording = Recording(core, expressions)
    core.unlink()
    return recording


def recorded_hang(*command, **options):
    return recorded("timeout", "--foreground", "-sABRT", "2", *command, **options)


def waits():
    program = build("waits/threads.c", "-g0", "-O2", "-pthread", SMALL)
    for way in "twice", "upgrade", "join", "once", "ended":
        yield f"waits-{way}", recorded_hang(program, way).parts("#was-deadlocked")
    run("go", "build", "-ldflags=-s -w", "-o", "parked", PROGRAMS / "waits/parked.go")
    yield "goroutines", recorded_hang("./parked", env={"GOTRACEBACK": "crash"}).parts(
        "#goroutines-wait", file_part("parked", scenery=True))


def stack():
    yield from waits()
    for name in DWARF_BUILDS:
        paths = dwarf_build(name)
        files = [part for path in paths for part in section_parts(
            path, ".debug_info", ".debug_types", ".debug_abbrev", ".debug_loc", ".debug_addr",
            ".eh_frame")]
        yield name, recorded(paths[0]).parts("main", files)
    program = tiny("cases/chain.c", "-O1", "-g0", "-fno-asynchronous-unwind-tables")
    yield "no-tables", recorded(program).parts("main", section_parts(program, ".text"))
    causes = build("causes/causes.c", "-g0", "-O2", "-w", "-pthread", SMALL)
    for way in "double_free", "raised_again", "null_hook":
        yield way, recorded(causes, way).parts("main")
    program = build("../cases/cxx-uncaught/ledger.cc", "-g0", SMALL, compiler="g++")
    yield "exception", recorded(program).parts("main")
    program = build("../cases/realigned-stack/aligned.c", "-g0", "-O2", SMALL)
    yield "realigned", recorded(program).parts("main", section_parts(program, ".eh_frame"))


def printed_seed(program, *expressions):
    """The debug info is scenery, so that the time goes on the memory that containers lie in."""
    asked = ("=print", "\n".join(expressions).encode())
    return recorded(program, expressions=expressions).parts(
        "(printed)", [*file_part(program, scenery=True), asked])


def values():
    for name, compiler, flags in ("gnu", "g++", []), ("llvm", "clang++-19", libcxx_flags()):
        program = build("values/containers.cc", "-std=c++20", "-O1", SMALL, *flags,
                        compiler=compiler)
        yield name, printed_seed(program, 'all.map["two"]', "all.deque[7]", "all.list[2]")
    yield "rust", printed_seed(build("values/containers.rs", "--edition=2021", "-Cprefer-dynamic",
                                     "-Crpath", compiler="rustc"), "all.btree_map[2]")
    run("go", "build", "-ldflags=-compressdwarf=false", "-o", "go",
        PROGRAMS / "values/containers.go")
    yield "go", printed_seed("./go", "kept.small", "kept.grown", "kept.err")
    run("crystal", "build", "--debug", PROGRAMS / "values/containers.cr", "-o", "crystal")
    yield "crystal", printed_seed("./crystal", "all.hash")


EXPRESSIONS = [
    'orders[0].tags["src"]', "order.lines[0].qty * cap - (1 << 3) % 5u", "*&cap@1",
    "*(const char *)&order.lines[0].sku[1] == '-' && !(~0x10 ^ 010 | 0b1) || $rip >= 2",
    "((struct Line *)&order.lines[0])->qty / -sizeof(Order)",
    '((Order &)orders[0]).id + sizeof "a\\x41\\n"']


def expressions():
    seed = printed_seed(build("manual/pricing.cc", SMALL, compiler="g++"), *EXPRESSIONS)
    yield "c++", [("print" if name == "=print" else "=" + name.lstrip("="), data)
                  for name, data in seed]


def source():
    for path, compiler, flags, arguments in [
            ("cases/chain.c", "gcc", [], []), ("manual/pricing.cc", "g++", [], []),
            ("linking/returns.cc", "g++", ["-O2", "-w"], ["add_all"])]:
        program = build(path, SMALL, *flags, compiler=compiler)
        seed = recorded(program, *arguments).parts("(source)", file_part(program, scenery=True))
        scenery = [("=" + name.lstrip("="), data) for name, data in seed]
        yield Path(path).stem, [*scenery, *file_part(PROGRAMS / path)]


def jit():
    program = build("runtimes/jit.c", "-g0")
    for form, name in ("map", "sum of (two)"), ("jitdump", "sum"):
        recording = recorded(program, form, ".")
        [path] = Path().glob("perf-*.map" if form == "map" else "jit-*.dump")
        yield form, recording.parts(name, file_part(path))
        labels = {"dotnet": "int32 [App] A.B::sum(int32)[Tier0]", "v8": "JS:*sum /app/a.js:1:2"}
        for runtime, label in labels.items() if form == "map" else ():
            path.write_text(re.sub(r" b .*", f" b {label}", path.read_text()))
            yield runtime, recording.parts("main", file_part(path))

    lisp = ROOT / "examples/lisp"
    program = build(lisp / "collector_moving.c", *(
        lisp / f"{name}.c" for name in ("eval", "read", "compile", "backtrace")), "-g0", "-O2",
        *libinquest.LINK, output="lisp")
    Path("a.lisp").write_text((lisp / "wreck.lisp").read_text().replace("(wreck)", "(abort)"))
    yield "registry", recorded(program, "a.lisp").parts("count-down")

    sources = [PROGRAMS / f"library/stackmaps/{name}.ll" for name in ("lisp", "main")]
    run("llvm-link-19", *sources, "-o", "all.bc")
    for linker in "rtdyld", "jitlink":
        yield linker, recorded("lli-19", "-jit-kind=orc", f"-jit-linker={linker}", "all.bc", env={
            "LLVM_DISABLE_SYMBOLIZATION": "1"}).parts("TOPLEVEL^CL-USER")


def mono():
    def files(*names):
        return [part for name in names for part in file_part(name, scenery=name.endswith("mdb"))]

    def seed(name, expected, *command, more=()):
        recording = recorded("mono", *command, env=mono_cases.QUIET_DEATH)
        return name, recording.parts(expected, [*files(command[0], f"{command[0]}.mdb"), *more])

    mono_cases.build_app()
    library, main = files("Lib.dll", "Lib.dll.mdb"), "Contoso.Printing.Program:Main"
    yield seed("jit", main, "App.exe", "segv", more=library)
    mono_cases.compile_ahead(["mono"], "Lib.dll", "App.exe")
    yield seed("aot", main, "App.exe", "abort",
               more=library + [part for name in ("Lib.dll.so", "App.exe.so")
                               for part in section_parts(name, ".rodata", ".data")])
    mono_cases.compile_assembly("Arguments.exe")
    yield seed("arguments", "Arguments:Integers", "Arguments.exe")


def python():
    yield "crash", recorded("/usr/bin/python3", RUNTIMES / "crash.py").parts("middle")
    yield "values", recorded("/usr/bin/python3", RUNTIMES / "calls.py", "abort").parts("größe")
    newest = from_conda("python=3.14") / "bin/python3"  # which publishes its own layout
    yield "published", recorded(newest, RUNTIMES / "crash.py").parts("middle")


def v8():
    yield "crash", recorded("node", RUNTIMES / "crash.js").parts("middle")
    for tier in "baseline", "optimized":
        yield tier, recorded("node", "--allow-natives-syntax", *NODE_TIERS[tier],
                             RUNTIMES / "calls.js", tier).parts("outer")


def shorten_vm_tables(core):
    """Leaves in HotSpot's description of itself only the names that our sources have."""
    sources = "".join(path.read_text()
                      for path in (ROOT / "src/tool/target/managed/hotspot").iterdir())
    [process] = json.loads(run(RELEASE_INQUEST, "core", "--json", core).stdout)["processes"]
    [module] = [each for each in process["modules"] if each["path"].endswith("libjvm.so")]
    memory, libjvm, base = CoreMemory(core), Elf(module["path"]), int(module["base"], 16)
    symbols = {line.split()[2].split("@")[0]: base + int(line.split()[0], 16) for line in run(
        "nm", "-D", "--defined-only", module["path"]).stdout.splitlines() if "gHotSpotVM" in line}

    def name(pointer):
        return libjvm.bytes_at(pointer - base, 128).split(b"\0")[0].decode()

    for table, name_count in ("Struct", 2), ("Type", 1), ("IntConstant", 1):
        kept = at = memory.word(symbols[f"gHotSpotVM{table}s"])
        stride = memory.word(symbols[f"gHotSpotVM{table}EntryArrayStride"])
        while memory.word(at):
            entry = [memory.word(at + offset) for offset in range(0, stride, 8)]
            if "::".join(map(name, entry[:name_count])) in sources:
                for word in entry:
                    memory.write(kept, word)
                    kept += 8
            at += stride
        memory.write(kept, 0)


def hotspot():
    run("/usr/bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", *RUNTIMES.glob("*.java"))
    for name, expected, arguments in [
        ("crash", "Crash.middle", ["-XX:CompileCommand=dontinline,Crash::*", "Crash"]),
        ("inlined", "Calls.main", ["-XX:CompileCommand=exclude,Calls::finish",
                                   "-XX:CompileCommand=exclude,Calls::main", "Calls", "compiled"]),
    ]:
        core = dump_core("java", *SMALL_JVM, *arguments)
        shorten_vm_tables(core)
        yield name, Recording(core).parts(expected)
        core.unlink()


def lookups():
    build("pointers/screen.c", "-O1", "-shared", "-fPIC", output="libscreen.so")
    program = build("pointers/pointers.c", "-w", "-g0", "-O2", "-pthread", "-rdynamic", SMALL)
    for case, finding in [
            ("freed_link", "stale-pointer"), ("freed_into_bin", "stale-pointer"),
            ("freed_mapping", "stale-pointer"), ("freed_long_before", "stale-pointer"),
            ("past_list", "pointer-past-array"), ("unloaded_data", "unloaded-library")]:
        yield case, recorded(program, case).parts(f"#{finding}")
    program = build("memory/grow.cc", "-g0", "-O1", SMALL, compiler="g++")
    yield "census", recorded("sh", "-c", 'ulimit -d 1600; exec "$0" buffers',
                             program).parts("#heap-blocks")


def heap():
    yield from lookups()
    program = build("heap/bugs.c", "-w", "-g0", "-O1", "-pthread")
    for bug in ("overflow_text overflow_to_larger_size overflow_mmapped double_free_binned "
                "double_free_in_fastbin free_inside write_after_free_cached "
                "write_after_free_large").split():
        yield bug, recorded(program, bug).parts("(heap)")
    program = build("repeat-overflow/ministat.c", "-O1", "-DBUG", SMALL)
    yield "holders", recorded(program, 4).parts("(heap)", section_parts(program, ".debug_info"))

    program = build("guard/bugs.c", "-w", "-g0", "-fno-builtin", "-pthread", output="guarded")
    guard = f"LD_PRELOAD={RELEASE_INQUEST.parent}/libinquest-guard.so"
    for bug in "stale_after_realloc", "free_twice", "write_into_padding", "write_past_a_page":
        yield f"guard-{bug}", recorded("env", guard, program, bug).parts("(heap)")
    yield "guard-cell", recorded("env", guard, "INQUEST_GUARD=sample", program,
                                 "free_twice").parts("(heap)")
