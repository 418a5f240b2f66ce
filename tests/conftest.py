import os
from datetime import UTC, datetime

import pytest
from hypothesis import settings

from loupe_core import ingest
from tests.support import browser as browsers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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


@pytest.fixture(scope="module")
def browser():
    if not browsers.CHROMIUM:
        missing = "Browser tests need Chromium: put it on the PATH, or name it in LOUPE_CHROMIUM."
        (pytest.fail if os.environ.get("LOUPE_REQUIRE_BROWSER") else pytest.skip)(missing)
    with browsers.chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Fails the test if the page shows an exception at its end."""
    page = browsers.new_page(browser)
    yield page
    shown = page.get_by_test_id("stException").all_inner_texts()
    page.context.close()
    assert not shown
