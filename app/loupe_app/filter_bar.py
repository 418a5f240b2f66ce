"""The filter's controls. They show what the URL says, and change only the URL."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from loupe_app.context import cached, everything
from loupe_app.links import current_filter, set_params
from loupe_app.text import literal
from loupe_core.analysis.listing import choices
from loupe_core.analysis.periods import DEFAULT_DAYS, Period, covered, extent
from loupe_core.analysis.selection import Selection
from loupe_core.reports.links import Value
from loupe_core.schema.dimensions import DIMENSIONS
from loupe_core.schema.filter import DATE_KEYS, Filter, without

_IN_THE_BAR = ("agent", "model")
_CUSTOM = "Custom"


def filter_bar(*, dates: bool = True, recent: bool = True) -> Selection:
    """Draw the controls and return the runs that pass. With no dates in the URL, those of the data's last 30 days.

    A page that sets its own period passes `dates=False`, and gets runs of all time. With `recent=False`, so does
    a URL that has no dates.
    """
    where = current_filter() if dates else without(current_filter(), *DATE_KEYS)
    selection = everything().where(where)
    data = cached(extent, everything())
    with st.container(horizontal=True, vertical_alignment="center", key="filter-bar"):
        if dates and data:
            if recent and selection.bounds == (None, None):
                latest = data.latest(DEFAULT_DAYS)
                selection = selection.between(latest.first, latest.until if _has_later_runs(data) else None)
            _period_controls(covered(selection, data), data)
        for key in _IN_THE_BAR:
            _choice(key, where, label_visibility="collapsed", placeholder=f"All {key}s", width=230)
        menu = st.popover("More filters", key="filter-more", on_change="rerun")
        if menu.open:  # Listing every user and session takes a while in a large store.
            with menu:
                for key in DIMENSIONS:
                    if key not in _IN_THE_BAR:
                        _choice(key, where, placeholder="Any", width=320)
        _chips(without(where, *_IN_THE_BAR, *DATE_KEYS))
    return selection


def _has_later_runs(data: Period) -> bool:
    return cached(extent, everything().between(data.until, None)) is not None


def _bind(name: str, value: Any, to_params: Callable[[Any], dict[str, Value]]) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and write a change to the URL."""
    key = f"filter-{name}"
    st.session_state[key] = value

    def write() -> None:
        if params := to_params(st.session_state[key]):
            set_params(**params, page=None)

    return {"key": key, "on_change": write}


def _period_controls(period: Period, data: Period) -> None:
    presets = {f"Last {days} days of data": data.latest(days) for days in (7, DEFAULT_DAYS, 90)}
    presets |= {"All time": data} | {f"{month.first:%B %Y}": month for month in data.months()}
    name = next((name for name, preset in presets.items() if preset == period), _CUSTOM)

    def of_preset(chosen: str) -> dict[str, Value]:
        if chosen not in presets:
            return {}
        is_month = presets[chosen] in data.months() and chosen[-1].isdigit()
        return _params(presets[chosen]) | ({} if is_month else {"until": None})

    options = [*presets] if name in presets else [_CUSTOM, *presets]
    st.selectbox("Period", options, label_visibility="collapsed", width=200, **_bind("period", name, of_preset))
    st.date_input(
        "Days",
        label_visibility="collapsed",
        width=215,
        format="YYYY-MM-DD",
        min_value=min(period.first, period.last, data.latest(3650).first),
        max_value=max(period.first, period.last, data.months()[0].last),
        quick_select_options=False,
        **_bind(
            "days",
            tuple(sorted((period.first, period.last))),
            lambda days: _params(Period(*days)) if len(days) == 2 else {},
        ),
    )


def _params(period: Period) -> dict[str, Value]:
    return {"since": period.first.isoformat(), "until": period.until.isoformat()}


def _choice(key: str, where: Filter, **look: Any) -> None:
    chosen = where.params().get(key, [])
    options = dict.fromkeys([*cached(choices, everything(), key), *chosen])
    binding = _bind(key, chosen, lambda values: {key: values})
    st.multiselect(
        key.capitalize(), options, accept_new_options=not DIMENSIONS[key].allowed, select_all=False, **look, **binding
    )


def _chips(hidden: Filter) -> None:
    """The terms that no control in the bar shows. A click takes one away."""
    for key, values in hidden.params().items():
        label = literal(str(Filter(**{key: values})))
        st.button(label, key=f"filter-chip-{key}", icon=":material/close:", on_click=set_params, kwargs={key: None})
