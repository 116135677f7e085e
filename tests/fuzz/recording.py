"""Turns a core of hundreds of megabytes into a seed of a few kilobytes.

inquest-record tells what a real report on the core looked at. The seed has just that memory, and
for each large ELF file a stand-in with just the symbols and unwind rules that were asked for.
"""

import bisect
import struct
from collections import defaultdict
from pathlib import Path

import harness
from parts import PT_LOAD, PT_NOTE, SHT_NOBITS, Elf, choices, join, make_elf

UNDEFINED, SAME, AT_OFFSET, IS_OFFSET, IN_REGISTER, AT_EXPRESSION, IS_EXPRESSION = range(1, 8)
SOUGHT_DIRECTLY = ("__jit_debug_descriptor", "inquest_registry_v1")


def leb(number):
    """Signed, which for a number that is not negative also reads as unsigned."""
    low, rest = number & 0x7f, number >> 7
    return bytes([low]) if rest == -(low >> 6) else bytes([low | 0x80]) + leb(rest)


def rule_program(rule, is_cfa):
    number, kind, value = rule.split(":")
    register, kind = leb(int(number)), int(kind)
    if kind in (AT_EXPRESSION, IS_EXPRESSION):
        opening = b"\x0f" if is_cfa else (b"\x10" if kind == AT_EXPRESSION else b"\x16") + register
        return opening + leb(len(value) // 2) + bytes.fromhex(value)
    if kind in (UNDEFINED, SAME):
        return (b"\x07" if kind == UNDEFINED else b"\x08") + register
    opening = {AT_OFFSET: b"\x11", IS_OFFSET: b"\x14", IN_REGISTER: b"\x09"}[kind]
    return (b"\x12" if is_cfa else opening) + register + leb(int(value))


def debug_frame(rows):
    records = [b"\xff\xff\xff\xff\x01\0\x01\x01\x10"]
    for address, rules in sorted(rows.items()):
        records.append(struct.pack("<IQQ", 0, address, 1) + b"".join(
            rule_program(rule, i == 0) for i, rule in enumerate(rules)))
    return b"".join(struct.pack("<I", len(record)) + record for record in records)


def stand_in(path, symbols, rows):
    elf = Elf(path)
    dynamic, strings = elf.section(".dynsym"), elf.section(".dynstr")
    exported = elf.contents(strings) if dynamic else b""
    for name in SOUGHT_DIRECTLY:
        if name.encode() in exported:
            for line in harness.run("nm", "-D", "--defined-only", path).stdout.splitlines():
                if line.split()[2].startswith(name):
                    symbols[line.split()[2].split("@")[0]] = int(line.split()[0], 16), 8, 1
    table, names = bytes(24), b"\0"
    for name, (address, size, kind) in symbols.items():
        table += struct.pack("<IBBHQQ", len(names), 0x10 | kind, 0, 1, address, size)
        names += name.encode() + b"\0"
    constants = elf.contents(elf.section(".rodata")) if elf.section(".rodata") else b""
    wrapper_kinds = constants[constants.find(b"none\0delegate-invoke"):][:600]  # Mono's
    loads = [each for each in elf.segments if each.type == PT_LOAD]
    segments = [each for each in elf.segments if each.type in (PT_LOAD, 3)]
    return make_elf(elf, segments, [
        (".text", SHT_NOBITS, 6, loads[0].address, 0, loads[-1].address - loads[0].address),
        (".dynsym", 11, 0, 0, 3, table), (".dynstr", 3, 0, 0, 0, names),
        (".debug_frame", 1, 0, 0, 0, debug_frame(rows)), (".rodata", 1, 0, 0, 0, wrapper_kinds)])


def runs_of(spans):
    """Joins (address, bytes) pairs that touch."""
    runs = []
    for address, data in sorted(spans):
        if runs and address <= runs[-1][0] + len(runs[-1][1]):
            start, run = runs[-1]
            run += data[start + len(run) - address:]
        else:
            runs.append((address, bytearray(data)))
    return runs


def memory_parts(memory):
    return [(f"memory:{start:x}", bytes(data)) for start, data in runs_of(memory)]


def trimmed(parts, memory):
    """Drops what a report sweeps through to no purpose, which would be most of a fuzzer's time."""
    def replay(pieces):
        Path("trial").write_bytes(join([*parts, *memory_parts(pieces), ("tell", b"1")]))
        told = harness.run(harness.BUILD / "tests/fuzz/inquest-replay", "stack", "trial").stdout
        return [[line.split()[1:] for line in told.splitlines() if line.startswith(kind)]
                for kind in ("said ", "read ")]

    said, _ = replay(memory)
    for block, large in (16384, 16384), (4096, 4096), (1024, 2048):
        for start, data in [piece for piece in memory if len(piece[1]) >= large]:
            memory.remove((start, data))
            blocks = [(start + at, data[at:at + block]) for at in range(0, len(data), block)]
            memory += blocks
            for each in reversed(blocks):
                if replay([piece for piece in memory if piece != each])[0] == said:
                    memory.remove(each)
    runs = runs_of(memory)
    starts = [start for start, _ in runs]
    read = []
    for address, size in {tuple(map(int, words)) for words in replay(memory)[1]}:
        start, data = runs[bisect.bisect(starts, address) - 1]
        read.append((address, data[address - start:][:size]))
    return parts + memory_parts(read)


class Recording:
    def __init__(self, core, expressions=()):
        self.core = core
        self.lines = defaultdict(list)
        told = harness.run(harness.BUILD / "tests/fuzz/inquest-record", core, *expressions).stdout
        for line in dict.fromkeys(told.splitlines()):
            kind, _, rest = line.partition(" ")
            self.lines[kind].append(rest)
        self.mappings = [(*map(int, words[:4]), words[4])
                         for words in (line.split(" ", 4) for line in self.lines["mapping"])]

    def reads(self, source):
        return [(int(address), bytes.fromhex(data))
                for address, data in map(str.split, self.lines[source])]

    def stand_ins(self, whole):
        symbols, rows = defaultdict(dict), defaultdict(dict)
        for path, *numbers, name in (line.split(" ", 4) for line in self.lines["symbol"]):
            symbols[path][name] = tuple(map(int, numbers))
        for path, address, *rules in map(str.split, self.lines["row"]):
            rows[path][int(address)] = rules
        registries = {path for *_, path in self.mappings if "/libinquest.so" in path}
        return {path: stand_in(path, symbols[path], rows[path])
                for path in {*symbols, *rows, *registries}
                if path.startswith("/") and Path(path).name not in whole}

    def memory(self, whole):
        """A stand-in has no first page to match, and nothing to read, which a whole file has."""
        first_pages = [start for start, _, offset, _, path in self.mappings if not offset
                       and path.startswith(("/", "[vdso]")) and Path(path).name not in whole]

        def kept_size(address, size, source):
            path = next((each[4] for each in self.mappings if each[0] <= address < each[1]), "")
            if Path(path).name in whole and source == "space":
                return 0
            return min([size, *(start - address for start in first_pages if start >= address)])
        return runs_of((address, data[:size]) for source in ("core", "space")
                       for address, data in self.reads(source)
                       if (size := kept_size(address, len(data), source)))

    def maps(self, files, memory):
        """Leaves out the files that nothing came from."""
        def is_used(start, end, path):
            return (not path.startswith("/") or Path(path).name in files
                    or any(start <= address < end for address, _ in memory))

        def access(bits):
            return "".join(letter if bits & bit else "-" for letter, bit in zip("rwx", (4, 2, 1)))

        def short(path):
            return "/app/" + Path(path).name if path.startswith("/") else path
        return "".join(f"{start:x}-{end:x} {access(bits)}p {offset:x} 0:0 0 {short(path)}\n"
                       for start, end, offset, bits, path in self.mappings
                       if bits and is_used(start, end, path)).encode()

    def parts(self, expected, files=()):
        """`files` are the parts of those that are kept whole."""
        files = list(files)
        whole = {name.partition(":")[2] for name, _ in files if "file:" in name}
        files += [(f"=file:{Path(path).name}", data)
                  for path, data in sorted(self.stand_ins(whole).items())]
        memory = self.memory(whole)
        machine, word, pid, signal, code, address = map(int, self.lines["process"][0].split())
        siginfo = struct.pack("<iii4xQ104x" if word == 8 else "<iiiI112x", signal, 0, code, address)
        names = {name.partition(":")[2] for name, _ in files}
        return trimmed([
            *choices(1, 0, 0), ("=expected", expected.encode() + b"\0"),
            ("=process", struct.pack("<HHI", machine, word, pid)), ("siginfo", siginfo),
            ("=auxv", bytes.fromhex(self.lines["auxv"][0])), ("=maps", self.maps(names, memory)),
            *((f"thread:{numbers[0]}", struct.pack("<3Q", *map(int, numbers)) + bytes.fromhex(rest))
              for *numbers, rest in map(str.split, self.lines["thread"])),
            *files], memory)

    def small_core(self):
        """A real core with all of the notes, and of each segment as much as was read."""
        core, reads = Elf(self.core), self.reads("core")
        segments, body = [], b""
        for segment in core.segments:
            ends = [address + len(data) - segment.address for address, data in reads
                    if 0 <= address - segment.address < segment.size]
            is_whole = segment.type == PT_NOTE or segment.flags & 2 and segment.size <= 8192
            pieces = [(0, segment.size, segment.file_size * is_whole)]
            if ends and not is_whole:
                first = min(address - segment.address for address, _ in reads
                            if 0 <= address - segment.address < segment.size) // 4096 * 4096
                pieces = [(0, first, 0)] * bool(first) + [
                    (first, segment.size - first, min(segment.file_size - first, 4 * 4096)
                     if segment.flags & 2 else min(max(ends) - first, 4096))]
            for skipped, size, stored in pieces:
                data = core.data[segment.offset + skipped:][:stored]
                segments.append(segment._replace(offset=len(body), file_size=len(data), size=size,
                                                 address=segment.address + skipped))
                body += data + bytes(-len(data) % 8)
        table = core.segment_table
        start = table + len(segments) * len(core.pack_segment(segments[0]))
        header = bytearray(core.data[:table])
        struct.pack_into("<H", header, 56 if core.is_wide else 44, len(segments))
        return bytes(header) + b"".join(core.pack_segment(each._replace(offset=each.offset + start))
                                        for each in segments) + body
