"""What every page uses: the site, one snapshot for the whole visit, and a cache of answers."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import streamlit as st

from loupe_app.settings import Site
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


def take_snapshot() -> LoupeError | None:
    """Set `everything`. If the price file or the settings have a mistake, use the defaults and return the error."""
    st.session_state["revision"] = site().revision()
    try:
        st.session_state["everything"] = site().selection()
    except LoupeError as error:
        st.session_state["everything"] = site().selection_with_defaults()
        return error
    return None


def is_outdated() -> bool:
    """Whether the store or its files have changed since `take_snapshot`, or an answer on the page has expired."""
    expiry = everything().clock.expiry if "everything" in st.session_state else None
    return bool(site().revision() != st.session_state.get("revision") or (expiry and expiry.at <= datetime.now(UTC)))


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
    time = clocks[0].time if clocks else datetime.now(UTC)
    if not slot or slot[0].expiry.at <= time:
        expiry = Expiry()
        positional, named = arguments(Clock(time, expiry))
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
