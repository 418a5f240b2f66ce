"""Why spend changed: each cause's Shapley value, for each agent.

An agent's calls are first split into flows: those that stayed on a model, and those that moved from one model to
another. A flow's spend on one token class is a product of five factors. A factor's Shapley value is its effect averaged
over every order in which the five could have changed. For a product, that is the factor's own change times the mean
of the other four as all move together from old to new, which three-point Gauss quadrature gives exactly.

Model mix is the part of the last factor, the rate, that comes from the difference between a flow's two models.
"""

import math
from collections.abc import Iterable
from functools import reduce
from operator import mul

import polars as pl

from loupe_core.analysis.costs.blind_spots import like_for_like
from loupe_core.analysis.costs.lines import CLASSES, GROUP, IS_MEASURED, ONE_HOUR, Spend
from loupe_core.analysis.costs.one_offs import OneOff

CAUSES = ("volume", "calls_per_run", "tokens_per_call", "model_mix", "cache", "price", "other")
# Runs, calls per run, tokens per call, the share of those tokens that is in the class, and USD per token.
_FACTORS = ("volume", "calls_per_run", "tokens_per_call", "cache", "rate")
_CHANGES = {name: pl.col(f"new_{name}") - pl.col(f"old_{name}") for name in _FACTORS}
_GAUSS = {0.5 - math.sqrt(0.15): 5 / 18, 0.5: 8 / 18, 0.5 + math.sqrt(0.15): 5 / 18}
_MODEL = (*GROUP, "model")
# One-hour cache writes are a class of their own here. Otherwise, making more of them would show as a higher price.
_CLASSES = (*CLASSES, ONE_HOUR)
_UNITS = ("count", "usd")


def bridge(before: Spend, after: Spend) -> pl.DataFrame:
    """`agent`, `embedding` and the USD of each of `CAUSES`. A row sums to the change in that part of the spend."""
    old, new = _models(before, after), _models(after, before)
    flows = _flows(_calls_per_run(old, before, new, after))
    rows = _borrowed(_with_classes(flows, _classes(old), _classes(new)))
    effects = rows.select(
        *GROUP,
        *((_CHANGES[name] * _weight(name)).alias(name) for name in _FACTORS[:-1]),
        price=pl.col("repricing") * _weight("rate"),
        model_mix=(_CHANGES["rate"] - pl.col("repricing")) * _weight("rate"),
        other=_product("old") - _product("new"),
    )
    changes = [side.lines.select(*GROUP, other=sign * pl.col("cost_usd")) for sign, side in ((-1, before), (1, after))]
    return _summed([effects, *changes])


def with_one_offs(effects: pl.DataFrame, before: Iterable[OneOff], after: Iterable[OneOff]) -> pl.DataFrame:
    """Add one-offs to a bridge that was made without them. Each goes, whole, to its `cause_of`."""
    signed = [(one, -one.cost_usd) for one in before] + [(one, one.cost_usd) for one in after]
    rows = (pl.DataFrame({"agent": one.agent, "embedding": False, cause_of(one): usd}) for one, usd in signed)
    return _summed([effects, *rows])


def cause_of(one_off: OneOff) -> str:
    return "calls_per_run" if one_off.is_loop else "tokens_per_call"


def per_agent(effects: pl.DataFrame) -> pl.DataFrame:
    """The agent whose spend moved most comes first."""
    agents = effects.group_by("agent").agg(pl.col(CAUSES).sum())
    return agents.sort(-pl.sum_horizontal(CAUSES).abs().round(9), "agent")


