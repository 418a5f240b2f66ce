"""Agents whose traces stopped, for good or for a while, so that silence is read neither as health nor as a saving."""

from datetime import datetime, timedelta

import polars as pl

from loupe_core.analysis.daily import kept_by_day
from loupe_core.analysis.selection import Selection
from loupe_core.schema.tables import TIME

MIN_SILENCE = timedelta(days=2)
MIN_ACTIVE_DAYS = 3  # Fewer show no habit to break.
LONGER_BY = 1.5
_HABIT = 3  # A pause that comes this often is the agent's habit, as a weekend is.
_STEADY_DAYS = 10  # An agent with fewer days of runs is too irregular to miss.


def silent_agents(
    selection: Selection, *, until: datetime | None = None, expected_since: datetime | None = None
) -> pl.DataFrame:
    """`agent` and `last_seen` (its last run's start), latest first.

    Silence counts once it is half as long again as the agent's longest pause, so a weekend does not, or when it began
    before `expected_since`. It lasts to `until`. By default that is the newest run of any agent within the selection's
    dates, and not now: in an old export nobody has stopped.
    """
    started = pl.col("started_at")
    if until is None:
        everyone = selection.unfiltered().between(*selection.bounds).runs()
        until = everyone.filter(started <= selection.now).select(started.max()).collect().item()
    last_seen = pl.col("last_seen")
    silence = pl.lit(until, TIME) - last_seen
    broke_habit = (pl.col("active_days") >= MIN_ACTIVE_DAYS) & (silence > pl.col("pause") * LONGER_BY)
    return (
        _active_days(selection)
        .group_by("agent")
        .agg(last_seen=pl.col("last").max(), pause=pl.col("pause").max(), active_days=pl.len())
        .filter(silence > MIN_SILENCE, broke_habit | (last_seen < pl.lit(expected_since, TIME)))
        .sort("last_seen", "agent", descending=[True, False])
        .select("agent", "last_seen")
    )


def outages(selection: Selection) -> pl.DataFrame:
    """Unusual pauses that ended, longest first: `agent`, and the `first_day` and `last_day` that have no run."""
    pause, one_day = pl.col("pause"), timedelta(days=1)
    habit = pause.top_k(_HABIT).min().over("agent")
    return (
        _active_days(selection)
        .with_columns(first_day=pl.col("day").shift().over("agent") + one_day, last_day=pl.col("day") - one_day)
        .filter(pause > MIN_SILENCE, pause > habit * LONGER_BY, pl.len().over("agent") >= _STEADY_DAYS)
        .sort("pause", "agent", "day", descending=[True, False, False])
        .select("agent", "first_day", "last_day")
    )


def _active_days(selection: Selection) -> pl.DataFrame:
    """Each `agent` and `day` in order, with the start of its `first` and `last` run, and the `pause` before it."""
    days = kept_by_day(_first_and_last_runs, selection).group_by("agent", "day")
    in_order = days.agg(pl.col("first").min(), pl.col("last").max()).sort("agent", "day")
    return in_order.with_columns(pause=pl.col("first") - pl.col("last").shift().over("agent"))


def _first_and_last_runs(selection: Selection) -> pl.DataFrame:
    started = pl.col("started_at")
    days = selection.runs().filter(~pl.col("trivial")).group_by("agent", selection.day(), part_day=started.dt.date())
    return days.agg(first=started.min(), last=started.max()).collect()
