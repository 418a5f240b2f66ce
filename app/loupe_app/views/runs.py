"""The runs that pass the filter: open one, or tick two and diff them."""

from functools import partial

import streamlit as st

from loupe_app import address, controls, tables, widgets
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_app.listing import search_box, sort_header
from loupe_app.paging import page_of, search_limit
from loupe_app.views.empty import nothing_matches, nothing_passes
from loupe_core.analysis.listing import SORTS, list_runs, run_rows, sort_named
from loupe_core.analysis.scores.figures import PREFIX, means_of_runs, measured_names
from loupe_core.analysis.selection import Selection
from loupe_core.reports.formatting import plural, short_id
from loupe_core.reports.links import link
from loupe_core.reports.parts import Cell
from loupe_core.reports.runs import SORT_OF_COLUMN, listed_scores, runs_table

_ROWS = 50


def page() -> None:
    selection = filter_bar()
    sort, reverse = address.param("sort", "started"), bool(address.param("reverse"))
    with st.container(horizontal=True, vertical_alignment="center", key="runs-bar"):
        search = search_box("Search names, errors, content and attributes")
        score = _score_box(selection)
        if called := address.param("called"):
            controls.chip(f"Called {called}", "called")
        if failed_tool := address.param("failed_tool"):
            controls.chip(f"{failed_tool} failed", "failed_tool")
        status = st.container()
    with st.spinner("Searching…"):
        listing = cached(
            list_runs,
            selection,
            sort=sort,
            reverse=reverse,
            search=search,
            called=called,
            failed_tool=failed_tool,
            score=score,
            limit=search_limit(rows=_ROWS) if search else None,
        )
    if listing.run_ids.is_empty():
        if search or called or failed_tool or score:
            nothing_matches(selection)
        else:
            nothing_passes(selection, "runs")
        return

    body = st.container()
    shown = page_of("runs", len(listing.run_ids), rows=_ROWS, has_more=not listing.is_complete)
    rows = cached(run_rows, selection, tuple(listing.run_ids[shown.start : shown.stop]))
    score_names = cached(listed_scores, selection, sort=sort, score=score)
    table = runs_table(rows, selection.tz, score_names, means_of_runs(selection, rows["id"].to_list()))
    score_sorts = {PREFIX + name: sort_named(selection, PREFIX + name) for name in score_names}
    sort_of_column = SORT_OF_COLUMN | {key: key for key in score_sorts}
    with body:
        ticked = tables.show(
            table.with_column("id", format=short_id),
            key="runs",
            header=partial(sort_header, "runs", sort_of_column, SORTS | score_sorts, sort=sort, reverse=reverse),
            ticked=st.session_state.setdefault("ticked", []),
        )
    if ticked is not None:
        st.session_state["ticked"] = ticked[-2:]
        st.rerun()
    count = plural(len(listing.run_ids), "run")
    with status:
        widgets.notes([[f"{count}. " if listing.is_complete else f"More than {count}. ", _diff_offer()]], key="count")


def _score_box(selection: Selection) -> str:
    if not (selection.snapshot.score_files or address.param("score")):
        return ""
    example = next(iter(cached(measured_names, selection)), "NAME")
    look = {"label_visibility": "collapsed", "icon": ":material/grade:", "width": 290}
    return controls.text("Score", "score", placeholder=f"Score, such as {example}<0.5", **look)


def _diff_offer() -> Cell:
    match st.session_state["ticked"]:
        case [a, b]:
            return Cell("Diff the two ticked runs →", link("diff", a=a, b=b), "strong")
        case [_]:
            return Cell("Tick one more to diff them.", tone="muted")
        case _:
            return Cell("Tick two to diff them.", tone="muted")
