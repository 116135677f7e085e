"""The cache fills itself, and never changes an answer."""

import bisect
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import (INQUEST, RELEASE_INQUEST, build, core_report, dump_core, functions, inquest,
                     run)
from symbolizers import (ADDR2LINE, LIBC, LLVM_SYMBOLIZER, answers, cached, misshapen, rewrite,
                         scramble, symbols, text_addresses)

NOBODY = 65534


def marked(pages):
    """Renames a file in the cache alone, so that an answer shows where it came from."""
    assert b"malloc.c" in pages or b"pthread_kill.c" in pages
    return pages.replace(b"malloc.c", b"MALLOC.c").replace(b"pthread_kill.c", b"PTHREAD_KILL.c")


@pytest.fixture
def addresses():
    return text_addresses(LIBC, 200)


@pytest.fixture
def core():
    Path("quit.c").write_text("#include <stdlib.h>\nchar word[] = \"swordfish\";\n"
                              "int main(void) { abort(); }\n")
    return dump_core(build(Path("quit.c").absolute()))


def report(core, *options):
    return inquest("core", "--full", *options, core).stdout


def test_answers_come_from_the_cache_the_second_time(addresses):
    expected = answers(LIBC, addresses, "--verbose", "--no-cache")
    answers(LIBC, addresses, env={"INQUEST_NO_CACHE": "1"})
    assert cached() == []
    assert answers(LIBC, addresses, "--verbose") == expected
    [memo] = cached()
    assert memo.stat().st_mode & 0o077 == 0 and memo.parent.stat().st_mode & 0o077 == 0
    assert answers(LIBC, addresses, "--verbose") == expected
    rewrite(memo, marked)
    assert answers(LIBC, addresses, "--verbose") == marked(expected.encode()).decode()
    assert answers(LIBC, addresses, "--verbose", "--no-cache") == expected


def test_new_answers_join_the_old_and_each_style_has_its_own(addresses):
    lines = addresses.splitlines(keepends=True)
    styles = [(LLVM_SYMBOLIZER, "--obj", LIBC, "--output-style=JSON"),
              (LLVM_SYMBOLIZER, "--obj", LIBC, "--functions=short"),
              (ADDR2LINE, "-fie", LIBC)]
    for part in lines[::2], lines[::3], lines:
        for style in styles:
            assert (run(*style, input="".join(part)).stdout
                    == run(*style, "--no-cache", input="".join(part)).stdout)
    before = [memo.stat().st_ino for memo in cached()]
    for style in styles:
        run(*style, input=addresses)
    assert [memo.stat().st_ino for memo in cached()] == before and len(before) == 3


def test_a_report_reads_kept_blocks_and_keeps_nothing_of_the_process(core):
    expected = report(core, "--no-cache")
    assert cached() == [] and "pthread_kill.c" in expected
    assert report(core) == expected
    [memo] = cached()
    first = memo.stat().st_ino
    assert report(core) == expected and memo.stat().st_ino == first
    assert b"swordfish" not in memo.read_bytes()
    rewrite(memo, marked)
    assert "PTHREAD_KILL.c" in report(core)
    assert report(core, "--no-cache") == expected


def test_beside_an_index_a_memo_is_written_once(core):
    inquest("index", LIBC)
    report(core)
    before = [file.stat().st_ino for file in cached()]
    report(core)
    assert [file.stat().st_ino for file in cached()] == before and len(before) == 2


def test_nothing_is_kept_once_a_file_has_been_misread(core):
    shrinker = build("machine/shrinker.c", "-shared", "-fPIC")
    said = run(RELEASE_INQUEST, "core", "--full", core,
               env={"LD_PRELOAD": shrinker, "SHRINK": Path("quit").absolute()}).stdout
    assert "shrank" in said and "pthread_kill.c" in said and cached() == []


def test_a_memo_takes_no_memory_that_the_report_needs(core):
    def under(limit, *options):
        return run("prlimit", f"--as={limit << 18}", RELEASE_INQUEST, "core", *options, core,
                   status=None).stdout

    whole = run(RELEASE_INQUEST, "core", core).stdout
    least = bisect.bisect(range(1024), False, key=lambda limit: under(limit, "--no-cache") == whole)
    assert cached() and under(least + 1) == whole


def test_a_memo_takes_no_room_that_the_report_needs(core):
    expected = inquest("core", core).stdout
    [memo] = cached()
    Path("small").mkdir()
    script = (f"mount -t tmpfs -o size={memo.stat().st_size} none small && "
              'XDG_CACHE_HOME=$PWD/small "$@" -o small/report && cat small/report')
    assert run("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh",
               INQUEST, "core", core).stdout == expected


