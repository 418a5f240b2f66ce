"""The cost review's charts."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import plotly.graph_objects as go

from loupe_app.charts import BAD, DOLLAR_AXIS, GOOD, NEUTRAL, PALETTE, agent_colours, colours, model_colours, show
from loupe_app.text import plain
from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.year import Year
from loupe_core.analysis.periods import Period
from loupe_core.reports.costs import charts
from loupe_core.reports.costs import year as year_report
from loupe_core.reports.formatting import usd
from loupe_core.reports.links import Link, here, link


def waterfall(review: Review) -> None:
    bars = charts.waterfall(review)
    figure = go.Figure(
        go.Waterfall(
            x=[bar.label for bar in bars],
            y=[(bar.low - bar.high) if bar.kind == "down" else (bar.high - bar.low) for bar in bars],
            measure=["absolute" if bar.kind == "total" else "relative" for bar in bars],
            text=[bar.text for bar in bars],
            textposition="outside",
            textfont={"size": 14},
            cliponaxis=False,
            hovertext=[f"{bar.label}: {bar.meaning}" for bar in bars],
            hovertemplate="%{hovertext}<extra></extra>",
            increasing={"marker": {"color": BAD}},
            decreasing={"marker": {"color": GOOD}},
            totals={"marker": {"color": PALETTE[0]}},
            connector={"mode": "spanning", "line": {"color": NEUTRAL, "width": 1}},
        ),
        layout={"margin": {"t": 24}},
    )
    figure.update_xaxes(type="category", tickfont={"size": 13})
    figure.update_yaxes(DOLLAR_AXIS)
    show(figure, key="cost-bridge", height=330)


def daily(review: Review) -> None:
    def runs_behind(point: Mapping[str, Any]) -> Link:
        day = date.fromisoformat(point["x"][:10])
        return link("runs", since=str(day), until=str(Period(day, day).until), sort="cost")

    colour_of = model_colours()
    figure = go.Figure(layout={"barmode": "stack", "bargap": 0.25, "showlegend": True})
    for name, amounts in charts.daily(review).items():
        figure.add_bar(
            x=list(amounts),
            y=list(amounts.values()),
            name=plain(name),
            marker_color=colour_of[name],
            hovertext=[f"{plain(name)}: {usd(amount)}" for amount in amounts.values()],
            hovertemplate="%{x|%a %-d %b}<br>%{hovertext}<extra></extra>",
        )
    eve = review.month.previous_last
    figure.update_xaxes(type="date", tickformat="%-d %b", range=[f"{eve} 12:00", f"{review.month.last} 12:00"])
    figure.update_yaxes(DOLLAR_AXIS)
    show(figure, key="cost-days", height=290, on_click=runs_behind)


def monthly(year: Year) -> None:
    """A click on a bar opens that month's review."""
    series = year_report.series(year)
    shared_colours = {"agent": agent_colours, "model": model_colours}.get(year.by.name)
    colour_of = shared_colours() if shared_colours else colours(list(series)[: charts.MAX_SERIES - 1])
    names = {month: year_report.month_name(year, month) for month in year.months}
    figure = go.Figure(layout={"barmode": "stack", "bargap": 0.35, "showlegend": True})
    for name, amounts in series.items():
        figure.add_bar(
            x=[names[month] for month in amounts],
            y=list(amounts.values()),
            name=plain(name),
            marker_color=colour_of[name],
            hovertext=[f"{plain(name)}: {usd(amount)}" for amount in amounts.values()],
            hovertemplate="%{x}<br>%{hovertext}<extra></extra>",
        )
    figure.update_xaxes(type="category", categoryarray=list(names.values()), range=[-0.5, len(names) - 0.5])
    figure.update_yaxes(DOLLAR_AXIS)
    links = {name: here("costs", month=f"{month:%Y-%m}") for month, name in names.items()}
    show(figure, key="cost-months", height=320, on_click=lambda point: links[point["x"]])
