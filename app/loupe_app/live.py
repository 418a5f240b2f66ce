"""Redraw the page when it is outdated, and say what the watcher is doing."""

import time

import streamlit as st

from loupe_app import address, widgets
from loupe_app.context import have_rules_changed, is_outdated, redraw_with_newest, site
from loupe_core.errors import LoupeError
from loupe_core.reports.parts import Cell

_CHECK_SECONDS = 1
_REST_FACTOR = 5  # While data arrives, a page waits this many times its drawing time before it is drawn again.
_LONGEST_REST_SECONDS = 30
_PROGRESS_BAR_BYTES = 4 << 20
_DRAWING = float("inf")


def begin_drawing() -> None:
    address.begin_drawing()
    st.session_state["redraw_after"] = _DRAWING
    st.session_state["drawing_began"] = time.monotonic()


def end_drawing() -> None:
    now = time.monotonic()
    rest = _REST_FACTOR * (now - st.session_state["drawing_began"])
    st.session_state["redraw_after"] = now + min(rest, _LONGEST_REST_SECONDS)


@st.fragment(run_every=_CHECK_SECONDS)
def status() -> None:
    if address.needs_redraw():
        st.rerun()
    if _is_due():
        redraw_with_newest()
    if watcher := site().watcher:
        if (progress := watcher.progress) and progress.total_bytes > _PROGRESS_BAR_BYTES:
            st.progress(
                progress.share,
                f"Reading {progress.total_bytes >> 20:,} MB of traces. The figures update as they are read.",
            )
        if watcher.error:
            widgets.notes([Cell(f"New traces are not coming in. {watcher.error}", tone="bad")], key="watcher")


def _is_due() -> bool:
    """New traces wait for the page's rest to end. Saved prices or settings, and a prune, do not."""
    redraw_after = st.session_state["redraw_after"]
    try:
        if time.monotonic() >= redraw_after:
            return is_outdated()
        return redraw_after != _DRAWING and have_rules_changed()
    except LoupeError:
        return False
