"""Find the times at which a measure was above its limit, with a test that may be looked at continuously.

The test is a mixture CUSUM e-detector (Shin, Ramdas and Rinaldo, "E-detectors: a nonparametric framework for sequential
change detection"). Each slot multiplies the evidence by a likelihood ratio, and evidence never falls below 1. The ratio
is that of the two-point distribution with the baseline's variance, which is the worst case for values that have an
upper bound (Bennett's inequality). So it needs only sums, and assumes no shape of distribution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loupe_core.analysis.alerts.baseline import Baseline, Rule, Series, fit_baseline
from loupe_core.analysis.alerts.incident import LONGEST_DAYS, Ending
from loupe_core.analysis.alerts.timeline import DAY, Flags, Floats, Ints, Timeline

# A measure that stays at its limit gives one false alarm in this many slots with runs, or fewer.
AVERAGE_RUN_LENGTH = 10_000
_RECOVERY_ERRORS = 4  # In standard errors. This is looked at continuously too, so 2 would be too few.
_RISE_KEPT = 0.75  # A rise looks larger than it is when it is found. Recovery is tested against this part of it.
_RISES = 2.0 ** np.arange(-1, 5)  # The rises above the limit that are tested, in margins.
_LARGEST_RISE = 0.9  # Of the distance from the limit to the upper bound.
_CLIP_DEVIATIONS = 3  # The upper bound of a measure that has none, so that one extreme run proves little.
_ABOVE_HABIT = 1.5  # Evidence must also exceed the most that the baseline's own days reach, by this factor.
_NO_RUNS = 8 * DAY


@dataclass(frozen=True, eq=False)
class Episode:
    """`rows` of the series were too high, where `usual` was expected. `opened` and `ended` are slots."""

    rows: slice
    usual: Floats
    has_recovered: bool
    opened: int
    ended: int | None
    ending: Ending | None


def find_episodes(series: Series, rule: Rule, timeline: Timeline) -> Iterator[Episode]:
    usable, start = np.ones(timeline.days, dtype=bool), 0
    while start < len(series.slots):
        baseline = fit_baseline(series, rule, usable=usable)
        if not (alarm := _first_alarm(series, rule, baseline, start)):
            return
        episode = _follow(series, rule, baseline, *alarm, now=timeline.slots)
        yield episode
        if episode.ended is None:
            return
        days = series.days[episode.rows]
        if episode.ending == "accepted":  # The new level is the usual one from now on.
            usable[: days[0] + 1] = False
        else:
            usable[days[0] : days[-1] + 1] = False
        start = int(np.searchsorted(series.slots, episode.ended))


class _TwoPoints(NamedTuple):
    """Rows of a series on the scale of the worst case: runs that are 0 or 1, and 1 with the probability `limit`."""

    runs: Floats
    seen: Floats
    limit: Floats
    margin: Floats

    def log_ratios(self) -> Floats:
        """For each tested rise and each row, how much more likely the rise is than the limit."""
        higher = self.limit + np.minimum(_RISES[:, None] * self.margin, _LARGEST_RISE * (1 - self.limit))
        of_one, of_zero = np.log(higher / self.limit), np.log((1 - higher) / (1 - self.limit))
        return np.asarray(self.runs * (self.seen * of_one + (1 - self.seen) * of_zero))


def _two_points(series: Series, rule: Rule, baseline: Baseline, rows: Ints, days: Ints) -> _TwoPoints:
    """Compare each of the `rows` with the baseline of its entry in `days`."""
    limit, margin = baseline.limit[days, series.days[rows] % 7], baseline.margin[days]
    if rule.is_rate:
        limit = limit.clip(0, 0.999)
        variance, room = np.maximum(baseline.variance[days], limit * (1 - limit)), 1 - limit
    else:
        variance = np.maximum(baseline.variance[days], (margin / 2) ** 2)
        room = _CLIP_DEVIATIONS * np.sqrt(variance)
    width, high = room + variance / room, variance / (variance + room**2)
    seen = high + np.minimum(series.values[rows] - limit, room) / width
    return _TwoPoints(series.runs[rows], seen, high, margin / width)


def _cusum(log_ratios: Floats) -> Floats:
    path = log_ratios.cumsum(axis=1)
    return np.asarray(path - np.minimum.accumulate(path.clip(max=0), axis=1))


def _mixture(cusums: Floats) -> Floats:
    top = cusums.max(axis=0)
    return np.asarray(top + np.log(np.exp(cusums - top).mean(axis=0)))


def _first_alarm(series: Series, rule: Rule, baseline: Baseline, start: int) -> tuple[int, int] | None:
    """The row at which the rise began, and the row at which it was certain."""
    rows = start + np.flatnonzero(baseline.is_known[series.days[start:]])
    if not len(rows):
        return None
    days = series.days[rows]
    cusums = _cusum(_two_points(series, rule, baseline, rows, days).log_ratios())
    evidence, best = _mixture(cusums), cusums.argmax(axis=0)
    is_alarm = evidence >= np.log(AVERAGE_RUN_LENGTH)
    if not is_alarm.any():
        return None

    position = np.arange(len(rows))
    began = np.maximum.accumulate(np.where(cusums <= 0, position + 1, 0), axis=1)[best, position]

    def since_beginning(amounts: Floats) -> Floats:
        totals = np.append(0, amounts.cumsum())
        return np.asarray(totals[1:] - totals[began])

    extra = (series.values[rows] - baseline.usual[days, days % 7]) * series.stakes[rows]
    is_alarm &= (since_beginning(series.runs[rows]) >= rule.min_runs) & (since_beginning(extra) >= rule.floor)
    for day in np.unique(days[is_alarm]):
        certain = np.flatnonzero(is_alarm & (days == day) & (evidence >= _habit(series, rule, baseline, day)))
        if len(certain):
            return int(rows[began[certain[0]]]), int(rows[certain[0]])
    return None


def _habit(series: Series, rule: Rule, baseline: Baseline, day: int) -> float:
    """The evidence that a regular pattern, such as a slow hour every night, cannot reach."""
    rows = np.flatnonzero(baseline.made_of[day][series.days])
    ratios = _two_points(series, rule, baseline, rows, np.full(len(rows), day)).log_ratios()
    return _ABOVE_HABIT * float(_mixture(_cusum(ratios)).max())


def _follow(series: Series, rule: Rule, baseline: Baseline, began: int, alarm: int, *, now: int) -> Episode:
    """Follow a rise to its end, against the baseline of the day on which it was found."""
    day, opened = series.days[alarm], int(series.slots[alarm]) + 1
    expires = opened + LONGEST_DAYS * DAY
    rows = np.arange(began, np.searchsorted(series.slots, expires))
    last_high, has_recovered = _recovery(_two_points(series, rule, baseline, rows, np.full(len(rows), day)))

    # When the episode would end if no further row came.
    known = series.slots[rows] + 1
    calm = np.maximum(np.maximum(known, known[last_high] + DAY), opened + DAY)
    ends = np.minimum(np.where(has_recovered, calm, known + _NO_RUNS), expires)
    is_final = (ends < np.append(known[1:], expires + 1)) & (rows >= alarm)
    final = int(is_final.argmax())

    high = slice(began, max(began + int(last_high[final]), alarm) + 1)
    usual = baseline.usual[day, series.days[high] % 7]
    if ends[final] > now:
        return Episode(high, usual, bool(has_recovered[final]), opened, None, None)
    ending: Ending = "recovered" if has_recovered[final] else "accepted" if ends[final] == expires else "no_runs"
    return Episode(high, usual, ending == "recovered", opened, int(ends[final]), ending)


def _recovery(rows: _TwoPoints) -> tuple[Ints, Flags]:
    """At each row: the last row of the rise so far, and whether the rows after it are clearly below the rise."""
    excess = rows.seen - rows.limit
    runs, total, squares = (np.cumsum(rows.runs * excess**power) for power in range(3))
    last = np.maximum.accumulate(np.where(total >= np.maximum.accumulate(total), np.arange(len(runs)), 0))
    rise, later_runs = total[last] / runs[last], runs - runs[last]
    fall = _RISE_KEPT * rise - (total - total[last]) / later_runs.clip(1)
    # The runs of the rise may vary more than usual ones do.
    risen = (rows.limit + _RISE_KEPT * rise).clip(0, 1)
    own_variance = (squares[last] - total[last] * rise) / last.clip(1)
    variance = np.max([own_variance, risen * (1 - risen), rows.limit * (1 - rows.limit)], axis=0)
    return last, fall * np.sqrt(later_runs / variance) >= _RECOVERY_ERRORS
