"""inquest-static is one file that needs nothing of the machine that it is copied to."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, build, dump_core, functions, inquest, run

STATIC = ROOT / "build/inquest-static"
CRASH = """
struct node { struct node *next; int value; };
__attribute__((noinline)) int visit(struct node *node) { return node->value; }
int main(void) { return visit(0); }
"""


@pytest.fixture
def bare():
    """Runs a command in a root that holds only inquest-static and a program linked with musl."""
    Path("root/proc").mkdir(parents=True)
    Path("root/tmp").mkdir()
    shutil.copy(STATIC, "root/inquest")
    Path("crash.c").write_text(CRASH)
    build(Path("crash.c").absolute(), "-static", "-gz", compiler="musl-gcc", output="root/crash")

    def inside(*arguments, proc=True, **options):
        mounts = ["--mount-proc"] if proc else []
        return run("unshare", "-rpf", *mounts, "--root=root", "/inquest", *arguments, **options)
    return inside


def test_it_has_no_loader_and_asks_for_no_library():
    assert not re.search("INTERP|DYNAMIC", run("readelf", "-lW", STATIC).stdout)
    symbols = set(run("nm", "--just-symbols", STATIC).stdout.split())
    assert "supervise" in symbols
    loading = re.compile(r"_*(get(pw|gr|hostby)(nam|[ug]id)\w*|getaddrinfo|iconv_open|nss_lookup)")
    assert [name for name in symbols if loading.fullmatch(name)] == []


def test_version_says_what_each_build_has():
    lines = run(STATIC, "--version").stdout.splitlines()
    assert lines[0] == inquest("--version").stdout.splitlines()[0]
    assert "lacks libdebuginfod, which downloads debug info" in lines
    linked = "ZydisDecoderInit" in run("nm", STATIC).stdout
    assert f"{'has' if linked else 'lacks'} Zydis, which decodes x86 instructions" in lines
    assert "has Zydis" in inquest("--version").stdout


def test_it_explains_a_crash_in_an_empty_root(bare):
    result = bare("run", "--json", "-o", "-", "/crash", status=139)
    [process] = json.loads(result.stdout)["processes"]
    assert functions(process)[:2] == ["visit", "main"]
    assert process["crash"]["kind"] == "null-dereference"
    inquest("run", "--json", "-o", "outside.json", "root/crash", status=-11)
    [outside] = json.loads(Path("outside.json").read_text())["processes"]
    assert process["crash"]["signature"] == outside["crash"]["signature"]


def test_it_reads_a_core_with_no_proc_and_says_that_run_needs_one(bare):
    dump_core("root/crash").rename("root/core")
    result = bare("core", "--json", "--exe", "/crash", "/core", proc=False)
    assert functions(json.loads(result.stdout)["processes"][0])[:2] == ["visit", "main"]
    assert "/proc" in bare("run", "/crash", proc=False, status=125).stderr


def test_it_runs_on_the_first_x86_64_processors(bare):
    core = dump_core("root/crash")
    result = run("qemu-x86_64", "-cpu", "Opteron_G1", STATIC, "core", "--json", core)
    assert functions(json.loads(result.stdout)["processes"][0])[:2] == ["visit", "main"]


def test_it_says_why_it_asks_no_debuginfod_server(bare):
    build(Path("crash.c").absolute(), "-s")
    result = run(STATIC, "run", "./crash", status=-11,
                 env={"DEBUGINFOD_URLS": f"file://{Path.cwd()}/server"})
    assert "inquest-static loads no library" in result.stderr
