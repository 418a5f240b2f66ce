"""Agents whose traces stopped, so that silence is read neither as health nor as a saving."""

from datetime import timedelta

import polars as pl

from loupe_core.analysis.selection import Selection

MIN_SILENCE = timedelta(days=2)
MIN_ACTIVE_DAYS = 3  # Fewer show no habit to break.
LONGER_BY = 1.5


def silent_agents(selection: Selection) -> pl.DataFrame:
    """`agent` and `last_seen` (its last run's start), latest first, for agents that fell silent while others went on.

    Silence lasts until the newest run of any agent, within the selection's dates, and not until now: in an old export
    nobody has stopped. It counts once it is half as long again as the agent's longest pause, so a weekend does not.
    """
    started = pl.col("started_at")
    newest = selection.unfiltered().between(*selection.bounds).runs().filter(started <= selection.now)
    days = (
        selection.runs()
        .filter(~pl.col("trivial"), pl.col("agent").is_not_null())
        .group_by("agent", selection.day())
        .agg(first=started.min(), last=started.max())
    )
    first, last = pl.col("first").sort(), pl.col("last").sort()
    silence = pl.col("newest") - pl.col("last_seen")
    return (
        days.group_by("agent")
        .agg(last_seen=last.last(), pause=(first - last.shift()).max(), active_days=pl.len())
        .join(newest.select(newest=started.max()), how="cross")
        .filter(pl.col("active_days") >= MIN_ACTIVE_DAYS, silence > MIN_SILENCE, silence > pl.col("pause") * LONGER_BY)
        .sort("last_seen", "agent", descending=[True, False])
        .select("agent", "last_seen")
        .collect()
    )
