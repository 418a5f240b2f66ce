"""The overview: the headline figures, failing tools, latency and spend."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from loupe_app import daily_charts, widgets
from loupe_app.attention import needs_attention
from loupe_app.charts import agent_colours, model_colours
from loupe_app.context import cached, everything
from loupe_app.filter_bar import filter_bar
from loupe_app.links import Link, link, runs_of_model
from loupe_app.text import own
from loupe_app.views.empty import nothing_passes
from loupe_app.widgets import Cell, Text
from loupe_core.analysis import overview
from loupe_core.analysis.periods import Trend, extent, trend
from loupe_core.analysis.selection import Selection
from loupe_core.reports import formatting
from loupe_core.reports.columns import AGENTS, MODELS, TOOLS, Columns

_MOST_ROWS = 200
_TABLE_HEIGHT = 345  # Ends in the middle of a row, which shows that the table scrolls.


def page() -> None:
    selection = filter_bar()
    data = cached(extent, everything())
    figures = cached(trend, selection, data) if data else None
    if not figures or not figures.now.runs:
        nothing_passes(selection, "")
        return

    attention = st.container()
    _headline(figures)
    left, right = st.columns(2, border=True)
    with left:
        daily_charts.latency(selection)
    with right:
        daily_charts.spend(selection)
    with st.container(border=True):
        _failing_tools(selection)
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Models")
        dearest_runs = partial(runs_of_model, sort="cost")
        _spend_table(cached(overview.models, selection), MODELS, "model", model_colours(), dearest_runs)
    with right:
        st.subheader("Agents")
        _spend_table(cached(overview.agents, selection), AGENTS, "agent", agent_colours(), lambda a: link("", agent=a))
    with attention:
        needs_attention(selection)


def _headline(figures: Trend) -> None:
    now = figures.now
    spend = formatting.headline_cost(now.cost_usd, now.unpriced_calls, now.calls_without_usage)
    cards = (
        ("Runs", formatting.number(now.runs), figures.runs, formatting.change),
        ("Failure rate", formatting.percent(now.failure_rate), figures.failure_rate, formatting.points),
        ("p95 latency", formatting.duration(now.p95_ms), figures.p95_ms, formatting.change),
        ("Spend", own(spend), figures.cost_usd, formatting.change),
    )
    against = "on the day before" if figures.days_before == 1 else f"on the {figures.days_before or 0:,} days before"
    for column, (label, value, change, spelled) in zip(st.columns(len(cards)), cards, strict=True):
        delta = "" if change is None else spelled(change).replace("−", "-")  # Streamlit's arrow follows an ASCII minus.
        has_moved = delta.startswith(("+", "-"))
        column.metric(
            label,
            value,
            delta or None,
            delta_color="inverse" if has_moved and label != "Runs" else "off",
            delta_arrow="auto" if has_moved else "off",
            delta_description=against if delta else None,
            border=True,
            height="stretch",
        )
    caveats = now.caveats
    if figures.data_begins:
        caveats.append(f"Runs and spend are not compared: the data begins on {formatting.day(figures.data_begins)}.")
    with st.container():
        if caveats:
            widgets.notes([" ".join(caveats)], key="caveats", style="small")


def _failing_tools(selection: Selection) -> None:
    tools = cached(overview.failing_tools, selection)
    st.subheader("Failing tools")
    if tools.is_empty():
        st.caption("These runs recorded no tool calls.")
        return
    rows = (_tool_row(*row) for row in widgets.cells(_with_shares(tools, "failure_rate"), TOOLS))
    widgets.table(list(TOOLS), rows, key="tools", max_height=_TABLE_HEIGHT)


def _tool_row(tool: Mapping[str, Any], cells: dict[str, Cell]) -> list[Text]:
    runs = link("runs", tool=tool["tool"], sort="errors" if tool["failures"] else None)
    cells["Tool"] = replace(cells["Tool"], link=runs)
    if tool["failures"]:
        cells[">Rate"] = replace(cells[">Rate"], tone="bad", bar=tool["share"])
        cells["Most common error"] = replace(
            cells["Most common error"], link=link("failures", tool=tool["tool"]), tone="muted"
        )
    return list(cells.values())


def _spend_table(
    frame: pl.DataFrame, columns: Columns, key: str, colours: Mapping[str, str], to: Callable[[str], Link]
) -> None:
    rows = []
    for row, cells in widgets.cells(_with_shares(frame, "cost_usd"), columns):
        name, *figures, spend = cells.values()
        name = replace(name, link=to(row[key]), swatch=colours[row[key]])
        is_partial = row["unpriced_calls"] or row["calls_without_usage"]
        rows.append([name, *figures, replace(spend, bar=row["share"], tone="warn" if is_partial else None)])
    widgets.table(list(columns), rows, key=f"by-{key}", max_height=_TABLE_HEIGHT)


def _with_shares(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    """The rows to show, each with the length of its bar."""
    return frame.head(_MOST_ROWS).with_columns(share=(pl.col(column) / pl.col(column).max()).fill_nan(None))
