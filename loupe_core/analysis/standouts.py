"""Which dimension and values hold most of a change in spend, or of a set of runs, far beyond their usual share.

Values are compared within each agent, so a dimension that only restates the agent never stands out. The runs of a
session count as one observation, so neither does an id of one run or session. `docs/dimensions.md` gives the rules.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl
from scipy.special import bdtrc, ndtri

from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import costed_runs
from loupe_core.schema.attributes import CUT, TOO_LONG
from loupe_core.schema.dimensions import ATTRIBUTE, Dimension, dimension_named

MIN_SHARE = 0.5  # The values must hold more than this,
MIN_EXCESS = 0.3  # and this much more than their usual share.
MAX_VALUES = 3
MIN_CHANGE = 0.05  # Of the earlier spend. A smaller change needs no explanation.
_MIN_VALUE_EXCESS = 0.1  # For each of several values.
_CHANCE = 0.01  # The accepted probability that a value of one dimension stands out by luck.
_FAILURE_CHANCE = 0.001  # Lower, because a store has many causes of failure to test.

# The bridge already explains models, and a new prompt or release takes over the old one's spend whatever it costs.
_OF_SPEND = ("environment", "service", "user", "tag")
_OF_RUNS = (*_OF_SPEND, "release", "model", "provider", "prompt")
# Attributes with these words in their names report a failure. They say nothing about where it happens.
_REPORTS_FAILURE = re.compile(r"(?i)error|exception|fail|status|success|outcome|retr(y|ie[ds])|attempt|reason")

_COST = pl.col("cost_usd")
_OLD, _NEW = _COST * ~pl.col("is_after"), _COST * pl.col("is_after")
_OBSERVATION = pl.coalesce("session", "id").alias("observation")


@dataclass(frozen=True)
class Standout:
    """Values of one dimension that hold `share` of something, and only `usual_share` of the spend or runs.

    `usd` is their part of a change in spend. Their `share` is above 1 if the rest moved the other way.
    """

    dimension: Dimension
    values: tuple[str, ...]
    share: float
    usual_share: float
    usd: float | None = None


def standout_in_change(before: Selection, after: Selection, *, before_weight: float = 1.0) -> Standout | None:
    """Where the change in spend between two periods sits. `usual_share` is the values' share of the earlier spend.

    `before_weight` scales the earlier spend, for periods of different lengths: 1/14 compares one day with two weeks.
    """
    old = float(daily_charges(before)["cost_usd"].sum()) * before_weight
    change = float(daily_charges(after)["cost_usd"].sum()) - old
    if not old or abs(change) < MIN_CHANGE * old:
        return None
    runs = pl.concat([_costed(before, before_weight, is_after=False), _costed(after, 1.0, is_after=True)])
    # Runs often share their labels, so the sums are much fewer.
    labels = runs.group_by("is_after", *_columns(_OF_SPEND)).agg(_COST.sum()).collect()
    dimensions = [one for one in _dimensions(labels, _OF_SPEND) if _may_hold_change(labels, one, change)]
    if not dimensions:  # Most changes end here, before the slower tests.
        return None
    observed = runs.select("is_after", "cost_usd", *_columns(_OF_SPEND), "started_at", _OBSERVATION).collect()
    agents = _agents(observed)
    return _strongest(_in_change(observed, agents, dimension, old, change) for dimension in dimensions)


def standout_in_runs(
    selection: Selection, run_ids: Iterable[str], *, among: pl.LazyFrame | None = None
) -> Standout | None:
    """What some of the selected runs have in common. `usual_share` is the values' share of their agents' runs.

    `among` has the `run_id` of every run that could have been one of them, such as those that called a failing tool.
    """
    runs = selection.runs()
    if among is not None:
        runs = runs.join(among.select(id="run_id"), on="id", how="semi")
    is_chosen = pl.col("id").is_in(pl.Series(list(run_ids), dtype=pl.String).implode())
    facts = runs.select(*_columns(_OF_RUNS), _OBSERVATION, selection.day(), chosen=is_chosen)
    rows = facts.filter(pl.col("chosen").any().over("agent")).collect()
    # Each run stands for the chosen runs of its agent and day, so an outage is not blamed on that day's release.
    rows = rows.with_columns(weight=pl.col("chosen").mean().over("agent", "day"))
    dimensions = (one for one in _dimensions(rows, _OF_RUNS) if not _REPORTS_FAILURE.search(one.attribute or ""))
    return _strongest(_in_runs(rows, dimension) for dimension in dimensions)


def _columns(names: Iterable[str]) -> list[str]:
    return ["agent", "attributes", *(dimension_named(name).column for name in names)]


def _dimensions(runs: pl.DataFrame, built_in: Iterable[str]) -> Iterator[Dimension]:
    """Those that some run has."""
    for dimension in map(dimension_named, built_in):
        column = runs[dimension.column]
        if column.list.len().sum() if dimension.is_list else column.count():
            yield dimension
    names = runs.select(pl.col("attributes").map.keys().explode().unique().drop_nulls().sort()).to_series()
    yield from (dimension_named(ATTRIBUTE + name) for name in names if name != CUT)


def _with_value(runs: pl.DataFrame, dimension: Dimension, *columns: str) -> pl.LazyFrame:
    value = pl.col(dimension.name).replace(TOO_LONG, None)
    return dimension.one_row_per_value(runs.lazy()).select(*columns, value=value)


def _strongest(found: Iterable[Standout | None]) -> Standout | None:
    """Of equally strong ones, that with the fewest values, and then the first."""

    def strength(one: Standout) -> tuple[float, int]:
        return round(min(one.share, 1) - one.usual_share, 6), -len(one.values)

    return max(filter(None, found), key=strength, default=None)


def _standing_out(values: pl.DataFrame, dimension: Dimension) -> pl.DataFrame | None:
    """`values` have their `share`, `usual_share`, and `excess` over the share that their agents' traffic predicts."""
    ranked = values.drop_nulls("value").filter(pl.col("excess") >= _MIN_VALUE_EXCESS)
    ranked = ranked.sort("excess", "value", descending=[True, False])
    chosen = ranked.head(1 if dimension.is_list else MAX_VALUES)  # The values of a list can overlap.
    share, usual, excess = chosen.select("share", "usual_share", "excess").sum().row(0)
    return chosen if share > MIN_SHARE and min(share - usual, excess) >= MIN_EXCESS else None


