"""What the charts show. The page draws them with Plotly, and the HTML file with SVG."""

from datetime import date
from typing import Literal, NamedTuple

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.breakdown import daily_by_model
from loupe_core.reports.costs import wording
from loupe_core.reports.costs.wording import CAUSES, period_names
from loupe_core.reports.formatting import usd

MAX_SERIES = 8


class Bar(NamedTuple):
    label: str
    low: float
    high: float
    text: str
    kind: Literal["total", "up", "down"]
    meaning: str


def waterfall(review: Review) -> list[Bar]:
    """From the period before, through each cause, to this period."""

    def total(label: str, amount: float) -> Bar:
        return Bar(label, 0.0, amount, usd(amount), "total", "spend")

    def step(cause: str, effect: float, start: float, end: float) -> Bar:
        (label, meaning), text = CAUSES[cause], wording.effect(review, effect)
        return Bar(label, min(start, end), max(start, end), text, "up" if effect > 0 else "down", meaning)

    before, now = period_names(review)
    steps = [step(*one) for one in review.bridge_steps]
    return [total(before, review.previous.cost_usd or 0.0), *steps, total(now, review.total.cost_usd or 0.0)]


def daily(review: Review) -> dict[str, dict[date, float]]:
    """Each model's spend by day, the most expensive model first."""
    series = daily_by_model(review.by_day, max_series=MAX_SERIES)
    return {model or "Other models": days for model, days in series.items()}
