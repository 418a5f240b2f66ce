"""What was read, and what was refused and why."""

from pathlib import Path

import streamlit as st

from loupe_app import tables, widgets
from loupe_app.context import site
from loupe_app.paging import page_of
from loupe_app.widgets import Text
from loupe_core.reports.formatting import plural
from loupe_core.reports.parts import Cell
from loupe_core.reports.sources import format_of
from loupe_core.reports.table import Column, Row, Table, count_column
from loupe_core.store import Source

_ROWS = 100
_COLUMNS = (
    Column("name", "File"),
    Column("format", "Format"),
    count_column("spans", "Spans"),
    Column("state", "State", format=lambda state: state.text, tone=lambda row: row["state"].tone),
)


def page() -> None:
    sources = sorted(site().store.sources(), key=lambda source: not source.problems)
    refused = [source for source in sources if source.problems]
    st.title("Sources")
    lines: list[list[Text]] = [["Watching ", Cell(str(folder), tone="code")] for folder in site().folders]
    verdict = f"Input was refused in {plural(len(refused), 'file')}" if refused else "Nothing was refused"
    lines.append([f"{plural(len(sources), 'file')} seen. {verdict}."])
    widgets.notes(lines, key="folders")

    body = st.container()
    shown = [sources[position] for position in page_of("sources", len(sources), rows=_ROWS)]
    with body:
        for source in shown:
            if source.problems:
                with st.container(border=True):
                    heading = Cell(_name(source), tone="strong")
                    widgets.notes([heading, *source.problems], key=f"problems-{source.path}")
        tables.show(Table(_COLUMNS, [_row(source) for source in shown]), key="sources")


def _name(source: Source) -> str:
    path = Path(source.path)
    folders = site().folders
    return str(path.relative_to(folders[0].parent)) if folders and path.is_relative_to(folders[0]) else source.path


def _row(source: Source) -> Row:
    if source.problems:
        state = Cell("Partly refused" if source.spans else "Refused", tone="bad")
    elif source.waiting_bytes:
        state = Cell("Read; its last record is half written", tone="warn")
    else:
        state = Cell("Read", tone="muted")
    return {"name": _name(source), "format": format_of(source), "spans": source.spans, "state": state}
