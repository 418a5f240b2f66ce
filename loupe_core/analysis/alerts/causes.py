"""What changed when an incident began, and which runs it is in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl

from loupe_core.analysis.alerts.incident import Burst, Incident, NewError, Shift
from loupe_core.analysis.alerts.timeline import whole_days_before
from loupe_core.analysis.changes import Change, find_changes
from loupe_core.analysis.costs.one_offs import OneOff, find_one_offs
from loupe_core.analysis.failures.origins import own_errors
from loupe_core.analysis.scores import direction
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.analysis.standouts import Standout, standout_in_change, standout_in_runs
from loupe_core.schema.dimensions import ATTRIBUTE, Dimension, dimension_named
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import IS_TOOL_CALL

_WITH_CAUSES = (Shift, Burst, NewError)
_VERSIONS = tuple(map(dimension_named, ("model", "prompt", "release")))
_DAY = timedelta(days=1)
_SAMPLE = 7 * _DAY  # The week before an incident is compared with its first week.
_RUN_LEAD = timedelta(hours=1)  # A run that ended in an incident's first slot may have started earlier.
_SCORE_LEAD = 3 * _DAY  # Feedback comes days after the change that caused it.
_MOST, _ALMOST_NONE = 0.5, 0.1
_GROWTH = 2
_FLOOD_RUNS = 20


@dataclass(frozen=True)
class NewVersion:
    """A model, prompt or release that came into use. `is_partial` if only some runs have it."""

    dimension: str
    old: str
    new: str
    day: date
    subagent: str | None = None
    is_partial: bool = False


@dataclass(frozen=True)
class Causes:
    """`standout` holds most of the extra spend, or of the runs that went wrong.

    `growth` is its share of the agent's runs before and during the incident, if that has grown much.
    `is_first_week`: the incident has lasted longer, and these shares are those of its first week.
    """

    loop: OneOff | None = None
    standout: Standout | None = None
    growth: tuple[float, float] | None = None
    versions: tuple[NewVersion, ...] = ()
    is_first_week: bool = False


def has_causes(incident: Incident) -> bool:
    """The other incidents are their own cause, and their facts need not be hashable."""
    return isinstance(incident.facts, _WITH_CAUSES)


def find_causes(selection: Selection, incident: Incident) -> Causes:
    """`selection` is that of `at_last_look`."""
    if incident.agent is None or not isinstance(incident.facts, _WITH_CAUSES):
        return Causes()
    own = selection.where(Filter(agent=incident.agent))
    since, until = incident.since - _RUN_LEAD, min(incident.facts.last, incident.since + _SAMPLE)
    before, during = own.between(since - _SAMPLE, since), own.between(since, until)
    versions = tuple(version for one in _VERSIONS for version in _new_versions(selection, one, incident, until))
    if incident.kind in ("spend_spike", "cache_drop"):
        found = standout_in_change(before, during, before_weight=(until - since) / _SAMPLE)
        found = found if found and (found.usd or 0) > 0 else None
    else:
        found = _standout(before, during, incident)
    loop = _loop(during, incident) if isinstance(incident.facts, Burst) else None
    is_first_week = until < incident.facts.last
    if not (found or loop) and isinstance(incident.facts, Burst) and (flood := _flood(before, during, incident.facts)):
        return Causes(None, flood, (flood.usual_share, flood.share), versions, is_first_week)
    growth = _growth(before, during, found) if found and not loop else None
    return Causes(loop, found, growth, versions, is_first_week)


def _flood(before: Selection, during: Selection, burst: Burst) -> Standout | None:
    """One user or attribute value that makes most runs of a burst. `standout_in_change` takes that for a new label."""
    if burst.runs < max(_FLOOD_RUNS, _GROWTH * burst.usual_runs):
        return None
    runs = during.runs().select("user", "attributes", "started_at").collect()
    names = runs.select(pl.col("attributes").map.keys().explode().drop_nulls().unique().sort()).to_series()
    found = []
    for dimension in map(dimension_named, ("user", *(ATTRIBUTE + name for name in names))):
        values = runs.sort("started_at").select(dimension.value).to_series()
        top = values.mode().sort()[0]
        # A label that only replaced another has no other values after it.
        if top is not None and values.slice(values.index_of(top) or 0).drop_nulls().n_unique() > 1:
            standout = Standout(dimension, (top,), 0, 0)
            if (shares := _growth(before, during, standout)) and shares[1] > _MOST:
                found.append(replace(standout, usual_share=shares[0], share=shares[1]))
    return max(found, key=lambda one: one.share - one.usual_share, default=None)


def _growth(before: Selection, during: Selection, found: Standout) -> tuple[float, float] | None:
    has_value = found.dimension.matches(found.values).mean()
    old, new = (side.runs().select(has_value).collect().item() or 0.0 for side in (before, during))
    return (old, new) if new >= _GROWTH * old and new - old > _ALMOST_NONE else None


def _loop(during: Selection, incident: Incident) -> OneOff | None:
    loops = (one for one in find_one_offs(during) if one.is_loop)
    return next((one for one in loops if one.cost_usd >= _MOST * (incident.usd or 0)), None)


def _new_versions(
    selection: Selection, dimension: Dimension, incident: Incident, until: datetime
) -> Iterator[NewVersion]:
    earliest = incident.since - (_SCORE_LEAD if incident.kind == "score_drop" else _DAY)
    first, day = (moment.astimezone(ZoneInfo(selection.tz)).date() for moment in (earliest, incident.since))
    changes = [
        NewVersion(dimension.name, one.old, one.new, one.day, one.subagent, one.kind == "rollout")
        for one in _changes(whole_days_before(selection, selection.now), dimension)
        if one.agent == incident.agent and first - _SAMPLE * (one.kind == "rollout") <= one.day <= day + _DAY
    ]
    # `find_changes` needs days of runs after a change, and the first message goes out within hours.
    own = selection.where(Filter(agent=incident.agent or ""))
    yield from changes or _fresh_version(own, dimension, earliest, incident.since, min(until, incident.since + _DAY))


@lru_cache(maxsize=4 * len(_VERSIONS))
def _changes(selection: Selection, dimension: Dimension) -> list[Change]:
    """Those of all agents, so that the store is read once for all incidents."""
    return find_changes(selection, dimension)


def _fresh_version(
    own: Selection, dimension: Dimension, earliest: datetime, since: datetime, until: datetime
) -> Iterator[NewVersion]:
    """A value that most runs had from `since` to `until`, and almost none in the week before `earliest`."""
    runs = own.between(earliest - _SAMPLE, until).runs().filter(~pl.col("trivial"))
    started = pl.col("started_at")
    sides = runs.with_columns(was=started < earliest, now=started >= since)
    shares = sides.with_columns(pl.col("was", "now") / pl.col("was", "now").sum(), own.day())
    values = (
        dimension.one_row_per_value(shares)
        .group_by(value=dimension.name)
        .agg(pl.col("was", "now").sum().fill_nan(0), pl.col("day").filter(started >= earliest).min())
        .drop_nulls("value")
        .sort("value")
        .collect()
    )
    was, now = pl.col("was"), pl.col("now")
    new = values.filter(now >= _MOST, was <= _ALMOST_NONE).top_k(1, by="now")
    old = values.filter(was > _ALMOST_NONE, now <= was / 2).top_k(1, by="was")
    if new.height and old.height:
        yield NewVersion(dimension.name, old["value"][0], new["value"][0], new["day"][0])


def _standout(before: Selection, during: Selection, incident: Incident) -> Standout | None:
    runs = _measured(during, incident).collect()
    worst = runs.filter(pl.col("value") > pl.col("value").mean())["run_id"]
    if worst.is_empty() or not (found := standout_in_runs(during, worst, among=runs.lazy())):
        return None

    def rise(where: Filter) -> float:
        old, new = (
            _measured(side.where(where), incident).select("value").mean().collect() for side in (before, during)
        )
        return float(new.item() or 0) - float(old.item() or 0) if new.item() is not None else 0

    # A tenant that was always the slowest stands out in any slowdown. It is a cause only if the others were not
    # affected.
    others = Filter(**{f"{found.dimension.name}!": found.values})
    return found if rise(others) < _MOST * rise(Filter()) else None


def _measured(selection: Selection, incident: Incident) -> pl.LazyFrame:
    """The `value` of the incident's measure in each `run_id` that has one. Higher is worse."""
    match incident.kind, incident.facts:
        case "latency_rise", _:
            return selection.timed_runs().select(run_id="id", value=pl.col("duration_ms").clip(1).log())
        case "failing_tool", _:
            calls = selection.steps().filter(IS_TOOL_CALL, tool=incident.subject)
            return calls.group_by("run_id").agg(value=pl.col("error").is_not_null().mean())
        case "score_drop", _:
            scores = selection.run_scores().filter(name=incident.subject)
            better = direction(incident.subject or "", selection.settings) or 0
            return scores.select("run_id", pl.col("value") * -better)
        case _, NewError(kind, name, signature):
            failed = own_errors(selection).filter(kind=kind, signature=signature)["run_id"]
            runs = (selection.where(Filter(tool=name)) if kind == "tool" else selection).runs()
            return runs.select(run_id="id", value=pl.col("id").is_in(failed.implode()).cast(pl.Float64))
        case _:
            return selection.rated_runs().select(run_id="id", value=FAILED.cast(pl.Float64))
