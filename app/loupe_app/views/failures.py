"""The Failures page: errors grouped by cause, and one cause in detail."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from loupe_app import address, tables, widgets
from loupe_app.attention import mark_swaps
from loupe_app.charts import BAD, count_axis, day_axis, show
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_app.views.empty import nothing_passes
from loupe_core.analysis.failures.groups import KEY, Failures, failures, group_id
from loupe_core.analysis.failures.standout import standout_of_cause
from loupe_core.analysis.periods import Period, extent
from loupe_core.analysis.selection import Selection
from loupe_core.reports.failures import (
    NO_ERRORS,
    causes_table,
    describe_cause,
    describe_standout,
    examples_table,
    footnotes,
    headline,
)
from loupe_core.reports.links import Link, here, link
from loupe_core.reports.parts import Cell
from loupe_core.reports.standouts import standout_params

_MOST_EXAMPLES = 100
_DETAIL_HEIGHT = 230
_COLUMNS = ("name", "signature", "new", "count", "runs", "trend", "first_seen", "last_seen")


def page() -> None:
    selection = filter_bar()
    if cached(extent, selection) is None:
        nothing_passes(selection, "failures")
        return
    report = cached(failures, selection)
    if report.groups.is_empty():
        widgets.notes([NO_ERRORS, *footnotes(report)], key="no-failures")
        return

    chosen = _chosen(report)
    with st.container(border=True):
        _detail(report, chosen, selection)
    with st.container(border=True):
        st.subheader(headline(report))
        tables.show(
            causes_table(report.groups, selection.tz, chosen=chosen).select(*_COLUMNS), key="causes", max_height=400
        )
        widgets.notes([" ".join(footnotes(report))], key="footnotes", style="small")


def _chosen(report: Failures) -> dict[str, Any]:
    """The cause in the URL, else the most frequent one of a tool in the filter, else the most frequent."""
    groups = report.groups.to_dicts()
    wanted, tools = address.param("cause"), address.current_filter().params().get("tool", [])
    if named := [group for group in groups if wanted and group_id(group) == wanted]:
        return named[0]
    if wanted:
        widgets.notes(["The cause that the link names does not occur in these runs."], key="gone", style="small")
    return next((group for group in groups if group["name"] in tools), groups[0])


def _detail(report: Failures, group: dict[str, Any], selection: Selection) -> None:
    lines = describe_cause(group)
    if standout := cached(standout_of_cause, selection, report, *(group[name] for name in KEY)):
        only_those = here("failures", cause=group_id(group), **standout_params(standout))
        lines.append([Cell(f"{describe_standout(group, standout)} "), Cell("Show only those", only_those)])
    widgets.notes(lines, key="cause")
    left, right = st.columns([2, 3], gap="medium")
    with left:
        _by_day(report, group, selection)
    with right:
        examples = examples_table(report.examples(group, most=_MOST_EXAMPLES), selection.tz)
        tables.show(examples, key=f"examples-{group_id(group)}", max_height=_DETAIL_HEIGHT)


def _by_day(report: Failures, group: dict[str, Any], selection: Selection) -> None:
    def of_day(point: Mapping[str, Any]) -> Link:
        day = date.fromisoformat(point["x"][:10])
        return link("failures", since=str(day), until=str(Period(day, day).until), cause=group_id(group))

    days = report.daily(group)
    figure = go.Figure(
        go.Bar(x=days["day"], y=days["count"], marker_color=BAD, hovertemplate="%{x|%a %-d %b}: %{y}<extra></extra>")
    )
    figure.update_xaxes(day_axis(days["day"].to_list()))
    figure.update_yaxes(count_axis(days["count"]))
    mark_swaps(figure, selection, agents=report.of(group)["agent"])
    show(figure, key=f"by-day-{group_id(group)}", height=_DETAIL_HEIGHT, on_click=of_day)
