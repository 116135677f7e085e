import pytest

import harness
import sharing


@pytest.fixture(autouse=True)
def private_world(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own cache and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for name in ("DEBUGINFOD_URLS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", harness.DEBIAN_PATH)


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    return sharing.Vault(tmp_path_factory.mktemp("ZqFolder"))
