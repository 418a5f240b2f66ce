"""The filter's controls: the period, the agent and the model, and a menu for every other dimension."""

from typing import Any

import streamlit as st

from loupe_app import controls
from loupe_app.address import current_filter
from loupe_app.context import cached, everything
from loupe_app.period_controls import period_controls
from loupe_core.analysis.listing import choices
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import DIMENSIONS
from loupe_core.schema.filter import DATE_KEYS, Filter, without

_IN_THE_BAR = ("agent", "model")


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
            _values(key, label_visibility="collapsed", placeholder=f"All {key}s", width=230)
        menu = st.popover("More filters", key="filter-more", on_change="rerun")
        if menu.open:  # Listing every user and session takes a while in a large store.
            with menu:
                for key in DIMENSIONS:
                    if key not in _IN_THE_BAR:
                        _values(key, placeholder="Any", width=320)
        for key, values in without(where, *_IN_THE_BAR, *DATE_KEYS).params().items():
            controls.chip(str(Filter(**{key: values})), key)
    return selection


def _values(key: str, **look: Any) -> None:
    options = cached(choices, everything(), key)
    controls.choices(key.capitalize(), key, options, accept_new_options=not DIMENSIONS[key].allowed, **look)
