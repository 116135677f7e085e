"""Seeds for the targets that read files. Each function yields (name, parts) for one target."""

import base64
import gzip
import json
import os
import random
import re
import shutil
import struct
import tarfile
import zlib
from pathlib import Path

from building import DWARF_BUILDS, TINY, dwarf_build, from_conda, tiny
from harness import PROGRAMS, RELEASE_INQUEST, ROOT, build, dump_core, run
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
    program = tiny("oracle/values.c", "-O2")
    dump = run("readelf", "-wi", program).stdout
    base = bytes.fromhex(re.search(r"<1><([0-9a-f]{2})>.*DW_TAG_base_type", dump)[1])
    for name, expression in {
        "arithmetic": b"\x35" + b"".join(b"\x09\xff" + bytes([code]) for code in (
            *range(0x1a, 0x1f), 0x21, 0x22, *range(0x24, 0x28), *range(0x29, 0x2f))) + b"\x9f",
        "stack": bytes.fromhex("31 32 33 12 14 1501 16 17 13 19 1f 20 280100 96 2f0000 06 9402"),
        "typed": b"".join([b"\xa4", base, b"\x08", bytes(8), b"\xa5\x01", base, b"\x1b\xa8", base,
                           b"\xa9\0\xa6\x08", base, b"\x9f\x93\x04\x9e\x02ab\x9d\x10\0"]),
    }.items():
        yield name, section_parts(program) + [("file:expression", expression)]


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


def memo():
    values, entries = b"", b""
    for key in range(8):
        call = struct.pack("<4I", 10, 2, 0, 9) + b"\1visit\0\1tree.c\0\0"
        value = struct.pack("<QQ", 0x1000, key + 1) + call * (key + 1)
        entries += struct.pack("<QII", key, len(values), len(value))
        values += value
    trailer = struct.pack("<QQ", 0, 8)
    yield "answers", [("payload", values + bytes(-len(values) % 8) + entries + trailer)]


def deflate():
    packer, packed = zlib.compressobj(), b""
    for block in range(12):
        entries = random.Random(block).randbytes(64)  # so that they copy nothing from before
        packed += packer.compress(entries * 1024) + packer.flush(zlib.Z_BLOCK)
    yield "entries", [("file:packed", packed + packer.flush()), *choices(40)]


# One or more of each kind that dataflow.c tells apart, and of each way in which it moves bytes.
X86_FLOWS = {
    "words": """mov rax, [rip+8]; mov ah, [rbx+rcx*4]; movzx eax, byte ptr fs:[16]; push 1; pop rbx
        xchg rax, rbx; lock cmpxchg [rdi], esi; cmovne rax, rdx; sete al; xor eax, eax; cdqe; leave
        lea rax, [rbx+rcx*8+1]; add eax, 1; imul eax, ebx; and eax, 4; idiv rcx; rep movsb; stosq
        nop; rdtsc; syscall; ret 8; call [rax]; jmp .; jrcxz .; ud2""",
    "bits": "movzx eax, byte ptr [rdi+1]; test al, 8; shr eax, 3; shl eax, 2; test eax, eax; js .",
    "halves": """movhps xmm0, [rax]; movhps [rax], xmm1; vmovhlps xmm0, xmm1, xmm2; movsd xmm0, xmm1
        vmovss xmm0, xmm1, xmm2; movq rax, xmm0; movd xmm0, eax; vmovdqu64 zmm0{k1}, [rax]""",
    "shuffles": """punpckhwd xmm0, xmm1; vpunpcklqdq ymm0, ymm1, [rax]; pshufd xmm0, xmm1, 27
        shufps xmm0, xmm1, 78; vshufpd ymm0, ymm1, ymm2, 5; movddup xmm0, [rax]; psrldq xmm0, 4
        palignr xmm0, xmm1, 8; vpermq ymm0, ymm1, 27; vpaddq zmm0, zmm1, [rax]{1to8}""",
    "parts": """vpbroadcastq ymm0, xmm1; vbroadcastss ymm0, [rax]; vbroadcasti128 ymm0, [rax]
        pextrq rax, xmm0, 1; pinsrw xmm0, eax, 3; vextracti128 xmm0, ymm1, 1
        vinsertf128 ymm0, ymm1, xmm2, 1; vpgatherdd xmm0, [rax+xmm1*4], xmm2""",
}


def text_of(path):
    elf = Elf(path)
    return elf.contents(elf.section(".text"))


