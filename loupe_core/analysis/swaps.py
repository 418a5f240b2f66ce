"""A change of model, prompt or release, with the runs that tell whether it did harm."""

import datetime
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from loupe_core.analysis.changes import Change, find_changes
from loupe_core.analysis.changes.detection import MIN_DAYS_AFTER
from loupe_core.analysis.compare import Comparison, Criteria, compare
from loupe_core.analysis.compare.comparing import NothingToCompare, judged, not_weighted
from loupe_core.analysis.compare.differences import DEPLOYED
from loupe_core.analysis.compare.incidents import Incident
from loupe_core.analysis.compare.judging import unjudged
from loupe_core.analysis.compare.notes import CutShort, NotRandom
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import MODEL, Dimension, dimension_named
from loupe_core.schema.filter import Filter

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_LONGEST_WEEKS, _ENOUGH_RUNS = 4, 5000
_SEPARATE = 3 * _DAY  # Another change that is nearer than this cannot be told apart. The verdict names it instead.
_LEAST_INFORMATION = 25  # As of 50 runs a side. A finished roll-out with less is judged by before and after.
_SHOWN_AROUND = 4 * _WEEK

_Dated = TypeVar("_Dated", bound=Change)


@dataclass(frozen=True)
class Swap(Change):
    """`baseline` and `candidate` are filters, so `loupe compare` and a link give the same verdict.

    `later` has the new value's runs in a week of a roll-out that lies after the compared days, and its first day.
    """

    baseline: Filter
    candidate: Filter
    period_notes: tuple[CutShort | NotRandom, ...]
    later: tuple[date, Filter] | None

    @property
    def from_model(self) -> str:
        return self.old

    @property
    def to_model(self) -> str:
        return self.new

    @property
    def date(self) -> datetime.date:
        return self.day

    def judge(self, selection: Selection, criteria: Criteria) -> Comparison:
        """Compare the days around the swap, ignoring the selection's dates."""
        return self.judge_with_second_look(selection, criteria)[0]

    def judge_with_second_look(
        self, selection: Selection, criteria: Criteria
    ) -> tuple[Comparison, Callable[[Criteria], Comparison]]:
        """`judge`, and the `judge_again` of its runs."""
        everything = selection.all_time()
        try:
            found = judged(everything.where(self.baseline), everything.where(self.candidate), criteria)
        except NothingToCompare as reason:  # Such as a swap whose runs are all still in flight.
            nothing = unjudged(criteria, reason=str(reason))
            return nothing, lambda _: nothing
        return self.explained(found.comparison, self.later_harm(selection, criteria)), found.judge_again

    def later_harm(self, selection: Selection, criteria: Criteria) -> list[Incident]:
        """A model can do well as a canary, and badly under the full load."""
        if not self.later:
            return []
        (day, later), everything = self.later, selection.all_time()
        try:
            findings = compare(everything.where(self.baseline), everything.where(later), criteria).findings
        except NothingToCompare:
            return []
        return [Incident("later", day, one) for one in findings if one.verdict == "worse" and one.metric.is_main]

    def explained(self, comparison: Comparison, later_harm: Sequence[Incident]) -> Comparison:
        """Add what only the swap knows to the comparison of its two filters."""
        known = {one.metric.name for one in comparison.findings if one.verdict == "worse"}
        return replace(
            comparison,
            notes=(*comparison.notes, *self.period_notes),
            incidents=(*comparison.incidents, *(one for one in later_harm if one.result.metric.name not in known)),
            also_changed=tuple(one for one in comparison.also_changed if one.dimension != self.dimension.name),
            compared={*comparison.compared, self.dimension.name},
        )


def find_swaps(selection: Selection, of: Dimension = MODEL) -> list[Swap]:
    """Find swaps, oldest first.

    The selection's dates choose the swaps, but detection also reads the days around them.
    """
    changes = find_changes(selection, of)
    others = [one for one in (MODEL, dimension_named("prompt")) if one != of and changes]
    everything = [*changes, *(change for one in others for change in find_changes(selection, one))]
    return [_like_for_like(change, everything, selection.all_time()) for change in dated_within(changes, selection)]


def _like_for_like(change: Change, others: Sequence[Change], selection: Selection) -> Swap:
    """If a roll-out goes tenant by tenant, the sides have different tenants. Then compare each with its own past."""

    def unmatched(swap: Swap) -> list[str]:
        return not_weighted(selection.where(swap.baseline), selection.where(swap.candidate))

    swap = swap_of(change, others)
    with suppress(NothingToCompare):
        if _days_together(change) and (follows := unmatched(swap)):
            # The second way is for tenants that always had the new value, and whose traffic only grew.
            for was_routed in (False, True):
                other = swap_of(replace(change, kind="cutover", was_routed=was_routed), others)
                if not unmatched(other):
                    return replace(other, kind=change.kind, period_notes=(NotRandom(follows[0]), *other.period_notes))
    return swap


def timeline(selection: Selection) -> list[Swap]:
    """The changes of model, prompt and release. The latest day is first, and within a day, the model."""
    swaps = [swap for name in DEPLOYED for swap in find_swaps(selection, dimension_named(name))]
    return sorted(swaps, key=lambda swap: swap.day, reverse=True)


