"""Scripts, packages and plugins, each verdict held against the kernel or the real loader."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

import schemas
from checking import (cc, check, holds_when_saved, ids, library, message_ids, only_problem,
                      plugin_host, plugin_without_its_library, said, script, tls_library)
from harness import GLIBC, PROGRAMS, PYTHON_HEADERS, inquest, run

# Scripts


def starts(path):
    try:
        return subprocess.run([path], capture_output=True, check=False).returncode == 0
    except OSError:
        return False


@pytest.mark.parametrize("text, problem", [
    ("#!/bin/sh\n", None), ("#! /bin/sh -e \n", None), ("#!/usr/bin/env sh\n", None),
    ("#!/usr/bin/env -S A=b sh -e\r\n", None), ("#!/usr/bin/perl -w\r\n1;\r\n", None),
    ("#!/bin/sh\n# a later line\r\n", None), ("#!./inner\n", None),
    ("#!/bin/sh\r\n", "line-ends"), ("#!/bin/sh -e\r\n", "line-ends"),
    ("#!/bin/sh \r\n", "line-ends"),
    ("#!/usr/bin/env sh\r\n", "line-ends"), ("\ufeff#!/bin/sh\n", "byte-order-mark"),
    ("#!/opt/python2\n", "missing-interpreter"), ("#!sh\n", "missing-interpreter"),
    ("#!/usr/bin/env ruby9\n", "missing-interpreter"),
    ("#!/usr/bin/env sh -e\n", "missing-interpreter"),
    ("#!/usr/bin/env -S ruby9 -w\n", "missing-interpreter"),
    ("#!./tool\n", "missing-interpreter"), ("#!./broken\n", "line-ends")])
def test_a_first_line(text, problem):
    script("inner", "#!/bin/sh\n")
    script("broken", "#!/bin/sh\r\n")
    file = check(script("./tool", text))
    assert (file["kind"], ids(file)) == ("script", [problem] if problem else [])
    assert starts("./tool") == (file["verdict"] == "runs") == (problem is None)


@pytest.mark.parametrize("text", ["#!/bin/sh\r\n", "\ufeff#!/bin/sh\n"])
def test_the_remedy_for_a_first_line_works(text):
    run("sh", "-c", check(script("./tool", text))["problems"][0]["remedy"])
    assert starts("./tool")


def test_no_command_is_advised_for_a_file_inside_a_package():
    run("tar", "cf", "tool.tar", script("tool", "#!/bin/sh\r\n"))
    assert only_problem(check("tool.tar"), "line-ends")["remedy_message"]["id"] == (
        "save-plainly-and-repack")


def test_a_setting_that_env_gets_in_place_of_a_program():
    file = check(script("./tool", "#!/usr/bin/env A=b sh\n"))
    problem = only_problem(file, "missing-interpreter")
    assert starts(script("./tool", problem["remedy"][problem["remedy"].index("#!"):] + "\n"))


def test_an_interpreter_is_sought_on_the_target():
    script("tool", "#!/opt/sh\n")
    only_problem(check("--root", ".", "tool"), "missing-interpreter")
    cc("opt/real", "-static", "hello.c")
    os.symlink("/opt/real", "opt/sh")
    assert check("--root", ".", "tool")["verdict"] == "runs"
    inquest("profile", "-o", "server.profile")
    assert message_ids(check("--on", "server.profile", "tool")).count("interpreter-assumed") == 1


# Packages

def verdicts(*arguments, status):
    """Each file's problems, and the ids of what was not read. Nothing is left or written."""
    Path("tmp").mkdir(exist_ok=True)
    before, env = sorted(Path().rglob("*")), {"TMPDIR": str(Path("tmp").absolute())}
    saved = inquest("check", "--json", *arguments, status=status, env=env).stdout
    assert sorted(Path().rglob("*")) == before and "/tmp/inquest-" not in saved
    answer = json.loads(saved)
    assert schemas.problems(answer) == []
    return ({file["path"]: ids(file) for file in answer["files"]},
            message_ids(answer.get("unreadable_messages", [])), answer)


def application():
    cc("app/lib/libtwice.so.1.0", "-shared", "-fPIC", "twice.c", "-Wl,-soname,libtwice.so.1")
    os.symlink("libtwice.so.1.0", "app/lib/libtwice.so.1")
    cc("app/bin/good", "uses.c", "app/lib/libtwice.so.1", "-Wl,-rpath,$ORIGIN/../lib")
    cc("app/bin/lost", "uses.c", "app/lib/libtwice.so.1")
    os.link("app/bin/good", "app/bin/twin")
    script("app/bin/bäd", "#!/bin/sh\r\n")
    script("app/module.py", "#!/usr/bin/python2\n", 0o644)
    return {"app/bin/good": [], "app/bin/twin": [], "app/bin/lost": ["missing-library"],
            "app/bin/bäd": ["line-ends"], "app/lib/libtwice.so.1.0": []}


