"""What surrounds every page: navigation, the watcher's status, and errors in plain words."""

from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

import streamlit as st

from loupe_app import live, widgets
from loupe_app.address import current_filter
from loupe_app.context import everything, site, take_snapshot
from loupe_app.views import compare, costs, diff, empty, failures, overview, run, runs, sessions, sources
from loupe_core.analysis.missing_input import missing_input
from loupe_core.errors import LoupeError
from loupe_core.reports.links import Link, link
from loupe_core.reports.missing_input import SOURCES_PAGE, describe_missing_input
from loupe_core.reports.parts import Cell
from loupe_core.store.reader import READ_ERRORS


class View(NamedTuple):
    title: str
    draw: Callable[[], None]
    under: str | None = None  # For a page that is not in the navigation bar, the one that it is reached from.
    needs_runs: bool = True
    shows_missing_input: bool = False  # The page itself says so, and needs no warning above it.


VIEWS = {
    "": View("Overview", overview.page, shows_missing_input=True),
    "costs": View("Costs", costs.page),
    "compare": View("Compare", compare.page),
    "runs": View("Runs", runs.page),
    "run": View("Run", run.page, under="runs"),
    "diff": View("Diff", diff.page, under="runs"),
    "sessions": View("Sessions", sessions.list_page),
    "session": View("Session", sessions.page, under="sessions"),
    "failures": View("Failures", failures.page),
    "sources": View("Sources", sources.page, needs_runs=False, shows_missing_input=True),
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
    with st.container(key="status"):
        live.status()
    try:
        take_snapshot()
        has_runs = bool(everything().snapshot.parts)
        with st.container(key="missing-input"):
            if has_runs and not view.shows_missing_input:
                _warn_of_missing_input()
        _draw_page(page.run if has_runs or not view.needs_runs else empty.page)
    except LoupeError as error:
        widgets.notes([Cell(str(error), tone="bad"), Cell("Back to the overview", Link(""))], key="error")
    finally:
        live.end_drawing()


def _navigation(active: str) -> None:
    try:
        current_filter()
        to: Callable[[str], Link] = link
    except LoupeError:  # The page says what is wrong with it.
        to = Link
    tabs = [
        Cell(view.title, to(path), "strong" if path == active else None)
        for path, view in VIEWS.items()
        if not view.under
    ]
    widgets.navigation(tabs, badge="Synthetic demo data" if site().is_demo else None)


def _warn_of_missing_input() -> None:
    if note := describe_missing_input(missing_input(site().store)).note:
        warning = [Cell(f"{note} ", tone="warn"), Cell("Sources has the details.", SOURCES_PAGE)]
        widgets.notes([warning], key="missing-input-note", style="small")


def _draw_page(page: Callable[[], None]) -> None:
    try:
        page()
    except READ_ERRORS as error:
        if everything().snapshot.is_outdated(error):
            st.rerun()
        everything().snapshot.check()
        raise
