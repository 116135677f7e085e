"""Missing symbols: fetched from a real debuginfod, or the next step towards them."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

import harness
from harness import (INQUEST, WITHOUT_DEBUG_INFO, build, core_report, dump_core, frame_of, inquest,
                     run)

ZLIB = Path("/usr/lib/x86_64-linux-gnu/libz.so.1").resolve()


def remedy_for(process, module):
    [remedy] = [advice["remedy"] for advice in process["advice"]
                if advice["id"] == "no-debug-info" and module in advice["problem"]]
    return remedy


@pytest.mark.parametrize("ending, is_advised", [("argc + **argv", False), ("1", True)])
def test_libcs_debug_info_is_advised_for_start_up_only_if_it_would_help(ending, is_advised):
    Path("p.c").write_text("__attribute__((noipa)) void poke(int *p) { *p = 1; }\n"
                           f"int main(int argc, char **argv) {{ poke(0); return {ending}; }}")
    core = dump_core(build(Path("p.c").absolute(), "-O2"))
    text = run(*WITHOUT_DEBUG_INFO, INQUEST, "core", core).stdout
    assert ("argc=?" in text, "apt install libc6-dbg" in text) == (is_advised, is_advised)
    # Sid's libc does not say what it passes to main.
    assert "argc=1" in inquest("core", core).stdout or (is_advised and harness.GLIBC >= (2, 43))


@contextlib.contextmanager
def debuginfod(folder, build_id):
    """Serves a folder, and yields the server's address once it has indexed the build ID."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["debuginfod", "-p", str(port), "-d", "index.sqlite", "-c", "1", "-F", folder]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + harness.PATIENCE
            while True:
                with contextlib.suppress(OSError):
                    direct.open(f"http://127.0.0.1:{port}/buildid/{build_id}/debuginfo").close()
                    break
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def fetch_report(core, url, cache):
    result = inquest("core", "--json", core, env={
        "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(Path(cache).absolute()),
        "no_proxy": "127.0.0.1"})
    return json.loads(result.stdout)["processes"][0], result.stderr


def test_debuginfod_supplies_debug_info_and_lost_programs(request):
    # The server listens on every interface, so the test moves to where there is only loopback.
    if "ONLY_LOOPBACK" not in os.environ:
        run("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable,
            "-m", "pytest", "--basetemp", "inner", f"{__file__}::{request.node.name}",
            env={"ONLY_LOOPBACK": "1"})
        return
    Path("served").mkdir()
    original = build("cases/chain.c", "-O2", output="served/chain")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", original).stdout)[1]
    run("strip", original, "-o", "chain")
    core = dump_core("./chain")
    with debuginfod("served", build_id) as address:
        url = f"http://user:secret@{address}"
        process, said = fetch_report(core, url, "cache")
        assert frame_of(process, "dispatch")["line"] == 17
        assert f"asking {address} for the debug info of chain" in said and "secret" not in said

        Path("chain").rename("away")
        process, _ = fetch_report(core, url, "second-cache")
        assert frame_of(process, "dispatch")["line"] == 17
        inquest("pack", core, "-o", "bundle", env={
            "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": "second-cache",
            "no_proxy": "127.0.0.1"})
        shutil.rmtree("second-cache")
        assert core_report("bundle") == process
        Path("away").rename("chain")

        inquest("pack", core, "-o", "stripped-bundle")
        assert frame_of(fetch_report("stripped-bundle", url, "cache")[0], "dispatch")["line"] == 17

    process, said = fetch_report(core, url, "cache")
    assert frame_of(process, "dispatch")["line"] == 17 and "of chain" not in said


def test_an_unreachable_server_costs_only_the_debug_info():
    core = dump_core(build("cases/chain.c", "-g0"))
    with socket.socket() as deaf:  # bound, so that the port is nobody else's, but not listening
        deaf.bind(("127.0.0.1", 0))
        process, said = fetch_report(core, f"http://127.0.0.1:{deaf.getsockname()[1]}", "cache")
    assert said.count("cannot reach") == 1
    assert "line" not in frame_of(process, "dispatch")


def test_dpkg_names_the_package():
    process = core_report(dump_core(build("core/in_zlib.c", "-lz")))
    assert remedy_for(process, "libz.so").startswith("apt install zlib1g-dbgsym")


def test_rpm_names_the_package():
    core = dump_core(build("core/in_zlib.c", "-lz"))
    root = Path("root").absolute()
    (root / ZLIB.parent.relative_to("/")).mkdir(parents=True)
    shutil.copy(ZLIB, root / ZLIB.relative_to("/"))
    Path("z.spec").write_text(
        "Name: zlib-libs\nVersion: 1.2\nRelease: 3.fc40\nSummary: z\nLicense: Zlib\nAutoReq: no\n"
        f"%description\n%install\ninstall -D {ZLIB} %{{buildroot}}{ZLIB}\n%files\n{ZLIB}\n")
    database = ["--dbpath", root / "var/lib/rpm"]
    run("rpmbuild", *database, "-bb", "--define", f"_topdir {Path.cwd()}", "z.spec")
    run("rpm", *database, "--install", "--justdb", "--nodeps", *Path("RPMS").glob("*/*.rpm"))
    process = core_report(core, "--sysroot", root, "--exe", "in_zlib")
    assert remedy_for(process, "libz.so") == "dnf debuginfo-install zlib-libs-1.2-3.fc40.x86_64"


@pytest.mark.parametrize("note, command", [
    ({"type": "deb", "os": "ubuntu", "name": "chain"}, "apt install chain-dbgsym"),
    ({"type": "rpm", "name": "chain", "version": "1-2", "architecture": "x86_64"},
     "dnf debuginfo-install chain-1-2.x86_64"),
    ({"type": "rpm", "os": "opensuse", "name": "a b"},
     "zypper --plus-content debug install 'a b-debuginfo'"),
    ({"type": "rpm", "name": 7}, "rebuild it with -g"),
])
def test_a_package_note_names_the_package(note, command):
    program = build("cases/chain.c", "-g0", "-Xlinker", f"--package-metadata={json.dumps(note)}")
    assert remedy_for(core_report(dump_core(program)), "chain").startswith(command)


@pytest.mark.parametrize("source, text, command, words", [
    ("own.c", "int main(void) { return *(volatile int *)8; }", "gcc -s", "-g, and do not strip"),
    ("own.rs", "fn main() { unsafe { (8 as *mut u8).write_volatile(1) } }",
     "rustc -C strip=symbols", "debug = true"),
    ("own.cr", "fun main(argc : Int32, argv : UInt8**) : Int32\n  Pointer(Int32).new(8).value\nend",
     "crystal build --no-debug --prelude=empty", "crystal build --debug"),
], ids=["c", "rust", "crystal"])
def test_own_code_gets_its_compilers_flag(source, text, command, words):
    Path(source).write_text(text + "\n")
    run(*command.split(), "-o", "own", source)
    core = dump_core("./own")
    assert words in remedy_for(core_report(core), "own")


def test_a_lost_debug_file_is_asked_for_by_name():
    program = build("cases/chain.c")
    run("objcopy", "--only-keep-debug", program, "chain.dbg")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=chain.dbg", program)
    Path("chain.dbg").unlink()
    assert "put chain.dbg beside it" in remedy_for(core_report(dump_core(program)), "chain")
