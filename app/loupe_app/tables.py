"""A report's tables and headline figures on a page."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from loupe_app import widgets
from loupe_app.charts import agent_colours, model_colours
from loupe_app.text import own
from loupe_core.reports.parts import Card, Cell
from loupe_core.reports.table import Column, Row, Table

_COLOURS = {"agent": agent_colours, "model": model_colours}


def section(table: Table, *, key: str, max_rows: int = 200, max_height: int | None = None) -> None:
    """The table under its title. The title is read as Markdown, so it must hold no trace text."""
    st.subheader(own(table.title))
    show(table, key=key, max_rows=max_rows, max_height=max_height)


def show(
    table: Table,
    *,
    key: str,
    max_rows: int = 200,
    max_height: int | None = None,
    header: Callable[[Column], Cell] = lambda column: Cell(column.title),
    ticked: Sequence[str] | None = None,
) -> list[str] | None:
    """Draw the rows and the footnote. A click on a row follows its first link.

    With `ticked`, each row has a tick box for its `id`. A change returns the ids that are now ticked, on any page.
    """
    rows, now_ticked = table.head(max_rows), None
    if rows:
        now_ticked = widgets.grid(
            [widgets.cell_data(header(column), align=column.align) for column in table.columns],
            list(zip(*(_cells(column, rows) for column in table.columns), strict=True)),
            key=key,
            max_height=max_height,
            ids=None if ticked is None else [row["id"] for row in rows],
            ticked=ticked or (),
        )
    if footnote := table.footnote(max_rows):
        widgets.notes([footnote], key=f"{key}-note", style="small")
    return now_ticked


def cards(figures: Sequence[Card]) -> None:
    for place, card in zip(st.columns(len(figures)), figures, strict=True):
        place.metric(
            card.label,
            own(card.value),
            card.change_text.replace("−", "-") or None,  # Streamlit takes the arrow's direction from an ASCII minus.
            delta_color="inverse" if card.has_moved and card.rise_is_bad else "off",
            delta_arrow="auto" if card.has_moved else "off",
            delta_description=own(card.remark) or None,
            help=card.help,
            border=True,
            height="stretch",
        )


def _cells(column: Column, rows: Sequence[Row]) -> list[dict[str, Any]]:
    values = [row[column.key] for row in rows]
    colour_of = _COLOURS[column.swatch]() if column.swatch else None
    largest = max(filter(None, values), default=None) if column.bar else None
    return [
        widgets.cell_data(
            column.cell(row),
            swatch=colour_of[value] if colour_of is not None and value else None,
            bar=value / largest if largest and value else None,
        )
        for row, value in zip(rows, values, strict=True)
    ]
