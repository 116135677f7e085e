"""An address gets the same answer alone, where the scan ends early, as among many."""

from pathlib import Path

import pytest

from harness import build, inquest, run
from symbolizers import answers, symbols, text_addresses

TWINS = """volatile int slot;
__attribute__((noinline)) int one(void) { return slot * 3 + 1; }
__attribute__((noinline)) int two(void) { return slot * 3 + 1; }
void unused(void) { slot = 1; slot = 2; slot = 3; slot = 4; }
void _start(void) { slot = one(); slot = two(); slot = 5; slot = 6; slot = 7; }
"""


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("linker, option", [("gold", "--icf=all"), ("lld", "--icf=all"),
                                            ("mold", "--icf=all"), ("bfd", "-Ttext=0")])
def test_code_that_is_described_twice(linker, option, version):
    """Nothing says which linker it was."""
    Path("twins.c").write_text(TWINS)
    program = build(Path("twins.c").absolute(), "-O1", f"-gdwarf-{version}", "-ffunction-sections",
                    "-fno-asynchronous-unwind-tables", "-nostdlib", "-static", f"-fuse-ld={linker}",
                    f"-Wl,--gc-sections,{option}")
    run("objcopy", "-R", ".comment", "-R", ".note.gnu.gold-version", program)
    every = text_addresses(program).split()
    among_many = dict(zip(every, answers(program, "\n".join(every), "--verbose").split("\n\n")))
    address = f"{symbols(program)['one'].start + 1:#x}"
    assert len(every) > 32 and "twins.c" in among_many[address]
    name, place = inquest("addr2line", "-fse", program, address).stdout.split()
    assert (name, place) in [("one", "twins.c:2"), ("two", "twins.c:3")] or linker == "bfd"
    assert answers(program, address, "--verbose") == among_many[address] + "\n\n"
