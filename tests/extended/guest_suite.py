"""Runs the system tests themselves inside an AArch64 guest.

The project lies at the same path there. An emulated compiler would take most of the time, so the
guest has none: `on-host` sends each such command here.
"""

import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

from guest import Guest
from harness import ROOT, run

PACKAGES = """python3-pytest libc6-dbg libstdc++6 libgfortran5 libsqlite3-0 libcapstone4
libarchive13 perl-base zstd xz-utils lz4 gzip diffutils gdb-minimal strace elfutils
binutils bsdutils python3-jsonschema""".split()

PATIENCE = 3600  # seconds, for a whole file of tests

ARM_BUILD = ROOT / "build-aarch64/release"
ARM_LIBRARIES = ROOT / "build-aarch64/libraries"
ARM_LIBC = [f"-DINQUEST_{name.upper()}_ARCHIVE=/usr/aarch64-linux-gnu/lib/lib{name}.a"
            for name in "cm"]
ARM_SEARCH = [f"-idirafter{ARM_LIBRARIES}/usr/include",
              *(f"{option}{ARM_LIBRARIES}/{folder}/aarch64-linux-gnu"
                for folder in ("usr/lib", "lib") for option in ("-L", "-Wl,-rpath-link,"))]
TOOLS = {
    **{name: [f"aarch64-linux-gnu-{name}", *ARM_SEARCH] for name in ("gcc", "g++", "gfortran")},
    **{name: [name, "--target=aarch64-linux-gnu"] for name in ("clang-19", "clang++-19")},
    **{name: [name] for name in ("dwz", "llvm-dwp-19", "llvm-objcopy-19", "ld.lld-19", "mold")},
    "go": ["env", "GOARCH=arm64", "CGO_ENABLED=0", "GOFLAGS=", "go"],
}


def stamps(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")
            if path.is_symlink() or path.is_file()}


class SuiteGuest(Guest):
    def __init__(self, guest_disk, folder):
        subprocess.run([ROOT / "scripts/build-aarch64", ARM_BUILD, *ARM_LIBC], check=True)
        super().__init__(guest_disk("arm64", PACKAGES), folder, memory="3G", patience=PATIENCE)
        self.work = Path(folder) / "work"

    def install(self):
        products = [*ARM_BUILD.glob("inquest*"), *ARM_BUILD.glob("libinquest*")]
        self.put(ROOT, ROOT / "tests", ROOT / "include", ROOT / "setup.cfg", *products, within=ROOT)
        self.run(f"""set -e; date -s @{int(self.exchange.stat().st_mtime)}
            [ -e {ROOT}/build ] || ln -s {ARM_BUILD} {ROOT}/build
            for name in {' '.join(TOOLS)}; do
                ln -sf {ROOT}/tests/extended/on-host /usr/bin/$name
            done
            mkdir -p {self.work}; ln -sfT {self.work} /work-folder; ln -sf /dev/$line /run/line
            chmod 1777 /tmp; sysctl kernel.core_pattern=core kernel.yama.ptrace_scope=0""")

    def _run_tool(self):
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        run("tar", "-xf", self.exchange, "-C", self.work)
        name, folder, *words = (self.work / ".command").read_text().split("\0")[:-1]
        words = [word.replace(f"{ROOT}/build", str(ARM_BUILD)) for word in words]
        if "-fuse-ld=mold" in words:  # a cross compiler does not find it by that name
            words[words.index("-fuse-ld=mold")] = "-B/usr/libexec/mold"
        before = stamps(self.work)
        result = run(*TOOLS[name], *words, status=None, text=False, cwd=folder,
                     input=(self.work / ".input").read_bytes())
        (self.work / ".stdout").write_bytes(result.stdout)
        (self.work / ".stderr").write_bytes(result.stderr)
        with open(self.exchange, "r+b") as exchange, \
                tarfile.open(fileobj=exchange, mode="w") as archive:
            for path, _ in stamps(self.work).items() - before.items():
                archive.add(path, path.relative_to(self.work))
        return result.returncode

    def shell(self, script, status=0):
        """Like `run`, in a folder where the compilers work."""
        return self.run(f"mkdir -p {self.work}/shell; cd {self.work}/shell; "
                        f"PATH={ARM_BUILD}:$PATH; {script}", status, serve=self._run_tool)

    def pytest(self, *arguments):
        """Fails unless they pass. Paths count from tests/system."""
        return self.shell(f"cd {ROOT}/tests/system; HOME=/root python3 -m pytest -q --tb=short "
                          f"--basetemp={self.work} {shlex.join(arguments)}")
