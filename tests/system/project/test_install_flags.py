"""Others' compilers and flags must not stop the build. tests/extended has the whole builds."""

import json
import re
import shlex
from pathlib import Path

import pytest

from harness import ROOT, run
from shipping import DISTRIBUTION_FLAGS


def compile_commands(*options):
    run("cmake", "-S", ROOT, "-B", "built", *options)
    return json.loads(Path("built/compile_commands.json").read_text())


def test_warnings_are_errors_only_when_asked():
    assert not any("-Werror" in entry["command"] for entry in compile_commands())
    assert "-DINQUEST_WERROR=OFF" in run("make", "-n", "-C", ROOT, "demo", "deb").stdout
    assert all("-Werror" in entry["command"] for entry in compile_commands("-DINQUEST_WERROR=ON"))


@pytest.mark.parametrize("distribution", DISTRIBUTION_FLAGS)
def test_no_warning_with_a_distributions_flags(distribution):
    """Fortified headers object to results that are ignored, which -fsyntax-only would not show.
    With -flto the compiler stops soon after."""
    entries = compile_commands("-DINQUEST_WERROR=ON",
                               f"-DCMAKE_C_FLAGS={DISTRIBUTION_FLAGS[distribution]}")
    sources = {entry["file"]: entry for entry in entries}
    calling = [entry for name, entry in sources.items()
               if re.search("/(base|support)/", name.removeprefix(str(ROOT)))
               and "<unistd.h>" in Path(name).read_text()]
    assert len(calling) > 10
    for entry in calling:
        words = shlex.split(entry["command"])
        words[words.index("-o") + 1] = Path("bytecode.o").absolute()
        run(*words, "-flto", "-fno-fat-lto-objects", cwd=entry["directory"])
