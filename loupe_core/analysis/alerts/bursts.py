"""Spend that runs away within hours, whether through more runs or more expensive ones.

The spend of a day or an hour only grows. So comparing it with a fixed limit is one test, however often it is asked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median, median_high

import numpy as np
from scipy.special import stdtrit

from loupe_core.analysis.alerts.baseline import BASELINE_DAYS, FIRST_DAYS
from loupe_core.analysis.alerts.incident import MIN_USD, Burst, Ending, Incident
from loupe_core.analysis.alerts.sums import Sums
from loupe_core.analysis.alerts.timeline import DAY, HOUR, Floats, Timeline

_LEAST_FACTOR, _MOST_FACTOR = 2, 10  # A day's limit, in times its usual spend.
_DAY_QUANTILE = 0.9999
_HOUR_FACTOR = 3  # An hour's limit, in times the most expensive hours of the past weeks.
_MIN_DAYS = 3


@dataclass(frozen=True)
class _HighDay:
    """Slots of one day: where the excess began, where a limit was first passed, and the last with spend above it."""

    began: int
    first: int
    last: int


def spend_bursts(sums: Sums) -> Iterator[Incident]:
    timeline = sums.timeline
    starts = sums.starts.partition_by("agent", as_dict=True)
    for key, charges in sums.charges.partition_by("agent", as_dict=True).items():
        spend = timeline.spread(charges, "usd")
        if spend.sum() >= MIN_USD:
            runs = timeline.spread(starts.get(key, sums.starts.clear()), "runs")
            yield from _bursts_of(key[0], spend, runs, timeline)


def _bursts_of(agent: str, spend: Floats, runs: Floats, timeline: Timeline) -> Iterator[Incident]:
    spent, ran = _Habit(spend, timeline), _Habit(runs, timeline)
    groups: list[list[_HighDay]] = []
    for high in _high_days(spent, timeline):
        if groups and high.first <= groups[-1][-1].last + DAY:
            groups[-1].append(high)
        else:
            groups.append([high])
    for days in groups:
        span = slice(days[0].began, days[-1].last + 1)
        usual, day = spent.expected_in(span), timeline.day_of[span.start]
        total, ends = float(spend[span].sum()), span.stop + DAY
        facts = Burst(total, usual, int(runs[span].sum()), ran.expected_in(span), timeline.time(span.stop))
        ending: Ending | None = None
        if ended := timeline.time_if_past(ends):
            # A lasting rise stops passing the limit because the limit follows it.
            was_usual = spent.expected_in(slice(span.stop, ends), known_on=day)
            ending = "accepted" if spend[span.stop : ends].sum() > _LEAST_FACTOR * was_usual + 1 else "recovered"
        since, opened = timeline.time(span.start), timeline.time(days[0].first + 1)
        yield Incident("spend_spike", agent, None, since, facts, opened, ended, ending, usd=total - usual)


class _Habit:
    """How much an agent usually spends, or runs, on a day. Medians keep one spike from changing it."""

    def __init__(self, amounts: Floats, timeline: Timeline) -> None:
        self.amounts, self._timeline = amounts, timeline
        self.daily: list[float] = np.bincount(timeline.day_of, amounts).tolist()
        self.first_day = int(np.argmax(np.array(self.daily) > 0))

    def earlier(self, day: int) -> range:
        return range(max(self.first_day, day - BASELINE_DAYS), day)

    def usual(self, day: int, known_on: int) -> tuple[float, float]:
        """The median of the day's weekday, and the growth that the last week shows against those medians."""
        earlier = self.earlier(known_on)
        if not (active := [self.daily[one] for one in earlier if self.daily[one]]):
            return 0, 1
        days = self.daily[earlier.start : earlier.stop]
        weekdays = [median_high(days[offset::7] or [0]) for offset in range(7)]
        ratios = [days[at] / weekdays[at % 7] for at in range(len(days))[-7:] if weekdays[at % 7]]
        level = weekdays[(day - earlier.start) % 7]
        # A job may run on another day than usual, and an agent's first days are often only a trial.
        if not level or len(days) < 2 * FIRST_DAYS:
            level = max(level, median(active))
        return level, max(1, median(ratios or [1]))

    def by_slot(self, day: int, known_on: int) -> Floats:
        """The day's usual amount, spread over its slots as the earlier days were over their hours."""
        timeline, earlier = self._timeline, self.earlier(known_on)
        past = slice(*timeline.day_starts[[earlier.start, max(earlier.start, earlier.stop)]])
        of_day = self.amounts[past] / np.maximum(np.array(self.daily)[timeline.day_of[past]], 1e-12)
        hours = np.bincount(timeline.hour_of[past], of_day, 24)
        level, growth = self.usual(day, known_on)
        shares = hours[timeline.hour_of[slice(*timeline.day_starts[[day, day + 1]])]] / (HOUR * hours.sum() or 1)
        return np.asarray(level * growth * shares)

    def expected_in(self, span: slice, *, known_on: int | None = None) -> float:
        timeline = self._timeline
        first, last = timeline.day_of[[span.start, span.stop - 1]].tolist()
        slots = np.concatenate([self.by_slot(day, known_on or first) for day in range(first, last + 1)])
        return float(slots[span.start - timeline.day_starts[first] :][: span.stop - span.start].sum())


