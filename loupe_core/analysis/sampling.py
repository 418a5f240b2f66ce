"""Spend that a sampler left out of the traces. A call in a 10% sample stands for nine more like it."""

from dataclasses import replace

import polars as pl

from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.pricing import summed_charges
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_usage
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.filter import Filter
from loupe_core.schema.settings import Sampling

IS_SAMPLED = pl.col("sample_rate") < 1
DROPPED_PER_CALL = 1 / pl.col("sample_rate").fill_null(1) - 1


def with_rates(calls: pl.LazyFrame, selection: Selection) -> pl.LazyFrame:
    """The selection's steps or `run_usage`. The first `[[sampling]]` that matches a run replaces its `sample_rate`."""
    for setting in reversed(selection.settings.sampling):
        rates = _runs_of(setting, selection).select(run_id="id", set_rate=pl.lit(setting.rate, pl.Float64))
        calls = calls.join(rates, on="run_id", how="left")
        calls = calls.with_columns(sample_rate=pl.coalesce("set_rate", "sample_rate")).drop("set_rate")
    return calls


def may_be_sampled(selection: Selection) -> bool:
    return bool(selection.settings.sampling) or (daily_charges(selection)["sample_rate"] < 1).any()


def unmatched_sampling(selection: Selection) -> list[Sampling]:
    """The `[[sampling]]` entries that match no run of the whole store."""
    everyone = selection.unfiltered()
    return [one for one in selection.settings.sampling if _runs_of(one, everyone).head(1).collect().is_empty()]


def sampled_out(selection: Selection, by: tuple[Dimension, ...] = (AGENT,)) -> pl.DataFrame:
    """By `day` and the dimensions: the `sample_usd` that samples hold, and the estimated `sampled_out_usd`."""
    if selection.settings.sampling:
        lines = kept_by_day(_charges_at_set_rates, selection, by, selection.settings.sampling)
    else:
        lines = daily_charges(selection, by)
    cost, days = pl.col("cost_usd"), lines.filter(IS_SAMPLED).group_by("day", *(one.name for one in by))
    return days.agg(sample_usd=cost.sum(), sampled_out_usd=(cost * DROPPED_PER_CALL).sum())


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


def _charges_at_set_rates(selection: Selection, by: tuple[Dimension, ...], _key: tuple[Sampling, ...]) -> pl.DataFrame:
    keys = [PART_DAY, selection.day("run_started_at"), *(pl.col(one.name) for one in by), pl.col("sample_rate")]
    calls = with_rates(run_usage(selection, *by), selection).filter(IS_SAMPLED)
    return summed_charges(calls, selection.prices, by=keys).collect()
