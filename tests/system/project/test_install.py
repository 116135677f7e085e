"""cmake --install, the .deb, pkg-config, find_package and FetchContent, outside the checkout."""

import os
import re
from pathlib import Path

from harness import RELEASE_INQUEST, ROOT, build, core_report, dump_core, functions, run
from shipping import (USER, assert_guard_works, assert_reports_its_crash, cmake_project,
                      fetching_project, make_package)


def assert_usable(prefix):
    [pc] = prefix.glob("lib*/**/pkgconfig/inquest.pc")
    libraries = pc.parents[1]
    environment = {"PKG_CONFIG_PATH": str(pc.parent), "LD_LIBRARY_PATH": str(libraries)}

    def flags(*options):
        return run("pkg-config", "--cflags", "--libs", *options, "inquest",
                   env=environment).stdout.split()

    assert_reports_its_crash(build(USER, *flags(), output="shared"), env=environment)
    static = [flag.replace("-linquest", "-l:libinquest.a") for flag in flags("--static")]
    assert_reports_its_crash(build(USER, *static, output="static"))
    built = cmake_project("""
        find_package(inquest 0.1 REQUIRED)
        foreach(form inquest static)
          add_executable(with-${form} user.c)
          target_link_libraries(with-${form} inquest::${form})
        endforeach()
        """, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Debug")
    for form in ("inquest", "static"):
        assert_reports_its_crash(built / f"with-{form}")
        assert (str(prefix) in run("ldd", built / f"with-{form}").stdout) == (form == "inquest")

    program = build("cases/chain.c", "-O2")
    assert "poke(" in run(program, status=-11,
                          env={"LD_PRELOAD": f"{libraries}/libinquest-preload.so"}).stderr
    assert "poke(" in run(prefix / "bin/inquest", "core", dump_core(program)).stdout
    Path("link").symlink_to(prefix / "bin/inquest")
    assert_guard_works("./link")

    assert sorted(os.listdir(prefix / "bin")) == ["inquest", "inquest-static"]
    main = re.search(r"(\w+) T main", run("nm", program).stdout)[1]
    for name in ("addr2line", "llvm-symbolizer"):
        assert "chain.c:" in run(prefix / "libexec/inquest/compat" / name, "-e", program,
                                 f"0x{main}").stdout
    for page, text in (("inquest", "--sysroot"), ("inquest_capture", "signal-safe")):
        assert text in run("man", "-M", prefix / "share/man", page, env={"LC_ALL": "C"}).stdout
    for pattern in ("bash-completion/completions/inquest", "zsh/*/_inquest",
                    "fish/vendor_completions.d/inquest.fish", "doc/inquest/copyright"):
        assert list(prefix.glob(f"share/{pattern}")), pattern
    assert [file for file in prefix.rglob("*") if file.suffix in (".pc", ".cmake")
            and re.search(rf"{re.escape(str(ROOT))}\b", file.read_text())] == []


def test_an_installed_tree_works_after_it_is_moved():
    run("cmake", "--install", RELEASE_INQUEST.parent, "--prefix", Path("first").absolute())
    assert_usable(Path("first").rename("moved").absolute())


def test_the_package_works_and_names_all_that_it_loads():
    package = make_package()
    run("dpkg", "-x", package, "root")
    assert_usable(Path("root/usr").absolute())
    assert Path("root/usr/share/zsh/vendor-completions/_inquest").exists()

    declared = run("dpkg-deb", "-f", package, "Depends", "Recommends").stdout
    files = [*Path("root/usr/bin").iterdir(), *Path("root").rglob("*.so")]
    linked = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", *files).stdout)
    loaded = re.findall(rb"lib\w+\.so\.\d+", Path("root/usr/bin/inquest").read_bytes())
    wanted = {*linked, *({b"libarchive.so.13", b"libdebuginfod.so.1"} & set(loaded))}
    assert len(wanted) > 6
    owners = run("dpkg", "-S", *(f"*/x86_64-linux-gnu/{os.fsdecode(name)}" for name in wanted))
    assert [owner for owner in re.findall(r"^[^:]+", owners.stdout, re.M)
            if not re.search(rf" {re.escape(owner)}\b", declared)] == []


def test_fetchcontent_builds_the_library_alone_and_with_musl():
    built = fetching_project("-DCMAKE_C_COMPILER=musl-gcc", "-DCMAKE_BUILD_TYPE=Debug")
    assert "ld-musl" in run("readelf", "-l", built / "user").stdout
    assert_reports_its_crash(built / "user")
    assert "poke" in functions(core_report(dump_core(built / "user")))
