"""Traces that stopped, for one agent or for all.

A pause is measured in missed slots: each counts as much as the same slot of the last four weeks had runs. So nights and
weekends count for nothing. The same is done with whole days, which finds a nightly job sooner.
"""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from loupe_core.analysis.alerts.incident import LONGEST_DAYS, MINOR_HARM, Incident, Silence
from loupe_core.analysis.alerts.sums import Sums
from loupe_core.analysis.alerts.timeline import DAY, WEEK, Flags, Floats, Timeline
from loupe_core.analysis.selection import Selection
from loupe_core.schema.sums import SLOT

_WEEKS = 4
_MISSED_SLOTS, _MISSED_DAYS = 8, 2  # The least that a pause must miss. It is twice that in the second week.
_ABOVE_HABIT = 2  # On top of that comes this many times what the second longest earlier pause missed.
_MIN_DAYS = 5
# All traces together need less history: this many days with runs, and a pause of as many days.
_STORE_DAYS = 3


def silences(sums: Sums) -> Iterator[Incident]:
    timeline = sums.timeline
    everyone = timeline.spread(sums.starts, "runs")
    if not everyone.any():
        return
    pauses = _long_pauses(everyone > 0, np.ones(timeline.slots, dtype=bool), timeline)
    for last, opened in _very_long_pauses(everyone > 0, timeline):
        pauses[last] = min(opened, pauses.get(last, opened))
    yield from _incidents(None, everyone, pauses, timeline)
    for (agent,), starts in sums.starts.group_by("agent"):
        # An agent misses only the slots in which others ran, so that one outage is not reported for each agent.
        runs = timeline.spread(starts, "runs")
        yield from _incidents(agent, runs, _long_pauses(runs > 0, everyone > 0, timeline), timeline)


def long_ago(selection: Selection, timeline: Timeline) -> Incident | None:
    """The silence of all traces, if it began too long ago for the timeline to show what was usual."""
    started = pl.col("started_at")
    runs = selection.between(None, timeline.end).runs().filter(~pl.col("trivial"))
    last, days = runs.select(last=started.max(), days=started.dt.date().n_unique()).collect().row(0)
    if days < _STORE_DAYS:
        return None
    since = timeline.time((last - timeline.start) // SLOT + 1)
    return Incident("no_data", None, None, since, Silence(0, None), opened=since + timedelta(days=_STORE_DAYS))


def _long_pauses(has_runs: Flags, counts: Flags, timeline: Timeline) -> dict[int, int]:
    """For each pause that is too long: the last slot with a run before it, and when it became too long."""
    slots, starts = np.flatnonzero(has_runs), timeline.day_starts
    day_has_runs, day_counts = (np.logical_or.reduceat(flags, starts[:-1]) for flags in (has_runs, counts))
    day_counts[-1] &= timeline.day_is_over
    found = dict(_too_long(has_runs, counts, week=WEEK, least=_MISSED_SLOTS))
    for last_day, day in _too_long(day_has_runs, day_counts, week=7, least=_MISSED_DAYS):
        last = int(slots[np.searchsorted(slots, starts[last_day + 1]) - 1])
        found[last] = min(int(starts[day]), found.get(last, timeline.slots))
    days_so_far = day_has_runs.cumsum()
    return {last: opened for last, opened in found.items() if days_so_far[timeline.day_of[last]] >= _MIN_DAYS}


def _too_long(has_runs: Flags, counts: Flags, *, week: int, least: int) -> Iterator[tuple[int, int]]:
    """Like `_long_pauses`, in slots or in days."""
    active = np.flatnonzero(has_runs)
    missed_before = np.append(0, (_usual(has_runs.astype(np.float64), week) * counts).cumsum())
    missed = missed_before[np.append(active[1:], len(has_runs))] - missed_before[active + 1]
    for pause in np.flatnonzero(missed >= least - 1e-9):
        last = int(active[pause])
        earlier = np.sort(missed[np.searchsorted(active, last - _WEEKS * week) : pause])
        needed = least * (2 if last - active[0] < 2 * week else 1) + _ABOVE_HABIT * earlier[-2:-1].sum() - 1e-9
        if missed[pause] >= needed:
            yield last, int(np.searchsorted(missed_before, missed_before[last + 1] + needed))


def _very_long_pauses(has_runs: Flags, timeline: Timeline) -> Iterator[tuple[int, int]]:
    active = np.flatnonzero(has_runs)
    lengths = np.diff(active, append=len(has_runs)) - 1
    for pause in np.flatnonzero(lengths >= _STORE_DAYS * DAY):
        needed = max(_STORE_DAYS * DAY, _ABOVE_HABIT * int(lengths[:pause].max(initial=0)))
        if lengths[pause] >= needed and len(np.unique(timeline.day_of[active[: pause + 1]])) >= _STORE_DAYS:
            yield int(active[pause]), int(active[pause]) + 1 + needed


def _usual(amounts: Floats, week: int) -> Floats:
    """The mean of the same time in the last four weeks, or in as many as there have been."""
    total = np.zeros(len(amounts))
    for back in range(week, min(_WEEKS * week + 1, len(amounts)), week):
        total[back:] += amounts[:-back]
    weeks = (np.arange(len(amounts)) - np.argmax(amounts > 0)) // week
    return np.asarray(total / weeks.clip(1, _WEEKS))


def _incidents(agent: str | None, runs: Floats, pauses: dict[int, int], timeline: Timeline) -> list[Incident]:
    found: list[Incident] = []
    active = np.flatnonzero(runs)
    for last, opened in sorted(pauses.items()):
        later = active[active > last]
        until = int(later[0]) if len(later) else timeline.slots
        usual_week = _usual(np.append(runs[: last + 1], np.zeros(WEEK)), WEEK)[-WEEK:]
        expected = round(float(np.resize(usual_week, until - last - 1).sum()))
        ends = max(until + 1, opened + DAY)
        is_retired = agent is not None and ends > opened + LONGEST_DAYS * DAY
        ended = timeline.time_if_past(opened + LONGEST_DAYS * DAY if is_retired else ends)
        incident = Incident(
            "no_data",
            agent,
            None,
            since=timeline.time(last + 1),
            facts=Silence(expected, timeline.time(until) if len(later) else None),
            opened=timeline.time(opened),
            ended=ended,
            ending=("accepted" if is_retired else "recovered") if ended else None,
            harmed_runs=MINOR_HARM * expected,
        )
        if found and (found[-1].ended or timeline.end) >= timeline.time(opened):  # The earlier one is still open.
            incident = incident.continuing(found.pop())
        found.append(incident)
    return found