def _in_runs(runs: pl.DataFrame, dimension: Dimension) -> Standout | None:
    chosen = runs.filter("chosen")
    counts = _with_value(chosen, dimension).drop_nulls().group_by("value").len().collect()["len"]
    if counts.top_k(MAX_VALUES).sum() <= MIN_SHARE * chosen.height:
        return None
    observations = chosen["observation"].n_unique()
    values = (
        _with_value(runs, dimension, "chosen", "weight", "observation")
        .group_by("value")
        .agg(
            share=pl.col("chosen").sum() / chosen.height,
            usual_share=pl.len() / runs.height,
            expected=(pl.col("weight").sum() / chosen.height).clip(0, 1),
            seen=pl.col("observation").filter("chosen").n_unique(),
        )
        .with_columns(excess=pl.col("share") - pl.col("expected"))
        .collect()
    )
    # The binomial probability of at least this many, with Bonferroni's correction for the number of values.
    chance = bdtrc(values["seen"].cast(pl.Int64).to_numpy() - 1, observations, values["expected"].to_numpy())
    found = _standing_out(values.filter(pl.Series(chance * values.height < _FAILURE_CHANCE)), dimension)
    if found is None:
        return None
    return Standout(dimension, tuple(found["value"]), *found.select("share", "usual_share").sum().row(0))


def _costed(selection: Selection, weight: float, *, is_after: bool) -> pl.LazyFrame:
    return costed_runs(selection).with_columns(_COST * weight, is_after=pl.lit(is_after)).filter(_COST > 0)


def _may_hold_change(runs: pl.DataFrame, dimension: Dimension, change: float) -> bool:
    """Whether the largest shares, and the largest excess that the values can have, are enough to stand out."""
    sums = _with_value(runs, dimension, "agent", "is_after", "cost_usd").group_by("agent", "value", "is_after").sum()
    in_agents = sums.group_by("agent", "value").agg(old=_OLD.sum(), new=_NEW.sum())
    spend = runs.lazy().group_by("agent").agg(growth=_NEW.sum() / _OLD.sum().replace(0, None))
    excess = (pl.col("new") - pl.col("old") * pl.col("growth")) / change
    values = in_agents.join(spend, on="agent").drop_nulls("value").group_by("value")
    most = values.agg(share=(pl.col("new") - pl.col("old")).sum() / change, excess=excess.clip(0).sum())
    share, excess_share = most.select(pl.col("share", "excess").clip(0).top_k(MAX_VALUES).sum()).collect().row(0)
    return bool(share > MIN_SHARE and excess_share >= MIN_EXCESS - 1e-9)


