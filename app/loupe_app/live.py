"""Redraw the page when it is outdated, and say what the watcher is doing."""

import time

import streamlit as st

from loupe_app import address, widgets
from loupe_app.context import is_outdated, redraw_with_newest, site
from loupe_core.errors import LoupeError
from loupe_core.reports.parts import Cell

_CHECK_SECONDS = 1
_REST_FACTOR = 5  # While data arrives, a page waits this many times its drawing time before it is drawn again.
_LONGEST_REST_SECONDS = 30
_PROGRESS_BAR_BYTES = 4 << 20


def begin_drawing() -> None:
    address.begin_drawing()
    st.session_state["redraw_after"] = float("inf")
    st.session_state["drawing_began"] = time.monotonic()


def end_drawing() -> None:
    now = time.monotonic()
    rest = _REST_FACTOR * (now - st.session_state["drawing_began"])
    st.session_state["redraw_after"] = now + min(rest, _LONGEST_REST_SECONDS)


@st.fragment(run_every=_CHECK_SECONDS)
def status() -> None:
    if address.needs_redraw():
        st.rerun()
    if time.monotonic() >= st.session_state["redraw_after"] and _has_changed():
        redraw_with_newest()
    if watcher := site().watcher:
        if (progress := watcher.progress) and progress.total_bytes > _PROGRESS_BAR_BYTES:
            st.progress(
                progress.share,
                f"Reading {progress.total_bytes >> 20:,} MB of traces. The figures update as they are read.",
            )
        if watcher.error:
            widgets.notes([Cell(f"New traces are not coming in. {watcher.error}", tone="bad")], key="watcher")


def _has_changed() -> bool:
    try:
        return is_outdated()
    except LoupeError:
        return False
