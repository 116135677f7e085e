"""Builds the test programs as small as they can be, since a small seed is a fast one."""

import runpy
from pathlib import Path

from harness import PROGRAMS, ROOT, build, run

# Installs a runtime from conda-forge once, and returns its folder.
from_conda = runpy.run_path(str(ROOT / "tests/extended/conftest.py"))["install"]

TINY = ["-nostdlib", "-fno-stack-protector", "-ffile-prefix-map=" + str(ROOT) + "=.",
        "-Wl,--build-id,--eh-frame-hdr,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"]

DWARF_BUILDS = {
    "c-5": ("oracle/values.c", "gcc", "-O2", "-gdwarf-5"),
    "c-4": ("cases/entry.c", "gcc", "-O2", "-gdwarf-4", "-ffunction-sections"),
    "c-2": ("oracle/values.c", "gcc", "-O0", "-gdwarf-2", "-gstrict-dwarf"),
    "c-64": ("cases/chain.c", "clang-19", "-O2", "-gdwarf64", "-ffunction-sections"),
    "i386": ("cases/entry.c", "gcc", "-O2", "-m32"),
    "lto": ("cases/tail.c", "gcc", "-O2", "-flto"),
    "merged": ("cases/fold.c", "clang-19", "-O2", "-ffunction-sections", "-fuse-ld=lld",
               "-Wl,--icf=all"),
    "c++": ("cases/shapes.cc", "g++", "-O2"),
    "type-units": ("cases/shapes.cc", "g++", "-O0", "-gdwarf-4", "-fdebug-types-section"),
    "dwo": ("cases/chain.c", "gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf"),
    "dwp": ("cases/shapes.cc", "clang++-19", "-O1", "-gsplit-dwarf", "-fdebug-types-section"),
    "dwz": ("cases/shapes.cc", "g++", "-O1"),
}


def tiny(source, *flags, compiler="gcc", output=None):
    """With no C library."""
    start = Path("start.o").absolute()
    run(compiler, "-xc", "-c", *(flag for flag in flags if flag == "-m32"),
        PROGRAMS / "cases/start.c", "-o", start)
    return build(source, start, "-static", "-fno-pie", *TINY, *flags, compiler=compiler,
                 output=output)


def dwarf_build(name):
    """The program, and then any other files that hold its debug info."""
    source, compiler, *flags = DWARF_BUILDS[name]
    folder = Path(name).absolute()
    folder.mkdir()
    program = tiny(source, *flags, compiler=compiler, output=folder / "program")
    if name == "dwp":
        run("llvm-dwp-19", "-e", program, "-o", f"{program}.dwp")
        return [program, folder / "program.dwp"]
    if name == "dwz":
        sibling = tiny(source, "-O2", compiler=compiler, output=folder / "sibling")
        run("dwz", "-m", "common", "-M", "common", program, sibling, cwd=folder)
        return [program, folder / "common"]
    return [program, *folder.glob("*.dwo")]
