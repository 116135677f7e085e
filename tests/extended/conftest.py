"""The system tests' harness and fixtures, and runtimes from conda-forge."""

import fcntl
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

SYSTEM_TESTS = Path(__file__).resolve().parents[1] / "system"
SHARED_FIXTURES = runpy.run_path(str(SYSTEM_TESTS / "conftest.py"))
plain_start, private_world = SHARED_FIXTURES["plain_start"], SHARED_FIXTURES["private_world"]

# Taken now, since each test gets a PATH and a cache of its own.
MICROMAMBA = shutil.which("micromamba")
USER_ENVIRONMENT = dict(os.environ)
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("INQUEST_TEST_CACHE", USER_CACHE / "inquest-tests"))


def install(package):
    prefix = CACHE / package.replace("=", "-")
    done = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            assert MICROMAMBA, f"micromamba is not on the PATH; it is needed to install {package}"
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([MICROMAMBA, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                            package], env=USER_ENVIRONMENT, check=True)
            done.touch()
    return prefix


@pytest.fixture(scope="session")
def conda():
    """conda("python=3.13") installs that package once, and returns the folder that has its bin."""
    return install
