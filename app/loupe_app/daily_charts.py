"""The overview's charts. A click on a point leads to the runs behind it."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import partial
from typing import Any

import plotly.graph_objects as go
import polars as pl
import streamlit as st

from loupe_app import controls
from loupe_app.attention import mark_swaps
from loupe_app.charts import DOLLAR_AXIS, PALETTE, agent_colours, colours, day_axis, model_colours, show
from loupe_app.context import cached
from loupe_app.text import plain
from loupe_core.analysis import overview
from loupe_core.analysis.periods import Period
from loupe_core.analysis.scores.figures import PREFIX, daily_means
from loupe_core.analysis.selection import Selection
from loupe_core.reports import formatting
from loupe_core.reports.links import Link, link, runs_of_model
from loupe_core.reports.scores import mean_text
from loupe_core.reports.summary import NO_MODEL_CALLS, NO_TOOL_CALLS

_MOST_LINES = 8
_NO_LATENCY = {
    "runs": "No run here has a latency: each is unfinished, or has no agent, model or tool step.",
    "models": NO_MODEL_CALLS,
    "tools": NO_TOOL_CALLS,
}


def latency(selection: Selection) -> None:
    of = _title("Latency by day", ["runs", "models", "tools"], param="latency")
    figure = go.Figure()
    if of == "runs":
        days = cached(overview.daily_run_latency, selection)
        for name, colour in (("p95", PALETTE[0]), ("p50", PALETTE[9])):
            figure.add_trace(_line(days, f"{name}_ms", name, colour))
    else:
        key = "model" if of == "models" else "tool"
        days = cached(overview.daily_model_latency if of == "models" else overview.daily_tools, selection)
        days = days.drop_nulls("p95_ms")
        busiest = overview.busiest(days, key, most=_MOST_LINES)
        colour_of = model_colours() if of == "models" else colours(busiest)
        for name in busiest:
            figure.add_trace(
                _line(days.filter(pl.col(key) == name), "p95_ms", f"{name} p95", colour_of[name], **{key: name})
            )
    figure.update_yaxes(ticksuffix=" s", rangemode="tozero")
    _show_by_day(figure, selection, key=f"latency-{of}", sort="duration", empty=_NO_LATENCY[of])


def spend(selection: Selection) -> None:
    key = _title("Spend by day", ["model", "agent"], param="spend")
    colour_of = model_colours() if key == "model" else agent_colours()
    figure = go.Figure(layout={"barmode": "stack", "bargap": 0.25, "showlegend": True})
    for name, days in _series(cached(overview.daily_spend, selection, key).drop_nulls("cost_usd"), key):
        figure.add_bar(
            x=days["day"],
            y=days["cost_usd"],
            name=plain(name),
            marker_color=colour_of[name],
            **_points(days["cost_usd"], formatting.usd, name, **{key: name}),
        )
    figure.update_yaxes(DOLLAR_AXIS)
    _show_by_day(figure, selection, key=f"spend-{key}", sort="cost", empty="No call in these runs has a known cost.")


def scores(selection: Selection, totals: pl.DataFrame) -> None:
    """One score at a time, with a line for each agent: a mean over all agents would hide a fall in one."""
    is_binary = dict(totals.drop_nulls("mean").select("name", "is_binary").iter_rows())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Scores by day")
        look = {"label_visibility": "collapsed", "width": 220}
        name = controls.choice("Score", "score", is_binary, default=next(iter(is_binary), ""), **look)
    days, colour_of, figure = cached(daily_means, selection, name), agent_colours(), go.Figure()
    runs = days.group_by("agent").agg(pl.col("runs").sum()).sort("runs", "agent", descending=[True, False])
    for agent, rows in _series(days.join(runs.head(_MOST_LINES), on="agent", how="semi"), "agent"):
        rows = rows.upsample("day", every="1d")
        points = _points(rows["mean"], partial(mean_text, is_binary=is_binary.get(name)), agent, agent=agent)
        counts = (formatting.plural(count or 0, "run") for count in rows["runs"])
        points["hovertext"] = [f"{text}, {count}" for text, count in zip(points["hovertext"], counts, strict=True)]
        line = {"mode": "lines+markers", "line": {"color": colour_of[agent], "width": 2}, "marker": {"size": 5}}
        figure.add_scatter(x=rows["day"], y=rows["mean"], name=plain(agent), showlegend=True, **line, **points)
    figure.update_yaxes(tickformat=".0%" if is_binary.get(name) else None)
    _show_by_day(figure, selection, key="scores-by-day", sort=PREFIX + name, empty="No run here has a numeric score.")


def _title(title: str, options: list[str], *, param: str) -> str:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(title)
        return controls.segments(title, param, options, default=options[0], format_func=str.capitalize)


def _series(frame: pl.DataFrame, key: str) -> Iterator[tuple[str, pl.DataFrame]]:
    for (name,), rows in frame.sort(key, "day").group_by(key, maintain_order=True):
        yield str(name), rows


def _line(days: pl.DataFrame, column: str, name: str, colour: str, **term: str) -> go.Scatter:
    """A day with no runs gets an empty point, where the line breaks."""
    if not days.is_empty():
        days = days.sort("day").upsample("day", every="1d")
    return go.Scatter(
        x=days["day"],
        y=days[column] / 1000,
        name=plain(name),
        mode="lines+markers",
        line={"color": colour, "width": 2},
        marker={"size": 5},
        **_points(days[column], formatting.duration, name, **term),
    )


def _points(values: pl.Series, format: Callable[[float | None], str], name: str, **term: str) -> dict[str, Any]:
    """What a series says on hover, and the filter term, if any, that a click on it adds."""
    return {
        "hovertext": [f"{plain(name)}: {format(value)}" for value in values],
        "hovertemplate": "%{x|%a %-d %b}<br>%{hovertext}<extra></extra>",
        "customdata": [next(iter(term.items()), ("", ""))] * len(values),
    }


def _show_by_day(figure: go.Figure, selection: Selection, *, key: str, sort: str, empty: str) -> None:
    def runs_behind(point: Mapping[str, Any]) -> Link:
        day = date.fromisoformat(point["x"][:10])
        name, value = point["customdata"]
        params = {"since": day.isoformat(), "until": Period(day, day).until.isoformat(), "sort": sort}
        if name == "model":
            return runs_of_model(value, **params)
        return link("runs", **params, **({name: value} if name else {}))

    days = pl.Series([day for trace in figure.data for day in trace.x]).cast(pl.Date).to_list()
    if not days:
        st.caption(empty)
        return
    figure.update_xaxes(day_axis(days))
    mark_swaps(figure, selection)
    show(figure, key=key, height=270, on_click=runs_behind)
