"""Tables, sentences and links as real HTML. Whatever they are given is shown as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

import polars as pl
import streamlit as st

from loupe_app.links import Link
from loupe_core.reports.columns import Columns

Tone = Literal["good", "bad", "warn", "muted", "strong", "code"]


@dataclass(frozen=True)
class Cell:
    """A piece of text in a table or a sentence."""

    text: str
    link: Link | None = None
    tone: Tone | None = None
    bar: float | None = None  # A share from 0 to 1, drawn under a table's cell.
    swatch: str | None = None  # The colour that stands for it in charts.
    hint: str | None = None


Text = str | Cell


def table(
    headers: Sequence[Text],
    rows: Iterable[Sequence[Text]],
    *,
    key: str,
    max_height: int | None = None,
    ids: Sequence[str] | None = None,
    ticked: Sequence[str] = (),
) -> list[str] | None:
    """A header that starts with `>` aligns its column to the right. A click on a row follows its first link.

    With `ids`, each row has a tick box, and a change returns the ids that are now ticked, on any page of the table.
    """
    data = {
        "headers": [_cell(header) for header in headers],
        "rows": [[_cell(cell) for cell in row] for row in rows],
        "maxHeight": max_height,
        "ids": ids,
        "ticked": ticked,
    }
    return _mount("table", data, key=key).get("ticked")


def cells(frame: pl.DataFrame, columns: Columns) -> Iterable[tuple[Mapping[str, Any], dict[str, Cell]]]:
    """Each row of `frame` with its cells by heading, for a page to add links and bars to."""
    for row in frame.iter_rows(named=True):
        yield row, {heading: Cell(text(row)) for heading, text in columns.items()}


def notes(
    lines: Iterable[Text | Sequence[Text]], *, key: str, style: Literal["text", "list", "small", "lead"] = "text"
) -> None:
    """Sentences, one a line, each made of pieces that may be links."""
    pieces = [[line] if isinstance(line, str | Cell) else line for line in lines]
    _mount("notes", {"lines": [[_cell(piece) for piece in line] for line in pieces], "style": style}, key=key)


def navigation(pages: Sequence[Cell], *, badge: str | None) -> None:
    _mount("navigation", {"pages": [_cell(page) for page in pages], "badge": badge}, key="navigation")


def go(link: Link) -> None:
    """Leave for another view, as a click on a link would."""
    _mount("go", {"href": link.href}, key=f"go-{link.href}")


def script(name: str) -> str:
    """A JavaScript file of this package. `links.js` gives a component `follow(href)` and `anchor(text, href)`."""
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _cell(cell: Text) -> dict[str, Any]:
    if isinstance(cell, str):
        return {"text": cell}
    fields = vars(cell) | {"link": cell.link and cell.link.href}
    return {name: value for name, value in fields.items() if value is not None}


def _mount(widget: str, data: Mapping[str, Any], *, key: str) -> Mapping[str, Any]:
    component = st.components.v2.component(
        "loupe_widgets", js=script("links.js") + script("widgets.js"), css=script("widgets.css")
    )
    # Streamlit reserves double underscores in a component's key.
    return component(data={"widget": widget, **data}, key=key.replace("__", "_-_"), on_ticked_change=lambda: None)