def _agents(runs: pl.DataFrame) -> pl.DataFrame:
    """Each agent's spend in both periods, and `noise`: the variance of a value's excess, before the factor p(1 - p)."""
    observations = runs.group_by("agent", "is_after", "observation").agg(_COST.sum(), runs=pl.len())
    agents = observations.group_by("agent").agg(
        agent_old=_OLD.sum(),
        agent_new=_NEW.sum(),
        agent_runs=pl.col("runs").sum(),
        old_squares=_OLD.pow(2).sum(),
        new_squares=_NEW.pow(2).sum(),
    )
    growth = pl.col("agent_new") / pl.col("agent_old")
    noise = pl.col("new_squares") + growth.pow(2) * pl.col("old_squares")
    return agents.with_columns(growth=growth, noise=noise)


def _in_change(
    runs: pl.DataFrame, agents: pl.DataFrame, dimension: Dimension, old: float, change: float
) -> Standout | None:
    rows = _with_value(runs, dimension, "agent", "is_after", "cost_usd", "observation", "started_at").collect()
    shares = rows.group_by("value").agg(share=(_NEW - _OLD).sum() / change)
    rows = rows.filter(~pl.col("agent").is_in(_agents_with_new_label(rows).implode()))
    observations = rows.group_by("agent", "value", "is_after", "observation").agg(_COST.sum(), runs=pl.len())
    moved = (_NEW if change > 0 else _OLD).alias("largest")
    in_agents = observations.group_by("agent", "value").agg(
        moved.max(), pl.col("runs").sum(), old=_OLD.sum(), new=_NEW.sum()
    )
    # A new agent has no earlier shares to compare with, so it adds nothing to any value's excess.
    in_agents = in_agents.join(agents.filter(pl.col("agent_old") > 0), on="agent")
    usual = pl.max_horizontal(pl.col("old") / pl.col("agent_old"), pl.col("runs") / pl.col("agent_runs"))
    values = in_agents.group_by("value").agg(
        pl.col("largest").max(),
        excess=(pl.col("new") - pl.col("old") * pl.col("growth")).sum() / change,
        error=(usual * (1 - usual) * pl.col("noise")).sum().clip(0).sqrt() / abs(change),
    )
    is_beyond_luck = pl.col("excess") > -ndtri(_CHANCE / shares.height) * pl.col("error")
    is_many_sessions = pl.col("largest") < pl.col("excess") * abs(change) / 2
    values = values.filter(is_beyond_luck, is_many_sessions).join(shares, on="value")
    usual_shares = (
        _with_value(runs, dimension, "is_after", "cost_usd").group_by("value").agg(usual_share=_OLD.sum() / old)
    )
    found = _standing_out(values.join(usual_shares.collect(), on="value"), dimension)
    if found is None:
        return None
    share, usual_share = found.select("share", "usual_share").sum().row(0)
    return Standout(dimension, tuple(found["value"]), share, usual_share, usd=share * change)


def _agents_with_new_label(rows: pl.DataFrame) -> pl.Series:
    """Agents in which one value replaced another, as a version or a host's name does. The spend only changed its label.

    A main value of the agent's first runs is absent from its last runs, and the reverse. No value counts as one.
    """
    position = pl.col("started_at").rank("ordinal").over("agent", "is_after") / pl.len().over("agent", "is_after")
    is_edge = pl.when("is_after").then(position > 0.9).otherwise(position <= 0.1)
    counts = rows.filter(is_edge).group_by("agent", "is_after", "value").len()
    is_main = (pl.col("len") / pl.col("len").sum().over("agent", "is_after") >= 0.2) & (pl.col("len") > 1)
    on_one_side = pl.len().over("agent", "value") == 1
    sides = counts.filter(is_main, on_one_side).group_by("agent").agg(pl.col("is_after").n_unique())
    return sides.filter(is_after=2)["agent"]
