"""Agents whose traces stopped or paused. Reports name them, because missing traces look like health or a saving."""

from datetime import datetime, timedelta

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_counts
from loupe_core.schema.tables import IS_REPLAY, TIME

MIN_SILENCE = timedelta(days=2)
MIN_ACTIVE_DAYS = 3  # With fewer, there is no usual pause to compare with.
LONGER_BY = 1.5
_HABIT = 3  # A pause that occurs this often is normal for the agent, like a weekend.
_STEADY_DAYS = 10  # An agent with fewer days of runs is too irregular to have outages.


def silent_agents(
    selection: Selection, *, until: datetime | None = None, expected_since: datetime | None = None
) -> pl.DataFrame:
    """`agent` and `last_seen` (its last run's start), latest first.

    An agent is silent if it has had no run for 1.5 times its longest pause (so a weekend does not count), or since
    before `expected_since`. Silence is measured up to `until`. The default is the newest run of any agent within the
    selection's dates, not the current time, so that the agents of an old export do not all look silent.
    """
    if until is None:
        everyone = selection.unfiltered().between(*selection.bounds)
        begun = everyone.between(None, selection.latest_start() + timedelta.resolution)
        until = run_counts(begun).filter(~IS_REPLAY).select(pl.col("last_started_at").max()).collect().item()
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
    days = run_counts(selection).filter(~pl.col("trivial")).group_by("agent", selection.day())
    in_order = days.agg(first=pl.col("started_at").min(), last=pl.col("last_started_at").max()).sort("agent", "day")
    return in_order.with_columns(pause=pl.col("first") - pl.col("last").shift().over("agent")).collect()
