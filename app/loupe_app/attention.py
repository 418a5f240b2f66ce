"""The overview's "Needs attention" lines, and the swap markers on its charts."""

from collections.abc import Container

import plotly.graph_objects as go
import streamlit as st

from loupe_app import widgets
from loupe_app.charts import NEUTRAL
from loupe_app.context import cached
from loupe_app.text import plain
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, dated_within, find_swaps
from loupe_core.reports import attention
from loupe_core.reports.parts import Cell
from loupe_core.reports.swaps import describe_swap

_MOST_LABELS = 3


def swaps_of(selection: Selection) -> list[Swap]:
    return dated_within(cached(find_swaps, selection.all_time()), selection)


def needs_attention(selection: Selection) -> None:
    """Call it last, into a container made earlier: the rest of the page is then on screen while the checks run."""
    concerns = attention.concerns(selection, cached)
    if not concerns:
        widgets.notes([attention.NOTHING_FOUND], key="attention", style="small")
        return
    with st.container(border=True, gap="xsmall"):
        st.subheader("Needs attention")
        lines = (
            [Cell(f"{attention.TITLES[one.kind]}: ", tone="strong"), Cell(one.message, one.link)] for one in concerns
        )
        widgets.notes(lines, key="attention", style="list")


def mark_swaps(figure: go.Figure, selection: Selection, *, agents: Container[str] | None = None) -> None:
    """A dotted line on the day of each swap, in a chart by day. The latest few are named, and all are on hover."""
    swaps = [swap for swap in swaps_of(selection) if agents is None or swap.agent in agents]
    for age, swap in enumerate(reversed(swaps)):
        day = swap.date.isoformat()
        figure.add_shape(
            type="line", x0=day, x1=day, y0=0, y1=1, yref="paper", line={"color": NEUTRAL, "width": 1.5, "dash": "dot"}
        )
        figure.add_annotation(
            x=day,
            y=1,
            yref="paper",
            xanchor="left",
            yanchor="top",
            yshift=-15 * (age % _MOST_LABELS),
            text=plain(f"→ {swap.to_model}") if age < _MOST_LABELS else "→",
            hovertext=plain(describe_swap(swap)),
            showarrow=False,
            font={"size": 12},
        )
