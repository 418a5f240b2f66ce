"""Calls that only lost or gained a price or token counts. The bridge must not read that as a change in behaviour."""

import polars as pl

from loupe_core.analysis.costs.lines import GROUP, IS_MEASURED, Spend

_MODEL = (*GROUP, "model")
# How many of a line's calls lack a cost or tokens. Failed calls with no usage are not counted: they cost nothing.
_WITHOUT_COST = pl.col("unpriced_calls") + pl.col("calls_without_usage")
BLIND = pl.when("stated", ~pl.col("has_tokens")).then("calls").otherwise(_WITHOUT_COST)


def like_for_like(side: Spend, other: Spend) -> pl.DataFrame:
    """For each group and model, the share of its measured calls to keep: `kept`.

    If `other` has fewer measured calls per run and more unmeasured ones, assume that these are the same calls: first
    within each model, then among the rest. Otherwise they would look like fewer calls, and like a shift to other
    models.
    """
    both = _calls_per_run(side).join(_calls_per_run(other), on=_MODEL, how="full", coalesce=True, suffix="_other")
    fewer, blinder = pl.col("measured") - pl.col("measured_other"), pl.col("blind_other") - pl.col("blind")
    on_own_model = _overlap(fewer, blinder)
    fewer, blinder = fewer - on_own_model, blinder - on_own_model
    gone = fewer.clip(0)
    elsewhere = _overlap(fewer.sum().over(GROUP), blinder.sum().over(GROUP)) * gone / gone.sum().over(GROUP)
    kept = 1 - (on_own_model + elsewhere.fill_nan(0)) / pl.col("measured")
    return both.fill_null(0).select(*_MODEL, kept=kept.fill_nan(1).clip(0, 1))


def _calls_per_run(side: Spend) -> pl.DataFrame:
    calls = side.lines.group_by(_MODEL).agg(measured=pl.col("calls").filter(IS_MEASURED).sum(), blind=BLIND.sum())
    return calls.join(side.runs_by_agent, on="agent").select(*_MODEL, pl.col("measured", "blind") / pl.col("runs"))


def _overlap(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return pl.min_horizontal(one, other).clip(0)
