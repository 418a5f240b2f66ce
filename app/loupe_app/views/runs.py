"""The runs that pass the filter: open one, or tick two and diff them."""

from functools import partial

import streamlit as st

from loupe_app import tables, widgets
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_app.links import set_params
from loupe_app.paging import page_of
from loupe_app.text import literal
from loupe_app.views.empty import nothing_matches, nothing_passes
from loupe_core.analysis.listing import SORTS, list_runs, run_rows
from loupe_core.reports.formatting import plural, short_id
from loupe_core.reports.links import here, link
from loupe_core.reports.parts import Cell
from loupe_core.reports.runs import SORT_OF_COLUMN, runs_table
from loupe_core.reports.table import Column

_ROWS = 50
_MOST_MATCHES = 1000


def page() -> None:
    selection = filter_bar()
    sort, reverse = st.query_params.get("sort", "started"), "reverse" in st.query_params
    with st.container(horizontal=True, vertical_alignment="center", key="runs-bar"):
        search = _search_box()
        if called := st.query_params.get("called", ""):
            drop = {"called": None, "page": None}
            st.button(f"Called {literal(called)}", icon=":material/close:", on_click=set_params, kwargs=drop)
        status = st.container()
    with st.spinner("Searching…"):
        limit = _MOST_MATCHES if search else None
        listing = cached(list_runs, selection, sort=sort, reverse=reverse, search=search, called=called, limit=limit)
    if listing.run_ids.is_empty():
        if search or called:
            nothing_matches(selection)
        else:
            nothing_passes(selection, "runs")
        return

    body = st.container()
    shown = page_of("runs", len(listing.run_ids), rows=_ROWS)
    rows = cached(run_rows, selection, tuple(listing.run_ids[shown.start : shown.stop]))
    with body:
        ticked = tables.show(
            runs_table(rows, selection.tz).with_column("id", format=short_id),
            key="runs",
            header=partial(_header, sort=sort, reverse=reverse),
            ticked=st.session_state.setdefault("ticked", []),
        )
    if ticked is not None:
        st.session_state["ticked"] = ticked[-2:]
        st.rerun()
    count = plural(len(listing.run_ids), "run")
    with status:
        widgets.notes([[f"{count}. " if listing.is_complete else f"The first {count}. ", _diff_offer()]], key="count")


def _search_box() -> str:
    st.session_state["search"] = st.query_params.get("search", "")
    return st.text_input(
        "Search",
        key="search",
        label_visibility="collapsed",
        placeholder="Search names, errors, inputs and outputs",
        icon=":material/search:",
        width=430,
        on_change=lambda: set_params(search=st.session_state["search"], page=None),
    )


def _diff_offer() -> Cell:
    match st.session_state["ticked"]:
        case [a, b]:
            return Cell("Diff the two ticked runs →", link("diff", a=a, b=b), "strong")
        case [_]:
            return Cell("Tick one more to diff them.", tone="muted")
        case _:
            return Cell("Tick two to diff them.", tone="muted")


def _header(column: Column, *, sort: str, reverse: bool) -> Cell:
    title, key = column.title, SORT_OF_COLUMN.get(column.key)
    if key is None:
        return Cell(title)
    if key != sort:
        return Cell(title, here("runs", sort=key, reverse=None, page=None))
    arrow = "↓" if SORTS[key].descending != reverse else "↑"
    return Cell(f"{title} {arrow}", here("runs", reverse=None if reverse else 1, page=None), "strong")
