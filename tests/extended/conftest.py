"""The system tests' harness and fixtures, runtimes from conda-forge, and a private Slurm."""

import fcntl
import functools
import os
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import guest
import harness
from live import wait_until

SYSTEM_TESTS = Path(__file__).resolve().parents[1] / "system"
SHARED_FIXTURES = runpy.run_path(str(SYSTEM_TESTS / "conftest.py"))
plain_start, private_world = SHARED_FIXTURES["plain_start"], SHARED_FIXTURES["private_world"]

# Taken now, since each test gets a PATH and a cache of its own.
MICROMAMBA = shutil.which("micromamba")
USER_ENVIRONMENT = dict(os.environ)
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("INQUEST_TEST_CACHE", USER_CACHE / "inquest-tests"))


def install(package):
    prefix = CACHE / package.replace("=", "-").replace(" ", "+")
    done = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            assert MICROMAMBA, f"micromamba is not on the PATH; it is needed to install {package}"
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([MICROMAMBA, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                            *package.split()], env=USER_ENVIRONMENT, check=True)
            done.touch()
    return prefix


@pytest.fixture(scope="session")
def conda():
    """conda("python=3.13") installs that package once, and returns the folder that has its bin."""
    return install


@pytest.fixture(scope="session")
def guest_disk():
    """guest_disk("arm64") makes that machine's disk once, for guest.Guest to boot."""
    return functools.partial(guest.disk, CACHE)


@pytest.fixture(scope="session")
def in_debian():
    """in_debian("sid", "make") runs that in a copy of this tree, in a root that is kept."""
    def run(suite, *command, **options):
        return harness.run(Path(__file__).with_name("in-debian"), suite, CACHE / f"debian-{suite}",
                           *command, **options)
    return run


class Cluster:
    def __init__(self, folder):
        self.folder = folder

    def do(self, action, *more):
        harness.run(Path(__file__).with_name("slurm-cluster"), action, self.folder, *more)

    def jobs(self, *options):
        """The ids of the jobs that are pending or running."""
        return harness.run("squeue", "-h", "-t", "PD,R", "-o", "%i", *options).stdout.split()

    def is_idle(self):
        return harness.run("sinfo", "-h", "-p", "all", "-o", "%D:%t").stdout == "2:idle\n"


@pytest.fixture(scope="module")
def daemons():
    cluster = Cluster(Path(tempfile.mkdtemp(prefix="slurm-")))  # short, as it holds a socket
    cluster.do("start")
    yield cluster
    cluster.do("stop")
    shutil.rmtree(cluster.folder)


@pytest.fixture
def cluster(daemons, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "SQUEUE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", str(daemons.folder / "slurm.conf"))
    monkeypatch.setenv("INQUEST_SLURM_POLL", "2")
    wait_until(daemons.is_idle)
    yield daemons
    wait_until(lambda: not daemons.jobs())
