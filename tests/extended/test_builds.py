"""Whole builds with each compiler, and the package as dpkg installs it."""

import os
import re
from pathlib import Path

import pytest

import harness
from harness import ROOT, build, dump_core, run
from shipping import (DISTRIBUTION_FLAGS, USER, assert_guard_works, assert_reports_its_crash,
                      fetching_project, make_package)


@pytest.fixture(autouse=True)
def time_to_build(monkeypatch):
    monkeypatch.setattr(harness, "PATIENCE", 1800)


def configure_and_build(compiler, *options):
    run("cmake", "-S", ROOT, "-B", "built", "-G", "Ninja", f"-DCMAKE_C_COMPILER={compiler}",
        "-DINQUEST_WERROR=ON", *options)
    run("cmake", "--build", "built", "-j", os.cpu_count())


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19"])
def test_everything_builds_with_clang(compiler):
    configure_and_build(compiler, "-DCMAKE_INSTALL_LIBDIR=lib/x86_64-linux-gnu")
    run("cmake", "--install", "built", "--prefix", "prefix")
    core = dump_core(build("cases/chain.c", "-O2"))
    assert run("prefix/bin/inquest", "core", "--full", core).stdout == harness.inquest(
        "core", "--full", core).stdout
    assert_guard_works("prefix/bin/inquest")
    assert_reports_its_crash(build(USER, "-Iprefix/include", "built/libinquest.so"),
                             env={"LD_LIBRARY_PATH": "built"})


def assert_reads_a_core(command):
    core = dump_core(build("cases/chain.c", "-O2"))
    stack = re.search(r"  #0 .*", harness.inquest("core", core).stdout, re.S)[0]
    assert "poke(" in stack and stack in run(command, "core", core).stdout


@pytest.mark.parametrize("distribution", DISTRIBUTION_FLAGS)
def test_everything_builds_with_a_distributions_flags(distribution):
    configure_and_build("gcc", f"-DCMAKE_C_FLAGS={DISTRIBUTION_FLAGS[distribution]}")
    assert_reads_a_core("built/inquest-static")
    assert_guard_works("built/inquest")
    assert_reports_its_crash(build(USER, f"-I{ROOT}/include", "built/libinquest.so"),
                             env={"LD_LIBRARY_PATH": "built"})


def test_everything_builds_with_gcc_16(conda):
    """Against this machine's libraries, which that compiler does not look for by itself."""
    libraries = "/usr/lib/x86_64-linux-gnu"
    configure_and_build(
        conda("gcc_impl_linux-64=16") / "bin/x86_64-conda-linux-gnu-gcc",
        f"-DCMAKE_LIBRARY_PATH={libraries}",
        f"-DCMAKE_C_FLAGS=--sysroot=/ -isystem /usr/include/x86_64-linux-gnu -B{libraries} "
        f"-L{libraries} -Wl,-rpath-link,{libraries}")
    assert_reads_a_core("built/inquest")


def test_each_form_of_the_library_works_with_musl():
    configure_and_build("musl-gcc", "-DINQUEST_TOOL=OFF")
    for flags in (["built/libinquest.so"], ["built/libinquest.a", "-static"]):
        assert_reports_its_crash(build(USER, f"-I{ROOT}/include", *flags, compiler="musl-gcc"),
                                 env={"LD_LIBRARY_PATH": "built"})
    assert "poke(" in run(build("cases/chain.c", compiler="musl-gcc"), status=-11,
                          env={"LD_PRELOAD": "built/libinquest-preload.so"}).stderr
    squeezed = build(USER, f"-I{ROOT}/include", "built/libinquest.a", "-gz", compiler="musl-gcc")
    assert "built without zlib" in run(squeezed, status=-11).stderr


@pytest.mark.parametrize("options", [
    ["-DCMAKE_C_COMPILER=gcc"],
    ["-DCMAKE_C_COMPILER=clang-19", "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_BUILD_TYPE=Debug"],
    ["-DCMAKE_C_COMPILER=gcc", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"],
], ids=["plain", "shared", "lto"])
def test_fetchcontent(options):
    built = fetching_project(*options)
    assert_reports_its_crash(built / "user")
    assert "CMAKE_BUILD_TYPE:STRING=Release" not in (built / "CMakeCache.txt").read_text()


def test_dpkg_installs_and_removes_the_package():
    """As root, in a mount namespace where /usr, /etc and /var are overlays."""
    package = make_package()
    build("ship/overflow.c")
    Path("layers").mkdir()
    result = run("unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs tmpfs layers
        for top in usr etc var; do
            mkdir layers/$top layers/$top.work
            mount -t overlay overlay \\
                -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
        done
        dpkg -i {package}
        gcc -g {USER} $(pkg-config --cflags --libs inquest) -o user
        ./user 2>&1 || true
        inquest run --guard -- ./overflow 2>&1 || true
        zsh -fc 'autoload compinit; compinit -uD; echo zsh has $_comps[inquest]'
        fish -c 'complete -C "inquest symb"'
        dpkg --purge inquest
        find layers/usr -name '*inquest*' -printf 'left: %p\\n'
        """)
    for expected in ("poke(where=0x0)", "overflow (pid", "zsh has _inquest", "symbolize\t"):
        assert expected in result.stdout
    assert "left:" not in result.stdout


def test_lintian_finds_no_new_error():
    findings = run("lintian", make_package(), status=None).stdout
    # inquest-static holds its libraries on purpose, and the history is git's.
    assert set(re.findall(r"^E: inquest: (\S+)", findings, re.M)) == {
        "embedded-library", "no-changelog"}
