"""Why spend changed: each cause's Shapley value, for each agent.

An agent's spend on one token class of one model is a product of six factors. A cause's Shapley value is its effect
averaged over every order in which the six could have changed. For a product, that is the factor's own change times
the mean of the other five as all move together from old to new, which three-point Gauss quadrature gives exactly.
"""

import math
from functools import reduce
from operator import mul
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.costs.lines import CLASSES, IS_MEASURED

# Each factor is a ratio, and each denominator is the numerator above it, so that their product is dollars.
_FACTORS = {
    "volume": pl.col("runs").cast(pl.Float64),
    "calls_per_run": pl.col("group_calls") / pl.col("runs"),
    "model_mix": pl.col("calls") / pl.col("group_calls"),
    "tokens_per_call": pl.col("side_tokens") / pl.col("calls"),
    "cache": pl.col("tokens") / pl.col("side_tokens"),
    "price": pl.col("usd") / pl.col("tokens"),
}
_CHANGES = {name: pl.col(f"new_{name}") - pl.col(f"old_{name}") for name in _FACTORS}
CAUSES = ("volume", "calls_per_run", "tokens_per_call", "model_mix", "cache", "price", "other")
_GAUSS = {0.5 - math.sqrt(0.15): 5 / 18, 0.5: 8 / 18, 0.5 + math.sqrt(0.15): 5 / 18}

# Embeddings are bridged apart from chat: many cheap calls would show as more calls, offset by a cheaper mix.
_GROUP = ("agent", "embedding")
_ROW = (*_GROUP, "model", "class")


class Spend(NamedTuple):
    """One side of the bridge: `cost_lines` and `run_counts`."""

    lines: pl.DataFrame
    runs: pl.DataFrame


def bridge(before: Spend, after: Spend) -> pl.DataFrame:
    """`agent`, `embedding` and the USD of each of `CAUSES`. A row sums to the change in that part of the spend."""
    rows = pl.concat([_classes(side.lines).select(_ROW) for side in (before, after)]).unique()
    both = _borrowed(_factors(rows, before, "old").join(_factors(rows, after, "new"), on=_ROW))
    effects = both.group_by(_GROUP).agg(
        *(_effect(name).sum().alias(name) for name in _FACTORS),
        other=-(_product("new") - _product("old")).sum(),
        measured_change=_CHANGES["calls_per_run"].first(),
    )
    changes = [side.lines.select(*_GROUP, other=sign * pl.col("cost_usd")) for sign, side in ((-1, before), (1, after))]
    parts = pl.concat([_without_blind_spots(effects, before, after), *changes], how="diagonal")
    return parts.group_by(_GROUP).agg(pl.col(CAUSES).sum()).sort(_GROUP)


def per_agent(effects: pl.DataFrame) -> pl.DataFrame:
    """The agent whose spend moved most comes first."""
    agents = effects.group_by("agent").agg(pl.col(CAUSES).sum())
    return agents.sort(-pl.sum_horizontal(CAUSES).abs().round(9), "agent")


def _classes(lines: pl.DataFrame) -> pl.DataFrame:
    """Calls with both tokens and a cost, one row for each token class of each model."""
    models = lines.filter(IS_MEASURED).group_by(*_GROUP, "model")
    return pl.concat(
        models.agg(
            pl.col("calls").sum(),
            side_tokens=pl.col("output_tokens" if name == "output" else "input_tokens").sum(),
            tokens=pl.col(f"{name}_count").sum(),
            usd=pl.col(f"{name}_usd").sum(),
        ).with_columns(pl.lit(name).alias("class"), group_calls=pl.col("calls").sum().over(_GROUP))
        for name in CLASSES
    )


def _factors(rows: pl.DataFrame, side: Spend, prefix: str) -> pl.DataFrame:
    """The six factors of every row, null where one is 0/0."""
    known = rows.join(_classes(side.lines), on=_ROW, how="left").join(side.runs, on="agent", how="left").fill_null(0)
    calls = pl.col("group_calls").max().over(_GROUP)
    filled = known.with_columns(group_calls=calls, runs=pl.max_horizontal("runs", calls.sign()))
    return filled.select(
        *_ROW,
        *(pl.when(factor.is_finite()).then(factor).alias(f"{prefix}_{name}") for name, factor in _FACTORS.items()),
    )


def _borrowed(factors: pl.DataFrame) -> pl.DataFrame:
    """An undefined factor takes the other month's value: so a new model is mix, and a new agent volume."""
    return factors.with_columns(
        pl.coalesce(f"{side}_{name}", f"{other}_{name}", 0.0)
        for name in _FACTORS
        for side, other in (("old", "new"), ("new", "old"))
    )


def _product(side: str) -> pl.Expr:
    return reduce(mul, (pl.col(f"{side}_{name}") for name in _FACTORS))


def _effect(cause: str) -> pl.Expr:
    def with_others_at(way: float) -> pl.Expr:
        others = (pl.col(f"old_{name}") + way * _CHANGES[name] for name in _FACTORS if name != cause)
        return reduce(mul, others, _CHANGES[cause])

    return pl.sum_horizontal(weight * with_others_at(way) for way, weight in _GAUSS.items())


def _without_blind_spots(effects: pl.DataFrame, before: Spend, after: Spend) -> pl.DataFrame:
    """Calls that only lost or gained their price or their token counts are not fewer or more calls: that is `other`."""
    without_cost = pl.col("unpriced_calls") + pl.col("calls_without_usage")
    blind = pl.when("stated", ~pl.col("has_tokens")).then("calls").otherwise(without_cost)
    for name, side in (("old", before), ("new", after)):
        calls = side.lines.group_by(_GROUP).agg(calls=blind.sum()).join(side.runs, on="agent")
        effects = effects.join(calls.select(*_GROUP, (pl.col("calls") / pl.col("runs")).alias(name)), _GROUP, "left")
    offset = (pl.col("old").fill_null(0) - pl.col("new").fill_null(0)) / pl.col("measured_change")
    moved = pl.col("calls_per_run") * offset.fill_nan(0).fill_null(0).clip(0, 1)
    return effects.with_columns(calls_per_run=pl.col("calls_per_run") - moved, other=pl.col("other") + moved)
