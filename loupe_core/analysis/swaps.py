"""When an agent's traffic moved from one model to another, and which runs tell whether that hurt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import product
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from loupe_core.analysis.compare.judging import Comparison, Criteria, NothingToCompare, compare, unjudged
from loupe_core.analysis.compare.notes import OtherModelRuns
from loupe_core.analysis.compare.sides import IS_FORK
from loupe_core.analysis.daily import PART_DAY, kept_by_day
from loupe_core.analysis.selection import Selection
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import IS_LLM_CALL

_LOOK_DAYS = 7  # Days are those on which the agent called a model.
MIN_DAYS_BEFORE, MIN_DAYS_AFTER, MIN_RUNS = 3, 2, 20
_LEAST_MOVE, _MOST_LEFT = 0.2, 0.25  # A share must move by 20 points, and its low be at most a quarter of its high.
_SETTLED_DAYS = 4  # After this many days a return to the old model is a second swap, not the end of a fallback.
_LONGEST_WEEKS, _ENOUGH_RUNS = 4, 5000


@dataclass(frozen=True)
class Swap:
    agent: str
    from_model: str
    to_model: str
    since: date  # The runs from here to the swap are the baseline,
    until: date  # and those from the swap to here the candidate.
    rolled_back: date | None
    date: date
    provisional: bool

    # Each side excludes the other's model instead of asking for its own. Runs that failed before a model answered
    # then still count, and so do those in which the swapped model is not the main one.
    @property
    def baseline(self) -> Filter:
        return Filter(agent=self.agent, since=self.since, until=self.date, **{"model!": self.to_model})

    @property
    def candidate(self) -> Filter:
        return Filter(agent=self.agent, since=self.date, until=self.until, **{"model!": self.from_model})

    def judge(self, selection: Selection, criteria: Criteria) -> Comparison:
        """Compare the days around the swap, ignoring the selection's dates."""
        everything = selection.all_time()
        try:
            found = compare(everything.where(self.baseline), everything.where(self.candidate), criteria)
        except NothingToCompare as reason:  # Such as a swap whose runs are all still in flight.
            return unjudged(criteria, reason=str(reason))
        return replace(found, notes=(*found.notes, *self._other_model_runs(everything)))

    def _other_model_runs(self, selection: Selection) -> Iterator[OtherModelRuns]:
        """Runs on the other side's model are a canary or a ramp, but may also be the ones that fell back."""
        for is_before, model, since, until in (
            (True, self.to_model, self.since, self.date),
            (False, self.from_model, self.date, self.until),
        ):
            runs = selection.where(Filter(agent=self.agent, model=model)).between(since, until).runs()
            if count := runs.select(pl.len()).collect().item():
                yield OtherModelRuns(is_before, model, count)


def find_swaps(selection: Selection) -> list[Swap]:
    """Oldest first. The selection's dates choose among the swaps, but it takes the days around one to see it."""
    calls, runs = (kept_by_day(query, selection.all_time()) for query in (_daily_calls, _daily_runs))
    daily = calls.group_by("agent", "model", "day").sum().join(runs.group_by("agent", "day").sum(), on=["agent", "day"])
    return dated_within(detect(daily), selection)


def _daily_calls(selection: Selection) -> pl.DataFrame:
    steps = selection.steps().filter(IS_LLM_CALL, pl.col("model").is_not_null())
    forks = selection.runs().filter(IS_FORK).select("id").collect().to_series()
    if len(forks):
        steps = steps.filter(~pl.col("run_id").is_in(forks.implode()))
    return steps.group_by(PART_DAY, "agent", "model", selection.day("run_started_at")).agg(calls=pl.len()).collect()


def _daily_runs(selection: Selection) -> pl.DataFrame:
    runs = selection.runs().filter(~IS_FORK, ~pl.col("trivial")).with_columns(run_started_at="started_at")
    return runs.group_by(PART_DAY, "agent", selection.day()).agg(runs=pl.len()).collect()


def dated_within(swaps: Sequence[Swap], selection: Selection) -> list[Swap]:
    since, until = selection.bounds
    zone = ZoneInfo(selection.tz)
    first = since.astimezone(zone).date() if since else date.min
    last = (until - timedelta.resolution).astimezone(zone).date() if until else date.max
    return [swap for swap in swaps if first <= swap.date <= last]


