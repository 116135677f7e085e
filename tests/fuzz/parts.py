"""The form of a fuzzer's input (see input.h), and just enough of ELF to put a file into it."""

import gzip
import struct
from collections import namedtuple
from pathlib import Path

Section = namedtuple("Section", "name type flags address offset size link info alignment entry")
Segment = namedtuple("Segment", "type flags offset address physical file_size size alignment")
SHF_ALLOC, SHT_NOBITS, PT_LOAD, PT_NOTE = 2, 8, 1, 4


def join(parts):
    return b"".join(name.encode() + b"\0" + struct.pack("<I", len(data)) + data
                    for name, data in parts)


def split(whole):
    whole = gzip.decompress(whole) if whole.startswith(b"\x1f\x8b") else whole
    parts, at = [], 0
    while at < len(whole):
        end = whole.index(0, at)
        [size] = struct.unpack_from("<I", whole, end + 1)
        parts.append((whole[at:end].decode(), whole[end + 5:end + 5 + size]))
        at = end + 5 + size
    return parts


def choices(*numbers):
    return [("choices", bytes(numbers))]


def file_part(path, name=None, scenery=False):
    return [(f"{'=' * scenery}file:{name or Path(path).name}", Path(path).read_bytes())]


class Elf:
    def __init__(self, path):
        self.data = data = Path(path).read_bytes()
        self.is_wide = wide = data[4] == 2
        self.word = "Q" if wide else "I"
        (self.type, self.machine, self.entry, self.segment_table, self.section_table,
         segment_count, section_count, self.names_index) = struct.unpack_from(
            f"<HH4x3{self.word}8xH2xHH", data, 16)
        self.section_form = struct.Struct(f"<II4{self.word}II2{self.word}")
        self.raw_sections = [Section(*self.section_form.unpack_from(
            data, self.section_table + i * self.section_form.size)) for i in range(section_count)]
        self.sections = [each._replace(name=self.name_at(each.name)) for each in self.raw_sections]
        self.segments = [self.segment(i) for i in range(segment_count)]

    def name_at(self, offset):
        start = self.raw_sections[self.names_index].offset + offset
        return self.data[start:self.data.index(0, start)].decode()

    def segment(self, index):
        if self.is_wide:
            return Segment(*struct.unpack_from("<II6Q", self.data, self.segment_table + index * 56))
        kind, *rest, flags, alignment = struct.unpack_from("<8I", self.data,
                                                           self.segment_table + index * 32)
        return Segment(kind, flags, *rest, alignment)

    def pack_segment(self, segment):
        if self.is_wide:
            return struct.pack("<II6Q", *segment)
        return struct.pack("<8I", segment.type, *segment[2:7], segment.flags, segment.alignment)

    def section(self, name):
        return next((each for each in self.sections if each.name == name), None)

    def contents(self, section):
        return self.data[section.offset:section.offset + section.size]

    def bytes_at(self, address, size):
        [offset] = [each.offset + address - each.address for each in self.segments
                    if each.type == PT_LOAD and 0 <= address - each.address < each.file_size]
        return self.data[offset:offset + size]


def section_parts(path, *fuzzed, name=None):
    """An ELF file as scenery, with the sections whose names begin so as parts of their own."""
    elf = Elf(path)
    loaded_end = max([64, *(each.offset + each.file_size for each in elf.segments
                            if each.offset + each.file_size <= len(elf.data))])
    skeleton, table, parts = bytearray(elf.data[:loaded_end]), b"", []
    for index, (section, raw) in enumerate(zip(elf.sections, elf.raw_sections)):
        stored = section.type != SHT_NOBITS and section.size
        if stored and section.name.startswith(fuzzed):
            parts.append((f"section:{index}:{section.name}", elf.contents(section)))
        elif stored and not section.flags & SHF_ALLOC:
            skeleton += bytes(-len(skeleton) % 8)
            raw = raw._replace(offset=len(skeleton))
            skeleton += elf.contents(section)
        table += elf.section_form.pack(*raw)
    skeleton += bytes(-len(skeleton) % 8)
    struct.pack_into(f"<{elf.word}", skeleton, 40 if elf.is_wide else 32, len(skeleton))
    return [(f"=file:{name or Path(path).name}", bytes(skeleton + table)), *parts]


def make_elf(like, segments, sections):
    """A 64-bit file. A section is (name, type, flags, address, link, bytes or size), and the first
    has the number 1. A segment's offset may be a section's name."""
    sections = [("", 0, 0, 0, 0, b""), *sections]
    names = b"".join(each[0].encode() + b"\0" for each in sections) + b".shstrtab\0"
    start, body, table, name_at, offsets = 64 + 56 * len(segments), b"", b"", 0, {}
    for name, kind, flags, address, link, data in [*sections, (".shstrtab", 3, 0, 0, 0, names)]:
        size, data = (data, b"") if kind == SHT_NOBITS else (len(data), data)
        offsets[name] = start + len(body)
        table += struct.pack("<II4QII2Q", name_at, kind, flags, address, offsets[name], size, link,
                             0, 8, 24 * bool(link))
        body += data + bytes(-len(data) % 8)
        name_at += len(name) + 1
    header = like.data[:16] + struct.pack(
        "<HHI3QI6H", like.type, like.machine, 1, like.entry, 64, start + len(body), 0, 64, 56,
        len(segments), 64, len(sections) + 1, len(sections))
    return header + b"".join(
        struct.pack("<II6Q", *each._replace(offset=offsets.get(each.offset, each.offset)))
        for each in segments) + body + table