def test_an_archive_gets_the_verdicts_of_its_folder():
    expected = application()
    assert verdicts("app", status=1)[0] == expected
    Path("dist").mkdir()
    for name in ("a.tar", "a.tar.gz", "a.tar.xz", "a.tar.zst", "a.tar.bz2", "a.zip"):
        run(*(["zip", "-qry"] if "zip" in name else ["tar", "caf"]), f"dist/{name}", "app")
        files, gaps, answer = verdicts(f"dist/{name}", status=1)
        assert (files, gaps) == ({f"dist/{name}/{k}": v for k, v in expected.items()}, [])
    holds_when_saved(json.dumps(answer), inquest("check", "dist/a.zip", status=1).stdout)
    assert len(verdicts("dist", status=1)[0]) == 5 * len(expected)


def test_a_wheel_is_held_to_the_target_and_to_its_tag():
    module = cc("fastdot/fastdot.so", "-shared", "-fPIC", "-O3", "-ffast-math", "-march=x86-64-v4",
                PYTHON_HEADERS, PROGRAMS / "starting/fastdot.c")
    name = "fastdot-1.0-cp311-cp311-manylinux_2_17_x86_64.whl"
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(module)
        wheel.write(script("fastdot-1.0.data/scripts/tool", "#!python\n"))
    files, _, answer = verdicts("--cpu", "x86-64-v3", "--glibc", "2.17", name, status=1)
    assert files == {f"{name}/{module}": ["instructions", "symbol-version"],
                     f"{name}/fastdot-1.0.data/scripts/tool": []}
    assert said(answer, "package-claims-older-glibc") == {"claimed": "2.17", "needed": "2.36"}
    answer = verdicts("--host", "/usr/bin/python3", "--no-scan", name, status=0)[2]
    assert "loading-program-must-define" not in message_ids(answer)


def installed_tree():
    cc("pkg/usr/lib/x86_64-linux-gnu/libtwice.so.1", "-shared", "-fPIC", "twice.c",
       "-Wl,-soname,libtwice.so.1")
    cc("pkg/usr/bin/plain", "uses.c", "pkg/usr/lib/x86_64-linux-gnu/libtwice.so.1")
    cc("pkg/opt/acme/real.so", "-shared", "-fPIC", "twice.c", "-Wl,-soname,libown.so")
    os.symlink("/opt/acme/real.so", "pkg/opt/acme/libown.so")
    cc("pkg/usr/bin/private", "uses.c", "pkg/opt/acme/real.so", "-Wl,-rpath,/opt/acme")
    script("pkg/usr/bin/tool", "#!/usr/bin/env plain\n")


def deb(depends):
    script("pkg/DEBIAN/control", "Package: acme\nVersion: 1\nArchitecture: amd64\n"
           f"Maintainer: a <a@example.org>\nDepends: {depends}\nDescription: x\n", 0o644)
    run("dpkg-deb", "-z1", "-b", "pkg", "acme.deb")
    return "acme.deb"


def test_a_deb_is_checked_as_it_would_be_installed():
    installed_tree()
    files, _, answer = verdicts(deb("libc6 (>= 2.17)"), status=0)
    assert len(files) == 5 and said(answer, "package-claims-older-glibc")["claimed"] == "2.17"
    assert verdicts("--glibc", "2.28", "acme.deb", status=1)[0]["acme.deb/usr/bin/plain"] == [
        "symbol-version"]
    os.remove("pkg/usr/lib/x86_64-linux-gnu/libtwice.so.1")
    verdicts(deb("libc6"), status=1)
    verdicts(deb("libc6,\n libtwice1"), status=3)


def test_an_rpm_is_too():
    installed_tree()
    Path("acme.spec").write_text(
        "Name: acme\nVersion: 1\nRelease: 1\nSummary: x\nLicense: none\nAutoReqProv: no\n"
        f"%description\n%install\ncp -a {Path('pkg').absolute()}/. %{{buildroot}}\n"
        "%files\n/usr/bin/*\n/usr/lib/*/*\n/opt/acme\n")
    run("rpmbuild", "-bb", f"-D_topdir {Path.cwd()}/top", "-D_build_id_links none",
        "-D_rpmformat 4", "acme.spec")
    assert len(verdicts("top/RPMS", status=0)[0]) == 5


