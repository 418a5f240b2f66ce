"""Find what needs attention. `docs/alerts.md` describes the methods.

Nothing is remembered between checks. Each check replays the last weeks, so it gives the same incidents in any process,
after a rebuild, and for any time in the past.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from loupe_core.analysis.alerts import shifts, silences
from loupe_core.analysis.alerts.blind_spots import unpriced_models
from loupe_core.analysis.alerts.budgets import overruns
from loupe_core.analysis.alerts.bursts import spend_bursts
from loupe_core.analysis.alerts.harmful_swaps import harmful_swaps
from loupe_core.analysis.alerts.incident import LONGEST_DAYS, Incident, Silence
from loupe_core.analysis.alerts.new_errors import new_errors
from loupe_core.analysis.alerts.sums import Sums, read_sums
from loupe_core.analysis.alerts.timeline import DAY, Timeline, at_last_look
from loupe_core.analysis.renames import Rename, likely_renames
from loupe_core.analysis.selection import Selection

_DAY = timedelta(days=1)
# Only filters on these can have a silence. With other dimensions, such as a release, it is normal for traces to stop.
_LASTING_DIMENSIONS = ("agent", "service", "environment", "tag")


def find_incidents(selection: Selection) -> list[Incident]:
    """The incidents of the runs, open and ended, as they stand at `selection.now`. The filter's dates are ignored."""
    selection = at_last_look(selection)
    sums = read_sums(selection, Timeline.up_to(selection.now, selection.tz))
    cache_drops = list(shifts.cache_drops(sums))
    spikes = _joined([*spend_bursts(sums), *shifts.cost_rises(sums)])
    return [
        *cache_drops,
        *(spike for spike in spikes if not any(_explains(drop, spike) for drop in cache_drops)),
        *shifts.failure_rises(sums),
        *shifts.latency_rises(sums),
        *shifts.failing_tools(sums),
        *shifts.score_drops(sums, selection.settings),
        *new_errors(sums),
        *harmful_swaps(selection),
        *overruns(selection),
        *_silences(selection, sums),
        *unpriced_models(sums),
    ]


def worst_first(incidents: Sequence[Incident], now: datetime) -> list[Incident]:
    """Sort by severity per day, so that a large incident from this morning comes before a small one of three weeks."""
    return sorted(incidents, key=lambda one: (-one.severity / max(1, (now - one.since) / _DAY), one.kind, one.id))


def _silences(selection: Selection, sums: Sums) -> Iterator[Incident]:
    dimensions = (condition.dimension for condition in selection.conditions)
    if not all(one.attribute or one.name in _LASTING_DIMENSIONS for one in dimensions):
        return
    if (sums.starts["slot"] >= sums.timeline.slots - 2 * LONGEST_DAYS * DAY).any():
        found = list(silences.silences(sums))
        renamed = _renamed(selection, sums, {one.agent: one.opened for one in found if one.agent and not one.ended})
        for one in found:
            if not one.ended and (rename := renamed.get(one.agent or "")):
                yield replace(one, facts=Silence(0, None, rename), ended=one.opened, ending="renamed")
            else:
                yield one
    elif silence := silences.long_ago(selection, sums.timeline):
        yield silence


def _renamed(selection: Selection, sums: Sums, opened: dict[str, datetime | None]) -> dict[str, Rename]:
    """An agent that first ran after a silence was raised does not explain it."""
    if not opened:
        return {}
    renames = likely_renames(selection.between(sums.timeline.start, None), list(opened))
    first_slots = dict(sums.starts.group_by("agent").agg(pl.col("slot").min()).iter_rows())
    return {
        one.old: one
        for one in renames
        if (time := opened[one.old]) and sums.timeline.time(first_slots.get(one.new, 0)) <= time
    }


def _joined(spikes: Sequence[Incident]) -> list[Incident]:
    """Bursts and a higher cost per run are one incident while they overlap. The largest open one gives the facts."""
    groups: list[list[Incident]] = []
    for spike in sorted(spikes, key=lambda one: (one.agent, one.opened)):
        overlaps = groups and any(
            one.agent == spike.agent and (not one.ended or one.ended >= (spike.opened or spike.since))
            for one in groups[-1]
        )
        if overlaps:
            groups[-1].append(spike)
        else:
            groups.append([spike])
    joined = []
    for group in groups:
        if still_open := [one for one in group if not one.ended]:
            shown = max(still_open, key=lambda one: one.severity)
        else:
            shown = max(group, key=lambda one: one.ended or one.since)
        joined.append(shown.continuing(group[0]))
    return joined


def _explains(drop: Incident, spike: Incident) -> bool:
    """Whether a spike is mostly the cost of a cache drop, which has its own incident."""
    is_together = drop.agent == spike.agent and abs(drop.since - spike.since) <= _DAY
    return is_together and drop.severity >= spike.severity / 2
