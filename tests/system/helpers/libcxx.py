"""LLVM's C++ library, unpacked beside the build. Installing it would remove libunwind-dev."""

import fcntl

from harness import BUILD, run


def libcxx_flags(version=19):
    """For clang++ of that version or a later one, after the sources. It is linked statically."""
    folder = BUILD / f"libcxx-{version}"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "root").exists():
            run("apt-get", "-qq", "download", f"libc++-{version}-dev", f"libc++abi-{version}-dev",
                cwd=folder)
            for package in folder.glob("*.deb"):
                run("dpkg", "-x", package, folder / "unpacked")
            (folder / "unpacked").rename(folder / "root")
    llvm = folder / f"root/usr/lib/llvm-{version}"
    return ["-nostdinc++", "-nostdlib++", "-isystem", llvm / "include/c++/v1",
            llvm / "lib/libc++.a", llvm / "lib/libc++abi.a"]
