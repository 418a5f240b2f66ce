"""The largest causes of the change, each with the agent that contributed most and how that agent changed."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.changes import Change
from loupe_core.analysis.compare.differences import fixed_before_a_run
from loupe_core.analysis.costs import origins
from loupe_core.analysis.costs.blind_spots import BLIND
from loupe_core.analysis.costs.bridge import CAUSES, per_agent
from loupe_core.analysis.costs.lines import IS_MEASURED, ONE_HOUR, Spend
from loupe_core.analysis.costs.one_offs import OneOff
from loupe_core.analysis.renames import Rename
from loupe_core.schema.dimensions import dimension_named
from loupe_core.schema.spans import FAST

MAX_CAUSES = 3
MIN_SIZE = 0.05  # Of the largest cause, or of the one-offs.
_TIER_PRICES = {"priority": 1, FAST: 1, "flex": -1, "batch": -1}  # Above or below the standard price.
_MIN_SHIFT = 0.05  # A share that moved by less than this explains nothing.
_MARGIN = timedelta(days=14)  # A change near either end of the two periods only shows against the days beyond it.


@dataclass(frozen=True)
class Habits:
    """One agent's averages in one period, over its chat or embedding calls that have both tokens and a cost."""

    runs: int
    calls_per_run: float
    input_per_call: float
    output_per_call: float
    cache_hit_rate: float
    one_hour_share: float | None  # Of the tokens written to the cache. None if it wrote none.
    model_shares: dict[str, float]
    tier_shares: dict[str, float]
    discounts: frozenset[int]  # The numbers of the price file's discounts that applied.
    is_partial: bool  # It also made calls that lack one of them.


@dataclass(frozen=True)
class Cause:
    name: str
    usd: float
    size_usd: float  # To rank it by. Where agents cancel out, it is the largest agent's effect.
    agent: str
    agent_usd: float
    embedding: bool
    before: Habits
    after: Habits
    onset: origins.Onset | None = None
    shift: origins.TrafficShift | None = None
    model_change: Change | None = None

    @property
    def shifted_model(self) -> str:
        """The model whose share of the agent's calls grew most."""
        old, new = self.before.model_shares, self.after.model_shares
        return max(sorted(new), key=lambda model: new[model] - old.get(model, 0.0))

    @property
    def hit_rate_explains(self) -> bool:
        """Whether the cache hit rate moved in the direction that the agent's amount implies."""
        return (self.after.cache_hit_rate - self.before.cache_hit_rate) * self.agent_usd < 0

    @property
    def one_hour_writes_explain(self) -> bool:
        """The same for the share of one-hour cache writes."""
        old, new = self.before.one_hour_share, self.after.one_hour_share
        return old is not None and new is not None and abs(new - old) >= _MIN_SHIFT and (new - old) * self.agent_usd > 0

    @property
    def shifted_tier(self) -> str | None:
        """The service tier whose share of the agent's calls moved most in the direction that its amount implies."""
        old, new = self.before.tier_shares, self.after.tier_shares
        shifts = {
            tier: (new.get(tier, 0.0) - old.get(tier, 0.0)) * way * (1 if self.agent_usd > 0 else -1)
            for tier, way in _TIER_PRICES.items()
        }
        return max((tier for tier in shifts if shifts[tier] >= _MIN_SHIFT), key=shifts.__getitem__, default=None)


def main_causes(
    effects: pl.DataFrame, before: Spend, after: Spend, renames: Collection[Rename], one_offs: Collection[OneOff]
) -> list[Cause]:
    """Largest first, from the rows of `bridge`."""
    agents = per_agent(_net_of_renames(effects, renames))
    sizes = {name: max(map(abs, [sum(agents[name]), *agents[name]])) for name in CAUSES}
    floor = max(1e-9, MIN_SIZE * max(*sizes.values(), sum(one.cost_usd for one in one_offs)))
    largest = sorted(CAUSES, key=lambda name: -sizes[name])[:MAX_CAUSES]
    causes = (_cause(name, sizes[name], agents, effects, before, after) for name in largest if sizes[name] > floor)
    return [_with_origin(cause, before, after) for cause in causes]


def _net_of_renames(effects: pl.DataFrame, renames: Collection[Rename]) -> pl.DataFrame:
    """An agent that was only renamed is no new spend, so its new name takes the volume that the old one lost."""
    new_names = {one.old: one.new for one in renames if one.new in effects["agent"]}
    volume = effects.select(pl.col("agent").replace(new_names), "volume")
    return pl.concat([effects.drop("volume"), volume], how="diagonal")


def _cause(
    name: str, size_usd: float, agents: pl.DataFrame, effects: pl.DataFrame, before: Spend, after: Spend
) -> Cause:
    usd = float(effects[name].sum())
    way = -1 if usd < -1e-9 else 1
    agent, agent_usd = agents.sort(-way * pl.col(name), "agent").select("agent", name).row(0)
    embedding = effects.filter(agent=agent).sort(-pl.col(name).abs())["embedding"][0]
    old, new = (_habits(side, agent, embedding) for side in (before, after))
    return Cause(name, usd, size_usd, agent, agent_usd, embedding, old, new)


def _with_origin(cause: Cause, before: Spend, after: Spend) -> Cause:
    since, until = before.selection.bounds[0], after.selection.bounds[1]
    selection = after.selection.all_time().between(since and since - _MARGIN, until and until + _MARGIN)
    agent = pl.col("agent") == cause.agent
    if cause.name == "model_mix":
        last_day = max(after.lines["day"])
        return replace(
            cause, model_change=origins.model_change(selection, cause.agent, cause.shifted_model, until=last_day)
        )
    lines = pl.concat([before.lines, after.lines]).filter(agent, embedding=cause.embedding)
    days = pl.concat([before.runs, after.runs]).filter(agent)
    onset = origins.onset(selection, cause.name, lines, days, costs_more=cause.agent_usd > 0)
    if cause.embedding:
        return replace(cause, onset=onset)
    fixed = (*selection.settings.compare.adjust, *fixed_before_a_run(attribute_names(selection.snapshot)))
    by = [dimension_named(name) for name in dict.fromkeys(fixed)]
    runs = (side.counted_runs().filter(agent) for side in (before, after))
    return replace(cause, onset=onset, shift=origins.traffic_shift(cause.name, *runs, by=by))


def _habits(side: Spend, agent: str, embedding: bool) -> Habits:
    made = side.lines.filter(agent=agent, embedding=embedding)
    lines = made.filter(IS_MEASURED)
    runs = int(side.runs.filter(agent=agent)["runs"].sum())
    calls, read, prompts, replies = (
        float(lines[name].sum()) for name in ("calls", "cache_read_tokens", "input_tokens", "output_tokens")
    )
    written, for_an_hour = (float(lines[f"{name}_count"].sum()) for name in ("cache_write", ONE_HOUR))

    def shares(column: str) -> dict[str, float]:
        return dict(lines.drop_nulls(column).group_by(column).agg(pl.col("calls").sum() / calls).iter_rows())

    return Habits(
        runs=runs,
        calls_per_run=calls / (runs or 1),
        input_per_call=prompts / (calls or 1),
        output_per_call=replies / (calls or 1),
        cache_hit_rate=read / (prompts or 1),
        one_hour_share=for_an_hour / written if written else None,
        model_shares=shares("model"),
        tier_shares=shares("service_tier"),
        discounts=frozenset(lines["discount"].drop_nulls()),
        is_partial=made.select(BLIND.sum() > 0).item(),
    )
