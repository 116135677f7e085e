"""The versions of CPython, Node, HotSpot and Go that Debian does not have, and .NET."""

import json
from pathlib import Path

import pytest

import runtimes
from go_inlining import CALLS, build_inlined, own_calls
from harness import core_report, dump_core, functions, run
from runtimes import RUNTIMES, assert_in_order, crash_report
from test_glibc_versions import debian_root


@pytest.mark.parametrize("package", ["python=3.12", "python=3.13", "python=3.14", "python=3.15",
                                     "python-freethreading=3.14"])
def test_python(conda, package):
    python = conda(package) / "bin/python"
    runtimes.check_python_crash(crash_report(python, RUNTIMES / "crash.py"))
    runtimes.check_python_calls(crash_report(python, RUNTIMES / "calls.py", "abort"))
    runtimes.check_python_attached(python)


@pytest.mark.parametrize("tier", runtimes.NODE_TIERS)
@pytest.mark.parametrize("version", [20, 22, 24, 25, 26])
def test_node(conda, version, tier):
    runtimes.check_node_tier(conda(f"nodejs={version}") / "bin/node", tier)


@pytest.mark.parametrize("version", [11, 21, 25])
def test_java(conda, version):
    tools = conda(f"openjdk={version}") / "bin"
    run(tools / "javac", "-d", ".", RUNTIMES / "Calls.java")
    for how in ("compiled", "discarded"):
        runtimes.check_java_inlining(tools / "java", ".", how)


@pytest.mark.parametrize("version", ["1.26", "1.27"])
def test_stripped_go(conda, version):
    root = conda("go-nocgo=1.26") if version == "1.26" else debian_root(
        "sid", "golang-1.27-go", "golang-1.27-src") / "usr/lib/go-1.27"
    _, core = build_inlined(root / "bin/go")
    assert own_calls(core) == CALLS and core_report(core)["crash"]["kind"] == "null-dereference"


@pytest.fixture
def dotnet(conda):
    """Compiles Crash.dll into the current folder, and gives the program that runs it."""
    root = conda("dotnet-sdk=10") / "lib/dotnet"
    framework = max(root.glob("shared/Microsoft.NETCore.App/*"))
    run(root / "dotnet", max(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo",
        "-out:Crash.dll", f"-r:{framework}/System.Private.CoreLib.dll", RUNTIMES / "Crash.cs")
    options = {"framework": {"name": framework.parent.name, "version": framework.name}}
    Path("Crash.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return root / "dotnet"


def dotnet_core(dotnet, perf_files):
    return dump_core(dotnet, "Crash.dll", env={
        "DOTNET_EnableDiagnostics_IPC": "0", "DOTNET_EnableDiagnostics_Debugger": "0",
        "DOTNET_GCHeapHardLimit": "0x4000000", "DOTNET_PerfMapEnabled": perf_files,
        "DOTNET_PerfMapJitDumpPath": ".",
        "DOTNET_PerfMapStubGranularity": "2"})


@pytest.mark.parametrize("perf_files", ["2", "3"], ids=["jitdump", "perf map"])
def test_dotnet(dotnet, perf_files, monkeypatch):
    core = dotnet_core(dotnet, perf_files)
    monkeypatch.chdir("/")  # the files lie beside the assembly
    process = core_report(core)
    at = functions(process).index("abort")
    assert functions(process)[at + 1:at + 6] == [
        "IL_STUB_PInvoke", "Crash::Inner", "Crash::Middle", "Crash::Outer", "Crash::Main"]
    assert_in_order(process, "Crash::Main", "coreclr_execute_assembly")


def test_dotnet_without_a_perf_map_is_told_how_to_get_one(dotnet):
    process = core_report(dotnet_core(dotnet, "0"))
    [advice] = [advice for advice in process["advice"] if advice["id"] == "no-perf-map"]
    assert "DOTNET_PerfMapEnabled" in advice["remedy"]
    assert_in_order(process, "abort", "coreclr_execute_assembly")
