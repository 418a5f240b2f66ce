"""What was read, and what was refused or skipped and why."""

from pathlib import Path

import streamlit as st

from loupe_app import tables, widgets
from loupe_app.context import site
from loupe_app.paging import page_of
from loupe_app.widgets import Text
from loupe_core.reports.parts import Cell
from loupe_core.reports.sources import format_of, headline, notes_on, skip_reason
from loupe_core.reports.table import Column, Row, Table, count_column
from loupe_core.store import Source

_ROWS = 100
_COLUMNS = (
    Column("name", "File"),
    Column("format", "Format"),
    count_column("spans", "Spans"),
    count_column("scores", "Scores"),
    Column("state", "State", format=lambda state: state.text, tone=lambda row: row["state"].tone),
)


def page() -> None:
    store = site().store
    sources = sorted(
        store.sources(), key=lambda one: (not one.is_refused, not (one.problems or one.unrecognised_calls))
    )
    skipped = store.skipped_sources()
    st.title("Sources")
    lines: list[list[Text]] = [["Watching ", Cell(str(folder), tone="code")] for folder in site().folders]
    lines.append([headline(store.missing_input(), files=len(sources) + len(skipped), skipped=len(skipped))])
    if any(source.problems or source.unrecognised_calls for source in sources):
        command = Cell("loupe sources --dismiss", tone="code")
        lines.append(["If you cannot correct a file, ", command, " ends its warning."])
    widgets.notes(lines, key="folders")

    body = st.container()
    positions = page_of("sources", len(sources) + len(skipped), rows=_ROWS)
    shown = sources[positions.start : positions.stop]
    shown_skipped = [skipped[position - len(sources)] for position in positions[len(shown) :]]
    with body:
        for source in shown:
            if source.problems or source.unrecognised_calls:
                with st.container(border=True):
                    heading = Cell(_name(source), tone="strong")
                    widgets.notes([heading, *source.problems, *notes_on(source)], key=f"problems-{source.path}")
        if shown:
            tables.show(Table(_COLUMNS, [_row(source) for source in shown]), key="sources")
        if shown_skipped:
            st.subheader("Skipped files")
            rows = [{"name": _name(source), "reason": skip_reason(source)} for source in shown_skipped]
            tables.show(Table((Column("name", "File"), Column("reason", "Reason")), rows), key="skipped")


def _name(source: Source) -> str:
    path = Path(source.path)
    folders = [Path(folder) for folder in site().folders]
    return str(path.relative_to(folders[0].parent)) if folders and path.is_relative_to(folders[0]) else source.path


def _row(source: Source) -> Row:
    if source.is_refused:
        state = Cell("Partly refused" if source.spans or source.scores else "Refused", tone="bad")
    elif source.bad_fields:
        state = Cell("Read; bad fields were ignored", tone="warn")
    elif source.unrecognised_calls:
        state = Cell("Read; model calls may be missing", tone="warn")
    elif source.waiting_bytes:
        state = Cell("Read; its last record is half written", tone="warn")
    else:
        state = Cell("Read", tone="muted")
    return {
        "name": _name(source),
        "format": format_of(source),
        "spans": source.spans,
        "scores": source.scores,
        "state": state,
    }
