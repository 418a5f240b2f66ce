"""The list of sessions, and one session as a conversation."""

from functools import partial

import polars as pl
import streamlit as st

from loupe_app import address, tables, widgets
from loupe_app.context import cached, everything
from loupe_app.filter_bar import filter_bar
from loupe_app.listing import search_box, sort_header
from loupe_app.paging import page_of, search_limit
from loupe_app.period_controls import recent_days
from loupe_app.views.empty import nothing_passes
from loupe_app.widgets import Text
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sessions import SORTS, SessionList, find_session, list_sessions, turns, with_costs
from loupe_core.reports import sessions
from loupe_core.reports.formatting import plural, timestamp
from loupe_core.reports.links import Link, here, link, user_link
from loupe_core.reports.parts import Cell

_ROWS = 50
_TURNS = 25
_MAX_USERS = 5


def list_page() -> None:
    # A user who searches for one person does not know the month.
    seeks_one = address.param("search") or {"user", "session"} & address.current_filter().params().keys()
    selection = filter_bar(recent=not seeks_one)
    sort, reverse = address.param("sort", "started"), bool(address.param("reverse"))
    with st.container(horizontal=True, vertical_alignment="center", key="sessions-bar"):
        search = search_box("Search for an e-mail address, an id or a message")
        status = st.container()
    if not cached(extent, selection):
        nothing_passes(selection, "sessions")
        return
    limit = search_limit(rows=_ROWS) if search else None
    with st.spinner("Searching…"):
        listing = cached(list_sessions, selection, sort=sort, reverse=reverse, search=search, limit=limit)
    with status:
        widgets.notes([_count(listing, selection, is_search=bool(search))], key="session-count")
    if listing.rows.is_empty():
        return

    body = st.container()
    shown = page_of("sessions", listing.rows.height, rows=_ROWS, has_more=not listing.is_complete)
    rows = cached(_rows, selection, listing, shown)
    header = partial(sort_header, "sessions", sessions.SORT_OF_COLUMN, SORTS, sort=sort, reverse=reverse)
    with body:
        tables.show(sessions.sessions_table(rows, selection.tz), key="sessions", header=header)
    widgets.notes([" ".join(sessions.list_notes(listing))], key="session-notes", style="small")


def prepare(all_runs: Selection) -> None:
    """Work out the slow answer of the default view."""
    if data := cached(extent, all_runs):
        cached(list_sessions, recent_days(all_runs, data), sort="started", reverse=False, search="", limit=None)


def _rows(selection: Selection, listing: SessionList, shown: range) -> pl.DataFrame:
    return with_costs(selection, listing.rows[shown.start : shown.stop])


def _count(listing: SessionList, selection: Selection, *, is_search: bool) -> list[Text]:
    if listing.rows.is_empty() and not is_search:
        how = "Set session.id or gen_ai.conversation.id on a span, or sessionId in Langfuse. "
        return ["None of these runs has a session id. ", how, Cell("Show the runs", link("runs")), "."]
    count = ("" if listing.is_complete else "More than ") + plural(listing.rows.height, "session")
    line: list[Text] = [f"{count}. " if listing.rows.height else "No session matches. "]
    days = cached(extent, selection.all_time())
    if is_search and days and days != cached(extent, selection):
        line.append(Cell("Search all dates", here("sessions", since=None, until=None, page=None)))
    return line


def page() -> None:
    if not (session_id := address.param("id")):
        widgets.notes([["No session is chosen. ", Cell("Pick one from the list.", link("sessions"))]], key="no-session")
        return
    session, tz = cached(find_session, everything(), session_id), everything().tz
    about: list[Text] = [Cell(f"Started {timestamp(session.totals['started_at'], tz)} {tz}", tone="muted")]
    for user in session.users[:_MAX_USERS]:
        about += [Cell(" · user ", tone="muted"), Cell(user, user_link(user))]
    all_runs = Link("runs", {"session": session.id, "since": session.first_day.isoformat(), "reverse": 1})
    about += [Cell(" · ", tone="muted"), Cell("Its runs as a table", all_runs)]
    with st.container(gap="xsmall"):
        widgets.notes([f"Session {session.id}"], key="session-title", style="lead")
        widgets.notes([about], key="session-about")
    tables.cards(sessions.session_cards(session))
    with st.container():
        if caveats := sessions.session_caveats(session):
            widgets.notes([Cell(" ".join(caveats), tone="warn")], key="session-caveats", style="small")

    body = st.container()
    shown = cached(turns, everything(), session.run_ids, page_of("session", len(session.run_ids), rows=_TURNS))
    with body:
        widgets.conversation(
            [(sessions.turn_facts(one, tz), sessions.turn_messages(one)) for one in shown], key="turns"
        )