def instructions():
    for name, source in X86_FLOWS.items():
        run("as", "-o", "flows.o", input=f".intel_syntax noprefix\n{source}\n")
        yield name, [("code", text_of("flows.o")), ("=choices", b"\0")]
    for number, (compiler, *flags) in enumerate([["gcc", "-m32"], ["aarch64-linux-gnu-gcc"]], 1):
        code = text_of(tiny("cases/chain.c", "-O2", "-g0", *flags, compiler=compiler))
        yield f"arch-{number}", [("code", code), ("=choices", bytes([number]))]
    for name, flags in ("plt", []), ("got", ["-fno-plt"]):
        program = build("check/hello.c", "-g0", "-Wl,-z,noseparate-code,-z,norelro", *flags)
        yield f"sites-{name}", section_parts(program, ".text", ".plt", ".rela", ".dyn", ".symtab",
                                             ".eh_frame", name="exe")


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
    for number, flags in enumerate([
        "sum.c -g1 -march=x86-64-v3", "sum.c -s -march=x86-64-v3 -DSUPPORTS", "sum.c -s -DIFUNC",
        "choose.c -g0 -DUNGUARDED", "choose.c -g0 -DPOINTER", "sum.c -s -mavx2 -shared -fPIC",
    ]):
        program = build(*f"check/{flags}".split(), "-O3", *small)
        yield f"code-{number}", file_part(program) + choices(0, 0, 0)
    objects = [build(f"check/{name}.c", "-g0", "-c", "-O2", "-march=haswell", "-mneeded",
                     output=f"{name}-with-a-long-name.o") for name in ("twice", "exotic")]
    yield "object", file_part(objects[1]) + choices(0, 0, 0)
    for name, flags in ("gnu", ["rc"]), ("bsd", ["--format=bsd", "rc"]), ("thin", ["rcT"]):
        run("llvm-ar-19", *flags, f"{name}.a", *(each.name for each in objects))
        members = [part for each in objects for part in file_part(each, scenery=True)]
        yield f"archive-{name}", file_part(f"{name}.a") + members * (name == "thin")
    yield "i386", file_part(tiny("cases/chain.c", "-g0", "-m32"))

    Path("app/DEBIAN").mkdir(parents=True)
    Path("app/DEBIAN/control").write_text(
        "Package: a\nVersion: 1\nArchitecture: all\nDepends: libc6 (>= 2.17),\n b\n")
    Path("app/tool").write_text("#!/usr/bin/env -S A=b sh -e\r\na.so: cannot open\n\tat a\n")
    Path("app/link").symlink_to("../app/tool")
    yield "script", file_part("app/tool") + choices(0, 0, 0)
    run("dpkg-deb", "-Znone", "-b", "app", "a.deb")
    run("tar", "cf", "a.tar", "-b1", "app")
    run("zip", "-qry0", "a-manylinux_2_17.whl", "app")
    for name in ("a.deb", "a.tar", "a-manylinux_2_17.whl"):
        yield f"package-{name[-3:]}", file_part(name)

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

    Path("core").write_bytes(small)
    run(RELEASE_INQUEST, "core", "--save-core", "own", "core")
    yield "small", [("file:core", Path("own").read_bytes()), *scenery]
    run(RELEASE_INQUEST, "pack", "core", "-o", "bundle.tar.zst")
    Path("bundle.tar").write_bytes(run("zstd", "-dc", "bundle.tar.zst", text=False).stdout)
    with tarfile.open("bundle.tar") as tar:
        entries = {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}
    yield "bundle", [(f"entry:{name}", json.dumps(json.loads(data)).encode())
                     if name.endswith(".json") else (f"=entry:{name}", data)
                     for name, data in entries.items()]
    yield "bundle-packed", file_part("bundle.tar.zst")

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


def note_parts(path):
    """A small core, with a spare program header in which targets/core.c puts the note again."""
    core = Elf(path)
    at = core.data.index(b"TQNIINQUEST\0")
    [size] = struct.unpack_from("<I", core.data, at - 4)
    data = bytearray(core.data + bytes(-len(core.data) % 8))
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<H", data, 56, len(core.segments) + 1)
    data += b"".join(map(core.pack_segment, core.segments)) + bytes(56)
    return [("=small-core", bytes(data)), ("note", core.data[at + 12:][:size])]


def note():
    chain = tiny("cases/chain.c", "-O2")
    throws = build("linking/throws.cc", "-g0", "-O1", "-static", "-Wl,--gc-sections", "-pthread",
                   compiler="g++")
    for name, program, *arguments in ("plain", chain), ("throws", throws, "noexcept"):
        run(RELEASE_INQUEST, "run", "--save-core", name + ".core", "--", program, *arguments,
            status=None)
        yield name, [*note_parts(name + ".core"), *file_part(program, scenery=True), *choices(1)]
    whole = dump_core(chain)
    whole.write_bytes(whole.read_bytes()[:-4096])
    run(RELEASE_INQUEST, "core", "--save-core", "cut", whole, status=None)
    yield "gaps", [*note_parts("cut"), *file_part(chain, scenery=True), *choices(0)]


