"""What the system tests share: running inquest, building programs, and getting their cores."""

import contextlib
import json
import os
import platform
import re
import resource
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("INQUEST_BUILD", "build")
INQUEST = BUILD / "inquest"
RELEASE_INQUEST = ROOT / "build/inquest"
PROGRAMS = ROOT / "tests/programs"
PYTHON_HEADERS = "-I" + sysconfig.get_path("include")
DEBIAN = platform.freedesktop_os_release().get("VERSION_CODENAME")
GLIBC = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
DEBIAN_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"  # the packaged tools, not a user's own versions
WITHOUT_DEBUG_INFO = ["unshare", "-rm", "sh", "-c",
                      'mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh"]
SANITIZER_REPORT = re.compile(r"src/(engine|tool)/\S+:\d+(:\d+: runtime error| in )")
PATIENCE = 120  # seconds; only to turn a hang into a failure


@contextlib.contextmanager
def _core_limit(allowed):
    """Set here and inherited, since a preexec_fn would cost each command a whole fork."""
    soft, hard = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (hard if allowed else 0, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, (soft, hard))


def run(*command, status=0, cores=False, env=None, text=True, **options):
    """Runs a command, and fails unless it ends with `status` (None for any, -N for a signal)."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    with _core_limit(cores):
        result = subprocess.run(
            [str(word) for word in command], capture_output=True, timeout=PATIENCE,
            errors="replace" if text else None, env=os.environ | (env or {}), **options)
    assert status is None or result.returncode == status, (
        f"{command} ended with {result.returncode}:\n{result.stdout}\n{result.stderr}")
    return result


def inquest(*arguments, **options):
    result = run(INQUEST, *arguments, **options)
    assert not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
    return result


def build(source, *flags, compiler="gcc", output=None):
    """Compiles tests/programs/SOURCE, or any path, into the current folder."""
    output = Path(output or Path(source).stem).absolute()
    run(compiler, "-g", PROGRAMS / source, *flags, "-o", output)
    return output


def dump_core(*command, **options):
    """Runs a command that dies, and returns the path of its core."""
    before = set(Path.cwd().glob("core*"))
    run(*command, status=None, cores=True, **options)
    cores = set(Path.cwd().glob("core*")) - before
    assert cores, f"{command} left no core; the tests need kernel.core_pattern to be 'core'"
    return cores.pop()


def core_report(core, *options):
    """The one process in the JSON report on a core."""
    [process] = json.loads(inquest("core", "--json", *options, core).stdout)["processes"]
    return process


def run_report(*command, options=(), status=None, **more):
    """The whole JSON report on a command."""
    inquest("run", "--json", "-o", "report.json", *options, "--", *command, status=status, **more)
    return json.loads(Path("report.json").read_text())


def functions(process, thread=0):
    return [frame.get("function") for frame in process["threads"][thread]["frames"]]


def frame_of(process, function, thread=0):
    names = functions(process, thread)
    assert function in names, f"{function} is not among {names}"
    return process["threads"][thread]["frames"][names.index(function)]


def arguments(frame):
    return {argument["name"]: argument.get("value") for argument in frame.get("args", [])}
