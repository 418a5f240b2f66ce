"""What every page draws on: the site, one snapshot for the whole visit, and a cache of answers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar, cast

import streamlit as st

from loupe_app.settings import Site
from loupe_core.analysis.selection import Selection
from loupe_core.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_served: Site | None = None  # Streamlit runs its script with no arguments, so the server leaves them here.


def serve_site(served: Site) -> None:
    global _served
    _served = served


def site() -> Site:
    """What `loupe serve` set up or, under a plain `streamlit run`, the default store."""
    return _served or Site(Store.at(None))


def take_snapshot() -> None:
    st.session_state["revision"] = site().store.revision()
    st.session_state["everything"] = site().selection()


def everything() -> Selection:
    """Every run, unfiltered, in the snapshot that the page is drawn from."""
    return cast(Selection, st.session_state["everything"])


def cached(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a pure function, or reuse its answer for equal arguments. Answers are shared: do not change them."""
    return cast(T, _call(function, *args, **cast(dict[str, Any], kwargs)))


@lru_cache(maxsize=160)
def _call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)
