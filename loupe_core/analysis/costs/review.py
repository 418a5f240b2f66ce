"""All the figures of one month's review. The page, the command and the exported files show the same ones."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from loupe_core.analysis.costs import breakdown, savings
from loupe_core.analysis.costs.bridge import CAUSES, bridge, per_agent, with_one_offs
from loupe_core.analysis.costs.budgets import BudgetStatus, check_budgets
from loupe_core.analysis.costs.causes import Cause, main_causes
from loupe_core.analysis.costs.forecast import Forecast, forecast
from loupe_core.analysis.costs.lines import spend_of
from loupe_core.analysis.costs.month import CLOCK_TOLERANCE, Month, month_of, whole_month
from loupe_core.analysis.costs.one_offs import OneOff, find_one_offs
from loupe_core.analysis.costs.price_table import near_misses, price_table
from loupe_core.analysis.pricing import known_sum
from loupe_core.analysis.pricing.checks import MissingRate, missing_rates, tiers_at_standard_rates, unused_discounts
from loupe_core.analysis.ratios import ratio, relative_change
from loupe_core.analysis.renames import Rename, likely_renames
from loupe_core.analysis.sampling import sampled_agents, unmatched_sampling
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.analysis.silence import outages, silent_agents
from loupe_core.analysis.standouts import Standout, standout_in_change
from loupe_core.analysis.sums import run_counts
from loupe_core.schema.filter import from_params
from loupe_core.schema.settings import Sampling
from loupe_core.schema.tables import IS_REPLAY


@dataclass(frozen=True)
class Totals:
    """The totals of a period.

    `cost_usd` is None if none of its calls has a cost, or if the period is before the first trace.
    """

    cost_usd: float | None
    unpriced_calls: int
    calls_without_usage: int
    runs: int
    trivial_runs: int  # Among `runs`, but left out of the figures per run.
    successful_runs: int
    coding_agent_runs: int
    replay_usd: float  # Part of `cost_usd`, but left out of the figures per run.

    @classmethod
    def of(cls, selection: Selection, lines: pl.DataFrame, *, is_recorded: bool) -> Self:
        trivial, count = pl.col("trivial"), pl.col("runs")
        runs = run_counts(selection).select(
            pl.col("runs", "coding_agent_runs").sum(),
            successful_runs=count.filter(~trivial & ~FAILED).sum(),
            trivial_runs=count.filter(trivial).sum(),
        )
        costs = lines.select(*breakdown.COST, replay_usd=pl.col("cost_usd").filter(IS_REPLAY).sum())
        totals = cls(**costs.row(0, named=True), **runs.collect().row(0, named=True))
        spent_nothing = totals.cost_usd is None and not totals.calls_without_cost
        return replace(totals, cost_usd=0.0) if is_recorded and spent_nothing else totals

    @property
    def calls_without_cost(self) -> int:
        return self.unpriced_calls + self.calls_without_usage

    @property
    def nontrivial_runs(self) -> int:
        return self.runs - self.trivial_runs

    @property
    def _production_usd(self) -> float | None:
        return self.cost_usd and self.cost_usd - self.replay_usd

    @property
    def per_run_usd(self) -> float | None:
        return ratio(self._production_usd, self.nontrivial_runs)

    @property
    def per_successful_run_usd(self) -> float | None:
        """All spend, including that on failed runs, divided by the successful runs."""
        return ratio(self._production_usd, self.successful_runs)


class FutureRuns(NamedTuple):
    """Runs of any month that are dated in the future, which means that a clock is wrong."""

    runs: int
    last_start: datetime | None


class BridgeStep(NamedTuple):
    """One cause, as a step from last period's spend towards this period's."""

    cause: str
    effect_usd: float
    start_usd: float
    end_usd: float


@dataclass(frozen=True)
class Review:
    """The function that makes each frame describes it."""

    month: Month
    where: str  # The filter that was applied.
    dates_ignored: bool  # The filter had dates of its own, which are not the month's.
    total: Totals
    previous: Totals
    future: FutureRuns
    forecast: Forecast | None
    by_agent: pl.DataFrame
    by_model: pl.DataFrame
    by_day: pl.DataFrame
    by_class: pl.DataFrame
    by_dimension: dict[str, pl.DataFrame]
    expensive_runs: pl.DataFrame
    silent_agents: pl.DataFrame
    renames: list[Rename]  # Of the silent agents.
    standout: Standout | None
    standout_one_off_usd: float  # What the one-offs among its runs cost.
    outages: pl.DataFrame
    bridge_by_agent: pl.DataFrame
    causes: list[Cause]  # Without the one-offs, like the savings below.
    one_offs: list[OneOff]
    previous_one_offs: list[OneOff]
    prices: pl.DataFrame
    price_file: Path | None
    unused_entries: dict[int, str]  # Entries of the price file that priced nothing, and their patterns.
    near_misses: dict[int, str]
    missing_rates: list[MissingRate]
    tiers_at_standard_rates: dict[tuple[str, str], float]
    unused_discounts: list[int]
    sampled: pl.DataFrame
    unmatched_sampling: list[Sampling]
    budgets: list[BudgetStatus]
    failed_spend: pl.DataFrame
    cache_savings: pl.DataFrame
    uncached_prompts: pl.DataFrame

    @property
    def comparable(self) -> bool:
        return None not in (self.total.cost_usd, self.previous.cost_usd)

    @property
    def change_usd(self) -> float:
        return (self.total.cost_usd or 0.0) - (self.previous.cost_usd or 0.0)

    def change_of(self, figure: str) -> float | None:
        """The relative change in one attribute of `Totals`."""
        return relative_change(getattr(self.previous, figure), getattr(self.total, figure))

    @property
    def projected_usd(self) -> float | None:
        return self.forecast.usd if self.forecast else None

    @property
    def one_off_usd(self) -> float:
        return sum(one.cost_usd for one in self.one_offs)

    @property
    def one_offs_explain_rise(self) -> bool:
        """They are a tenth of the rise or more, and the period before had none that would offset them."""
        rise = round(self.change_usd, 9)
        return 0 < rise / 10 <= round(self.one_off_usd, 9) <= rise and not self.previous_one_offs

    @property
    def previous_one_off_usd(self) -> float:
        return sum(one.cost_usd for one in self.previous_one_offs)

    @property
    def bridge(self) -> dict[str, float]:
        """Each cause's effect in USD. The rounding only removes floating-point noise."""
        return {cause: round(float(self.bridge_by_agent[cause].sum()), 11) + 0.0 for cause in CAUSES}

    @property
    def bridge_steps(self) -> list[BridgeStep]:
        effects = self.bridge
        levels = pairwise(accumulate(effects.values(), initial=self.previous.cost_usd or 0.0))
        return [BridgeStep(*effect, *level) for effect, level in zip(effects.items(), levels, strict=True)]

    @property
    def failed_usd(self) -> float | None:
        return _sum(self.failed_spend, "cost_usd")

    @property
    def cache_saved_usd(self) -> float | None:
        return _sum(self.cache_savings, "saved_usd")

    @property
    def possible_cache_saving_usd(self) -> float | None:
        return _sum(self.uncached_prompts, "saving_usd")

    @property
    def unpriced(self) -> dict[str, int]:
        """Calls with no price, by model."""
        return dict(self.by_model.filter(pl.col("unpriced_calls") > 0).select("model", "unpriced_calls").iter_rows())