def metadata():
    csc = from_conda("mono=6.12.0.199") / "bin/csc"  # Debian has none that writes a portable PDB
    for compiler, symbols in (["mcs", "-debug"], "{}.mdb"), (
            [csc, "-debug:portable"], "{stem}.pdb"):
        for name, flags in ("Lib.dll", ["-target:library"]), ("Arguments.exe", []):
            compile_assembly(name, *flags, compiler=compiler)
            lines = symbols.format(name, stem=Path(name).stem)
            yield f"{name}-{Path(compiler[0]).name}", file_part(name)
            yield lines, file_part(lines)
    compile_assembly("Lib.dll", "-target:library",
                     compiler=[csc, "-debug:embedded"])
    yield "embedded-pdb", file_part("Lib.dll")


PLACED = "printer(+0x{offset:x})[0x{address:x}]\n"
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
    "PC: @     0x{address:x}  (unknown)  exported\n    @     0x{address:x}    32  main",
    "#{n} 0x{address:012x} <unknown>",
    "F DEBUG : #0{n} pc {offset:016x}  /data/app/a==/base.apk!printer (f+4) (BuildId: {id})",
    PLACED + "[signal SIGSEGV: pc=0x{address:x}]\n\t/a.go:6 +0x25 sp=0x8 pc=0x{address:x}",
    PLACED + "EIP:\nrenamed *:6379 [cluster](+0x{offset:x})[0x{address:x}]",
    "logs/printer.c:{n}(main)[0x{address:x}]",
    " {n}: (exported()+0x{n}) [0x{address:x}]",
    "frame {n}: sp=0x7ffd00001000 ip={address:016x}",
    PLACED + "\n" * 9 + "trace: 0x{address:x} 0x{base:x} 0x401001, {address:016x}",
]


def log():
    program = build("logs/printer.c", "-g1", "-rdynamic", "-Wl,-z,noseparate-code")
    scenery = file_part(program, scenery=True) + choices(0, 1)
    printed = run(program, status=None).stdout
    yield "glibc", [("file:log.txt", printed.encode()), *scenery]
    for encoding in "utf-16", "utf-16-be":
        text = "\ufeff" * (encoding != "utf-16") + "😀 é\r\n"
        text += printed[:400].replace("\n", "\r\n")
        yield encoding, [("file:log.txt", text.encode(encoding)), *scenery]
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


COUNT = ROOT / "tests/samples/repeats-v1.count"


def answer_of(command, *arguments):
    """On one line, which is the unit that mutate_json.c changes."""
    run(RELEASE_INQUEST, command, "--json", "-o", "answer", *arguments, status=None)
    answer = json.loads(Path("answer").read_text())
    for process in answer.get("processes", []):
        del process.get("mappings", [])[3:]
    return json.dumps(answer) + "\n"


def saved():
    chain, bugs = tiny("cases/chain.c"), build("heap/bugs.c", "-w", "-O1", "-pthread")
    guarded = build("guard/bugs.c", "-w", "-fno-builtin", "-pthread", output="guarded")
    report = answer_of("run", "--full", "--", chain)
    documents = {
        "report": report,
        "recursion": answer_of("run", "--", build("cases/deep.c", "-pthread")),
        "heap": answer_of("run", "--", bugs, "overflow_text"),
        "guard": answer_of("run", "--guard", "--", guarded, "free_twice"),
        "check": answer_of("check", "--glibc", "2.17", bugs),
        "repeat": answer_of("repeat", "--max-runs", "2", "--", chain),
        "compare": answer_of("compare", "--journal", "journal", "--max-runs", "2", "true", chain),
        "many": answer_of("run", "--", chain) * 3,
    }
    Path("many.json").write_text(documents["many"])
    documents["groups"] = answer_of("show", "many.json")
    for number, (name, text) in enumerate(documents.items()):
        for form in 0, 2, 3:
            yield f"{name}-{form}", [("file:saved.json", text.encode()),
                                     *choices(number % 2, form, (number + form) % 3)]
    yield "counted", [("=file:saved.json", answer_of("run", "--", chain).encode() * 2),
                      ("count.json", json.dumps(json.loads(COUNT.read_text())).encode() + b"\n"),
                      *choices(0, 0, 0)]
    pasted = "Hi,\r\n" + json.dumps(json.loads(report), indent=1).replace("\n", "\r\n")
    yield "pasted", [("file:saved.txt", pasted.encode("utf-16")), *choices(0, 1, 0)]
    event = {"version": 1, "event": 5, "microseconds": [15], "report": json.loads(report)}
    yield "container", [("file:answer.json", json.dumps(event).encode() + b"\n")]
    header, rest = Path("journal").read_text().split("\n", 1)
    header = json.loads(header) | {"job_hash": hex(job_hash("repeat", "job"))}
    yield "journal", [("file:journal.json", f"{json.dumps(header)}\n{rest}".encode())]


def job_hash(*texts):
    """That of the job which targets/saved.c resumes."""
    value = 0xcbf29ce484222325
    for byte in b"".join(text.encode() + b"\0" for text in texts):
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return value