def _high_days(habit: _Habit, timeline: Timeline) -> Iterator[_HighDay]:
    totals = np.append(np.zeros(HOUR), habit.amounts.cumsum())
    last_hour = totals[HOUR:] - totals[:-HOUR]
    peaks = np.maximum.reduceat(last_hour, timeline.day_starts[:-1]).tolist()
    errors: list[float] = []  # For earlier days, the logarithm of spend over usual spend.
    for day in range(habit.first_day + FIRST_DAYS, timeline.days):
        spent, earlier = habit.daily[day], [peaks[one] for one in habit.earlier(day) if habit.daily[one]]
        if not spent or len(earlier) < _MIN_DAYS:
            continue
        level, growth = habit.usual(day, day)
        usual, usual_peak = level * growth, sorted(earlier)[-2] * growth
        day_limit = max(usual * _factor(errors[-BASELINE_DAYS:]), usual + MIN_USD)
        hour_limit = max(usual_peak * _HOUR_FACTOR, usual_peak + MIN_USD)
        if spent <= day_limit and day < timeline.days - 1:
            # A day with low spend, such as a holiday, must not raise the limit.
            errors.append(max(np.log(spent / usual), -np.log(_LEAST_FACTOR)))
        if spent <= day_limit and peaks[day] <= hour_limit:
            continue

        slots = slice(*timeline.day_starts[[day, day + 1]])
        spend, expected = habit.amounts[slots], habit.by_slot(day, day)
        is_over = ((spend.cumsum() > day_limit) | (last_hour[slots] > hour_limit)) & (spend > 0)
        if len(over := np.flatnonzero(is_over)):
            # The excess is the stretch around the alarm in which spend is furthest above this level.
            excess = np.append(0, (spend - np.maximum(1.5 * expected, MIN_USD / DAY)).cumsum())
            began, last = excess[: over[0] + 1].argmin(), over[0] + excess[over[0] + 1 : over[-1] + 2].argmax()
            yield _HighDay(*(int(slots.start + at) for at in (began, over[0], last)))


def _factor(errors: list[float]) -> float:
    """A prediction limit from how far earlier days were from their usual spend."""
    if len(errors) < _MIN_DAYS:
        return _MOST_FACTOR
    spread = np.sqrt(np.mean(np.square(errors))) * stdtrit(len(errors), _DAY_QUANTILE)
    return float(np.exp(np.clip(spread, np.log(_LEAST_FACTOR), np.log(_MOST_FACTOR))))
