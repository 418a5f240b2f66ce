"""What every page uses: the site, one snapshot for the whole visit, and a cache of answers."""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn, ParamSpec, TypeVar, cast

import streamlit as st

from loupe_app import recent
from loupe_app.settings import Revision, Site
from loupe_core.analysis.clock import NEVER, Clock, Expiry
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_served: Site | None = None  # Streamlit passes no arguments to its script, so the server stores them here.


def serve_site(served: Site) -> None:
    global _served
    _served = served


def site() -> Site:
    """What `loupe serve` set up or, under a plain `streamlit run`, the default store."""
    return _served or Site(Store.at(None))


def take_snapshot(page: str) -> LoupeError | None:
    """Set `everything`. If the price file or the settings have a mistake, use the defaults and return the error."""
    revision, error = site().revision(), None
    try:
        selection = site().selection()
    except LoupeError as mistake:
        selection, error = site().selection_with_defaults(), mistake
    ready = None if st.session_state.pop("needs_newest", False) else recent.last_drawn(page, revision)
    taken = st.session_state["taken"] = ready or recent.Taken(selection.snapshot, revision, time.monotonic())
    st.session_state["everything"] = replace(selection, snapshot=taken.snapshot)
    return error


def keep_snapshot(page: str) -> None:
    """Call this when the page is drawn, and so has its answers in the cache."""
    recent.remember(page, st.session_state["taken"])


def redraw_with_newest() -> NoReturn:
    st.session_state["needs_newest"] = True
    st.rerun()


def is_outdated() -> bool:
    """Whether the store or its files have changed since `take_snapshot`, or an answer on the page has expired."""
    revision = site().revision()
    if "taken" not in st.session_state:
        return True
    expiry = everything().clock.expiry
    return bool(revision != drawn_revision() or (expiry and expiry.at <= datetime.now(UTC)))


def have_rules_changed() -> bool:
    return "taken" in st.session_state and site().revision().rules != drawn_revision().rules


def drawn_revision() -> Revision:
    """The revision that the page is drawn from."""
    return cast(recent.Taken, st.session_state["taken"]).revision


def everything() -> Selection:
    """Every run, unfiltered, in the snapshot that the page is drawn from."""
    return cast(Selection, st.session_state["everything"])


def cached(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a pure function, or reuse its answer for equal arguments. Answers are shared: do not change them.

    A running clock is no part of the key. An answer that read it is reused until it expires: see `analysis/clock.py`.
    """
    clocks = [one.clock for one in (*args, *kwargs.values()) if isinstance(one, Selection) and one.clock.expiry]

    def arguments(clock: Clock) -> tuple[tuple[Any, ...], dict[str, Any]]:
        def with_clock(one: Any) -> Any:
            return replace(one, clock=clock) if isinstance(one, Selection) and one.clock.expiry else one

        return tuple(map(with_clock, args)), {name: with_clock(one) for name, one in kwargs.items()}

    positional, named = arguments(Clock(NEVER))
    slot = _slot(function, *positional, **named)
    now = clocks[0].time if clocks else datetime.now(UTC)
    if not slot or slot[0].expiry.at <= now:
        expiry = Expiry()
        positional, named = arguments(Clock(now, expiry))
        slot[:] = [_Answer(function(*positional, **named), expiry)]
    answer = slot[0]
    for clock in clocks:
        clock.read(valid_until=lambda: answer.expiry.at)
    return cast(T, answer.value)


class _Answer(NamedTuple):
    value: Any
    expiry: Expiry


@lru_cache(maxsize=160)
def _slot(*key: Hashable, **named: Hashable) -> list[_Answer]:
    """Where the answer for a key is kept. It starts empty."""
    return []
