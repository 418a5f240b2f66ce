"""What the two charts show, for Plotly on the page and for SVG in the file."""

from datetime import date
from typing import Literal, NamedTuple

import polars as pl

from loupe_core.analysis.costs import Review
from loupe_core.reports.formatting import usd
from loupe_core.reports.wording import CAUSES, period_names

MOST_SERIES = 8
OTHER_MODELS = "Other models"


class Bar(NamedTuple):
    label: str
    low: float
    high: float
    text: str
    kind: Literal["total", "up", "down"]
    meaning: str


def waterfall(review: Review) -> list[Bar]:
    """From the period before, through each cause, to this one."""
    before, now = period_names(review)
    level, total = review.previous.cost_usd or 0.0, review.total.cost_usd or 0.0
    bars = [Bar(before, 0.0, level, usd(level), "total", "spend")]
    for cause, effect in review.bridge.items():
        (label, meaning), (low, high) = CAUSES[cause], sorted((level, level + effect))
        bars.append(Bar(label, low, high, usd(round(effect, 9), signed=True), "up" if effect > 0 else "down", meaning))
        level += effect
    return [*bars, Bar(now, 0.0, total, usd(total), "total", "spend")]


def daily(review: Review) -> dict[str, dict[date, float]]:
    """Each model's spend by day, the dearest model first. Past `MOST_SERIES`, the cheapest are one series."""
    models = review.by_model.filter(pl.col("cost_usd") > 0)["model"].to_list()
    named = models if len(models) <= MOST_SERIES else models[: MOST_SERIES - 1]
    series = pl.when(pl.col("model").is_in(named)).then("model").otherwise(pl.lit(OTHER_MODELS))
    days = review.by_day.filter(pl.col("cost_usd") > 0).group_by(series, "day").agg(pl.col("cost_usd").sum())
    return {
        name: dict(rows.select("day", "cost_usd").sort("day").iter_rows())
        for name in (*named, OTHER_MODELS)
        if not (rows := days.filter(model=name)).is_empty()
    }
