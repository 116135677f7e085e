"""Seeds for the targets that read files. Each function yields (name, parts) for one target."""

import base64
import gzip
import json
import os
import shutil
import struct
from pathlib import Path

from building import DWARF_BUILDS, TINY, conda_mono, dwarf_build, tiny
from harness import PROGRAMS, RELEASE_INQUEST, build, dump_core, run
from mono_cases import compile_assembly
from parts import PT_LOAD, Elf, Segment, choices, file_part, make_elf, section_parts
from recording import Recording


def small_go():
    """A Go program cut down to its table's first functions."""
    run("go", "build", "-ldflags=-s -w", "-o", "go", PROGRAMS / "cases/main.go",
        env={"CGO_ENABLED": "0", "GOFLAGS": ""})
    elf, count = Elf("go"), 24
    section = elf.section(".gopclntab")
    table = elf.contents(section)
    text, *starts = struct.unpack_from("<6Q", table, 24)
    functions = table[starts[4]:]
    index = list(struct.unpack_from(f"<{count * 2 + 2}I", functions))
    records = functions[index[1]:index[-1]]
    index[1::2] = [offset - index[1] + len(index) * 4 for offset in index[1::2]]
    pieces = [table[start:][:size] for start, size in zip(starts, (1200, 200, 400, 1600))]
    pieces.append(struct.pack(f"<{len(index)}I", *index) + records)
    offsets = [64 + sum(map(len, pieces[:i])) for i in range(5)]
    small = table[:8] + struct.pack("<8Q", count, 0, text, *(at + 8 for at in offsets))
    small += b"".join(pieces)
    found = elf.data.index(struct.pack("<QQ", section.address, section.address + starts[0]))
    module = bytearray(elf.data[found:][:360])
    struct.pack_into("<Q", module, 8, section.address + 72)
    [trees] = struct.unpack_from("<Q", module, 8 * (38 if table[0] == 0xf0 else 40))
    loaded = [(".gopclntab", 4, section.address, small), (".data", 6, 1 << 32, bytes(module)),
              (".rodata", 4, trees, elf.bytes_at(trees, 1200))]
    return make_elf(
        elf, [Segment(PT_LOAD, flags, name, address, 0, len(data), len(data), 8)
              for name, flags, address, data in loaded],
        [(".text", 8, 6, text, 0, index[-2]),
         *((name, 1, 2, address, 0, data) for name, _, address, data in loaded)])


