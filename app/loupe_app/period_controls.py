"""The filter's dates: a list of named periods, and a calendar."""

from datetime import date
from functools import partial
from typing import NamedTuple

import streamlit as st

from loupe_app import controls
from loupe_app.address import current_params
from loupe_app.context import cached, everything
from loupe_core.analysis.periods import DEFAULT_DAYS, Period, covered, extent, is_reversed
from loupe_core.analysis.selection import Selection
from loupe_core.reports.links import ALL_TIME, Value
from loupe_core.schema.filter import DATE_KEYS

_ALL_TIME, _CUSTOM = "All time", "Custom"
_CALENDAR_DAYS = 3650


class _Dates(NamedTuple):
    since: date
    until: date | None

    def params(self) -> dict[str, Value]:
        return {key: [day.isoformat()] if day else None for key, day in zip(DATE_KEYS, self, strict=True)}


def period_controls(selection: Selection, data: Period, *, recent: bool) -> Selection:
    """Draw the controls and return the runs of the period. With no dates in the URL, `recent` picks the default."""
    presets = _presets(everything(), data)
    asked = {key: current_params().get(key) for key in DATE_KEYS}
    # Match the URL, not the days: a month and the last 30 days can be the same days.
    name = next((name for name, dates in presets.items() if dates.params() == asked), _CUSTOM)
    if not any(asked.values()):
        name = _last(DEFAULT_DAYS) if recent else _ALL_TIME
        selection = selection.between(*presets[name])
    if name == _ALL_TIME:
        selection = selection.all_time()

    options = [*presets] if name in presets else [_CUSTOM, *presets]
    draw = partial(st.selectbox, "Period", options, options.index(name), label_visibility="collapsed", width=200)
    controls.control("period", name, draw, lambda chosen: presets[chosen].params() if chosen in presets else {})
    _calendar(None if is_reversed(selection) else covered(selection, data), data)
    return selection


def recent_days(all_runs: Selection, data: Period) -> Selection:
    """What `period_controls` returns for a URL with no filter."""
    return all_runs.between(*_presets(all_runs, data)[_last(DEFAULT_DAYS)])


def _last(days: int) -> str:
    return f"Last {days} days of data"


def _presets(all_runs: Selection, data: Period) -> dict[str, _Dates]:
    """The last days have no end, so that new traces join them, unless some runs are dated far in the future."""
    until = data.until if cached(extent, all_runs.between(data.until, None)) else None
    return (
        {_last(days): _Dates(data.latest(days).first, until) for days in (7, DEFAULT_DAYS, 90)}
        | {_ALL_TIME: _Dates(ALL_TIME, None)}
        | {f"{month.first:%B %Y}": _Dates(month.first, month.until) for month in data.months()}
    )


def _calendar(period: Period | None, data: Period) -> None:
    def to_params(picked: tuple[date, ...]) -> dict[str, Value] | None:
        if not picked:
            return dict.fromkeys(DATE_KEYS)
        return _Dates(picked[0], Period(*picked).until).params() if len(picked) == 2 else None

    days = (period.first, period.last) if period else ()
    draw = partial(
        st.date_input,
        "Days",
        days,
        min_value=min([*days, data.first, data.latest(_CALENDAR_DAYS).first]),
        max_value=max([*days, data.months()[0].last]),
        format="YYYY-MM-DD",
        label_visibility="collapsed",
        quick_select_options=False,
        width=215,
    )
    controls.control("days", days, draw, to_params)
