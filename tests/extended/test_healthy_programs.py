"""`attach` on real programs that idle or work as they should: none has a finding."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness import run
from live import is_gone, started
from waits import attached, family

PYTHON = "/usr/bin/python3"
LOOKS = 3


def python(script):
    return [PYTHON, "-c", script]


def shell(script):
    return ["bash", "-c", script]


GO = """package main
import ("sync"; "time"; "os")
func main() {
    var m sync.Mutex
    c := make(chan int)
    for i := 0; i < 50; i++ {
        go func() { for range c { m.Lock(); time.Sleep(1000); m.Unlock() } }()
    }
    go os.Stdin.Read(make([]byte, 1))
    for { c <- 1 }
}"""
RUST = """use std::sync::{mpsc, Arc, Mutex};
fn main() {
    let (send, receive) = mpsc::sync_channel(1);
    let receive = Arc::new(Mutex::new(receive));
    for _ in 0..4 {
        let receive = receive.clone();
        std::thread::spawn(move || loop { receive.lock().unwrap().recv().unwrap() });
    }
    loop { send.send(()).unwrap() }
}"""
JAVA = """class Pool { public static void main(String[] a) throws Exception {
    var pool = java.util.concurrent.Executors.newFixedThreadPool(4);
    for (;;) pool.submit(() -> Thread.yield()).get(); } }"""

PROGRAMS = {
    "bash": ["bash"],
    "dash substitution": ["dash", "-c", "x=$(sleep 1000)"],
    "bash coprocess": shell("coproc cat; "
                            "while :; do echo x >&${COPROC[1]}; read -u ${COPROC[0]}; done"),
    "pipeline": shell("yes | tr y n | grep n | wc -l"),
    "slow reader": shell("seq 9999999 | sleep 1000"),
    "sort": shell("yes | head -c 3000000 | cat - <(sleep 1000) | sort --parallel=2"),
    "xargs": shell("yes 1000 | xargs -n1 -P3 sleep"),
    "xz": shell("xz -T2 -0 </dev/zero >/dev/null"),
    "zstd": shell("zstd -T2 </dev/zero >/dev/null"),
    "tar": shell("tar cz /usr/include 2>/dev/null | sleep 1000"),
    "flock": shell("flock lock sleep 1000 & flock lock sleep 1000"),
    "timeout": ["timeout", "1000", "cat"],
    "tail": ["tail", "-f", "/etc/passwd"],
    "script": ["script", "-qc", "cat", "/dev/null"],
    "make": shell(r"printf 'all: a b c d\na b c d:\n\tsleep 1000\n' >Makefile; make -j2"),
    "ninja": shell(r"printf 'rule r\n command = sleep 1000\nbuild a: r\n' >build.ninja; ninja"),
    "ctest": shell("echo 'add_test(slow sleep 1000)' >CTestTestfile.cmake; ctest"),
    "git": shell("git init -q .; git cat-file --batch"),
    "gdb": ["gdb", "-nx", "-q"],
    "strace": ["strace", "-o", "/dev/null", "-f", "sleep", "1000"],
    "clangd": ["clangd"],
    "jq": ["jq", "."],
    "awk": ["awk", 'BEGIN { "sleep 1000" | getline }'],
    "perl": ["perl", "-e", "pipe R, W; fork or sleep; <R>"],
    "node": ["node", "-e", "require('http').createServer().listen(0, '127.0.0.1')"],
    "java": shell(f"echo '{JAVA}' >Pool.java; exec java -Xint Pool.java"),
    "go": ["./go-pool"],
    "rust": ["./rust-pool"],
    "python server": [PYTHON, "-m", "http.server", "-b", "127.0.0.1", "0"],
    "python asyncio": python("import asyncio; asyncio.run(asyncio.sleep(1000))"),
    "python parked": python("import threading; threading.Event().wait()"),
    "python threads": python("from concurrent.futures import *\n"
                             "with ThreadPoolExecutor(4) as p:\n"
                             " while True: list(p.map(sum, [range(99999)] * 8))"),
    "python processes": python("import multiprocessing as m, time\n"
                               "m.Pool(3).map(time.sleep, [1000])"),
    "python manager": python("import multiprocessing as m\n"
                             "d = m.Manager().dict()\nwhile True: d[1] = 1"),
    "python subprocess": python("import subprocess as s\n"
                                "s.run(['sleep', '1000'], capture_output=True)"),
}


@contextlib.contextmanager
def started_with_family(*command):
    """Some put their children in process groups of their own."""
    with started(*command) as target:
        try:
            yield target
        finally:
            for pid in family(target.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_finding(name):
    if name == "go":
        Path("pool.go").write_text(GO)
        run("go", "build", "-o", "go-pool", "pool.go")
    if name == "rust":
        Path("pool.rs").write_text(RUST)
        run("rustc", "-g", "-o", "rust-pool", "pool.rs")
    with started_with_family(*PROGRAMS[name]) as target:
        for _ in range(LOOKS):
            time.sleep(0.3)  # any moment will do; these spread over its start
            for pid in family(target.pid):
                try:
                    process = attached(pid)
                except AssertionError:
                    assert is_gone(pid)
                    continue
                assert process.get("crash") is None
        assert target.poll() is None
