"""Monthly budgets: what each has spent, whether it will hold, and the day on which it runs out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

import polars as pl

from loupe_core.analysis.costs.forecast import daily_spend, project
from loupe_core.analysis.costs.month import CLOCK_TOLERANCE, Month, whole_month
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.pricing import GAPS, known_sum
from loupe_core.analysis.sampling import sampled_out
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.settings import Budget

DEAD_FEED = timedelta(days=3)
MAX_VALUES = 100  # Of a budget with `each`, these many are always listed. The others only if they are over or at risk.

# `at_risk`: the forecast is over the budget. `unknown`: its filter matches no run, or no call has a cost.
State = Literal["over", "at_risk", "unknown", "within"]
_WORST_FIRST: tuple[State, ...] = ("over", "at_risk", "unknown", "within")


@dataclass(frozen=True)
class BudgetStatus:
    """One budget in one month or, if the budget has `each`, one `value` of that dimension.

    Attributes:
        spent_usd: As traced. None if it is unknown.
        sampled_out_usd: The estimate for traffic that a sampler dropped. It is billed, so it counts against the budget.
        projected_usd: The forecast for the whole month, with sampled-out traffic. None unless the month is in progress.
        runs_out: The day on which spend passed the budget or is expected to, if that is in this month.
        error: Why the budget's filter or dimension cannot be used.
        lacks: No run passes its filter, or no run of the month has a value for `each`.
    """

    budget: Budget
    value: str | None = None
    spent_usd: float | None = None
    sampled_out_usd: float = 0.0
    projected_usd: float | None = None
    runs_out: date | None = None
    calls_without_cost: int = 0
    error: str | None = None
    lacks: Literal["runs", "values"] | None = None

    @property
    def whole_usd(self) -> float | None:
        return None if self.spent_usd is None else self.spent_usd + self.sampled_out_usd

    @property
    def share_used(self) -> float | None:
        return self.whole_usd / self.budget.usd if self.whole_usd is not None and self.budget.usd else None

    @property
    def state(self) -> State:
        if self.whole_usd is None:
            return "unknown"
        if _exceeds(self.whole_usd, self.budget):
            return "over"
        return "at_risk" if _exceeds(self.projected_usd or 0.0, self.budget) else "within"


def check_budgets(selection: Selection, month: Month) -> list[BudgetStatus]:
    """The budgets of the settings, worst first. Each has its own filter, so that of `selection` is ignored."""
    statuses = []
    for budget in selection.settings.budget:
        try:
            statuses += _statuses(selection.unfiltered().where(budget.where), month, budget)
        except LoupeError as error:  # One misspelt attribute must not hide the other budgets.
            statuses.append(BudgetStatus(budget, error=str(error)))
    return sorted(statuses, key=lambda one: (_WORST_FIRST.index(one.state), -(one.share_used or 0.0)))


def check_amount(selection: Selection, month: Month, usd: float) -> BudgetStatus:
    """The selected runs against one amount. Raises if their spend is unknown: $0 would pass any budget."""
    if not month.has_begun:
        remedy = "Its runs are dated in the future: check the clocks that made the traces"
        raise LoupeError(f"{month.first:%B %Y} has not begun, so no budget can be judged. {remedy}.")
    (status,) = _statuses(selection.all_time(), month, Budget(usd))
    if status.spent_usd is None:
        remedy = "Run the command without --budget to see what is missing"
        raise LoupeError(f"No spend is known for {month.first:%B %Y}, so no budget can be judged. {remedy}.")
    return status


def dead_since(selection: Selection) -> datetime | None:
    """When the newest selected run was last active, if that is too long ago for a budget to be trusted."""
    runs = selection.all_time().between(None, selection.now + CLOCK_TOLERANCE).runs()
    newest: datetime | None = runs.filter(~pl.col("trivial")).select(pl.col("ended_at").max()).collect().item()
    return newest if newest and selection.now - newest > DEAD_FEED else None


def _statuses(selection: Selection, month: Month, budget: Budget) -> list[BudgetStatus]:
    since, until = selection.bounds
    if (since and since >= month.end) or (until and until <= month.start):
        return []  # The filter's dates say in which months the budget holds.
    selection = selection.all_time()
    by = (selection.dimension(budget.each),) if budget.each else ()
    if selection.runs().head(1).collect().is_empty():
        return [BudgetStatus(budget, lacks="runs")]
    days = _whole_days(selection, month, by)
    totals = _totals(whole_month(selection, month.first), days, month, by)
    if by:
        statuses = list(_of_each_value(days, totals, month, budget))
    else:
        statuses = [_status(days, month, budget, **row) for row in totals.iter_rows(named=True)]
    if by and len(totals) and not statuses:
        return [BudgetStatus(budget, lacks="values")]
    return statuses or [BudgetStatus(budget, spent_usd=0.0 if month.has_traces_before(month.end) else None)]


def _whole_days(selection: Selection, month: Month, by: tuple[Dimension, ...]) -> pl.DataFrame:
    """`daily_spend` with the `value` of the dimension, and with sampled-out spend added to both of its amounts."""
    days, dimensions = daily_spend(selection, month, *by), _with_agent(by)
    dropped = sampled_out(selection.between(min(days["day"], default=month.first), month.until), dimensions)
    keys = ["day", *(one.name for one in dimensions)]
    factor = (1 + pl.col("sampled_out_usd") / pl.col("cost_usd")).fill_nan(1).fill_null(1)
    joined = days.join(dropped, on=keys, how="left", nulls_equal=True)
    return joined.with_columns(pl.col("cost_usd", "recurring_usd") * factor, _value(by)).sort("day")


def _totals(in_month: Selection, days: pl.DataFrame, month: Month, by: tuple[Dimension, ...]) -> pl.DataFrame:
    """The first fields of `BudgetStatus` for each value that has calls in the month, the highest spend first."""
    traced = daily_charges(in_month, _with_agent(by)).group_by(_value(by))
    totals = traced.agg(known_sum("cost_usd").alias("spent_usd"), calls_without_cost=pl.sum_horizontal(GAPS).sum())
    dropped = days.filter(pl.col("day") >= month.first).group_by("value").agg(pl.col("sampled_out_usd").sum())
    joined = totals.join(dropped, on="value", how="left", nulls_equal=True)
    joined = joined.with_columns(
        pl.col("sampled_out_usd").fill_null(0.0),
        spent_usd=pl.coalesce("spent_usd", pl.when(calls_without_cost=0).then(0.0)),  # Only failed calls.
    )
    whole = pl.col("spent_usd") + pl.col("sampled_out_usd")
    return joined.sort(whole, "value", descending=[True, False], nulls_last=True)


def _of_each_value(days: pl.DataFrame, totals: pl.DataFrame, month: Month, budget: Budget) -> Iterator[BudgetStatus]:
    """There can be very many values, so those that are far below the budget get no forecast."""
    days_left = (month.until - month.day_of(month.as_of)).days
    cost = pl.col("cost_usd")
    by_day = days.group_by("value", "day").agg(cost.sum())
    at_most = cost.filter(pl.col("day") >= month.first).sum() + 2 * cost.max() * days_left
    near = by_day.group_by("value").agg(at_most=at_most).filter(pl.col("at_most") > budget.usd)["value"]
    totals = totals.drop_nulls("value").with_row_index("rank")
    totals = totals.filter((pl.col("rank") < MAX_VALUES) | pl.col("value").is_in(near.implode()))
    days_of = days.join(totals, on="value", how="semi", maintain_order="left").partition_by("value", as_dict=True)
    for row in totals.iter_rows(named=True):
        is_listed = row.pop("rank") < MAX_VALUES
        status = _status(days_of[row["value"],], month, budget, **row)
        if is_listed or status.state != "within":
            yield status


def _status(
    days: pl.DataFrame,
    month: Month,
    budget: Budget,
    *,
    value: str | None,
    spent_usd: float | None,
    sampled_out_usd: float,
    calls_without_cost: int,
) -> BudgetStatus:
    ahead = project(days, month) if month.in_progress else None
    spent = [(day, usd) for day, usd in days.select("day", "cost_usd").iter_rows() if usd and day >= month.first]
    today = month.day_of(month.as_of)
    to_come = [(max(day, today), usd) for day, usd in ahead.to_come.items()] if ahead else []
    runs_out = _first_day_over(budget, sorted(spent + to_come))
    projected = ahead.usd if ahead else None
    return BudgetStatus(budget, value, spent_usd, sampled_out_usd, projected, runs_out, calls_without_cost)


def _first_day_over(budget: Budget, amounts: Iterable[tuple[date, float]]) -> date | None:
    total = 0.0
    for day, usd in amounts:
        if _exceeds(total := total + usd, budget):
            return day
    return None


def _exceeds(usd: float, budget: Budget) -> bool:
    return round(usd, 9) > budget.usd


def _with_agent(by: tuple[Dimension, ...]) -> tuple[Dimension, ...]:
    return tuple(dict.fromkeys((AGENT, *by)))


def _value(by: tuple[Dimension, ...]) -> pl.Expr:
    return (pl.col(by[0].name) if by else pl.repeat(None, pl.len(), dtype=pl.String)).alias("value")