def detect(daily: pl.DataFrame) -> list[Swap]:
    """`daily` has the `calls` of each `agent`, `day` and `model`, and the agent's `runs` on that day."""
    with_choice = daily.filter(pl.col("model").n_unique().over("agent") > 1)
    found = [swap for (agent,), rows in with_choice.group_by("agent") for swap in _swaps_of(agent, _History(rows))]
    return sorted(found, key=lambda swap: (swap.date, swap.agent, swap.from_model))


class _History:
    """One agent's active days, with its runs and each model's share of the calls."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.runs: dict[date, int] = dict(rows.select("day", "runs").sort("day").iter_rows())
        self.days = list(self.runs)
        shares = rows.select("model", "day", pl.col("calls") / pl.col("calls").sum().over("day"))
        known = {(model, day): share for model, day, share in shares.iter_rows()}
        # A model that never has the share of a swap cannot be part of one.
        models = sorted({model for (model, _), share in known.items() if share >= _LEAST_MOVE})
        self.shares = {model: [known.get((model, day), 0) for day in self.days] for model in models}

    def runs_between(self, since: date, until: date) -> int:
        return sum(runs for day, runs in self.runs.items() if since <= day < until)


class _Move(NamedTuple):
    at: int  # An index into the active days.
    old: str
    new: str


def _swaps_of(agent: str, history: _History) -> Iterator[Swap]:
    moves = _settle(history, [move for at in range(len(history.days)) for move in _moves(history, at)])
    days = history.days
    for at, old, new in moves:
        # A side ends at the agent's next swap, so that a rollback is not judged on the runs before the first swap.
        first = max((move.at for move in moves if move.at < at), default=0)
        end = min((days[move.at] for move in moves if move.at > at), default=date.max)
        # The baseline reaches back from the last active day, which is not the day before if the agent paused.
        paused = days[at - 1] + timedelta(days=1)
        for weeks in range(1, _LONGEST_WEEKS + 1):  # Whole weeks, and no more of them than it takes.
            since, until = (
                max(days[first], paused - timedelta(weeks=weeks)),
                min(end, days[at] + timedelta(weeks=weeks)),
            )
            if min(history.runs_between(since, days[at]), history.runs_between(days[at], until)) >= _ENOUGH_RUNS:
                break
        successor = min((move for move in moves if move.at > at and move.old == new), default=None)
        rolled_back = days[successor.at] if successor and successor.new == old else None
        yield Swap(agent, old, new, since, until, rolled_back, days[at], provisional=len(days) - at < _SETTLED_DAYS)


def _moves(history: _History, at: int) -> Iterator[_Move]:
    """The models whose median share fell on this day, each with the one that rose by the most similar amount."""
    before, after = slice(max(0, at - _LOOK_DAYS), at), slice(at, at + _LOOK_DAYS)
    for part, fewest in ((before, MIN_DAYS_BEFORE), (after, MIN_DAYS_AFTER)):
        days = history.days[part]
        if len(days) < fewest or sum(history.runs[day] for day in days) < MIN_RUNS:
            return
    fell: dict[str, float] = {}
    rose: dict[str, float] = {}
    for model, shares in history.shares.items():
        was, now = median(shares[before]), median(shares[after])
        if abs(now - was) >= _LEAST_MOVE and min(was, now) <= _MOST_LEFT * max(was, now):
            (rose if now > was else fell)[model] = abs(now - was)
    taken: set[str] = set()
    for old, new in sorted(product(fell, rose), key=lambda pair: abs(fell[pair[0]] - rose[pair[1]])):
        if taken.isdisjoint((old, new)):
            taken |= {old, new}
            yield _Move(at, old, new)


def _settle(history: _History, moves: Sequence[_Move]) -> list[_Move]:
    """One swap shows on several days in a row. Keep the one that best parts the old model's days from the new one's."""
    clusters: list[list[_Move]] = []
    for move in moves:
        same = (c for c in clusters if c[-1][1:] == move[1:] and move.at - c[-1].at < _LOOK_DAYS)
        if cluster := next(same, None):
            cluster.append(move)
        else:
            clusters.append([move])

    def misfit(move: _Move) -> tuple[int, int]:
        earlier = zip(history.shares[move.old][: move.at], history.shares[move.new], strict=False)
        return sum((new > old) - (new < old) for old, new in earlier), -move.at

    return [min(cluster, key=misfit) for cluster in clusters]
