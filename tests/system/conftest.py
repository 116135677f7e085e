import ctypes
import os
import signal

import pytest

import harness
import sharing


@pytest.fixture(scope="session", autouse=True)
def plain_start():
    """Neither a user's own PATH nor the signals that a background job ignores reach any test."""
    os.environ["PATH"] = harness.DEBIAN_PATH
    ignored = [number for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP)
               if signal.getsignal(number) == signal.SIG_IGN]
    # make's posix_spawn leaves glibc's first own signal ignored, and glibc will not reset it.
    # Nor will Python reset any off the main thread, where xdist sometimes runs a worker.
    rt_sigaction = {"x86_64": 13, "aarch64": 134}[os.uname().machine]
    for number in (*ignored, signal.SIGRTMIN - 2):
        assert ctypes.CDLL(None).syscall(rt_sigaction, int(number), bytes(32), None, 8) == 0


@pytest.fixture(autouse=True)
def private_world(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own cache and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for name in ("DEBUGINFOD_URLS", "NO_COLOR", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    return sharing.Vault(tmp_path_factory.mktemp("ZqFolder"))
