"""What the tests of the index and of the drop-ins share."""

import re
import zlib
from pathlib import Path

from harness import BUILD, PROGRAMS, build, run

ADDR2LINE = BUILD / "compat/addr2line"
LLVM_SYMBOLIZER = BUILD / "compat/llvm-symbolizer"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
PAGE = 1024  # of a file in the cache


def build_shapes(*flags, compiler="g++", output="shapes"):
    return build("symbolizer/shapes.cc", PROGRAMS / "symbolizer/other.cc", "-O2", *flags,
                 compiler=compiler, output=output)


def symbols(file):
    """Each sized symbol's addresses, by its name as stored."""
    lines = re.findall(r"^(\w+) (\w+) \w (\S+)$", run("nm", "-S", file).stdout, re.M)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size, name in lines}


def text_addresses(file, count=None):
    """Every byte of .text, or about `count` of them, as lines of input."""
    sections = run("readelf", "-SW", file).stdout
    [(start, size)] = re.findall(r"\.text +\w+ +(\w+) \w+ (\w+)", sections)
    start, size = int(start, 16), int(size, 16)
    step = max(size // count, 1) if count else 1
    return "".join(f"{address:#x}\n" for address in range(start, start + size, step))


def answers(file, addresses, *options, tool=LLVM_SYMBOLIZER, **more):
    result = run(tool, "--obj", file, *options, input=addresses, **more)
    assert result.stderr == ""
    return result.stdout


def cached():
    return sorted(Path(".cache/inquest").glob("*"))


def rewrite(file, change):
    """Changes the pages of a file in the cache, and mends their checksums."""
    whole = file.read_bytes()
    size = (len(whole) - 8) // (PAGE + 4) * PAGE
    pages = change(whole[:size])
    sums = (zlib.crc32(pages[i:i + PAGE]).to_bytes(4, "little") for i in range(0, size, PAGE))
    file.write_bytes(pages + b"".join(sums) + whole[-8:])


def scramble(file, choose, count):
    """Spoils `count` bytes of a file in the cache, under good checksums."""
    def change(pages):
        pages = bytearray(pages)
        for _ in range(count):
            pages[choose.randrange(len(pages))] = choose.choice([0, 1, 0x80, 0xff])
        return bytes(pages)

    rewrite(file, change)


def misshapen(sound):
    """A file's bytes cut short, shifted, doubled and zeroed."""
    return [b"", sound[:8], sound[:-1], sound[PAGE:], sound + sound, bytes(len(sound))]
