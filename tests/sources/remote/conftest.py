import pytest

from modelgate.sources.remote import store
from tests.sources.remote.servers import serving


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    pytest.importorskip("aiohttp")
    monkeypatch.setattr(store, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def web(project):
    (folder := project.parent / "site").mkdir()
    with serving(folder) as server:
        yield server
