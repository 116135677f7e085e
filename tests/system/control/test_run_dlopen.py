"""A failed dlopen is explained if the command fails of it, and is otherwise no news."""

import os
import signal
import sysconfig
from pathlib import Path

import pytest

import findings
from checking import (cc, library, message_ids, plugin_host, plugin_without_its_library, said,
                      script, tls_library)
from harness import PROGRAMS, PYTHON_HEADERS, inquest, run, run_report

SOURCES = PROGRAMS / "starting"
PYTHON = "/usr/bin/python3"


def failure(*command, problem, **options):
    """The C host prints the error itself, so that it is only the likely cause."""
    uncertain = options.pop("uncertain", command[0] == "./host")
    [process] = run_report(*command, **options)["processes"]
    assert process["crash"]["kind"] == "load-failure"
    assert process["crash"].get("in_dlopen", False) != process["crash"].get("after_start", False)
    assert [advice["id"] for advice in process["advice"]] == [problem]
    assert process["crash"]["findings"][0].get("uncertain", False) == uncertain
    return process


def is_silent(*command, status=1, **options):
    report = run_report(*command, status=status, **options)
    return report["processes"] == [] and not report.get("advice")


def remedy_works(remedy, *command):
    """Runs the command with the one variable that the remedy's first part sets."""
    [assignment] = [word.rstrip(",;") for word in remedy.split() if word.startswith("LD_PRELOAD=")]
    return run("env", assignment, *command).returncode == 0


# Real loaders

RUNTIMES = {
    "import": ("plugin.so", [PYTHON, "-c", "import plugin"],
               "try:\n import plugin\nexcept ImportError: pass\nraise ValueError"),
    "ctypes": ("plugin.so", [PYTHON, "-c", "import ctypes; ctypes.CDLL('./plugin.so')"],
               "import ctypes\ntry: ctypes.CDLL('./plugin.so')\n"
               "except OSError as e: print(e)\nraise SystemExit('no input')"),
    "perl": ("auto/Plugin/Plugin.so", ["perl", "-I.", "-e", "use Plugin"],
             "eval { require Plugin } or warn $@; die 'no input'"),
    "node": ("plugin.node", ["node", "-e", "require('./plugin.node')"],
             "try { require('./plugin.node') } catch (e) { console.error(e) }; throw Error('x')"),
}


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_runtime_lacks_a_library(name):
    path, command, probe = RUNTIMES[name]
    plugin_without_its_library(path)
    Path("Plugin.pm").write_text("package Plugin; require XSLoader; XSLoader::load(); 1")
    assert said(failure(*command, problem="missing-library"), "needs-library")[
        "library"] == "libhelper.so"
    assert is_silent(*command[:-1], probe, status=None)


def test_java_lacks_a_library():
    plugin_without_its_library("libplugin.so")
    Path("A.java").write_text("""public class A { public static void main(String[] words) {
        try { System.loadLibrary("plugin"); }
        catch (LinkageError e) { if (words.length == 0) throw e; e.printStackTrace(); }
        throw new IllegalStateException(); } }""")
    run("javac", "-J-XX:TieredStopAtLevel=1", "A.java")
    java = ["java", "-Djava.library.path=.", "A"]
    assert said(failure(*java, problem="missing-library"), "needs-library")[
        "library"] == "libhelper.so"
    assert is_silent(*java, "probe")


