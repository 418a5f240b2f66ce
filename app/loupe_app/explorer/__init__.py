"""The parts of the run and diff pages: `js/explorer/` draws them, from data that the modules here prepare."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
import streamlit as st

from loupe_app.address import set_params
from loupe_app.scripts import loader


def encoded(data: Mapping[str, Any]) -> bytes:
    """Encode once. Streamlit would encode a mapping twice on every run of the page, but passes bytes unchanged."""
    return msgspec.json.encode(data)


def mount(part: str, data: Mapping[str, Any] | bytes, **callbacks: Any) -> None:
    """Draw one of the parts that `js/explorer/main.js` names."""
    component = st.components.v2.component(part, js=loader("explorer/main.js"), css=_styles())
    component(data=data if isinstance(data, bytes) else encoded(data), key=part, **callbacks)


def mount_panel(part: str, data: Mapping[str, Any], *, param: str, name_of: Callable[[int], str | None]) -> None:
    """A panel, which also reports the row chosen in its list. The choice goes into the URL, which owns it."""

    def choose() -> None:
        if isinstance(chosen := st.session_state[part].get("choose"), int):
            set_params({param: name_of(chosen)}, redraw=False)

    mount(part, data, on_choose_change=choose)


@cache
def _styles() -> str:
    paths = sorted(files(__name__).joinpath("css").iterdir(), key=lambda path: path.name)
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.name.endswith(".css"))
