"""Managed frames of the versions of Mono that conda-forge has."""

import shutil
from pathlib import Path

import pytest

from harness import core_report, frame_of, run, run_report
from mono_cases import (HARD_MODES, QUIET_DEATH, assert_app_crash, assert_arguments, assert_frames,
                        assert_parked_threads, attach_report, build_app, compile_ahead,
                        compile_assembly, hard_stack, mono_core)

LATEST = "mono=6.12.0.199"
every_version = pytest.mark.parametrize("version", ["mono=4.8.1.0", "mono=5.14.0.177", LATEST])


@every_version
@pytest.mark.parametrize("ahead", [False, True])
def test_from_a_core_and_live(conda, version, ahead):
    mono = conda(version) / "bin/mono"
    how = "abort" if "5.14" in version else "segv"  # its handler can itself fault, and then exits
    build_app()
    if ahead:
        compile_ahead([mono], "Lib.dll", "App.exe")
    assert_app_crash(core_report(mono_core(mono, "App.exe", how)), how)
    assert_parked_threads(attach_report(mono))
    [process] = run_report(mono, "App.exe", how, env=QUIET_DEATH)["processes"]
    assert_app_crash(process, how)


@every_version
@pytest.mark.parametrize("collector", ["sgen", "boehm"])
def test_a_stripped_runtime(conda, version, collector):
    prefix = conda(version)
    Path("bin").mkdir()
    for folder in ("lib", "etc"):
        Path(folder).symlink_to(prefix / folder)
    run("strip", prefix / f"bin/mono-{collector}", "-o", "bin/mono")
    build_app()
    assert_app_crash(core_report(mono_core("bin/mono", "App.exe", "abort")), "abort")


@every_version
def test_arguments(conda, version):
    compile_assembly("Arguments.exe")
    assert_arguments(core_report(mono_core(conda(version) / "bin/mono", "Arguments.exe")))


@pytest.mark.parametrize("mode", HARD_MODES)
def test_hard_stacks(conda, mode):
    compile_assembly("Hard.exe")
    process = core_report(mono_core(conda(LATEST) / "bin/mono", "Hard.exe", mode))
    assert_frames(process["threads"][0]["frames"], hard_stack(mode))


def test_lines_from_a_portable_pdb(conda):
    prefix = conda(LATEST)
    build_app(compiler=[prefix / "bin/csc", "-debug:portable"])
    core = mono_core(prefix / "bin/mono", "App.exe", "segv")
    assert not list(Path().glob("*.mdb"))
    assert_app_crash(core_report(core), "segv")

    shutil.copy("App.pdb", "Lib.pdb")
    process = core_report(core)
    assert "line" not in frame_of(process, "Contoso.Util.Native:Die")
    assert "Lib.pdb: it is from another build" in process["incomplete"][0]


def test_lines_from_an_embedded_pdb(conda):
    prefix = conda(LATEST)
    build_app(compiler=[prefix / "bin/csc", "-debug:embedded"])
    assert not list(Path().glob("*.?db"))
    assert_app_crash(core_report(mono_core(prefix / "bin/mono", "App.exe", "segv")), "segv")
