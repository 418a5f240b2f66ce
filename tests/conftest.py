import gc
from datetime import UTC, datetime

import pytest
from hypothesis import settings

from loupe_core import ingest

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Workers take whole files in order. With the slow ones first, the workers end together.
_SLOW_FIRST = ("tests/browser/", "tests/store/", "tests/test_shared_cases.py", "tests/assemble/", "tests/ingestion/")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make a million objects that live to the end. Keep the garbage collector from visiting them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in _SLOW_FIRST])


@pytest.fixture(autouse=True)
def _no_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("LOUPE_STORE", str(tmp_path / "default-store"))
    monkeypatch.delenv("LOUPE_TOKEN", raising=False)


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    """A store of the demo's traces for October and November 2026. Tests must not change it."""
    from loupe_core.demo import write_demo

    folder = tmp_path_factory.mktemp("demo")
    (folder / "traces").mkdir()
    write_demo(folder / "traces", now=datetime(2026, 12, 15, tzinfo=UTC))
    assert not ingest(folder / "traces", folder / "store").problems
    return folder / "store"