def test_no_answer_from_a_dwo_file_outlives_it():
    Path("split.c").write_text("static inline int inner(volatile int *p) { return *p * *p; }\n"
                               "int main(int count, char **words) { return inner(&count); }\n")
    Path("bulk.s").write_text('.section .debug_info\n.long 1 << 20\n.short 4\n.long 0\n.byte 8\n'
                              '.zero (1 << 20) - 7\n.section .note.GNU-stack,""\n')
    run("gcc", "-g", "-O2", "-gsplit-dwarf", "-c", "split.c")
    run("gcc", "split.o", "bulk.s", "-o", "split")
    addresses = "".join(f"{address:#x}\n" for address in symbols("split")["main"])
    while not cached():  # until the file has settled
        answers("split", "0\n")
    sound = Path("split.dwo").read_bytes()
    assert "inner" in answers("split", addresses)

    run("objcopy", "--dump-section", ".debug_info.dwo=info", "split.dwo")
    info = Path("info").read_bytes()
    half = len(info) // 2
    Path("split.dwo").write_bytes(sound.replace(info, info[:half].ljust(len(info), b"\x7f")))
    partial = run(LLVM_SYMBOLIZER, "--obj", "split", input=addresses)
    assert "inner" not in partial.stdout and "is damaged" in partial.stderr
    Path("split.dwo").write_bytes(sound)
    assert "inner" in answers("split", addresses)


def variants_of(sound, seed):
    choose = random.Random(seed)
    yield from misshapen(sound)
    for _ in range(6):
        flipped = bytearray(sound)
        for _ in range(choose.choice([1, 30])):
            flipped[choose.randrange(len(sound))] ^= 1 << choose.randrange(8)
        yield flipped


def test_a_damaged_memo_changes_no_answer(core, addresses):
    for ask in lambda: report(core), lambda: answers(LIBC, addresses, "--verbose"):
        shutil.rmtree(".cache", ignore_errors=True)
        expected = ask()
        [memo] = cached()
        for variant in variants_of(memo.read_bytes(), 5):
            memo.write_bytes(variant)
            assert ask() == expected


def test_nonsense_with_good_checksums_cannot_crash_it(addresses):
    answers(LIBC, addresses)
    [memo], choose = cached(), random.Random(6)
    sound = memo.read_bytes()

    for _ in range(8):
        memo.write_bytes(sound)
        scramble(memo, choose, 200)
        answers(LIBC, addresses)


def libc_debug_copy():
    build_id = run("readelf", "-n", LIBC).stdout.split("Build ID: ")[1].split()[0]
    copy = Path("libc.debug")
    run("objcopy", "--decompress-debug-sections",
        f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug", copy)
    return copy, f"{symbols(copy)['__libc_malloc'].start:#x}\n"


def test_a_read_only_file_may_be_touched_as_debuginfods_client_does():
    copy, address = libc_debug_copy()
    os.utime(copy, (1e9, 1e9))
    copy.chmod(0o400)
    answers(copy, address)
    rewrite(*cached(), marked)
    os.utime(copy, (2e9, 1e9))
    assert "MALLOC.c" in answers(copy, address)


def test_a_file_that_changed_in_place_is_read_again():
    """Its build ID, size and time of modification all stay the same."""
    copy, address = libc_debug_copy()
    while not cached():  # a file that has only just changed is not trusted to keep its stamp
        assert "malloc.c" in answers(copy, address)
        time.sleep(0.02)
    status = copy.stat()
    with copy.open("r+b") as stream:
        stream.write(marked(copy.read_bytes()))
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "MALLOC.c" in answers(copy, address)


def test_writers_and_readers_may_overlap(core):
    expected = report(core, "--no-cache")
    readers = [subprocess.Popen([INQUEST, "core", "--full", core], stdout=subprocess.PIPE,
                                text=True) for _ in range(8)]
    assert [reader.communicate()[0] for reader in readers] == [expected] * 8
    assert len(cached()) == 1


def test_memos_are_bounded_and_push_out_no_index(core, addresses):
    folder = Path(".cache/inquest")
    folder.mkdir(parents=True)
    for age in range(300):
        (folder / f"{age:04x}-blocks.memo").touch()
        os.utime(folder / f"{age:04x}-blocks.memo", (0, 1e9 - age))
    index = folder / "aa.index"
    index.write_bytes(bytes(1000 << 10))
    os.utime(index, (0, 0))
    answers(LIBC, addresses)
    assert len(cached()) == 257 and (folder / "0000-blocks.memo").exists()
    assert "abort" in functions(core_report(core))
    inquest("core", core, env={"INQUEST_CACHE_MIB": "0", "XDG_CACHE_HOME": Path("no").absolute()})
    assert not Path("no").exists()
    [blocks] = [memo for memo in cached() if memo.stat().st_size > 100 << 10 and memo != index]
    blocks.unlink()
    inquest("core", core, env={"INQUEST_CACHE_MIB": "1"})
    assert index.exists() and sum(file.stat().st_size for file in cached()) <= 1 << 20


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write in another's home")
def test_nothing_is_left_in_another_users_home(addresses):
    Path("theirs").mkdir()
    os.chown("theirs", NOBODY, NOBODY)
    answers(LIBC, addresses, env={"HOME": Path("theirs").absolute(), "XDG_CACHE_HOME": ""})
    assert list(Path("theirs").iterdir()) == []
