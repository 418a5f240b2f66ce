"""Tables, sentences and links as real HTML. Whatever they are given is shown as text."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any, Literal

import streamlit as st

from loupe_app.address import href
from loupe_app.scripts import loader
from loupe_core.reports.links import Link
from loupe_core.reports.parts import Cell

Text = str | Cell

_STYLES = files(__name__).joinpath("widgets.css").read_text(encoding="utf-8")


def grid(
    headers: Sequence[Mapping[str, Any]],
    rows: Sequence[Sequence[Mapping[str, Any]]],
    *,
    key: str,
    max_height: int | None,
    ids: Sequence[str] | None,
    ticked: Sequence[str],
) -> list[str] | None:
    """The browser's part of `tables.show`. Headers and cells come from `cell_data`."""
    data = {"headers": headers, "rows": rows, "maxHeight": max_height, "ids": ids, "ticked": ticked}
    return _mount("table", data, key=key).get("ticked")


def notes(
    lines: Iterable[Text | Sequence[Text]], *, key: str, style: Literal["text", "list", "small", "lead"] = "text"
) -> None:
    """Sentences, one a line, each made of pieces that may be links."""
    pieces = [[line] if isinstance(line, str | Cell) else line for line in lines]
    _mount("notes", {"lines": [[cell_data(piece) for piece in line] for line in pieces], "style": style}, key=key)


def conversation(turns: Iterable[tuple[Sequence[Cell], Sequence[tuple[str, Cell]]]], *, key: str) -> None:
    """Each turn is a line of facts, and its messages with who spoke. Line breaks in a message are kept."""
    data = [
        {"facts": list(map(cell_data, facts)), "messages": [(speaker, cell_data(text)) for speaker, text in messages]}
        for facts, messages in turns
    ]
    _mount("conversation", {"turns": data}, key=key)


def navigation(pages: Sequence[Cell], *, badge: str | None) -> None:
    _mount("navigation", {"pages": [cell_data(page) for page in pages], "badge": badge}, key="navigation")


def go(link: Link) -> None:
    """Go to another view, as a click on a link would."""
    _mount("go", {"href": href(link)}, key=f"go-{href(link)}")


def cell_data(cell: Text, **extras: Any) -> dict[str, Any]:
    """A cell as the browser takes it. `extras` are `align` for a header, and `bar` and `swatch` for a table's cell."""
    if isinstance(cell, str):
        cell = Cell(cell)
    fields = vars(cell) | {"link": cell.link and href(cell.link)} | extras
    return {name: value for name, value in fields.items() if value is not None}


def _mount(widget: str, data: Mapping[str, Any], *, key: str) -> Mapping[str, Any]:
    component = st.components.v2.component("loupe_widgets", js=loader("widgets.js"), css=_STYLES)
    # Streamlit reserves double underscores in a component's key.
    return component(data={"widget": widget, **data}, key=key.replace("__", "_-_"), on_ticked_change=lambda: None)
