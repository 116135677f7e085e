"""A machine of its own, for tests that change a kernel's settings: Debian's kernel and systemd.

It is emulated in software and has no network. Its disk is made once, by unpacking Debian's
packages, and cached; each boot starts from that disk afresh. Booting is slow, so do many checks in
one boot:

    with Guest(guest_disk(), folder) as guest:
        guest.put("/usr/bin", program)
        assert guest.run("sysctl -n kernel.core_pattern") == "core\\n"
"""

import base64
import fcntl
import hashlib
import os
import select
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import harness

PATIENCE = 600  # seconds; only to turn a hang into a failure
EXCHANGE_SIZE = 256 << 20
ANN, BOB = 1001, 1002

# `line` is the serial port that commands come over.
MACHINES = {
    "amd64": {"qemu": ["qemu-system-x86_64", "-machine", "q35",
                       "-device", "isa-serial,chardev=line"],
              "console": "ttyS0", "line": "ttyS1"},
    "arm64": {"qemu": ["qemu-system-aarch64", "-machine", "virt",
                       "-cpu", "max,sve=off,sme=off,pauth-impdef=on",  # as servers are, but quick
                       "-device", "pci-serial,chardev=line"],
              "console": "ttyAMA0", "line": "ttyS0"},
}
PACKAGES = """base-files bash coreutils dash findutils grep mawk mount procps sed systemd tar
util-linux libc-bin libisal2 libjansson4 liblz4-1 liblzma5 libzstd1 libzydis4.0 zlib1g""".split()

# No package's scripts are run, so that any architecture's disk can be made here.
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nann:x:1001:1001::/tmp:/bin/sh\n"
                  "bob:x:1002:1002::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nann:x:1001:\nbob:x:1002:\nnogroup:x:65534:\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/systemd/system/tests.target":
        "[Unit]\nDefaultDependencies=no\n"
        "Wants=tests.service systemd-sysctl.service systemd-journald.service\n",
    "etc/systemd/system/tests.service":
        "[Unit]\nDefaultDependencies=no\nAfter=systemd-sysctl.service systemd-journald.service\n"
        "[Service]\nExecStart=/bin/sh /serve\nTasksMax=infinity\nOOMPolicy=continue\n",
    "serve": """exec <>/dev/$line >&0
stty raw -echo
echo ready
while read -r command; do
    sh -c "$(echo "$command" | base64 -d)" </dev/null >/run/output 2>&1
    echo "$? $(base64 -w0 /run/output)"
    rm /run/output
done
""",
}


def as_user(uid, command):
    return f"setpriv --reuid {uid} --regid {uid} --clear-groups sh -c {shlex.quote(command)}"


def _download(folder, architecture, packages):
    """With all that they depend on, through an apt that knows nothing of this machine's own."""
    for part in ("lists/partial", "archives/partial"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    settings = {"APT::Architecture": architecture, "APT::Architectures::": architecture,
                "Dir::State::Lists": folder / "lists", "Dir::State::status": folder / "status",
                "Dir::Cache": folder, "APT::Sandbox::User": "root"}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=False)  # a source that fails may not be Debian's
    subprocess.run([*apt, "install", "-y", "--download-only", "--no-install-recommends",
                    f"linux-image-cloud-{architecture}", *packages], check=True)
    return sorted((folder / "archives").glob("*.deb"))


def _make_disk(folder, architecture, packages):
    root = folder / "root"
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for package in _download(folder / "apt", architecture, packages):
        harness.run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -xC "$1" '
                    "--keep-directory-symlink --exclude=./lib/modules --exclude=./usr/share",
                    package, root)
    for name, text in FILES.items():
        (root / name).write_text(text)
    (root / "usr/bin/awk").symlink_to("mawk")
    harness.run("/usr/bin/python3", "-m", "compileall", "-qq", "-s", root, "-p", "/",
                *root.glob("usr/lib/python3*"), root / "etc", status=None)
    next((root / "boot").glob("vmlinuz-*")).rename(folder / "kernel")
    harness.run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "8G")
    shutil.rmtree(root)
    shutil.rmtree(folder / "apt")


