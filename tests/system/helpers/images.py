"""Root folders for containers, made from this machine's files."""

import contextlib
import re
import shutil
from pathlib import Path

from harness import INQUEST, PROGRAMS, RELEASE_INQUEST, build, run

APPLETS = "sh cat echo sleep kill true ps grep env id touch".split()
MUSL_LOADER = Path("/lib/ld-musl-x86_64.so.1")


def provide_static_tool():
    """A sanitized build has no inquest-static, so it borrows the release build's."""
    with contextlib.suppress(FileExistsError):
        if INQUEST != RELEASE_INQUEST:
            INQUEST.with_name("inquest-static").symlink_to("../build/inquest-static")


def copy_in(root, path):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def make_root(root, libc, fixed=False, sources=PROGRAMS / "container"):
    """Busybox, and /bin/app with its libshape, which crashes unless it is `fixed`."""
    for folder in ("bin", "lib", "etc", "proc", "tmp", "dev", ".inquest"):
        (root / folder).mkdir(parents=True)
    (root / "dev/null").touch()
    (root / "etc/os-release").write_text(f'PRETTY_NAME="Test {libc}"\n')
    copy_in(root, "/bin/busybox")
    for applet in APPLETS:
        (root / "bin" / applet).symlink_to("busybox")
    compiler = "musl-gcc" if libc == "musl" else "gcc"
    library = build(sources / "shape.c", "-shared", "-fPIC", "-Wl,-soname,libshape.so.1",
                    "-Wl,--build-id", f"-DCHECKS={int(fixed)}", f'-DVERSION="1.{int(fixed)}.0"',
                    compiler=compiler, output=root / "lib/libshape.so.1")
    build(sources / "app.c", library, "-Wl,-rpath,$ORIGIN/../lib", "-Wl,--build-id=0x0123456789",
          compiler=compiler, output=root / "bin/app")
    build(sources / "overflow.c", compiler=compiler, output=root / "bin/overflow")
    glibc = re.findall(r"/\S+", run("ldd", "/bin/true").stdout)
    for path in [MUSL_LOADER] if libc == "musl" else glibc:
        copy_in(root, path)
    return root


def without_addresses(process):
    """What two reports of one crash should have in common."""
    crash = dict(process["crash"])
    crash["findings"] = [each for each in crash["findings"] if each["id"] != "ran-in-container"]
    crash["details"] = crash.get("details", [])[:len(crash["findings"]) - 1]
    frames = [(frame.get("function"), frame.get("file"), frame.get("line"), frame.get("offset"))
              for frame in process["threads"][0]["frames"]]
    return crash, frames, sorted(process)
