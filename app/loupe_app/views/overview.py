"""The overview: the headline figures, failing tools, latency and spend."""

import streamlit as st

from loupe_app import charts, daily_charts, group_by, tables, widgets
from loupe_app.attention import checked_at, needs_attention
from loupe_app.context import cached, everything
from loupe_app.filter_bar import filter_bar
from loupe_app.period_controls import recent_days
from loupe_app.views.empty import nothing_passes
from loupe_core.analysis import overview
from loupe_core.analysis.periods import extent, trend
from loupe_core.analysis.scores.figures import score_totals
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import find_swaps
from loupe_core.reports import summary
from loupe_core.reports.alerts import Alerts
from loupe_core.reports.scores import totals_table

_TABLE_HEIGHT = 345  # Ends in the middle of a row, which shows that the table scrolls.


def page() -> None:
    with st.container(horizontal=True):
        selection = filter_bar()
        by = group_by.control()
    data = cached(extent, everything())
    figures = cached(trend, selection, data) if data else None
    if not figures or not figures.now.runs:
        nothing_passes(selection, "")
        return

    attention = st.container()
    tables.cards(summary.trend_cards(figures))
    with st.container():
        if caveats := summary.trend_caveats(figures):
            widgets.notes([" ".join(caveats)], key="caveats", style="small")
    with st.container():
        if by:
            group_by.section(cached(summary.summary_grouping, selection, by), file_name="groups.csv")
    left, right = st.columns(2, border=True)
    with left:
        daily_charts.latency(selection)
    with right:
        daily_charts.spend(selection)
    with st.container():
        _scores(selection)
    with st.container(border=True):
        tools = summary.tools_table(cached(overview.failing_tools, selection))
        tables.section(tools, key="tools", max_height=_TABLE_HEIGHT)
    left, right = st.columns(2, border=True)
    with left:
        models = summary.models_table(cached(overview.models, selection))
        tables.section(models, key="by-model", max_height=_TABLE_HEIGHT)
    with right:
        agents = summary.agents_table(cached(overview.agents, selection))
        tables.section(agents, key="by-agent", max_height=_TABLE_HEIGHT)
    charts.draw_waiting()
    with attention:
        needs_attention(selection)


def prepare(all_runs: Selection) -> None:
    """Work out the slow answers of the default view."""
    if data := cached(extent, all_runs):
        selection = recent_days(all_runs, data)
        cached(trend, selection, data)
        for query in (overview.daily_run_latency, overview.failing_tools, overview.models, overview.agents):
            cached(query, selection)
        cached(find_swaps, all_runs)
        Alerts(checked_at(selection, all_runs), cached)


def _scores(selection: Selection) -> None:
    if (totals := cached(score_totals, selection)).is_empty():
        return
    left, right = st.columns(2, border=True)
    with left:
        daily_charts.scores(selection, totals)
    with right:
        table = totals_table(totals, selection.settings)
        keys = (column.key for column in table.columns if column.key != "count")
        tables.section(table.select(*keys), key="scores", max_height=_TABLE_HEIGHT)
