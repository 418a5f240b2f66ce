"""The filter's controls: the period, the agent and the model, and a menu for every other dimension."""

from typing import Any

import streamlit as st

from loupe_app import controls
from loupe_app.address import current_filter
from loupe_app.context import cached, everything
from loupe_app.period_controls import period_controls
from loupe_core.analysis.coverage import dimension_names
from loupe_core.analysis.listing import MOST_CHOICES, choices
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import dimension_named
from loupe_core.schema.filter import DATE_KEYS, Filter, without

_IN_THE_BAR = ("agent", "model")
_MENU_WIDTH = 340


def filter_bar(*, dates: bool = True, recent: bool = True) -> Selection:
    """Draw the controls and return the runs that pass. With no dates in the URL, those of the data's last 30 days.

    A page that sets its own period passes `dates=False`, and gets runs of all time. With `recent=False`, so does
    a URL that has no dates.
    """
    where = current_filter() if dates else without(current_filter(), *DATE_KEYS)
    selection = everything().where(where)
    with st.container(horizontal=True, vertical_alignment="center", key="filter-bar"):
        if dates and (data := cached(extent, everything())):
            selection = period_controls(selection, data, recent=recent)
        for key in _IN_THE_BAR:
            _values(key.capitalize(), key, label_visibility="collapsed", placeholder=f"All {key}s", width=230)
        menu = st.popover("More filters", key="filter-more", on_change="rerun")
        if menu.open:  # Listing the attributes takes a while in a large store.
            with menu:
                _other_dimension()
        for key, values in without(where, *_IN_THE_BAR, *DATE_KEYS).params().items():
            controls.chip(str(Filter(**{key: values})), key)
    return selection


def _other_dimension() -> None:
    """Pick a dimension, and then its values. Only the values are part of the view, so only they are in the URL."""
    names = [name for name in cached(dimension_names, everything()) if name not in _IN_THE_BAR]
    key = st.selectbox(
        "Filter by", names, names.index("outcome"), key="filter-by", persist_state="session", width=_MENU_WIDTH
    )
    if len(_values("Values", key, placeholder="Any", width=_MENU_WIDTH)) >= MOST_CHOICES:
        st.caption(f"The list has the {MOST_CHOICES} most common. Type any other in full.", width=_MENU_WIDTH)


def _values(label: str, key: str, **look: Any) -> list[str]:
    """Draw the control for a dimension's values, and return those that it offers."""
    options = cached(choices, everything(), key)
    controls.choices(label, key, options, accept_new_options=not dimension_named(key).allowed, **look)
    return options