def elf():
    chain = tiny("cases/chain.c", "-O2")
    yield "plain", file_part(chain)
    for name, flags in ("i386", ["-m32"]), ("debug-frame", ["-fno-asynchronous-unwind-tables"]):
        yield name, file_part(tiny("cases/chain.c", "-O2", "-g1", *flags, output=name))
    yield "aarch64", file_part(tiny("cases/chain.c", "-O2", "-g0", "-mbranch-protection=pac-ret",
                                    compiler="aarch64-linux-gnu-gcc", output="aarch64"))
    yield "frames", section_parts(
        tiny("cases/shapes.cc", "-O1", "-g0", "-mstackrealign", "-mforce-drap", compiler="g++"),
        ".eh_frame", ".symtab", ".strtab")
    Path("long").write_bytes(b"a long section\0" * 90_000)
    for form in "zlib", "zlib-gnu", "zstd":
        run("objcopy", "--add-section", ".debug_long=long", chain, form)
        run("objcopy", f"--compress-debug-sections={form}", form)
        yield form, section_parts(form, ".debug_", ".zdebug_")
    run("objcopy", "--only-keep-debug", chain, "chain.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=chain.debug", chain, "linked")
    yield "debuglink", file_part("linked") + file_part("chain.debug")
    run("objcopy", "-S", "-K", "store", "-K", "dispatch", "chain.debug", "mini")
    run("xz", "--check=none", "--lzma2=dict=4KiB", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", chain, "with-mini")
    yield "minidebuginfo", file_part("with-mini")
    for style in "gnu", "sysv":
        library = build("cases/chain.c", "-g0", "-s", "-shared", "-fPIC", *TINY,
                        f"-Wl,--hash-style={style},-e,store", output="library")
        data = bytearray(library.read_bytes())
        data[40:48], data[60:64] = bytes(8), bytes(4)
        yield f"no-sections-{style}", [("file:library", bytes(data))]
    yield "go", [("file:go", small_go())]


def dwarf():
    for name in DWARF_BUILDS:
        parts = [part for path in dwarf_build(name) for part in section_parts(
            path, ".debug_", ".gnu_debugaltlink")]
        yield name, parts + choices(0, 0)
        yield f"{name}-batch", parts + choices(0, 1)


def index():
    for name in "c-5", "c++":
        [program] = dwarf_build(name)
        parts = section_parts(program)
        program.write_bytes(parts[0][1])
        os.utime(program, (0, 0))  # as files.c has it
        run(RELEASE_INQUEST, "index", program, env={"XDG_CACHE_HOME": Path(name).absolute() / "x"})
        [saved] = Path(name).glob("x/inquest/*.index")
        data = saved.read_bytes()
        yield name, [*parts, *choices(0),
                     (f"payload:{saved.name}", data[:int.from_bytes(data[-8:], "little")])]


def check_system():
    """A root with a small glibc in it, as parts."""
    Path("root/etc").mkdir(parents=True)
    Path("root/lib/glibc-hwcaps/x86-64-v2").mkdir(parents=True)
    shared = "-g0", "-s", "-shared", "-fPIC", *TINY
    libc = build("check/stub.c", *shared, "-fno-builtin", "-w", "-Wl,-soname,libc.so.6",
                 f"-Wl,--version-script={PROGRAMS}/check/stub.map", output="root/lib/libc.so.6")
    twice = build("check/twice.c", *shared, "-Wl,-soname,libtwice.so,--hash-style=sysv",
                  output="root/lib/libtwice.so")
    shutil.copy(twice, "root/lib/glibc-hwcaps/x86-64-v2")
    Path("root/etc/ld.so.conf").write_text("/lib\n")
    run("unshare", "-r", "/sbin/ldconfig", "-X", "-c", "compat", "-r", "root")
    return [*file_part(libc), *file_part(twice), *file_part(twice, "ld-linux-x86-64.so.2", True),
            *file_part("root/etc/ld.so.cache"), ("file:ld.so.preload", b"libtwice.so\n"),
            ("file:os-release", b'ID=debian\nVERSION_ID="12"\nPRETTY_NAME="Debian 12"\n')]


def check():
    system, small = check_system(), ["-Wl,-z,noseparate-code,-z,norelro"]
    uses = build("check/uses.c", "-g0", "-s", *small, "-Lroot/lib", "-ltwice",
                 "-Wl,-rpath,$ORIGIN/../lib:/opt,-z,x86-64-v3")
    yield "libraries", file_part(uses) + system + choices(0, 0, 1)
    hello = build("check/hello.c", "-g0", "-s", *small)
    yield "versions", file_part(hello) + system + choices(2, 1, 0)
    for name in "choose", "sum":
        program = build(f"check/{name}.c", "-O2", "-g1", "-mavx2", *small)
        yield name, file_part(program) + choices(0, 0, 0)
    objects = [build(f"check/{name}.c", "-g0", "-c", "-O2", "-march=haswell", "-mneeded",
                     output=f"{name}-with-a-long-name.o") for name in ("twice", "exotic")]
    yield "object", file_part(objects[1]) + choices(0, 0, 0)
    for name, flags in ("gnu", ["rc"]), ("bsd", ["--format=bsd", "rc"]), ("thin", ["rcT"]):
        run("llvm-ar-19", *flags, f"{name}.a", *(each.name for each in objects))
        members = [part for each in objects for part in file_part(each, scenery=True)]
        yield f"archive-{name}", file_part(f"{name}.a") + members * (name == "thin")
    yield "i386", file_part(tiny("cases/chain.c", "-g0", "-m32"))

    profile = run(RELEASE_INQUEST, "profile").stdout
    profile = profile[:1800] + profile[-200:] if len(profile) > 2000 else profile
    cpuinfo = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    for name, text in {
        "profile": profile.encode(), "profile-utf-16": profile.encode("utf-16"),
        "profile-quoted": profile.replace("\n", "\r\n> ").encode("utf-8-sig"),
        "cpuinfo": cpuinfo.encode(), "lscpu": run("lscpu").stdout.split("Vuln")[0].encode("utf-32"),
    }.items():
        yield name, file_part(hello, scenery=True) + [("file:profile.txt", text)] + choices(2, 0, 0)


def core():
    program = tiny("cases/chain.c", "-O2")
    small = Recording(dump_core(program)).small_core()
    scenery = file_part(program, scenery=True) + choices(1)
    yield "plain", [("file:core", small), *scenery]
    for tool in "gzip", "xz", "zstd", "lz4":
        packed = run(tool, "-1", input=small, text=False).stdout
        yield tool, [("file:core", packed), *scenery]
    packed = gzip.compress(small, mtime=0)
    lines = b"".join(b" " + base64.b64encode(part) + b"\n" for part in (packed[:10], packed[10:]))
    yield "apport", [("file:core", b"ProblemType: Crash\nCoreDump: base64\n" + lines + b"Z: z\n")]

    Path("core").unlink()
    program = tiny("cases/chain.c", "-O2", "-m32", output="chain32")
    yield "i386", [("file:core", Recording(dump_core(program)).small_core()),
                   *file_part(program, scenery=True)]

    Path("core").unlink()
    library = build("check/twice.c", "-g0", "-shared", "-fPIC", *TINY, output="libtwice.so")
    program = build("cases/chain.c", PROGRAMS / "cases/start.c", "-g0", "-O2", *TINY,
                    "-Wl,--no-as-needed", library, output="dynamic")
    dumped = dump_core(program)
    dumped.write_bytes(dumped.read_bytes().replace(b"ELIFCORE\0", b"NONECORE\0"))
    yield "link-map", [("file:core", Recording(dumped).small_core()),
                       *file_part(program, scenery=True), *file_part(library, scenery=True)]


def metadata():
    for compiler, symbols in (["mcs", "-debug"], "{}.mdb"), (
            [conda_mono() / "bin/csc", "-debug:portable"], "{stem}.pdb"):
        for name, flags in ("Lib.dll", ["-target:library"]), ("Arguments.exe", []):
            compile_assembly(name, *flags, compiler=compiler)
            lines = symbols.format(name, stem=Path(name).stem)
            yield f"{name}-{Path(compiler[0]).name}", file_part(name)
            yield lines, file_part(lines)
    compile_assembly("Lib.dll", "-target:library",
                     compiler=[conda_mono() / "bin/csc", "-debug:embedded"])
    yield "embedded-pdb", file_part("Lib.dll")


LOG_STYLES = [
    "  #{n}  0x{address:016x} n/a (printer + 0x{offset:x})",
    " #{n} 0x{address:016x} in f (/app/printer+0x{offset:x}) (BuildId: {id})",
    "{n}  printer   0x{address:016x}",
    "C  [printer+0x{offset:x}]",
    "\t0x{address:x} - /app/printer : (null)",
    "\033[1m    #{n} <null> <null> (printer+0x{offset:x})\033[0m",
    "#{n}  0x{address:016x} in ?? () from /app/printer",
    "[0x{address:x}] main +12 in printer",
    "{{{{{{bt:{n}:0x{address:016x}:ra}}}}}}",
    "printer[7]: segfault at 0 ip {address:016x} sp 1 error 4 in printer[{offset:x},{base:x}+1000]",
    "traps: printer[7] ip:{address:x} sp:1 error:0 in printer[{base:x}+1000]",
]


def log():
    program = build("logs/printer.c", "-g1", "-rdynamic", "-Wl,-z,noseparate-code")
    scenery = file_part(program, scenery=True) + choices(0, 1)
    printed = run(program, status=None).stdout
    yield "glibc", [("file:log.txt", printed.encode()), *scenery]
    yield "utf-16", [("file:log.txt", printed[:400].replace("\n", "\r\n").encode("utf-16")), *scenery]
    [process] = json.loads(run(RELEASE_INQUEST, "core", "--json",
                               dump_core(program)).stdout)["processes"]
    frames = [(int(frame["address"], 16), int(frame["offset"], 16))
              for frame in process["threads"][0]["frames"][:3]]
    base = frames[0][0] - frames[0][1]
    [build_id] = [each["build_id"] for each in process["modules"] if each["path"] == str(program)]
    header = (f"Module /app/printer with build-id {build_id}\n"
              f"{base:x}-{base + 0x1000:x} r-xp 00000000 fe:00 7 /app/printer\n")
    markup = (f"{{{{{{reset}}}}}}\n{{{{{{module:0:printer:elf:{build_id}}}}}}}\n"
              f"{{{{{{mmap:{base:#x}:0x1000:load:0:rx:0x0}}}}}}\n")
    for number, style in enumerate(LOG_STYLES):
        text = (markup if "{{" in style else header * (number < 2)) + "".join(
            style.format(n=n, address=address, offset=offset, base=base, id=build_id) + "\n"
            for n, (address, offset) in enumerate(frames + frames[1:] * 9 * (number == 3)))
        text += "#3 <signal handler called>\n" * ("??" in style)
        yield f"style-{number}", [("file:log.txt", text.encode()), *scenery]


def saved():
    causes = build("causes/causes.c", "-O2", "-w", "-pthread")
    for way, flags in ("null_read", ["--full"]), ("recursion", []), ("double_free", []):
        run(RELEASE_INQUEST, "run", "--json", *flags, "-o", "report", "--", 
            *([build("cases/deep.c", "-pthread")] if way == "recursion" else [causes, way]), status=None)
        report = json.loads(Path("report").read_text())
        for process in report["processes"]:
            del process.get("mappings", [])[3:]
        yield way, [("file:report.json", json.dumps(report).encode()), *choices(1)]
    run(RELEASE_INQUEST, "compare", "--journal", "journal", "--max-runs", "2", "true",
        tiny("cases/chain.c"), status=None)
    header, rest = Path("journal").read_text().split("\n", 1)
    header = json.loads(header) | {"job_hash": hex(job_hash("repeat", "job"))}
    yield "journal", [("file:journal.json", f"{json.dumps(header)}\n{rest}".encode())]


def job_hash(*texts):
    """That of the job which targets/saved.c resumes."""
    value = 0xcbf29ce484222325
    for byte in b"".join(text.encode() + b"\0" for text in texts):
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return value
