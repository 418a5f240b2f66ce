"""Why spend changed: each cause's Shapley value, for each agent.

An agent's spend on one token class of one model is a product of six factors. A cause's Shapley value is its effect
averaged over every order in which the six could have changed. For a product, that is the factor's own change times
the mean of the other five as all move together from old to new, which three-point Gauss quadrature gives exactly.
"""

import math
from functools import reduce
from operator import mul

import polars as pl

from loupe_core.analysis.costs.blind_spots import like_for_like
from loupe_core.analysis.costs.lines import CLASSES, GROUP, IS_MEASURED, Spend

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
_ROW = (*GROUP, "model", "class")


def bridge(before: Spend, after: Spend) -> pl.DataFrame:
    """`agent`, `embedding` and the USD of each of `CAUSES`. A row sums to the change in that part of the spend."""
    old, new = _classes(before, after), _classes(after, before)
    rows = pl.concat([old, new]).select(_ROW).unique()
    both = _factors(rows, old, before.runs, "old").join(_factors(rows, new, after.runs, "new"), on=_ROW)
    effects = _borrowed(both).select(
        *GROUP, *(_effect(name).alias(name) for name in _FACTORS), other=_product("old") - _product("new")
    )
    changes = [side.lines.select(*GROUP, other=sign * pl.col("cost_usd")) for sign, side in ((-1, before), (1, after))]
    return pl.concat([effects, *changes], how="diagonal").group_by(GROUP).agg(pl.col(CAUSES).sum()).sort(GROUP)


def per_agent(effects: pl.DataFrame) -> pl.DataFrame:
    """The agent whose spend moved most comes first."""
    agents = effects.group_by("agent").agg(pl.col(CAUSES).sum())
    return agents.sort(-pl.sum_horizontal(CAUSES).abs().round(9), "agent")


def _classes(side: Spend, other: Spend) -> pl.DataFrame:
    """Calls with both tokens and a cost, one row for each token class of each model."""

    def total(column: str) -> pl.Expr:
        return pl.col(column).sum() * pl.col("kept").first().fill_null(1)

    keys = (*GROUP, "model")
    models = side.lines.filter(IS_MEASURED).join(like_for_like(side, other), on=keys, how="left").group_by(keys)
    return pl.concat(
        models.agg(
            calls=total("calls"),
            side_tokens=total("output_tokens" if name == "output" else "input_tokens"),
            tokens=total(f"{name}_count"),
            usd=total(f"{name}_usd"),
        ).with_columns(pl.lit(name).alias("class"), group_calls=pl.col("calls").sum().over(GROUP))
        for name in CLASSES
    )


def _factors(rows: pl.DataFrame, classes: pl.DataFrame, runs: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """The six factors of every row, null where one is 0/0."""
    known = rows.join(classes, on=_ROW, how="left").join(runs, on="agent", how="left").fill_null(0)
    calls = pl.col("group_calls").max().over(GROUP)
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
