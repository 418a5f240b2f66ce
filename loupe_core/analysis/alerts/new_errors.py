"""Errors that an agent never had before."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from loupe_core.analysis.alerts.baseline import FIRST_DAYS
from loupe_core.analysis.alerts.cusum import AVERAGE_RUN_LENGTH
from loupe_core.analysis.alerts.incident import LONGEST_DAYS, Ending, Incident, NewError
from loupe_core.analysis.alerts.sums import Sums
from loupe_core.analysis.alerts.timeline import DAY, Floats, Timeline

_MIN_RUNS, _MIN_SHARE = 5, 0.01
# The error has stopped when this many were expected and none came. The chance of that is 1 in 1,000.
_MISSED_ERRORS = 7
# A model call is named after its model. Ignore that name, so that a swap does not make old errors look new.
_SOURCE = pl.when(pl.col("kind") != "llm").then("name").fill_null("").alias("source")


def new_errors(sums: Sums) -> Iterator[Incident]:
    timeline, keys = sums.timeline, ("agent", "kind", "source", "signature")
    errors = sums.errors.with_columns(_SOURCE).filter(pl.col("runs").sum().over(keys) >= _MIN_RUNS)
    runs_before = {
        agent: np.append(0, timeline.spread(starts, "runs").cumsum())
        for (agent,), starts in sums.starts.group_by("agent")
    }
    for (agent, *_), rows in errors.sort("slot", "name").group_by(keys):
        if agent in runs_before and (incident := _if_new(rows, runs_before[agent], timeline)):
            yield incident


def _if_new(rows: pl.DataFrame, runs_before: Floats, timeline: Timeline) -> Incident | None:
    """If the error had always had the same chance, k of them would all be in the last m of n runs with p = (m/n)^k."""
    slots, count = rows["slot"].to_numpy(), rows["runs"].to_numpy().cumsum()
    first = int(slots[0])
    if first - np.argmax(runs_before > 0) < FIRST_DAYS * DAY:
        return None
    earlier = runs_before[first]
    recent = np.maximum(runs_before[slots + 1] - earlier, count)
    is_certain = count * np.log1p(earlier / recent) >= np.log(AVERAGE_RUN_LENGTH)
    is_alarm = is_certain & (count >= _MIN_RUNS) & (count >= _MIN_SHARE * recent)
    if not is_alarm.any():
        return None

    alarm = int(is_alarm.argmax())
    opened = int(slots[alarm]) + 1
    expires = opened + LONGEST_DAYS * DAY
    stops = np.searchsorted(runs_before, runs_before[slots + 1] + _MISSED_ERRORS * recent / count)
    ends = np.maximum(stops, slots + 1 + DAY).clip(max=expires)
    final = alarm + int((ends <= np.append(slots[1:], expires))[alarm:].argmax())
    ended = timeline.time_if_past(ends[final])
    ending: Ending = "accepted" if ends[final] == expires else "recovered"

    row, runs = rows.row(final, named=True), int(count[final])
    facts = NewError(
        row["kind"], row["name"], row["signature"], runs, int(recent[final]), timeline.time(row["slot"] + 1)
    )
    subject = "\n".join((row["kind"], row["source"], row["signature"]))
    since = timeline.time(first)
    return Incident(
        "new_failure",
        row["agent"],
        subject,
        since,
        facts,
        timeline.time(opened),
        ended,
        ending if ended else None,
        None,
        runs / 2,
    )
