"""One browser tab and one demo server for all browser tests. `tests/support/person.py` acts on the page.

A page loads in one second in a tab that has compiled Streamlit's scripts, and in five in a new browser context. So use
`page`, and `new_page(browser)` only to test what needs an empty cache or another context.
"""

import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from loupe_core import ingest
from tests.support.browser import CHROMIUM, VIEWPORT, chromium, new_page, serve
from tests.support.person import LAG_SCRIPT
from tests.support.records import write

# A test is over before optimised code has repaid the time to compile it.
_NO_OPTIMISING = "--js-flags=--no-maglev --no-turbofan"


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright is open, other tests cannot call `asyncio.run`."""
    if not CHROMIUM:
        missing = "Browser tests need Chromium: put it on the PATH, or name it in LOUPE_CHROMIUM."
        (pytest.fail if os.environ.get("LOUPE_REQUIRE_BROWSER") else pytest.skip)(missing)
    with chromium(_NO_OPTIMISING) as started:
        yield started


@pytest.fixture(scope="package")
def _shared_page(browser):
    page = new_page(browser, reduced_motion="reduce", permissions=["clipboard-read", "clipboard-write"])
    page.add_init_script(LAG_SCRIPT)
    return page


@pytest.fixture
def page(_shared_page):
    """The shared tab. Fails the test if a script throws, or if the page shows an exception at the end."""
    page = _shared_page
    with _collecting(page, "pageerror", str) as thrown:
        yield page
    try:
        assert not thrown
        assert not page.get_by_test_id("stException").all_inner_texts()
    finally:
        page.unroute_all()
        page.goto("about:blank")
        page.context.clear_cookies()
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(VIEWPORT)


@pytest.fixture
def requested(page):
    """The URL of each request that the page makes, in a list that grows during the test."""
    with _collecting(page, "request", lambda request: request.url) as urls:
        yield urls


@contextmanager
def _collecting(page, event, describe):
    seen = []

    def listener(value):
        seen.append(describe(value))

    page.on(event, listener)
    yield seen
    page.remove_listener(event, listener)


@pytest.fixture(scope="package")
def demo(demo_store, tmp_path_factory):
    """The URL of a server on a copy of `demo_store`. Tests must not send it traces."""
    with serve("--store", shutil.copytree(demo_store, tmp_path_factory.mktemp("served-demo") / "store")) as url:
        yield url


@dataclass(frozen=True)
class Served:
    url: str
    traces: Path  # The server watches this folder.
    store: Path


@pytest.fixture(scope="module")
def serve_folder(tmp_path_factory):
    """`serve_folder(traces, *options)` ingests a folder, and serves it until the module's tests end."""
    with ExitStack() as servers:

        def start(traces, *options):
            store = tmp_path_factory.mktemp("store")
            ingest(traces, store)
            return Served(servers.enter_context(serve(traces, "--store", store, *options)), traces, store)

        yield start


@pytest.fixture(scope="module")
def serve_runs(serve_folder, tmp_path_factory):
    """`serve_runs(runs, *options)` is `serve_folder` for runs that `tests/support/records.py` builds."""

    def start(runs, *options):
        traces = tmp_path_factory.mktemp("traces")
        write(traces / "runs.jsonl", *runs)
        return serve_folder(traces, *options)

    return start