def review_month(selection: Selection, first_day: date) -> Review:
    month = month_of(selection, first_day)
    undated = selection.all_time()
    current, previous = whole_month(selection, first_day), undated.between(month.previous_start, month.previous_end)
    both_months = undated.between(month.previous_start, month.horizon)
    before, after = spend_of(previous), spend_of(current)
    previous_one_offs, one_offs = find_one_offs(previous), find_one_offs(current)
    usual_before, usual = before.without(previous_one_offs), after.without(one_offs)
    effects = bridge(usual_before, usual)
    runs = breakdown.run_rows(current)
    used = {*before.lines["entry"].unique(), *after.lines["entry"].unique()}
    total = Totals.of(current, after.lines, is_recorded=month.has_traces_before(month.end))
    with_share = partial(breakdown.with_share, total_usd=total.cost_usd)
    silent = silent_agents(both_months, until=month.as_of, expected_since=month.start)
    renames = [one for one in likely_renames(both_months) if one.old in silent["agent"]] if silent.height else []
    standout = standout_in_change(previous, current)
    return Review(
        month=month,
        where=",".join(map(str, undated.filters)),
        dates_ignored=selection.bounds not in ((None, None), current.bounds),
        total=total,
        previous=Totals.of(previous, before.lines, is_recorded=month.has_traces_before(month.previous_end)),
        future=_future_runs(undated, month),
        forecast=forecast(selection, month),
        by_agent=with_share(breakdown.by_agent(before, after, runs)),
        by_model=with_share(breakdown.compared(before, after, "model")),
        by_day=breakdown.by_day(after.lines),
        by_class=with_share(breakdown.by_class(after.lines)),
        by_dimension={one.name: with_share(breakdown.by_dimension(runs, one)) for one in breakdown.REVIEWED},
        expensive_runs=breakdown.expensive_runs(runs),
        silent_agents=silent,
        renames=renames,
        standout=standout,
        standout_one_off_usd=_one_off_usd_of(current, standout) if standout and one_offs else 0.0,
        outages=outages(both_months),
        bridge_by_agent=per_agent(with_one_offs(effects, previous_one_offs, one_offs)),
        causes=main_causes(effects, usual_before, usual, renames, one_offs),
        one_offs=one_offs,
        previous_one_offs=previous_one_offs,
        prices=price_table(after.lines),
        price_file=selection.prices.path,
        unused_entries={n: entry.model for n, entry in enumerate(selection.prices.entries, 1) if n not in used},
        near_misses=near_misses(after.lines, selection.prices),
        missing_rates=missing_rates(after.lines, selection.prices),
        tiers_at_standard_rates=tiers_at_standard_rates(after.lines),
        unused_discounts=[] if undated.filters else unused_discounts(selection.prices, before.lines, after.lines),
        sampled=sampled_agents(current),
        unmatched_sampling=unmatched_sampling(selection),
        budgets=check_budgets(selection, month),
        failed_spend=with_share(savings.failed_spend(runs, left_out=usual.left_out)),
        cache_savings=savings.cache_savings(usual.lines),
        uncached_prompts=savings.uncached_prompts(usual),
    )


def _one_off_usd_of(selection: Selection, standout: Standout) -> float:
    its_runs = selection.where(from_params({standout.dimension.name: list(standout.values)}))
    return sum(one.cost_usd for one in find_one_offs(its_runs))


def _future_runs(selection: Selection, month: Month) -> FutureRuns:
    future = selection.between(month.now + CLOCK_TOLERANCE, None)
    return FutureRuns(
        *run_counts(future).select(pl.col("runs").sum(), pl.col("last_started_at").max()).collect().row(0)
    )


def _sum(frame: pl.DataFrame, column: str) -> float | None:
    total: float | None = frame.select(known_sum(column)).item()
    return total
