"""Work that every first visit would wait for, done while the server starts."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from loupe_app.settings import Site
from loupe_core.errors import LoupeError
from loupe_core.store.reader import READ_ERRORS

_LONGEST_READING_SECONDS = 5  # A longer first ingest is watched on the page.
_LONGEST_SECONDS = 15  # For a larger store, the work continues after the port opens.


def warm_up(site: Site) -> None:
    """Load the pages and Plotly's parts, and work out the answers of the main pages."""
    began = time.monotonic()
    with _stopping_afterwards():
        _load()
    while site.watcher and site.watcher.progress:
        if time.monotonic() > began + _LONGEST_READING_SECONDS:
            return
        time.sleep(0.02)
    thread = threading.Thread(target=_prepare, args=[site], name="loupe-warm-up")
    thread.start()
    thread.join(began + _LONGEST_SECONDS - time.monotonic())


@contextmanager
def _stopping_afterwards() -> Iterator[None]:
    """At some points of an import, Python drops a KeyboardInterrupt and keeps its import lock for ever."""
    received = []
    before = {one: signal.signal(one, lambda *_: received.append(True)) for one in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)
    if received:
        raise KeyboardInterrupt


def _load() -> None:
    import plotly.graph_objects as go

    # Streamlit imports pandas to check the type of any data.
    for module in ("loupe_app.shell", "pandas", "uvicorn", "streamlit.web.bootstrap"):
        import_module(module)
    go.Figure([go.Bar(), go.Scatter()]).to_json()


def _prepare(site: Site) -> None:
    from loupe_app.views import compare, costs, overview, sessions

    for page in (overview, costs, compare, sessions):
        with suppress(LoupeError, *READ_ERRORS):  # The page will get the same error, and report it.
            if threading.main_thread().is_alive():  # Otherwise the server has been stopped.
                page.prepare(site.selection())