def disk(cache, architecture="amd64", more_packages=()):
    """The folder that holds a guest's kernel and disk. They are made on first use."""
    packages = [*PACKAGES, *more_packages]
    recipe = hashlib.sha256(repr((packages, FILES)).encode()).hexdigest()[:12]
    folder = cache / f"guest-{architecture}-{recipe}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".made").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _make_disk(folder, architecture, packages)
            (folder / ".made").touch()
    return folder


class Guest:
    """`work` is a folder for its console's log, and for the disk that files cross on."""

    def __init__(self, folder, work, memory="1G", kernel_options="", patience=PATIENCE):
        self.patience = patience
        machine = MACHINES[folder.name.split("-")[1]]
        self.console, self.exchange = Path(work) / "console.log", Path(work) / "exchange"
        self.exchange.touch()
        os.truncate(self.exchange, EXCHANGE_SIZE)
        self.qemu = subprocess.Popen([
            *machine["qemu"][:1], "-nodefaults", "-nic", "none", "-display", "none",
            "-accel", "tcg", "-m", memory, "-serial", f"file:{self.console}",
            "-chardev", "stdio,id=line,signal=off", *machine["qemu"][1:],
            "-drive", f"if=none,id=root,format=raw,snapshot=on,file={folder / 'disk'}",
            "-drive", f"if=none,id=exchange,format=raw,cache=unsafe,file={self.exchange}",
            "-device", "nvme,id=disks,serial=disks", "-device", "nvme-ns,drive=root,nsid=1",
            "-device", "nvme-ns,drive=exchange,nsid=2", "-kernel", folder / "kernel", "-append",
            f"root=/dev/nvme0n1 rootwait rw quiet mitigations=off console={machine['console']} "
            "init=/lib/systemd/systemd systemd.unit=tests.target "
            f"systemd.setenv=line={machine['line']} {kernel_options}",
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        try:
            self._await_boot()
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.qemu.kill()
        self.qemu.communicate()
        self.exchange.unlink()

    def _read_line(self):
        line = b""
        while not line.endswith(b"\n"):
            is_ready = select.select([self.qemu.stdout], [], [], self.patience)[0]
            part = self.qemu.stdout.read(1 << 16) if is_ready else b""
            assert part, f"the guest does not answer:\n{self.console.read_text(errors='replace')}"
            line += part
        return line.decode().strip()

    def _send(self, script):
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")

    def _await_boot(self):
        assert self._read_line().endswith("ready")

    def run(self, script, status=0, serve=None):
        """Runs it in root's shell, and returns all that it printed. None is for any status.

        The script may write "?" to /dev/$line, and then read there what `serve` returns."""
        self._send(script)
        while (line := self._read_line()) == "?":
            self.qemu.stdin.write(f"{serve()}\n".encode())
        ended, _, output = line.partition(" ")
        output = base64.b64decode(output).decode(errors="replace")
        assert status in (None, int(ended)), f"{script} ended with {ended}:\n{output}"
        return output

    def reboot(self):
        """The disk keeps what was written to it."""
        self._send("sync; echo b >/proc/sysrq-trigger; sleep 600")
        self._await_boot()

    def put(self, folder, *files, within=None):
        """Each keeps its path from `within`, or else only its name."""
        with open(self.exchange, "r+b") as exchange, \
                tarfile.open(fileobj=exchange, mode="w", dereference=True) as archive:
            for file in files:
                archive.add(file, Path(file).relative_to(within or Path(file).parent))
        self.run(f"blockdev --flushbufs /dev/nvme0n2 && mkdir -p {folder} && "
                 f"tar --no-same-owner -xf /dev/nvme0n2 -C {folder}")

    def get(self, folder):
        """The contents of each file under a folder, by its path from there."""
        self.run(f"tar -cf - -C {folder} . | dd of=/dev/nvme0n2 bs=1M conv=fsync status=none")
        with open(self.exchange, "rb") as exchange, tarfile.open(fileobj=exchange) as archive:
            return {entry.name.removeprefix("./"): archive.extractfile(entry).read()
                    for entry in archive if entry.isfile()}
