"""The newest packaged builds of the tools that Inquest is measured against."""

import functools
import shutil
import subprocess
from pathlib import Path

from measure import WORK


def llvm(tool: str) -> Path:
    found = Path("/usr/bin").glob(f"llvm-{tool}-[0-9]*")
    return max(found, key=lambda path: int(path.name.rsplit("-", 1)[1]))


@functools.cache
def elfutils(tool: str) -> Path:
    """conda-forge's, which is newer than Debian's, where micromamba is there to install it."""
    prefix = WORK / "elfutils"
    if not prefix.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        "elfutils"], check=True)
    path = (prefix if prefix.exists() else Path("/usr")) / f"bin/eu-{tool}"
    print(subprocess.check_output([path, "--version"], text=True).splitlines()[0] + "\n")
    return path