def test_an_exception_that_is_wrapped_or_that_a_test_runner_shows():
    plugin_without_its_library()
    wraps = "try:\n import plugin\nexcept ImportError as e: raise RuntimeError('no backend') from e"
    failure(PYTHON, "-c", wraps, problem="missing-library")
    Path("test_it.py").write_text("import plugin")
    failure(PYTHON, "-m", "unittest", "test_it", problem="missing-library")
    failure(PYTHON, "-m", "pytest", "-q", "-c", "/dev/null", "--rootdir=.", "test_it.py",
            problem="missing-library", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def test_a_function_that_an_xs_module_calls_in_vain():
    library("auto/Plugin/Plugin.so", "void gone(void); void boot_Plugin(void) { gone(); }",
            "-Wl,-z,lazy")
    Path("Plugin.pm").write_text("package Plugin; require XSLoader; XSLoader::load(); 1")
    process = failure("perl", "-I.", "-e", "use Plugin", problem="missing-symbol", status=127)
    assert process["crash"]["after_start"] and said(process, "listed-symbol") == {"name": "gone"}
    assert "boot_Plugin" in [frame.get("function") for frame in process["threads"][0]["frames"]]


# Causes

def test_an_environment_ships_an_older_libstdcxx():
    library("env/lib/libstdc++.so.6", "int stale;",
            f"-Wl,-soname,libstdc++.so.6,--version-script={SOURCES}/stale.map")
    cc("env/bin/python", SOURCES / "python.c", f"-lpython{sysconfig.get_python_version()}",
       PYTHON_HEADERS, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
    cc("infer.so", "-shared", "-fPIC", PYTHON_HEADERS, SOURCES / "infer.cpp", compiler="g++")
    command = ["env", "PYTHONHOME=/usr", "env/bin/python", "-c", "import infer"]
    process = failure(*command, problem="symbol-version")
    assert said(process, "needs-version")["version"]["args"] == {"version": "GLIBCXX_3.4.30"}
    assert said(process, "path-list-of") == {"tag": "RPATH",
                                             "file": str(Path("env/bin/python").resolve())}
    assert remedy_works(process["advice"][0]["remedy"], *command)


@pytest.mark.parametrize("versioned", [True, False])
def test_another_plugin_has_loaded_an_older_library_first(versioned):
    Path("old.map").write_text("V1 { one; };")
    Path("new.map").write_text("V1 { one; }; V2 { two; } V1;")
    for age, source in (("old", "void one() {}"), ("new", "void one() {} void two() {}")):
        library(f"{age}/libx.so.1", source, "-Wl,-soname,libx.so.1",
                *[f"-Wl,--version-script={age}.map"] * versioned)
        call = "one" if age == "old" else "two"
        library(f"{age}.so", f"void {call}(); void entry() {{ {call}(); }}", f"{age}/libx.so.1",
                f"-Wl,-rpath,$ORIGIN/{age}")
    plugin_host()
    assert is_silent("./host", "./new.so", "./old.so", "fail")
    command = ["./host", "./old.so", "./new.so"]
    process = failure(*command, problem="symbol-version" if versioned else "missing-symbol")
    first = said(process, "copy-loaded-first")
    assert first["file"].endswith("/old/libx.so.1") and first["user"].endswith("/old.so")
    assert remedy_works(process["advice"][0]["remedy"], *command)


def test_the_other_string_abi_at_import():
    cc("libtensor.so", "-shared", "-fPIC", SOURCES / "errors.cpp", compiler="g++")
    cc("warp.so", "-shared", "-fPIC", "-D_GLIBCXX_USE_CXX11_ABI=0", SOURCES / "warp.cpp",
       "-L.", "-Wl,--no-as-needed", "-ltensor", "-Wl,-rpath,$ORIGIN", PYTHON_HEADERS,
       compiler="g++")
    process = failure(PYTHON, "-c", "import warp", problem="missing-symbol")
    found = said(process, "other-string-abi")
    assert (Path(found["file"]).name, found["name"]) == ("libtensor.so", "tensor::fail")
    assert said(process, "match-string-abi")["value"] == "1"


def test_static_tls_that_another_library_has_used_up():
    first, second = tls_library("columns", 1400), tls_library("teams", 600)
    load = "import ctypes, sys; [ctypes.CDLL(name) for name in sys.argv[1:]]"
    command = [PYTHON, "-c", load, first, second]
    process = failure(*command, problem="static-tls")
    assert said(process, "needs-static-tls")["size"] == 600
    taken = said(process, "static-tls-taken")
    assert (Path(taken["file"]).name, taken["size"]) == ("libcolumns.so", 1400)
    assert remedy_works(process["advice"][0]["remedy"], *command)
    size = said(process, "make-room-for-tls")["size"]
    run(*command, env={"GLIBC_TUNABLES": f"glibc.rtld.optional_static_tls={size}"})
    assert is_silent(PYTHON, "-c", load + "; sys.exit(1)", second)


def test_static_tls_of_a_plugins_library():
    tls_library("big", 9000)
    library("plugin.so", "char *big(void); char *entry(void) { return big(); }",
            "-L.", "-lbig", "-Wl,-rpath,$ORIGIN")
    process = failure(f"./{plugin_host()}", "./plugin.so", problem="static-tls")
    assert Path(said(process, "needs-static-tls")["file"]).name == "libbig.so"


def test_an_executable_stack_that_is_refused():
    library("plugin.so", "void entry(void) {}", "-Wl,-z,execstack")
    library("plain.so", "void entry(void) {}")
    failure(f"./{plugin_host()}", "deny-stack", "./plugin.so", problem="executable-stack")
    assert is_silent("./host", "deny-stack", "./plain.so", "fail")


def test_a_symbol_that_is_there_but_out_of_reach():
    plugin_host()
    library("asks.so", "int host_service(void); int entry(void) { return host_service(); }")
    process = failure("./host", "./asks.so", problem="missing-symbol")
    assert said(process, "symbol-not-exported")["name"] == "host_service"

    library("base.so", "int host_service(void) { return 0; }")
    process = failure("./host", "./base.so", "./asks.so", problem="missing-symbol")
    assert Path(said(process, "symbol-not-shared")["file"]).name == "base.so"
    assert is_silent("./host", "global", "./base.so", "./asks.so", "fail")


@pytest.mark.parametrize("name, cause", [
    ("./none.so", "no-such-plugin"), ("libnone.so.7", "plugin-not-found"),
    ("here.so", "name-plugin-by-path"), ("./lfs.so", "is-git-lfs-pointer"),
    ("./arm.so", "built-for-architecture")])
def test_the_library_itself_is_absent_or_is_none(name, cause):
    library("here.so", "int x;")
    Path("lfs.so").write_text("version https://git-lfs.github.com/spec/v1\n" * 30)
    cc("arm.so", "-shared", "-fPIC", "twice.c", compiler="aarch64-linux-gnu-gcc")
    assert cause in message_ids(failure(f"./{plugin_host()}", name, problem="missing-library"))


# Giving up, or getting over it

def test_only_a_failure_that_the_process_gives_up_over_is_told():
    plugin_without_its_library()
    library("other.so", "int x;")
    plugin_host()
    for steps in ("./plugin.so", "thread ./plugin.so",
                  "on=quiet ./none.so lookup on=exit ./other.so ./plugin.so"):
        assert said(failure("./host", *steps.split(), problem="missing-library"), "needs-library")
    for way in ("on=vague", "on=buffer"):
        failure("./host", way, "./plugin.so", "fail", problem="missing-library", uncertain=True)
    for steps in ("on=quiet ./plugin.so", "on=quiet ./plugin.so complain", "on=warn ./plugin.so",
                  "on=print ./plugin.so complain", "on=print ./plugin.so work",
                  "on=print ./plugin.so ./other.so", "on=buffer ./plugin.so complain",
                  "on=buffer ./plugin.so work", "./other.so lookup",
                  "on=quiet ./plugin.so on=exit lookup"):
        assert is_silent("./host", *steps.split(), "fail"), steps
    assert is_silent("./host", "on=print", "./plugin.so", status=0)


def test_an_error_that_is_printed_before_a_silent_failure_is_only_a_guess():
    plugin_without_its_library()
    failure(f"./{plugin_host()}", "on=print", "./plugin.so", "fail", problem="missing-library",
            uncertain=True)
    for telling in ("print(e, file=sys.stderr)", "traceback.print_exc()"):
        program = ("import sys, traceback\ntry: import plugin\n"
                   f"except ImportError as e: {telling}\nsys.exit(1)")
        failure(PYTHON, "-c", program, problem="missing-library", uncertain=True)
    Path("tells.py").write_text(program)
    failure(PYTHON, "-m", "tells", problem="missing-library", uncertain=True)
    Path("dies.py").write_text("import plugin")
    failure(PYTHON, "-m", "dies", problem="missing-library")


def test_a_crash_over_it_gets_the_cause_too():
    plugin_without_its_library()
    [process] = run_report(f"./{plugin_host()}", "on=abort", "./plugin.so",
                           status=-signal.SIGABRT)["processes"]
    assert process["crash"]["kind"] == "abort"
    assert "after-failed-dlopen" in findings.ids(process["crash"])


def test_it_is_told_only_if_it_spreads_to_the_command():
    plugin_without_its_library()
    plugin_host()
    script("wrap", "#!/bin/sh -e\n./host ./plugin.so\necho done\n")
    Path("Makefile").write_text("fails:\n\t./wrap\nprobes:\n\t-./wrap\n\tfalse\n")
    assert failure("make", "fails", problem="missing-library",
                   uncertain=True)["started_by"] == "wrap"
    calls = "import subprocess; subprocess.run('./wrap', check=%s); raise SystemExit(1)"
    failure(PYTHON, "-c", calls % True, problem="missing-library", uncertain=True)
    assert is_silent(PYTHON, "-c", calls % False)
    assert is_silent("make", "probes", status=2)
    for rest, status in (("|| /bin/echo; exit 1", 1), ("; exit 3", 3), ("; /bin/false", 1),
                         ("|| true", 0)):
        assert is_silent("sh", "-c", f"./wrap {rest}", status=status), rest


def test_a_storm_of_probes_ends_in_a_failure_that_is_still_told():
    plugin_without_its_library()
    storm = ("import ctypes, time\nfor i in range(3000):\n try: ctypes.CDLL(f'./no{i}.so')\n"
             " except OSError: pass\ntime.sleep(1)\nimport plugin")
    assert said(failure(PYTHON, "-c", storm, problem="missing-library"), "needs-library")


def test_redaction_leaves_no_folder():
    plugin_without_its_library()
    failure(PYTHON, "-c", "import plugin", problem="missing-library")
    for form in ("text", "json", "markdown", "html"):
        shown = inquest("show", "--redact", "--format", form, "report.json").stdout
        assert "libhelper.so" in shown and os.getcwd() not in shown


def test_a_program_that_handles_sigtrap_keeps_its_handler():
    program = """import ctypes, os, signal, threading
signal.signal(signal.SIGTRAP, lambda *_: print("handled"))
def probe():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
    hasattr(ctypes.CDLL(None), "no_such_function")
thread = threading.Thread(target=probe); thread.start(); thread.join()
os.kill(os.getpid(), signal.SIGTRAP)"""
    assert inquest("run", "--", PYTHON, "-c", program).stdout == "handled\n"
