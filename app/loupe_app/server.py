"""One process and one port for the dashboard and the OTLP receiver."""

import asyncio
import tomllib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from loupe_app.context import serve_site
from loupe_app.guard import Access, Guard
from loupe_app.settings import Site
from loupe_app.warming import warm_up
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.ingestion.receiver.route import otlp_routes

_PACKAGE = Path(__file__).parent
_LISTENING_SECONDS = 0.3  # The port opens just after the lifespan has started.


def run_server(site: Site, access: Access, inbox: Inbox, *, on_ready: Callable[[], None]) -> None:
    """Serve until the process is told to stop."""

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        loop.call_later(_LISTENING_SECONDS, loop.run_in_executor, None, on_ready)
        yield

    serve_site(site)
    warm_up(site)
    guard = Middleware(Guard, access=access)
    app = st.App(_PACKAGE / "main.py", lifespan=lifespan, routes=otlp_routes(inbox), middleware=[guard])
    app.run(config={**dict(_flattened(_config())), "server.address": access.host, "server.port": access.port})


def _config() -> dict[str, Any]:
    """The theme and the settings that keep Streamlit off the network. A wheel has them beside this module."""
    packaged = _PACKAGE / "config.toml"
    path = packaged if packaged.exists() else _PACKAGE.parents[1] / ".streamlit" / "config.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