def dated_within(swaps: Sequence[_Dated], selection: Selection) -> list[_Dated]:
    since, until = selection.bounds
    zone = ZoneInfo(selection.tz)
    first = since.astimezone(zone).date() if since else date.min
    last = (until - timedelta.resolution).astimezone(zone).date() if until else date.max
    return [swap for swap in swaps if first <= swap.day <= last]


def daily_shares(swap: Swap) -> pl.DataFrame:
    """`day`, `value` and its `share`, from some weeks before the swap to some weeks after its last step."""
    usage, last = swap.usage, max((swap.day, *swap.mixed_days))
    shares = usage.runs / np.maximum(usage.runs.sum(axis=1, keepdims=True), 1)
    days = np.repeat(np.array(usage.days, "datetime64[D]"), len(usage.values))
    rows = pl.DataFrame({"day": days, "value": usage.values * len(usage.days), "share": shares.ravel()})
    shown = rows.filter(pl.col("day").is_between(swap.day - _SHOWN_AROUND, last + _SHOWN_AROUND))
    return shown.filter(pl.col("share").max().over("value") > 0)


def swap_of(change: Change, others: Sequence[Change]) -> Swap:
    """`others` are changes at which a side must stop, so that a roll-back is not judged on the runs before the swap."""
    scope = {"agent": change.agent} | ({"subagent": change.subagent} if change.subagent else {})
    name, old, new = change.dimension.name, change.old, change.new
    cuts: tuple[CutShort, ...] = ()
    later = None
    others = [one for one in others if one.agent == change.agent]
    if days := _days_together(change):
        periods, terms = (days, days), ({name: old}, {name: new})
        if week := _last_week(change, others, after=days[1]):
            later = week[0], Filter(**scope, since=week[0], until=week[1], **{name: new})
    else:
        periods, cuts = _before_and_after(change, others)
        if change.was_routed:  # The old model may have had other work than the new one, so all runs count.
            terms = ({}, {})
        elif name in ("model", "provider", "prompt"):  # Excluding keeps the runs that failed before any call.
            terms = ({f"{name}!": new}, {f"{name}!": old})
        else:
            terms = ({name: old}, {name: new})
    baseline, candidate = (
        Filter(**scope, since=since, until=until, **own) for (since, until), own in zip(periods, terms, strict=True)
    )
    return Swap(**vars(change), baseline=baseline, candidate=candidate, period_notes=cuts, later=later)


def _days_together(change: Change) -> tuple[date, date] | None:
    """The period of a roll-out in which both values ran, but no more whole weeks of it than it takes."""
    if change.kind != "rollout":
        return None
    usage, first = change.usage, change.mixed_days[0]
    is_mixed = np.isin(np.array(usage.days), np.array(change.mixed_days))
    old, new = (runs[is_mixed] for runs in usage.arms(change.old, change.new))
    has_ended = change.rolled_back is None and len(usage.days) - np.flatnonzero(is_mixed)[-1] > _SEPARATE.days
    if has_ended and (old * new / (old + new)).sum() < _LEAST_INFORMATION:
        return None
    end = change.mixed_days[-1] + _DAY
    if len(enough := np.flatnonzero(np.minimum(old.cumsum(), new.cumsum()) >= _ENOUGH_RUNS)):
        end = min(end, first + _WEEK * (1 + (change.mixed_days[enough[0]] - first) // _WEEK))
    return first, end


def _last_week(change: Change, others: Sequence[Change], *, after: date) -> tuple[date, date] | None:
    """The week after a roll-out ended, or else its latest week. Only the days from `after` count."""
    stops = [one.day for one in others if one.day >= after] + [change.rolled_back or date.max]
    until = min(change.mixed_days[-1] + _DAY + _WEEK, change.usage.days[-1] + _DAY, *stops)
    since = max(after, until - _WEEK)
    return (since, until) if (until - since).days >= MIN_DAYS_AFTER else None


def _before_and_after(
    change: Change, others: Sequence[Change]
) -> tuple[tuple[tuple[date, date], tuple[date, date]], tuple[CutShort, ...]]:
    day, usage = change.day, change.usage

    def is_separate(other: Change) -> bool:
        is_same_line = other.dimension == change.dimension and {other.old, other.new} & {change.old, change.new}
        return abs(other.day - day) >= (_DAY if is_same_line else _SEPARATE)

    stops = sorted(filter(is_separate, others), key=lambda other: other.day)
    earlier = next((one for one in reversed(stops) if one.day < day), None)
    later = next((one for one in stops if one.day > day), None)
    # The baseline reaches back from the last active day, which is not the day before if the agent paused.
    paused = usage.days[usage.days.index(day) - 1] + _DAY
    for weeks in range(1, _LONGEST_WEEKS + 1):
        since = max(usage.days[0], paused - weeks * _WEEK, earlier.day if earlier else date.min)
        until = min(day + weeks * _WEEK, later.day if later else date.max)
        if min(usage.runs_between(since, day), usage.runs_between(day, until)) >= _ENOUGH_RUNS:
            break
    ends = (("baseline", earlier, since), ("candidate", later, until))
    cuts = tuple(CutShort(side, one.dimension.name, end) for side, one, end in ends if one and one.day == end)
    return ((since, day), (day, until)), cuts
