"""`inquest symbolize` on what Redis, MariaDB, Ceph, Android's unwinder, Node and newer Go print."""

import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, build, run
from logs import CHAIN, chain_in, counts, symbolize


def unpack(*packages):
    """Unpacks Debian's packages here, with what they need that is not installed."""
    plan = run("apt-get", "-s", "--no-install-recommends", "install", *packages).stdout
    run("apt-get", "-qq", "download", *{*packages, *re.findall(r"(?m)^Inst (\S+)", plan)})
    for package in Path().glob("*.deb"):
        run("dpkg", "-x", package, "root")
    root = Path("root").absolute()
    folders = {str(path.parent) for path in root.rglob("*.so*")}
    return root, {"LD_LIBRARY_PATH": ":".join(sorted(folders))}


def test_redis():
    root, env = unpack("redis-tools")
    server = shutil.copy(root / "usr/bin/redis-check-rdb", "./redis-server")  # goes by its name
    module = build("logs/redis_module.c", "-O1", "-shared", "-fPIC", output="module.so")
    log = run(server, "--port", "0", "--unixsocket", "socket", "--crash-memcheck-enabled", "no",
              "--loadmodule", module, env=env, status=-11).stdout
    names, notes = symbolize(log)
    assert chain_in(names) == CHAIN[:1] + CHAIN
    assert counts(notes) == (log.count(")[0x"),) * 2


def test_mariadb():
    root, env = unpack("mariadb-server-core")
    plugin = build("logs/mariadb_plugin.c", "-O1", "-shared", "-fPIC", output="plugin.so")
    here = Path.cwd()
    log = run(root / "usr/sbin/mariadbd", "--no-defaults", "--user=root", "--skip-networking",
              f"--socket={here}/socket", f"--datadir={here}", f"--plugin-dir={here}",
              "--plugin-load=plugin.so", env=env, status=None).stderr
    names, notes = symbolize(log, "--exe", plugin)
    assert "(count_rows)[0x" in log and chain_in(names) == CHAIN
    assert counts(notes)[1] == log.count(")[0x") and "JIT" not in notes


def test_ceph():
    root, env = unpack("librados2")
    [library] = root.rglob("libceph-common.so.2")
    program = build("logs/ceph.cc", "-O1", library, "-Wl,--allow-shlib-undefined", compiler="g++")
    log = run(program, env=env, status=-6).stderr
    names, notes = symbolize(log, "--exe", library)
    assert ": (ceph::__ceph_assert_fail(" in log and chain_in(names) == CHAIN
    assert counts(notes) == (log.count(") [0x"),) * 2


def test_android():
    root, env = unpack("android-libbacktrace-dev")
    [library] = root.rglob("libbacktrace.so")
    program = build("logs/android.cc", "-O1", "-w", f"-I{root}/usr/include/android", library,
                    "-Wl,--allow-shlib-undefined", compiler="g++")
    log = run(program, env=env).stdout
    names, notes = symbolize(log)
    assert chain_in(names) == CHAIN and counts(notes) == (log.count(" pc "),) * 2


@pytest.mark.parametrize("source, package, flags", [
    ("glog.cc", "glog", ["-DGLOG_USE_GLOG_EXPORT", "-DGLOG_USE_GFLAGS", "-lglog"]),
    ("abseil.cc", "libabseil", ["-labsl_stacktrace", "-labsl_failure_signal_handler"])])
def test_newer_glog_and_abseil(conda, source, package, flags):
    root = conda(package)
    program = build(f"logs/{source}", "-O0", f"-I{root}/include", f"-L{root}/lib",
                    f"-Wl,-rpath,{root}/lib,--allow-shlib-undefined", *flags, compiler="g++")
    run("strip", program, "-o", "release")
    for copy in ("./release", program):
        names = chain_in(symbolize(run(copy, status=-11).stderr, "--exe", program)[0])
        assert list(dict.fromkeys(names)) == CHAIN


def test_nodes_layout_is_read_by_its_addresses(conda):
    root = conda("nodejs=26")
    log = run(root / "bin/node", "--max-old-space-size=16", "-e",
              "for (let all = []; ; ) all.push([all.length])", status=-6).stderr
    [library] = root.glob("lib/libnode.so.*")
    assert counts(symbolize(log, "--exe", library)[1])[0] >= 4


def test_newer_go_and_a_relocated_program(conda):
    program = Path("player").absolute()
    run(conda("go-nocgo=1.26") / "bin/go", "build", "-buildvcs=false", "-buildmode=pie", "-o",
        program, ".", cwd=PROGRAMS / "logs/cgo", env={"CGO_ENABLED": "1", "CC": "gcc"})
    log = run(program, status=2).stderr
    [name], _ = symbolize(log, "--exe", program)
    assert "PC=0x" in log and re.fullmatch(r"frame_width at .*/frame\.c:8", name)
