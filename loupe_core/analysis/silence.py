"""Agents whose traces stopped, so that silence is read neither as health nor as a saving."""

from datetime import datetime, timedelta

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.tables import TIME

MIN_SILENCE = timedelta(days=2)
MIN_ACTIVE_DAYS = 3  # Fewer show no habit to break.
LONGER_BY = 1.5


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
    first, last, last_seen = pl.col("first").sort(), pl.col("last").sort(), pl.col("last_seen")
    silence = pl.lit(until, TIME) - last_seen
    broke_habit = (pl.col("active_days") >= MIN_ACTIVE_DAYS) & (silence > pl.col("pause") * LONGER_BY)
    return (
        selection.runs()
        .filter(~pl.col("trivial"))
        .group_by("agent", selection.day())
        .agg(first=started.min(), last=started.max())
        .group_by("agent")
        .agg(last_seen=last.last(), pause=(first - last.shift()).max(), active_days=pl.len())
        .filter(silence > MIN_SILENCE, broke_habit | (last_seen < pl.lit(expected_since, TIME)))
        .sort("last_seen", "agent", descending=[True, False])
        .select("agent", "last_seen")
        .collect()
    )
