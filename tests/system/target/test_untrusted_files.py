"""The paths that a target names, and the files that Inquest writes where others can too."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from harness import (PROGRAMS, RELEASE_INQUEST, build, core_report, dump_core, functions, inquest,
                     run)
from live import NOBODY

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="makes files of another user")
PRELOAD = RELEASE_INQUEST.with_name("libinquest-preload.so")
SECRET = "hunter2\n" * 100
CRASH = "int main(void) { return *(volatile int *)8; }\n"
TRAPS = {
    "fifo": os.mkfifo,
    "device": lambda path: os.symlink("/dev/zero", path),
    "proc": lambda path: os.symlink("/proc/self/environ", path),
    "loop": lambda path: os.symlink(Path(path).name, path),
    "folder": os.mkdir,
}


def opened_by(*arguments):
    """The real path of everything that the command opens, and its output."""
    result = run("strace", "-fy", "-o", "calls", "-e", "trace=open,openat", "-e",
                 "status=successful", RELEASE_INQUEST, *arguments, status=None)
    assert result.returncode in (0, 1, 2, 3)
    lines = Path("calls").read_text().splitlines()
    return {line.rpartition("<")[2].rstrip(">") for line in lines if "open" in line}, result.stdout


def set_trap(kind, *paths):
    for path in paths:
        Path(path).unlink(missing_ok=True)
        TRAPS[kind](path)


def assert_no_trap_is_opened(traps, *arguments):
    opened, output = opened_by(*arguments)
    assert not opened & {"/dev/zero", *(str(Path(trap).absolute()) for trap in traps)}
    assert not any(path.endswith("/environ") for path in opened)
    return output


def crash_that_names_many_files():
    """Sources, a .dwo, a debug link, a dwz file and a library."""
    Path("a.c").write_text("int part(void); int main(void) { return part(); }\n")
    Path("b.c").write_text(CRASH.replace("main", "part"))
    Path("alt").write_bytes(b"shared.dwz\0" + bytes(20))
    run("sh", "-ec", """
        gcc -g -shared -fPIC b.c -o libb.so
        objcopy --only-keep-debug libb.so libb.debug
        objcopy -g --add-gnu-debuglink=libb.debug libb.so
        gcc -g -gsplit-dwarf -c a.c
        gcc a.o -L. -lb -Wl,-rpath,"$PWD" -o app
        objcopy --add-section .gnu_debugaltlink=alt app""")
    return dump_core("./app")


@pytest.mark.parametrize("kind", TRAPS)
def test_only_regular_files_are_opened(kind):
    core, traps = crash_that_names_many_files(), []

    def output_with(more_traps, *arguments):
        set_trap(kind, *more_traps)
        traps.extend(more_traps)
        return assert_no_trap_is_opened(traps, *arguments)

    Path("saved").write_text(inquest("core", "--json", core).stdout)
    assert "b.c:1" in output_with(["a.c", "b.c", "a.dwo", "app.dwp", "shared.dwz"], "core", core)
    output_with([], "pack", "-o", "bundle", core)
    assert "part" in output_with(["libb.debug"], "core", "--full", core)
    assert "libb.so" in output_with(["libb.so"], "check", "app")
    assert "SIGSEGV" in output_with(["app"], "core", core)
    assert "SIGSEGV" in output_with([], "show", "--debug-dir", ".", "saved")
    assert kind == "folder" or "null" in output_with([], "show", ".")
    Path("log").write_text("./app(+0x1139)[0x55d0c2a41139]\n")
    assert output_with([], "symbolize", "log") == Path("log").read_text()


FITTING_SECRET = f"hunter2\nhunter2\n{CRASH.strip()}\nhunter2\nhunter2\n"


def quoted_source(path, *options):
    """What a report shows of the file, when a program claims it for its source."""
    Path("liar.c").write_text(f'#line 3 "{path}"\n{CRASH}')
    core = dump_core(build(Path.cwd() / "liar.c"))
    process = core_report(core, *options)
    core.unlink()
    assert process["threads"][0]["frames"][0]["file"] == str(path)
    return [line["text"] for line in process["crash"].get("source", {}).get("lines", [])]


def test_only_a_units_own_kind_of_source_is_quoted():
    here = Path.cwd()
    for name in ("shadow", "settings.py", "true.c"):
        Path(name).write_text(FITTING_SECRET)
    Path("binary.c").write_text(FITTING_SECRET + "\0")
    os.symlink("shadow", "link.c")
    os.symlink("true.c", "fair.c")
    os.symlink("/proc/self/environ", "environment.c")
    assert quoted_source(here / "fair.c") == FITTING_SECRET.splitlines()
    for name in ("shadow", "settings.py", "binary.c", "link.c", "environment.c"):
        assert quoted_source(here / name) == [], name


def test_a_program_cannot_have_another_projects_source_quoted(tmp_path_factory):
    theirs = tmp_path_factory.mktemp("project") / "keys.c"
    for text in (SECRET, "int main(void)\n{\n" + SECRET, "\n\n    main(hunter2);\n"):
        theirs.write_text(text)
        assert quoted_source(theirs) == [], text
    assert "keys.c is not shown" in inquest("core", core := dump_core("./liar")).stdout
    core.unlink()
    theirs.write_text(SECRET)
    assert "hunter2" not in inquest("run", "--", "./liar", status=None).stderr
    theirs.write_text(FITTING_SECRET)
    assert quoted_source(theirs) == FITTING_SECRET.splitlines()


def test_a_bundle_holds_a_source_that_was_reached_by_a_detour():
    Path("build").mkdir()
    Path("a.c").write_bytes(("// private\r" + "\r" * 5 + CRASH.replace("\n", "\r")).encode())
    run("gcc", "-g", "../a.c", "-o", "../app", cwd="build")
    inquest("pack", "-o", "bundle", dump_core("./app"))
    Path("a.c").unlink()
    assert CRASH in inquest("core", "bundle").stdout
    assert "// private" not in run("zstd", "-dc", "bundle").stdout


def test_nothing_climbs_out_of_a_sysroot():
    here, root = Path.cwd(), Path("root").absolute()
    inside = root / here.relative_to("/")
    inside.mkdir(parents=True)
    Path("secret.c").write_text(FITTING_SECRET)
    os.symlink(here / "secret.c", root / "absolute.c")
    os.symlink("../secret.c", root / "relative.c")
    for path in ("/../secret.c", "/absolute.c", "/relative.c", here / "secret.c"):
        Path("liar.c").write_text(f'#line 3 "{path}"\n{CRASH}')
        core = dump_core(build(here / "liar.c"))
        shutil.move("liar", inside / "liar")
        opened, text = opened_by("core", "--sysroot", root, core)
        assert "main" in text and "hunter2" not in text and str(here / "secret.c") not in opened
        core.rename("last")
    # The user's own copy of the program speaks of the user's own files.
    assert "hunter2" in inquest("core", "--sysroot", root, "--exe", inside / "liar", "last").stdout


def test_a_package_database_outside_the_sysroot_is_not_read():
    core = dump_core(build("core/in_zlib.c", "-lz"))
    Path("root").mkdir()
    os.symlink("/var", "root/var")
    os.symlink("../" * 20 + "etc", "root/etc")
    opened, text = opened_by("core", "--sysroot", "root", core)
    assert "no debug info for libz" in text
    assert not any(path.startswith("/var/lib") for path in opened)


def test_nothing_climbs_out_of_a_root():
    Path("lib.c").write_text("void part(void) {}\n")
    Path("outside").mkdir()
    Path("root/bin").mkdir(parents=True)
    run("gcc", "-shared", "lib.c", "-o", "outside/libpart.so")
    outside = Path("outside").absolute()
    run("gcc", "-shared", "lib.c", "-Wl,--no-as-needed", "-Loutside", "-lpart", "-o",
        "root/bin/user.so", f"-Wl,-rpath,$ORIGIN/../../outside:/../outside:/link:{outside}")
    for link in ("root/link", "root/lib", "root/bin/near"):
        os.symlink(outside, link)
    opened, text = opened_by("check", "--json", "--root", "root", "root/bin/user.so")
    [file] = json.loads(text)["files"]
    assert "missing-library" in [problem["id"] for problem in file["problems"]]
    assert not any(path.startswith(str(outside)) for path in opened)


@pytest.mark.parametrize("kind", ["fifo", "device", "proc"])
def test_a_perf_map_may_be_a_trap(kind):
    Path("maps").mkdir()
    core = dump_core(build("runtimes/jit.c"), "map", "maps")
    [name] = os.listdir("maps")
    set_trap(kind, name)
    assert "not a regular file" in assert_no_trap_is_opened([name], "core", core)


def test_all_that_is_written_is_private():
    program = build("cases/chain.c")
    core = dump_core(program)
    Path("project").mkdir()
    Path("project/input").write_text("a\nb\n")
    Path("tmp").mkdir()
    before = set(Path.cwd().rglob("*"))
    open_to_all = {"umask": 0, "status": None, "env": {"TMPDIR": str(Path("tmp").absolute())}}
    for words in (["core", "-o", "report", core], ["run", "-o", "run", "--", program],
                  ["symbolize", "-o", "log", PROGRAMS / "cases/chain.c"], ["index", program],
                  ["pack", "-o", "bundle", core], ["show", "--format=html", "-o", "page", core],
                  ["repeat", "-n", "2", "--", program],
                  ["repeat", "-n", "2", "--journal", "journal", "--", program],
                  ["reduce", "project", "-o", "out", "--max-runs", "9", "--", program]):
        inquest(*words, **open_to_all)
    run(program, status=None, umask=0, env={"LD_PRELOAD": str(PRELOAD), "INQUEST_OUTPUT": "own"})
    made = set(Path.cwd().rglob("*")) - before
    assert {"report", "run", "log", "bundle", "page", "journal", "own", "journals"} <= {
        path.name for path in made}
    assert ".index" in {path.suffix for path in made}
    # A reduced project is the user's work, with the modes that its files had.
    assert [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077
            and not path.is_relative_to(Path("out").absolute())] == []


def plant_link(path, target):
    os.symlink(target, path)
    os.lchown(path, NOBODY, NOBODY)


@needs_root
def test_nothing_is_written_through_another_users_link():
    program = build("cases/chain.c")
    core = dump_core(program)
    Path("victim").touch()
    Path("victims").mkdir()
    Path("project").mkdir()
    Path("project/input").write_text("a\n")
    Path(".cache").mkdir(exist_ok=True)
    plant_link("planted", "victim")
    plant_link("dangling", "victims/new")
    plant_link("folder", "victims")
    plant_link(".cache/inquest", "../victims")
    os.symlink("planted", "mine")
    for link in ("planted", "dangling", "mine"):
        for words in (["core", "-o", link, core], ["run", "-o", link, "--", program],
                      ["pack", "-o", link, core], ["show", "-o", link, core],
                      ["repeat", "-n", "1", "--journal", link, "--", program]):
            assert "another user's symbolic link" in inquest(*words, status=None).stderr, words
        told = run(program, status=None, env={"LD_PRELOAD": str(PRELOAD), "INQUEST_OUTPUT": link})
        assert "another user's symbolic link" in told.stderr and "crashed" in told.stderr
    for words in (["index", program], ["reduce", "project", "-o", "folder", "--", program]):
        assert "another user's symbolic link" in inquest(*words, status=None).stderr, words
    assert Path("victim").read_text() == "" and os.listdir("victims") == []


@needs_root
def test_a_file_that_another_user_left_in_a_shared_folder_gets_no_report():
    core = dump_core(build("cases/chain.c"))
    for folder, mode in (("shared", 0o1777), ("ours", 0o755)):
        os.mkdir(folder)
        os.chmod(folder, mode)
        Path(folder, "report").touch()
        os.chown(Path(folder, "report"), NOBODY, NOBODY)
    assert "another user's file" in inquest("core", "-o", "shared/report", core, status=2).stderr
    inquest("core", "-o", "ours/report", core)
    assert Path("shared/report").read_text() == "" and Path("ours/report").read_text()


def test_ones_own_links_are_followed():
    core = dump_core(build("cases/chain.c"))
    os.mkdir("reports")
    os.symlink("today", "reports/latest")
    os.symlink("reports/latest", "link")
    inquest("core", "-o", "link", core)
    assert Path("reports/today").read_text() == inquest("core", "-o", "/dev/stdout", core).stdout


@needs_root
def test_a_set_id_program_ignores_the_preloaded_librarys_settings():
    # The loader ignores LD_PRELOAD there, but /etc/ld.so.preload acts as linking does.
    program = build("cases/chain.c", "-Wl,--no-as-needed", PRELOAD, f"-Wl,-rpath,{PRELOAD.parent}")
    settings = {"INQUEST_OUTPUT": "report", "INQUEST_FORMAT": "json"}
    run(program, status=None, env=settings)
    assert functions(json.loads(Path("report").read_text())["processes"][0])
    Path("report").unlink()
    os.chown(program, 0, NOBODY)
    program.chmod(0o2755)
    told = run(program, status=None, env=settings).stderr
    assert not Path("report").exists() and "inquest-report" not in told


@needs_root
def test_a_set_id_program_ignores_the_guards_settings():
    Path("a.c").write_text("#include <stdlib.h>\n"
                           "int main(void) { ((volatile char *)malloc(100))[-1]; }")
    program = build(Path.cwd() / "a.c", "-w", PRELOAD.with_name("libinquest-guard.so"),
                    f"-Wl,-rpath,{PRELOAD.parent}")
    assert run(program, status=None, env={"INQUEST_GUARD": "before"}).returncode < 0
    os.chown(program, 0, NOBODY)
    program.chmod(0o2755)
    run(program, env={"INQUEST_GUARD": "before"})
