"""The folders depend one way, and the engine keeps to what a signal handler may do."""

import re

from harness import ROOT, run
from layers import LAYERS

SOURCES = {str(path.relative_to(ROOT / "src")): path.read_text()
           for path in (ROOT / "src").rglob("*.[ch]")}
USES = [(name, used) for name, text in SOURCES.items()
        for used in re.findall(r'#include "(\w+/.*)"', text)]


def rank(path):
    return next(i for i, layer in enumerate(LAYERS) if path.startswith(layer + "/"))


def test_a_folder_uses_only_those_before_it():
    assert len(USES) > 100
    assert [(name, used) for name, used in USES if rank(used) > rank(name)] == []


def test_no_command_uses_another():
    assert [(name, used) for name, used in USES
            if LAYERS[rank(name)] == LAYERS[rank(used)] == "tool/commands"
            and name.split("/")[2] != used.split("/")[2]] == []


def test_each_tag_has_one_meaning():
    tags = [tag for text in SOURCES.values()
            for tag in re.findall(r"^(?:struct|enum|union) (\w+) \{", text, re.M)]
    assert len(tags) > 100
    assert {tag for tag in tags if tags.count(tag) > 1} == set()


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
