"""The overview's "Needs attention" lines, and the swap markers on its charts."""

from collections.abc import Container
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import plotly.graph_objects as go
import streamlit as st

from loupe_app import widgets
from loupe_app.charts import NEUTRAL
from loupe_app.context import cached, everything, site
from loupe_app.text import plain
from loupe_core.analysis.periods import DEFAULT_DAYS, extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, dated_within, find_swaps
from loupe_core.outbound.notify import failed_deliveries
from loupe_core.reports.alerts import Alerts
from loupe_core.reports.links import link
from loupe_core.reports.parts import Cell
from loupe_core.reports.swaps import describe_swap

_MOST_LABELS = 3
_MOST_LINES = 3


def swaps_of(selection: Selection) -> list[Swap]:
    return dated_within(cached(find_swaps, selection.all_time()), selection)


def checked_at(selection: Selection, all_runs: Selection) -> Selection:
    """The selection with the time for which its alerts are shown."""
    if (until := selection.bounds[1]) and selection.has_passed(until):
        return selection.at(until)
    if site().is_demo and (data := cached(extent, all_runs)):  # Its traces end with the last month.
        return selection.at(datetime.combine(data.until, time(), UTC))
    return selection


def needs_attention(selection: Selection) -> None:
    """Call it last, into a container made earlier: the rest of the page is then on screen while the checks run.

    For a period that is over, it shows what was open at its end.
    """
    until, data = selection.bounds[1], cached(extent, everything())
    when = " at the end of this period" if until and selection.has_passed(until) else ""
    alerts = Alerts(checked_at(selection, everything()), cached).open
    monitor = site().monitor
    if problems := [monitor.error] if monitor and monitor.error else failed_deliveries(site().store):
        widgets.notes([Cell(problem, tone="bad") for problem in problems], key="undelivered")
    if not alerts:
        widgets.notes([f"Nothing {'needed' if when else 'needs'} attention{when}."], key="attention", style="small")
        return
    with st.container(border=True, gap="xsmall"):
        st.subheader(f"Needed attention{when}" if when else "Needs attention")
        lines: list[list[widgets.Text]] = [
            [Cell(one.title, one.link, tone="strong"), f": {one.message}"] for one in alerts
        ]
        widgets.notes(lines[:_MOST_LINES], key="attention", style="list")
        if rest := lines[_MOST_LINES:]:
            with st.expander(f"{len(rest):,} more"):
                widgets.notes(rest, key="attention-more", style="list")
        if data and not when and alerts[0].incident.stops_all_traces:  # As with an old export.
            last_days = link("", since=str(data.latest(DEFAULT_DAYS).first), until=str(data.until))
            if selection.has_passed(datetime.combine(data.until, time(), ZoneInfo(selection.tz))):
                hint = Cell("What needed attention on the last day with traces", last_days)
                widgets.notes([hint], key="attention-last", style="small")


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
