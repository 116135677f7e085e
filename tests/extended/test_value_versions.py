"""Containers as newer and older compilers and libraries lay them out."""

import pytest

from harness import PROGRAMS, build, dump_core, run
from libcxx import libcxx_flags
from values import CXX, RUST, assert_go_values, assert_holds, members, printed


def assert_all(program, expected, **options):
    assert_holds(members(printed(dump_core(program, **options), "all")["all"]), expected)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_newest_libstdcxx(conda, level):
    compiler = conda("gxx_impl_linux-64=16") / "bin/x86_64-conda-linux-gnu-g++"
    assert_all(build("values/containers.cc", "-std=c++20", level, "-static-libstdc++",
                     compiler=compiler), CXX)


def test_an_old_libcxx():
    assert_all(build("values/containers.cc", "-std=c++20", *libcxx_flags(14),
                     compiler="clang++-14"), CXX)


def test_the_newest_libcxx(conda):
    prefix = conda("clangxx=22 libcxx-devel=22")
    assert_all(build("values/containers.cc", "-std=c++20", "-stdlib=libc++", f"-L{prefix}/lib",
                     f"-Wl,-rpath,{prefix}/lib", compiler=prefix / "bin/clang++"), CXX)


@pytest.mark.parametrize("level", ["0", "2"])
def test_the_newest_rust(conda, level):
    assert_all(build("values/containers.rs", "--edition=2021", f"-Copt-level={level}",
                     "-Clinker=cc", compiler=conda("rust=1.95") / "bin/rustc"), RUST)


def test_gos_swiss_tables(conda, tmp_path):
    run(conda("go-nocgo=1.26") / "bin/go", "build", "-o", "containers",
        PROGRAMS / "values/containers.go", env={"GOCACHE": str(tmp_path / "cache")})
    assert_go_values(dump_core("./containers"))
