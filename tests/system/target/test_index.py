"""inquest index, and the promise that the cache never changes an answer."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, build, inquest, run
from symbolizers import (ADDR2LINE, LIBC, answers, build_shapes, cached, misshapen, rewrite,
                         scramble, text_addresses)


def index_of(program, *options):
    line = inquest("index", *options, program).stdout
    return Path(line.split(" in ")[1].rsplit(" (", 1)[0])


def mark(index):
    """Renames a function in the index alone, so that an answer shows where it came from."""
    rewrite(index, lambda pages: pages.replace(b"7product", b"7PRODUCT"))


def test_libc_has_the_same_answers_from_its_index():
    addresses = text_addresses(LIBC, 20000)
    expected = answers(LIBC, addresses, "--output-style=JSON", "--no-cache")
    index_of(LIBC, "-j", "3")
    assert answers(LIBC, addresses, "--output-style=JSON") == expected
    assert " already in " in inquest("index", LIBC).stdout


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-gz"]), ("g++", ["-flto"]), ("clang++", ["-gsplit-dwarf"])])
def test_the_index_is_used_unless_turned_off(compiler, flags):
    program = build_shapes(*flags, compiler=compiler)
    addresses = text_addresses(program)
    expected = answers(program, addresses, "--verbose")
    index = index_of(program)
    assert index.stat().st_mode & 0o077 == 0
    mark(index)
    assert "product(" in expected
    assert answers(program, addresses, "--verbose") == expected.replace("product(", "PRODUCT(")
    assert answers(program, addresses, "--verbose", "--no-cache") == expected
    assert answers(program, addresses, "--verbose", env={"INQUEST_NO_CACHE": "1"}) == expected


def test_a_damaged_index_changes_no_answer_and_is_rebuilt():
    program = build_shapes()
    addresses = text_addresses(program)
    expected = answers(program, addresses, "--verbose")
    index = index_of(program)
    sound, choose = index.read_bytes(), random.Random(3)
    variants = misshapen(sound)
    for _ in range(30):
        flipped = bytearray(sound)
        flipped[choose.randrange(len(sound))] ^= 1 << choose.randrange(8)
        variants.append(flipped)
    for variant in variants:
        index.write_bytes(variant)
        assert answers(program, addresses, "--verbose") == expected
    assert " indexed in " in inquest("index", program).stdout


def test_nonsense_with_good_checksums_cannot_crash_it():
    program = build_shapes()
    addresses, index, choose = text_addresses(program), index_of(program), random.Random(4)
    sound = index.read_bytes()

    for _ in range(25):
        index.write_bytes(sound)
        scramble(index, choose, 20)
        answers(program, addresses)


def test_it_notices_better_debug_info():
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    program = build_shapes("-g1", same_id)
    mark(index_of(program))
    shutil.copy(build_shapes(same_id, output="better"), program)
    addresses = text_addresses(program)
    assert answers(program, addresses) == answers(program, addresses, "--no-cache")
    assert " indexed in " in inquest("index", program).stdout and len(cached()) == 1


def test_it_follows_the_search_for_debug_info():
    program = build_shapes()
    Path("debug").mkdir()
    run("objcopy", "--only-keep-debug", program, "debug/shapes.debug")
    run("strip", program)
    assert "has no debug info to index" in inquest("index", program, status=2).stderr
    mark(index_of(program, "--debug-dir", "debug"))
    addresses = text_addresses(program)
    assert "PRODUCT" in answers(program, addresses, "--debug-file-directory", "debug")
    assert "shapes.h" not in answers(program, addresses)


def test_partial_debug_info_is_not_indexed():
    program = build_shapes("-gsplit-dwarf")
    for part in Path().glob("*other.dwo"):
        part.unlink()
    assert "other.dwo; name that file's folder" in inquest("index", program, status=2).stderr
    assert cached() == []


def test_writers_and_readers_may_overlap():
    program = build_shapes()
    addresses = text_addresses(program)
    expected = answers(program, addresses)
    writers = [subprocess.Popen([INQUEST, "index", program], stdout=subprocess.DEVNULL)
               for _ in range(6)]
    assert all(answers(program, addresses) == expected for _ in range(4))
    assert [writer.wait() for writer in writers] == [0] * 6
    assert len(cached()) == 1 and " already in " in inquest("index", program).stdout


def test_the_least_used_files_make_room():
    program = build_shapes()
    folder = index_of(program).parent
    for age, name in enumerate(["cc.index", "bb.index", "aa.index", "draft-killed", "mine.txt"], 1):
        (folder / name).write_bytes(bytes(400 << 10))
        os.utime(folder / name, (0, 1e9 - age))
    os.utime(program)
    inquest("index", program, env={"INQUEST_CACHE_MIB": "1"})
    assert {path.name for path in cached() if len(path.name) < 40} == {
        "cc.index", "bb.index", "mine.txt"}
    os.utime(program, (0, 0))
    result = inquest("index", program, env={"INQUEST_CACHE_MIB": "0"}, status=2)
    assert "raise INQUEST_CACHE_MIB" in result.stderr and len(cached()) == 4


def test_an_unusable_cache_changes_no_answer():
    program = build_shapes()
    Path(".cache").write_text("in the way")
    assert "shapes.cc:" in run(ADDR2LINE, "-ie", program, "main").stdout
    assert ".cache" in inquest("index", program, status=2).stderr


def test_each_refused_file_gets_a_line_and_the_rest_are_indexed():
    nameless = build("symbolizer/spin.c", "-Wl,--build-id=none", output="nameless")
    run("gcc", "-g", "-c", PROGRAMS / "symbolizer/spin.c")
    result = inquest("index", "missing", nameless, "spin.o", build_shapes(), status=2)
    causes = ["no such file", "has no build ID", "neither a program nor a shared library"]
    lines = result.stderr.splitlines()
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))
    assert len(cached()) == 1
    inquest("index", status=2)
