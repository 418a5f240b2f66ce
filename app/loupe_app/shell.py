"""What surrounds every page: navigation, the watcher's status, and errors in plain words."""

from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

import streamlit as st

from loupe_app import charts, live, notices, widgets
from loupe_app.address import current_filter
from loupe_app.context import everything, keep_snapshot, redraw_with_newest, site, take_snapshot
from loupe_app.views import compare, costs, diff, empty, failures, overview, run, runs, sessions, sources
from loupe_core.errors import LoupeError
from loupe_core.reports.links import Link
from loupe_core.reports.parts import Cell
from loupe_core.schema.filter import without
from loupe_core.store.reader import READ_ERRORS


class View(NamedTuple):
    title: str
    draw: Callable[[], None]
    params: tuple[str, ...] = ()  # What it reads from the URL, besides the filter. Any other key gets a warning.
    under: str | None = None  # For a page that is not in the navigation bar, the one that it is reached from.
    needs_runs: bool = True
    needs_prices: bool = False  # Its conclusion would be wrong without the user's price file and settings.
    shows_missing_input: bool = False  # The page itself says so, and needs no warning above it.
    drops: tuple[str, ...] = ()  # Filter keys that its tab removes.


_LIST = ("search", "sort", "reverse", "page")
VIEWS = {
    "": View("Overview", overview.page, ("by", "latency", "spend", "score"), shows_missing_input=True),
    "costs": View("Costs", costs.page, ("by", "month", "what_if", "breakdown"), needs_prices=True),
    "compare": View("Compare", compare.page, compare.PARAMS, needs_prices=True, drops=compare.SIDE_KEYS),
    "runs": View("Runs", runs.page, (*_LIST, "called", "failed_tool", "score")),
    "run": View("Run", run.page, ("id", "step"), under="runs"),
    "diff": View("Diff", diff.page, ("a", "b", "row"), under="runs"),
    "sessions": View("Sessions", sessions.list_page, _LIST),
    "session": View("Session", sessions.page, ("id", "page"), under="sessions"),
    "failures": View("Failures", failures.page, ("cause",)),
    "sources": View("Sources", sources.page, ("page",), needs_runs=False, shows_missing_input=True),
}


def draw() -> None:
    pages = [
        st.Page(view.draw, title=view.title, url_path=path or None, default=not path) for path, view in VIEWS.items()
    ]
    page = st.navigation(pages, position="hidden")
    view = VIEWS[page.url_path]
    st.set_page_config(page_title=f"{view.title} · Agent Loupe", page_icon="🔎", layout="wide")
    st.html(f"<style>{files('loupe_app').joinpath('shell.css').read_text(encoding='utf-8')}</style>")
    _navigation(view.under or page.url_path)
    live.begin_drawing()
    charts.begin_drawing()
    with st.container(key="status"):
        live.status()
    try:
        _draw_page(page.url_path, page.run)
    except LoupeError as error:
        widgets.notes([Cell(str(error), tone="bad"), Cell("Back to the overview", Link(""))], key="error")
    finally:
        live.end_drawing()


def _navigation(active: str) -> None:
    def to(path: str) -> Link:
        try:
            return Link(path, without(current_filter(), *VIEWS[path].drops).params())
        except LoupeError:  # The page says what is wrong with the filter.
            return Link(path)

    tabs = [
        Cell(view.title, to(path), "strong" if path == active else None)
        for path, view in VIEWS.items()
        if not view.under
    ]
    widgets.navigation(tabs, badge="Synthetic demo data" if site().is_demo else None)


def _draw_page(path: str, page: Callable[[], None]) -> None:
    view = VIEWS[path]
    settings_error = take_snapshot(path)
    if settings_error and view.needs_prices:
        raise settings_error
    has_runs = bool(everything().snapshot.parts)
    try:
        lines = [notices.defaults_are_used(settings_error)] if settings_error else []
        lines += notices.params_are_unknown(path, view.params)
        if has_runs and not view.shows_missing_input:
            lines += notices.input_is_missing()
        with st.container(key="notices"):
            if lines:
                widgets.notes(lines, key="notice-lines")
        (page if has_runs or not view.needs_runs else empty.page)()
        charts.draw_waiting()
        keep_snapshot(path)
    except READ_ERRORS as error:
        if everything().snapshot.is_outdated(error):
            redraw_with_newest()
        everything().snapshot.check()
        raise