def _summed(effects: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(effects, how="diagonal").group_by(GROUP).agg(pl.col(CAUSES).sum()).sort(GROUP)


def _models(side: Spend, other: Spend) -> pl.DataFrame:
    """Each model's sums over its calls that have both tokens and a cost."""
    classes = (f"{name}_{unit}" for name in _CLASSES for unit in _UNITS)
    sums = side.lines.filter(IS_MEASURED).group_by(_MODEL).agg(pl.col("calls", "input_tokens", *classes).sum())
    sums = sums.with_columns(pl.col(f"cache_write_{unit}") - pl.col(f"{ONE_HOUR}_{unit}") for unit in _UNITS)
    kept = sums.join(like_for_like(side, other), on=_MODEL, how="left")
    return kept.select(*_MODEL, pl.exclude(*_MODEL, "kept") * pl.col("kept").fill_null(1))


def _calls_per_run(old: pl.DataFrame, before: Spend, new: pl.DataFrame, after: Spend) -> pl.DataFrame:
    """An agent with no runs in one period gets the other's calls per run, so that all its spend is volume."""
    rows = pl.concat([old.select(_MODEL), new.select(_MODEL)]).unique()
    for name, models, side in (("old", old, before), ("new", new, after)):
        known = rows.join(models.select(*_MODEL, "calls"), on=_MODEL, how="left")
        runs = pl.max_horizontal("runs", pl.col("calls").max().over(GROUP).sign())
        factors = {f"{name}_volume": runs, f"{name}_calls_per_run": _ratio(pl.col("calls"), runs)}
        counted = known.join(side.runs_by_agent, on="agent", how="left").with_columns(
            pl.col("calls", "runs").fill_null(0)
        )
        rows = counted.with_columns(**factors).drop("calls", "runs")
    return _borrowed(rows, ["calls_per_run"])


def _flows(models: pl.DataFrame) -> pl.DataFrame:
    """Calls per run from `old_model` to `new_model`. What some models lost and others gained is taken to have moved."""
    gain, loss = _CHANGES["calls_per_run"].clip(0), (-_CHANGES["calls_per_run"]).clip(0)
    gains, losses = gain.sum().over(GROUP), loss.sum().over(GROUP)
    moved = pl.min_horizontal(gains, losses)
    shares = models.with_columns(left=(moved * loss / losses).fill_nan(0), share=(gain / gains).fill_nan(0))
    stayed = shares.select(
        *GROUP,
        "old_volume",
        "new_volume",
        old_model="model",
        new_model="model",
        old_calls_per_run=pl.col("old_calls_per_run") - pl.col("left"),
        new_calls_per_run=pl.col("new_calls_per_run") - pl.col("share") * moved,
    )
    pairs = shares.filter(pl.col("left") > 0).join(shares.filter(pl.col("share") > 0), on=GROUP, suffix="_to")
    calls = pl.col("left") * pl.col("share_to")
    moves = pairs.with_columns(
        old_model="model", new_model="model_to", old_calls_per_run=calls, new_calls_per_run=calls
    )
    return pl.concat([stayed, moves.select(stayed.columns)])


def _classes(models: pl.DataFrame) -> pl.DataFrame:
    """The last three factors for each token class of each model, null where one is 0/0."""

    def factors(name: str) -> pl.DataFrame:
        tokens = pl.col(f"{name}_count")
        whole = tokens if name == "output" else pl.col("input_tokens")
        return models.select(
            *_MODEL,
            token_class=pl.lit(name),
            tokens_per_call=_ratio(whole, pl.col("calls")),
            cache=_ratio(tokens, whole),
            rate=_ratio(pl.col(f"{name}_usd"), tokens),
        )

    return pl.concat(map(factors, _CLASSES))


def _with_classes(flows: pl.DataFrame, old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A row for each flow and token class. `repricing` is how its models' own rates changed between the periods."""
    keys = [*GROUP, "token_class"]
    own_change = old.join(new, on=[*keys, "model"]).select(
        *keys, "model", repricing=pl.col("rate_right") - pl.col("rate")
    )
    rows = flows.join(pl.DataFrame({"token_class": _CLASSES}), how="cross")
    for side, classes in (("old", old), ("new", new)):
        known = classes.join(own_change, on=[*keys, "model"], how="left")
        named = known.select(*keys, pl.exclude(keys).name.prefix(f"{side}_"))
        rows = rows.join(named, on=[*keys, f"{side}_model"], how="left")
    repricing = pl.when(_CHANGES["rate"].is_not_null()).then(pl.mean_horizontal("old_repricing", "new_repricing"))
    return rows.with_columns(repricing=repricing.fill_null(0))


def _ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)


def _borrowed(rows: pl.DataFrame, factors: Iterable[str] = _FACTORS) -> pl.DataFrame:
    """A factor that is undefined in one period takes its value in the other, and so has no effect."""
    return rows.with_columns(
        pl.coalesce(f"{side}_{name}", f"{other}_{name}", 0.0)
        for name in factors
        for side, other in (("old", "new"), ("new", "old"))
    )


def _product(side: str) -> pl.Expr:
    return reduce(mul, (pl.col(f"{side}_{name}") for name in _FACTORS))


def _weight(factor: str) -> pl.Expr:
    """The USD that one unit of change in the factor is worth."""

    def others_at(way: float) -> pl.Expr:
        return reduce(mul, (pl.col(f"old_{name}") + way * _CHANGES[name] for name in _FACTORS if name != factor))

    return pl.sum_horizontal(weight * others_at(way) for way, weight in _GAUSS.items())
