"""nginx and PostgreSQL, with a module that crashes, give their reports while they keep serving.

They listen only on sockets in the test's own folder."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from harness import INQUEST, arguments, build, core_report, functions, inquest, run
from live import NOBODY, is_gone, started, wait_until

POSTGRES = Path("/usr/lib/postgresql/15/bin")


@pytest.fixture
def folder(monkeypatch):
    """One that a server can reach after it has given up root."""
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, NOBODY, NOBODY)
        monkeypatch.chdir(name)
        yield Path(name)


def check_crashes(program, function, count):
    reports = sorted(Path("crashes").glob("*.json"))
    [process] = json.loads(reports[0].read_text())["processes"]
    assert process["crash"]["kind"] == "null-dereference" and functions(process)[0] == function
    core = reports[0].with_suffix(".core")
    assert core.stat().st_size < 4e6
    assert functions(core_report(core)) == functions(process)
    trace = run("gdb", "-nx", "-batch", "-ex", "bt", program, core).stdout
    assert function in trace and " main (" in trace
    [group] = json.loads(inquest("show", "--json", "crashes").stdout)["groups"]
    assert (group["function"], group["count"]) == (function, count)
    return process


def get(path):
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex("socket"):
            return None
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection.makefile().read()


def test_nginx_as_a_daemon(folder):
    source = Path(shutil.copytree("/usr/share/nginx/src", "source"))
    run("bash", "-c", '. ./conf_flags; ./configure "${NGX_CONF_FLAGS[@]}"', cwd=source)
    parts = ["objs", "src/core", "src/event", "src/os/unix", "src/http", "src/http/modules",
             "src/http/v2"]
    build("servers/nginx_module.c", "-O2", "-shared", "-fPIC", *(f"-I{source / p}" for p in parts))
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    Path("nginx.conf").write_text(f"""
        load_module {folder}/nginx_module; pid pid; events {{}}
        http {{
            access_log off; {' '.join(f'{kind}_temp_path {kind};' for kind in kinds)}
            server {{ listen unix:{folder}/socket; return 200 served; }}
        }}""")
    with started(INQUEST, "run", "--follow-daemons", "--report-dir", "crashes", "-o", "last", "--",
                 "nginx", "-p", folder, "-e", "log", "-c", "nginx.conf") as server:
        master = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))
        try:
            for _ in range(7):
                assert wait_until(lambda: get("/")).endswith("served") and get("/crash") == ""
            assert get("/").endswith("served")
            process = check_crashes("/usr/sbin/nginx", "check_referer", 7)
            assert "ngx_http_core_run_phases" in functions(process)
            last = Path("last")
            wait_until(lambda: last.exists() and "check_referer" in last.read_text())
        finally:
            server.terminate()
            wait_until(lambda: is_gone(master))
        assert server.wait() == 0


def test_postgresql(folder):
    as_nobody = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    module = build("servers/postgres_module.c", "-shared", "-fPIC",
                   "-I/usr/include/postgresql/15/server")
    run(*as_nobody, POSTGRES / "initdb", "--no-sync", "-A", "trust", "-U", "me", "data")

    def ask(query):
        return run(POSTGRES / "psql", "-h", folder, "-U", "me", "-XAtc", query, "postgres",
                   status=None).stdout

    with started(INQUEST, "run", "--report-dir", "crashes", "--", *as_nobody, POSTGRES / "postgres",
                 "-D", "data", "-k", folder, "-h", "", "-F") as server:
        try:
            wait_until(lambda: ask("select 1"))
            ask(f"create function initial_of(cstring) returns int as '{module}' language c")
            assert ask("select initial_of(null)") == ""
            assert wait_until(lambda: ask("select initial_of('A')")) == "65\n"
            process = check_crashes(POSTGRES / "postgres", "initial_of", 1)
            assert "PostgresMain" in functions(process)
            assert arguments(process["threads"][0]["frames"][0])["fcinfo"]
        finally:
            server.terminate()
        assert server.wait() == 0
