"""A large compressed .debug_info is entered near the wanted unit, and the answers stay the same."""

import random
import re
import struct
from pathlib import Path

import pytest

from harness import arguments, build, core_report, dump_core, frame_of, run
from symbolizers import answers, symbols

INFO_SIZE = 20 << 20
FUNCTIONS = """
static inline int fetch(const volatile int *slot, int times) { return *slot * times; }
int entry(const volatile int *slot, int times) { return fetch(slot, times + 1) + 3; }
"""


def section(file, name):
    table = run("readelf", "-SW", file).stdout
    [(offset, size)] = re.findall(rf"] {name} +\w+ +\w+ (\w+) (\w+)", table)
    return int(offset, 16), int(size, 16)


def build_bulky(version):
    """Returns a program that crashes in its last unit, and each unit's function."""
    choose = random.Random(1)
    # Structs are packed as copies of earlier bytes, and the random numbers end those chains.
    structs = "".join(f"struct s{i} {{ int a, b; char *c; long d[{i}]; }};\n" for i in range(4000))
    numbers = ",".join(f"n{i} = {choose.getrandbits(63)}" for i in range(8000))
    Path("bulky.c").write_text(structs + f"enum {{ {numbers} }};\n" + FUNCTIONS)
    unit = build(Path("bulky.c").absolute(), "-c", "-O1", f"-gdwarf-{version}",
                 "-fno-eliminate-unused-debug-types")
    names = [f"u{i}_entry" for i in range(INFO_SIZE // section(unit, ".debug_info")[1] + 1)]
    for name in names:
        run("objcopy", "--redefine-sym", f"entry={name}", unit, f"{name}.o")
    Path("main.c").write_text(f"int {names[-1]}(int *, int);\n"
                              f"int main(void) {{ return {names[-1]}(0, 7); }}\n")
    run("gcc", "-g", "main.c", *(f"{name}.o" for name in names), "-o", "plain")
    return Path("plain").absolute(), names


def compress(plain):
    run("objcopy", "--compress-debug-sections=zlib", plain, "packed")
    return Path("packed").absolute()


def overwrite(file, offset, data):
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)


def ask(file, functions):
    addresses = "".join(f"{address:#x}\n" for function in functions for address in function)
    return answers(file, addresses, "--verbose", "--no-cache")


@pytest.mark.parametrize("version", [4, 5])
def test_units_are_read_without_the_bytes_before_them(version):
    plain, names = build_bulky(version)
    packed, known = compress(plain), symbols(plain)
    functions = [known[name] for name in names]
    for chosen in functions[-1:], functions[len(functions) // 2:][:1], functions[::7]:
        assert ask(packed, chosen) == ask(plain, chosen)
    assert "fetch" in ask(plain, functions[-1:])

    # No reader that began at the start would get past this.
    offset, size = section(packed, ".debug_info")
    overwrite(packed, offset + size // 4, b"\xff" * (size // 20))
    assert ask(packed, functions[-2:]) == ask(plain, functions[-2:])
    frame = frame_of(core_report(dump_core(packed), "--no-cache"), "entry")
    assert arguments(frame)["times"] == "7"

    # Where .debug_aranges misleads about the units before it, none of them may give the place.
    offset, size = section(plain, ".debug_aranges")
    listed = bytearray(plain.read_bytes()[offset:offset + size])
    for function in functions[1:-1]:
        start = listed.index(struct.pack("<Q", function.start))
        listed[start:start + 8] = struct.pack("<Q", functions[0].start)
    overwrite(plain, offset, listed)
    assert ask(compress(plain), functions[-1:]) == ask(plain, functions[-1:])