def test_an_rpm_of_format_6_is_not_called_damaged():
    Path("acme.spec").write_text(
        "Name: acme\nVersion: 1\nRelease: 1\nSummary: x\nLicense: none\nAutoReqProv: no\n"
        f"%description\n%install\ncp {Path(cc('app', 'hello.c')).absolute()} %{{buildroot}}\n"
        "%files\n/app\n")
    run("rpmbuild", "-bb", f"-D_topdir {Path.cwd()}/top", "-D_build_id_links none",
        "-D_rpmformat 6", "-D_binary_payload w.ufdio", "acme.spec")
    [package] = Path("top/RPMS").glob("*/acme-1*.rpm")
    packed = package.read_bytes()
    Path("acme.tgz").write_bytes(run("rpm2archive", "-", input=packed, text=False).stdout)
    assert len(verdicts("acme.tgz", status=0)[0]) == 1
    # Before rpm 6 that option does nothing, so the two marks of the format are put in.
    package.write_bytes(packed[:4] + b"\4" + packed[5:].replace(b"070701", b"07070X"))
    assert "rpm-format-6" in verdicts(package, status=2)[1]


def tarball(name, *entries):
    """Each entry is a name with its bytes, or with a type and a link's target."""
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for path, content, *target in entries:
            entry = tarfile.TarInfo(path)
            entry.mode = 0o4755
            entry.type, entry.linkname = (content, *target) if target else (tarfile.REGTYPE, "")
            entry.size = 0 if target else len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


def test_no_entry_leads_outside():
    here, sound = Path.cwd(), b"#!/bin/sh\n"
    Path("kept").write_text("mine")
    cc("outside/libtwice.so", "-shared", "-fPIC", "twice.c")
    app = Path(cc("app", "uses.c", "-Loutside", "-ltwice", "-Wl,-rpath,$ORIGIN")).read_bytes()
    files, gaps, _ = verdicts(tarball(
        "odd.tar", ("../../../up", sound), ("a/../../../../up", sound), (f"{here}/whole", sound),
        ("door", tarfile.SYMTYPE, str(here)), ("door/through", sound),
        ("gate", tarfile.SYMTYPE, "../../.."), ("gate/link", tarfile.SYMTYPE, "x"),
        ("soft", tarfile.SYMTYPE, f"{here}/kept"), ("soft", sound),
        ("hard", tarfile.LNKTYPE, f"{here}/kept"), ("hard2", tarfile.LNKTYPE, "../../../kept"),
        ("loop", tarfile.SYMTYPE, "loop"), ("pipe", tarfile.FIFOTYPE, ""), ("d/" * 70 + "x", sound),
        ("libtwice.so", tarfile.SYMTYPE, f"{here}/outside/libtwice.so"), ("app", app)), status=2)
    assert files == {f"odd.tar{here}/whole": [], "odd.tar/door/through": [], "odd.tar/soft": [],
                     "odd.tar/app": ["missing-library"]}
    assert gaps.count("entry-leads-outside") == 3
    assert Path("kept").read_text() == "mine" and Path("kept").stat().st_nlink == 1


def test_limits_and_damage_are_said():
    inner = b"#!/bin/sh\n"
    for depth, name in enumerate(["tool", "1.tar.gz", "2.tar", "3.tar"], 1):
        outer = tarball(f"{depth}.tar" + ".gz" * (depth == 1), (name, inner))
        inner = Path(outer).read_bytes()
    assert verdicts("3.tar", status=0)[0] == {"3.tar/2.tar/1.tar.gz/tool": []}
    assert "package-too-deep" in verdicts("4.tar", status=2)[1]

    with open("huge", "wb") as sparse:
        sparse.truncate(9 << 30)
    run("tar", "cSf", "huge.tar", "huge")
    os.remove("huge")
    assert "package-too-large" in verdicts("huge.tar", status=2)[1]
    folder = tarfile.TarInfo("folder")
    folder.type = tarfile.DIRTYPE
    Path("many.tar.zst").write_bytes(run("zstd", "-1", input=folder.tobuf() * 200_001,
                                         text=False).stdout)
    assert "package-too-many-entries" in verdicts("many.tar.zst", status=2)[1]

    whole = Path(tarball("cut.tar", ("first", b"#!/bin/sh\n"), ("second", b"\x7fELF" * 9000)))
    whole.write_bytes(whole.read_bytes()[:9000])
    files, gaps, _ = verdicts("cut.tar", status=2)
    assert files == {"cut.tar/first": []} and "package-damaged" in gaps
    shutil.copy("/bin/true", "lone")
    run("gzip", "lone")
    assert "package-damaged" in verdicts("lone.gz", status=2)[1]


# Plugins

def in_host(plugin, verdict, host="./host"):
    file = check("--host", host, plugin)
    assert (file["verdict"], file["host"]) == (verdict, host)
    assert (run(host, f"./{plugin}", status=None).returncode == 0) == (verdict == "runs")
    return file


