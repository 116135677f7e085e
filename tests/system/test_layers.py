"""The folders depend one way, and the engine keeps to what a signal handler may do."""

import re

from harness import ROOT, run

ORDER = """engine/base engine/arch engine/elf engine/dwarf engine/module engine/unwind engine/jit
engine/report library guard tool/support tool/symbols tool/dump tool/managed tool/decode tool/heap
tool/check tool/logs tool/explain tool/pack tool/share tool/supervise tool/container tool/link
tool/trial tool/reduce tool/compat tool/cli""".split()


def rank(path):
    [index] = [i for i, layer in enumerate(ORDER) if path.startswith(layer + "/")]
    return index


def test_a_folder_uses_only_those_before_it():
    sources = {str(path.relative_to(ROOT / "src")): path.read_text()
               for path in (ROOT / "src").rglob("*.[ch]")}
    assert len(sources) > 100
    assert [(name, used) for name, text in sources.items()
            for used in re.findall(r'#include "(\w+/.*)"', text) if rank(used) > rank(name)] == []


def test_the_library_includes_no_kernel_header_since_musl_may_have_none():
    assert [path.name for folder in ("engine", "library")
            for path in (ROOT / "src" / folder).rglob("*.[ch]")
            if re.search("#include <(linux|asm)/", path.read_text())] == []


def test_every_header_opens_with_its_name_and_idea():
    headers = list((ROOT / "src").rglob("*.h"))
    assert len(headers) > 100
    assert [path for path in headers
            if not re.match(rf"/\* {re.escape(path.name)}: \S+ \S", path.read_text())] == []


def test_the_engine_uses_no_allocator_stdio_or_lock():
    listing = run("nm", "--undefined-only", ROOT / "build/src/engine/libinquest-engine.a").stdout
    needed = set(re.findall(r" U (\w+)", listing))
    assert "mmap" in needed
    unsafe = re.compile(r"(__)?(\w*alloc|free|strn?dup|v?[fsd]?n?printf\w*|f(open|puts|write)|qsort"
                        r"|strerror|pthread_\w+|dl\w+|\w*time_r|getenv|opendir)")
    assert [name for name in needed
            if unsafe.fullmatch(name) and not name.startswith("arena_")] == []
