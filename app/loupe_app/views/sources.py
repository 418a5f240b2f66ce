"""What was read, and what was refused and why."""

from pathlib import Path

import streamlit as st

from loupe_app import widgets
from loupe_app.context import site
from loupe_app.paging import page_of
from loupe_app.widgets import Cell, Text
from loupe_core.reports.formatting import number, plural
from loupe_core.reports.sources import format_of
from loupe_core.store import Source

_ROWS = 100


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
        if shown:
            widgets.table(["File", "Format", ">Spans", "State"], map(_row, shown), key="sources")


def _name(source: Source) -> str:
    path = Path(source.path)
    folders = site().folders
    return str(path.relative_to(folders[0].parent)) if folders and path.is_relative_to(folders[0]) else source.path


def _row(source: Source) -> list[Text]:
    if source.problems:
        state = Cell("Partly refused" if source.spans else "Refused", tone="bad")
    elif source.waiting_bytes:
        state = Cell("Read; its last record is half written", tone="warn")
    else:
        state = Cell("Read", tone="muted")
    return [_name(source), format_of(source), number(source.spans), state]