def test_a_plugin_takes_symbols_from_its_host():
    library("asks.so", "int host_service(void); int entry(void) { return host_service(); }")
    plugin_host()
    plugin_host("-rdynamic", output="generous")
    assert "symbol-not-exported" in message_ids(in_host("asks.so", "fails"))
    assert in_host("asks.so", "runs", "./generous")["notes"] == []
    assert verdicts("host", "asks.so", status=1)[0] == {"host": [], "asks.so": ["missing-symbol"]}
    verdicts("generous", "asks.so", status=0)

    library("module.so", "void PyErr_Clear(void); void PyInit_module(void) { PyErr_Clear(); }")
    verdicts("host", "module.so", status=0)
    verdicts(cc("unrelated", "hello.c"), "asks.so", status=0)


def test_the_only_program_in_a_package_may_be_the_host():
    plugin_host("-Wl,--disable-new-dtags,-rpath,$ORIGIN/../deep/lib", output="app/bin/host")
    plugin_without_its_library("app/plugins/fine.so")
    shutil.copytree("gone", "app/deep/lib")
    library("app/plugins/odd.so", "int gone(void); int entry(void) { return gone(); }")
    run("tar", "czf", "app.tgz", "app")
    files, _, answer = verdicts("app.tgz", status=3)
    assert {path: found for path, found in files.items() if found} == {
        "app.tgz/app/plugins/odd.so": ["missing-symbol"]}
    assert answer["files"][-1]["host"] == "app.tgz/app/bin/host"
    library("app/plugins/base.so", "int gone(void) { return 0; }")
    run("app/bin/host", "global", *(f"app/plugins/{name}.so" for name in ("base", "odd", "fine")))
    verdicts("app", status=0)


@pytest.mark.parametrize("tags, verdict", [("disable", "runs"), ("enable", "fails")])
def test_a_plugin_inherits_its_hosts_rpath_but_not_its_runpath(tags, verdict):
    plugin_host(f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/gone")
    in_host(plugin_without_its_library(), verdict)


def test_a_plugin_gets_the_copy_that_its_host_has():
    library("old/libx.so", "int one;", "-Wl,-soname,libx.so")
    library("new/libx.so", "int one, two;", "-Wl,-soname,libx.so")
    library("plugin.so", "extern int two; int entry(void) { return two; }", "new/libx.so",
            "-Wl,-rpath,$ORIGIN/new")
    plugin_host("-Wl,--no-as-needed,-rpath,$ORIGIN/old", "old/libx.so")
    assert check("plugin.so")["verdict"] == "runs"
    assert said(in_host("plugin.so", "fails"), "copy-loaded-first")["user"] == "./host"


def test_what_only_dlopen_refuses():
    plugin_host()
    in_host(tls_library("small", 1000), "runs")
    only_problem(in_host(tls_library("big", 1800), "fails"), "static-tls")
    assert "too-much-static-tls" in message_ids(check("libbig.so"))
    in_host(library("dynamic.so", "__thread char a[9000]; char *entry(void) { return a; }"), "runs")

    library("stack.so", "int x;", "-Wl,-z,execstack")
    in_host("stack.so", "runs" if GLIBC < (2, 41) else "fails")
    assert only_problem(check("--glibc", "2.41", "stack.so"),
                        "executable-stack")["verdict"] == "unsure"
    assert check("--glibc", "2.41", "--host", "host", "stack.so")["verdict"] == "fails"
    plugin_host("-Wl,-z,execstack")
    assert check("--glibc", "2.41", "--host", "host", "stack.so")["verdict"] == "runs"


@pytest.mark.parametrize("declared, defined, call, flags, cause", [
    ("void f(const std::string &)", None, 'f("")', "01", "other-string-abi"),
    ("std::string f(int)", None, "f(1)", "10", "other-string-abi"),
    ("void f(std::list<int> *)", None, "f(0)", "01", "other-string-abi"),
    ("void f(long)", "void f(std::string *)", "f(1)", "01", "symbol-declared-otherwise"),
    ('extern "C" void f(int)', "void f(int)", "f(1)", "11", "declare-extern-c"),
    ("void f(int)", None, "f(1)", "01", None)])
def test_a_function_under_another_name(declared, defined, call, flags, cause):
    head = "#include <string>\n#include <list>\n"
    asks, has = (f"-D_GLIBCXX_USE_CXX11_ABI={flag}" for flag in flags)
    library("libf.so", f"{head}{defined or declared} {{ throw 1; }}", has, compiler="g++")
    library("plugin.so", f"{head}{declared}; void g() {{ {call}; }}", asks, "-L.",
            "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lf", compiler="g++")
    plugin_host()
    found = message_ids(in_host("plugin.so", "fails" if cause else "runs"))
    is_abi = cause == "other-string-abi"
    assert (not cause or cause in found) and ("other-string-abi" in found) == is_abi
    alone = check("plugin.so")
    assert alone["verdict"] == ("fails" if is_abi else "runs")
    assert not is_abi or said(alone, "match-string-abi")["value"] == flags[1]
