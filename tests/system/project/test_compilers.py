"""What the sources ask of each compiler that may build them."""

from pathlib import Path

import pytest

from harness import ROOT, build, run

TABLE = """#include "engine/base/message.h"
#include <stdio.h>
int main(int argc, char **argv)
{
    const struct message *const table[] = {PHRASE("one", "1"), PHRASE("two", "2")};
    return puts(table[argc]->kind->id) < 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_table_may_hold_only_phrases(compiler):
    Path("table.c").write_text(TABLE)
    program = build(Path("table.c").absolute(), "-D_GNU_SOURCE", f"-I{ROOT}/src", compiler=compiler)
    assert run(program).stdout == "two\n"
