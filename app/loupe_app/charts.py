"""One look for every chart, and one colour for each model wherever it appears."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from functools import partial
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from loupe_app import widgets
from loupe_app.context import cached, everything
from loupe_core.analysis.listing import choices, model_names
from loupe_core.reports.links import Link

# Readable on light and dark backgrounds. Red and green come last, because they also mean worse and better.
PALETTE = (
    *("#4c6ef5", "#f59f00", "#15aabf", "#be4bdb", "#e8590c", "#82c91e", "#f06595", "#845ef7"),
    *("#a1785c", "#74c0fc", "#fcc419", "#0b7285", "#d0bfff", "#862e9c", "#12b886", "#fa5252"),
)
NEUTRAL, GOOD, BAD = "#8a94a6", "#2f9e62", "#e5484d"
# The number of digits depends on the distance between ticks: $0.004, $1.50, $2,000.
DOLLAR_AXIS = {
    "rangemode": "tozero",
    "tickformatstops": [
        {"dtickrange": [None, 0.009], "value": "$.8~f"},
        {"dtickrange": [0.009, 0.9], "value": "$,.2f"},
        {"dtickrange": [0.9, None], "value": "$,.0f"},
    ],
}
_DAY_MS = 86_400_000
_FEW_TICKS = 7  # For a range shorter than this, Plotly would put ticks at fractions.


def day_axis(days: Collection[date]) -> dict[str, Any]:
    """Ticks on whole days, which name the year when the days are not all in one."""
    first, last = min(days), max(days)
    axis = {"type": "date", "tickformat": "%-d %b" if first.year == last.year else "%-d %b %Y"}
    return axis | ({"dtick": _DAY_MS} if (last - first).days < _FEW_TICKS else {})


def count_axis(counts: Iterable[int]) -> dict[str, Any]:
    return {"tickformat": ",d", "dtick": 1 if max(counts) < _FEW_TICKS else None}


def colours(names: Iterable[str]) -> Mapping[str, str]:
    return defaultdict(lambda: NEUTRAL, zip(names, cycle(PALETTE)))


def model_colours() -> Mapping[str, str]:
    return colours(cached(model_names, everything()))


def agent_colours() -> Mapping[str, str]:
    return colours(cached(choices, everything(), "agent"))


def show(
    figure: go.Figure,
    *,
    key: str,
    height: int = 300,
    on_click: Callable[[Mapping[str, Any]], Link] | None = None,
) -> None:
    """Keep a place for a chart. `on_click` makes a link of a clicked point, which has `x`, `y` and any `customdata`."""
    place = st.container(height=height, border=False, key=f"chart-{key}")
    st.session_state["charts"].append((place, partial(_draw, figure, key, height, on_click)))


def begin_drawing() -> None:
    st.session_state["charts"] = []


def draw_waiting() -> None:
    """Charts come after the numbers, because a browser shows nothing new while it loads Plotly."""
    while st.session_state["charts"]:
        place, draw = st.session_state["charts"].pop(0)
        with place:
            draw()


def _draw(figure: go.Figure, key: str, height: int, on_click: Callable[[Mapping[str, Any]], Link] | None) -> None:
    look = {
        "height": height,
        "margin": {"l": 0, "r": 0, "t": 8, "b": 0},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "title": None, "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
        "dragmode": False,
        "uirevision": key,  # New data keeps the series that the user has hidden.
    }
    own = {name: value for name, value in figure.layout.to_plotly_json().items() if name in look}
    figure.update_layout(look).update_layout(own)
    config = {"displayModeBar": False}
    if on_click is None:
        st.plotly_chart(figure, key=key, height=height, config=config)
        return
    event = st.plotly_chart(figure, key=key, height=height, config=config, on_select="rerun", selection_mode="points")
    if points := event.selection.points:
        widgets.go(on_click(points[0]))
