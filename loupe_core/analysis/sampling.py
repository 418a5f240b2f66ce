"""Spend that a sampler left out of the traces. A call in a 10% sample stands for nine more like it."""

from dataclasses import replace

import polars as pl

from loupe_core.analysis.daily import PART_DAY, daily_charges, kept_by_day
from loupe_core.analysis.pricing import charges
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.filter import Filter
from loupe_core.schema.settings import Sampling

IS_SAMPLED = pl.col("sample_rate") < 1
DROPPED_PER_CALL = 1 / pl.col("sample_rate").fill_null(1) - 1


def steps_with_rates(selection: Selection, *by: Dimension) -> pl.LazyFrame:
    """`Selection.steps`, where the first `[[sampling]]` that matches a run replaces its steps' own `sample_rate`."""
    steps = selection.steps(*by)
    for setting in reversed(selection.settings.sampling):
        rates = _runs_of(setting, selection).select(run_id="id", set_rate=pl.lit(setting.rate, pl.Float64))
        steps = steps.join(rates, on="run_id", how="left")
        steps = steps.with_columns(sample_rate=pl.coalesce("set_rate", "sample_rate")).drop("set_rate")
    return steps


def unmatched_sampling(selection: Selection) -> list[Sampling]:
    """The `[[sampling]]` entries that match no run of the whole store."""
    everyone = selection.unfiltered()
    return [one for one in selection.settings.sampling if _runs_of(one, everyone).head(1).collect().is_empty()]


def sampled_out(selection: Selection, by: tuple[Dimension, ...] = (AGENT,)) -> pl.DataFrame:
    """By `day` and the dimensions: the `sample_usd` that samples hold, and the estimated `sampled_out_usd`."""
    days = kept_by_day(_sampled_out, selection, by, selection.settings.sampling)
    return days.group_by("day", *(one.name for one in by)).sum()


def sampled_agents(selection: Selection) -> pl.DataFrame:
    """Each `agent` with sampled spend, the largest gap first.

    It has its traced `cost_usd`, the estimates `sampled_out_usd` and `whole_usd`, and the mean `rate` of its samples.
    """
    dropped, kept = pl.col("sampled_out_usd"), pl.col("sample_usd")
    samples = sampled_out(selection).group_by("agent").agg(dropped.sum(), kept.sum()).filter(dropped > 0)
    traced = daily_charges(selection).group_by("agent").agg(pl.col("cost_usd").sum())
    agents = samples.join(traced, on="agent").sort(dropped, "agent", descending=[True, False])
    return agents.select(
        "agent", "cost_usd", dropped, whole_usd=pl.col("cost_usd") + dropped, rate=kept / (kept + dropped)
    )


def whole_usd(agents: pl.DataFrame, traced_usd: float | None) -> float:
    """A traced total, with the estimate for what its `sampled_agents` left out."""
    return (traced_usd or 0.0) + float(agents["sampled_out_usd"].sum())


def _runs_of(setting: Sampling, selection: Selection) -> pl.LazyFrame:
    # Not `where`, which fails on an attribute that no run has yet.
    return replace(selection, filters=(*selection.filters, Filter(setting.where))).runs()


def _sampled_out(selection: Selection, by: tuple[Dimension, ...], _cache_key: tuple[Sampling, ...]) -> pl.DataFrame:
    names = [one.name for one in by]
    keys = [PART_DAY, selection.day("run_started_at"), *map(pl.col, (*names, "sample_rate"))]
    lines = charges(steps_with_rates(selection, *by).filter(IS_SAMPLED), selection.prices, by=keys)
    cost = pl.col("cost_usd")
    days = lines.group_by("part_day", "day", *names)
    return days.agg(sample_usd=cost.sum(), sampled_out_usd=(cost * DROPPED_PER_CALL).sum()).collect()
