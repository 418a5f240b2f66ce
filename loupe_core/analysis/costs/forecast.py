"""What a month in progress will cost: the spend so far, and each agent's pace for the days that are left."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from loupe_core.analysis.costs.month import Month
from loupe_core.analysis.costs.one_offs import find_one_offs, run_ids
from loupe_core.analysis.costs.pace import Series, pace_of
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import known_sum, summed_charges
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_usage, usage
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.tables import IS_REPLAY

HISTORY = timedelta(weeks=8)
_Z = 1.645  # 90% in theory. Real changes come in jumps, so the range holds less often: see `docs/costs.md`.
_MIN_DRIFT = 0.1  # The least by which spend is assumed to wander from one week to the next, as a share.


@dataclass(frozen=True)
class Forecast:
    """The month's total `usd`, and its likely range."""

    usd: float
    low_usd: float
    high_usd: float
    to_come: dict[date, float]  # What each day is expected to add to the spend so far, in order.


def forecast(selection: Selection, month: Month) -> Forecast | None:
    """None if the month is not in progress, or none of its spend is known."""
    return project(daily_spend(selection, month), month) if month.in_progress else None


def daily_spend(selection: Selection, month: Month, *by: Dimension) -> pl.DataFrame:
    """The `cost_usd` of each `day`, `agent` and value of `by`, in the month and the weeks that a forecast looks at.

    `recurring_usd` is the part that sets the pace. It leaves out one-offs, replays, and runs dated in the future.
    """
    window = selection.all_time().between(min(month.first, month.day_of(month.as_of) - HISTORY), month.until)
    dimensions = tuple(dict.fromkeys((AGENT, *by)))
    keys = ["day", *(one.name for one in dimensions)]
    parts = [
        daily_charges(window, dimensions).select(*keys, "cost_usd", recurring_usd=pl.when(~IS_REPLAY).then("cost_usd"))
    ]
    irregular = [usage(window.between(month.horizon, None), *dimensions)]
    if one_offs := find_one_offs(window):
        their_days = window.between(min(one.day for one in one_offs), max(one.day for one in one_offs) + DAY)
        irregular.append(run_usage(their_days, *dimensions).filter(pl.col("run_id").is_in(run_ids(one_offs))))
    for calls in irregular:
        lines = summed_charges(calls.with_columns(window.day("run_started_at")), window.prices, by=keys)
        parts.append(lines.select(*keys, recurring_usd=-pl.col("cost_usd")).collect())
    days = pl.concat(parts, how="diagonal").group_by(keys)
    return days.agg(known_sum("cost_usd"), pl.col("recurring_usd").sum().round(12).clip(0)).sort(keys)


def project(days: pl.DataFrame, month: Month) -> Forecast | None:
    """The forecast from any rows of `daily_spend`, such as one user's. It reads nothing, so it is quick.

    Days after the store's newest run are forecast too: their traces may be late, and must not look like a saving.
    """
    spend: dict[str, dict[date, float]] = defaultdict(lambda: defaultdict(float))
    known = []
    for day, agent, cost, recurring in days.select("day", "agent", "cost_usd", "recurring_usd").iter_rows():
        if cost is not None and day >= month.first:
            known.append(cost)
        if recurring:
            spend[agent][day] += recurring
    if not (known and month.in_progress):
        return None
    today = month.day_of(month.as_of)
    first_open = min(today, month.day_of(month.last_run) + DAY) if month.last_run else today
    # Start at these rows' first spend, so that a new agent or user is not averaged over the days before it existed.
    first = min((min(amounts) for amounts in spend.values()), default=today)
    past, ahead = _days(first, first_open), _days(max(first_open, month.first), month.until)
    to_come, variance = np.zeros(len(ahead)), 0.0
    for amounts in spend.values():
        expected, own_variance = _rest_of_month(amounts, past, ahead, month)
        to_come, variance = to_come + expected, variance + own_variance

    spent, rest = math.fsum(known), float(to_come.sum())
    # A random walk whose weekly means differ by `drift` gives the mean of the next n days a variance of drift²·n/14.
    drift_variance = _drift(spend.values(), past) ** 2 * len(ahead) / 14
    spread = math.sqrt(math.log1p(variance / rest**2 + drift_variance)) if rest else 0.0
    low = 0.0 if month.silent_since else rest * math.exp(-_Z * spread)
    by_day = dict(zip(ahead, to_come.tolist(), strict=True))
    return Forecast(spent + rest, spent + low, spent + rest * math.exp(_Z * spread), by_day)


def _rest_of_month(
    amounts: Mapping[date, float], past: list[date], ahead: list[date], month: Month
) -> tuple[Series, float]:
    """What one agent is expected to add on each day `ahead`, and the variance of their sum."""
    today = month.day_of(month.as_of)
    history = np.array([amounts.get(day, 0.0) for day in past])
    if not history.any():  # It began today. Less than a day says little, so take today's spend as a whole day's.
        so_far = amounts.get(today, 0.0)
        today_left = (month.midnight(today + DAY) - month.as_of) / DAY
        expected = so_far * np.array([today_left if day == today else float(day > today) for day in ahead])
        return expected, float(expected.sum() ** 2)
    pace = pace_of(history, np.array([day.weekday() for day in past]))
    weights = pace.weights[[day.weekday() for day in ahead]]
    expected = (pace.level_usd * weights - [amounts.get(day, 0.0) for day in ahead]).clip(0)
    return expected, float(pace.variance * weights.sum() * (1 + weights.sum() / pace.basis))


def _drift(spend: Collection[Mapping[date, float]], past: list[date]) -> float:
    """The typical relative change in the total from one week to the next."""
    totals = np.array([sum(amounts.get(day, 0.0) for amounts in spend) for day in past[len(past) % 7 :]])
    weeks = totals.reshape(-1, 7).sum(axis=1)
    changes = np.diff(np.log(weeks[weeks > 0]))
    return max(_MIN_DRIFT, float(np.median(np.abs(changes)))) if len(changes) else _MIN_DRIFT


def _days(first: date, until: date) -> list[date]:
    return [first + n * DAY for n in range((until - first).days)]
