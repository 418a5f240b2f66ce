"""What is usual for one measure of one agent, as it could be known on each day."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from loupe_core.analysis.alerts.timeline import Flags, Floats, Ints

BASELINE_DAYS = 28  # Days with runs.
FIRST_DAYS = 7  # Nothing is judged until every weekday has been seen.
_RECENT_DAYS = 7  # These are left out, so that a change does not enter its own baseline before it is found.
_OLDEST_DAYS = 56
_MIN_DAYS, _MIN_RUNS = 4, 30
_MIN_FREEDOM = 7  # Degrees of freedom for a variance to be used.
_DRIFT_QUANTILE = 0.9999  # Ten agents have about 2,000 days of measures in a month.
_SPELL_DAYS = 3  # Drift lasts about this many days, because a day is similar to the one before.
_STANDARD_ERRORS = 2


@dataclass(frozen=True, eq=False)
class Series:
    """One measure in the slots that have runs, in order. A higher value is worse.

    `stakes` is what a rise of 1 in the slot's value amounts to, in the unit of the rule's `floor`.
    """

    slots: Ints
    days: Ints
    runs: Floats
    values: Floats
    stakes: Floats


@dataclass(frozen=True)
class Rule:
    """When a rise matters.

    Attributes:
        margin: The rise that is always tolerated, from the usual value.
        min_runs: The fewest runs that can show a rise.
        floor: The least that the rise must add up to.
        is_rate: Each run's value lies between 0 and 1.
        is_skewed: The measure is positive, and drifts by factors.
    """

    margin: Callable[[Floats], Floats]
    min_runs: int
    floor: float = 0
    is_rate: bool = False
    is_skewed: bool = False


@dataclass(frozen=True, eq=False)
class Baseline:
    """The first index of every array is the day that is judged.

    Attributes:
        made_of: Which days the baseline is made of.
        usual: The mean on each weekday, which is the day's number modulo 7.
        limit: `usual` plus what drift, the margin and the baseline's own error allow.
        variance: Of one run. It is estimated from slots, so it is larger if runs go wrong together.
    """

    is_known: Flags
    made_of: Flags
    usual: Floats
    limit: Floats
    margin: Floats
    variance: Floats


def fit_baseline(series: Series, rule: Rule, *, usable: Flags) -> Baseline:
    """A random-effects analysis of variance: runs within days within weekdays. `usable` has a flag for each day."""

    def by_day(weights: Floats | None) -> Floats:
        return np.bincount(series.days, weights, len(usable)).astype(np.float64)

    runs, totals = by_day(series.runs), by_day(series.runs * series.values)
    made_of, is_old_enough = _days_to_use(usable & (runs > 0))
    pick, weekdays = made_of.astype(np.float64), np.eye(7)[np.arange(len(usable)) % 7]
    days, all_runs = pick.sum(axis=1), pick @ runs
    weekday_runs, weekday_totals = pick @ (weekdays * runs[:, None]), pick @ (weekdays * totals[:, None])
    mean, weekday_means = _over(pick @ totals, all_runs), _over(weekday_totals, weekday_runs)

    slot_squares, day_squares = pick @ by_day(series.runs * series.values**2), pick @ _over(totals**2, runs)
    weekday_squares, mean_square = (weekday_totals * weekday_means).sum(axis=1), all_runs * mean**2
    slots, groups = pick @ by_day(None), (weekday_runs > 0).sum(axis=1)

    # With too few weeks, a weekday's effect cannot be separated from drift, so it counts as drift.
    has_weeks = days - groups >= _MIN_FREEDOM
    freedom = np.where(has_weeks, days - groups, days - 1)
    between_days = _over(day_squares - np.where(has_weeks, weekday_squares, mean_square), freedom).clip(0)
    between_weekdays = _over(weekday_squares - mean_square, groups - 1)
    # A weekday keeps its own mean only as far as weekdays differ by clearly more than days do.
    own_share = has_weeks * _over(between_weekdays - 2 * between_days, between_weekdays).clip(0, 1)
    own_shares = own_share[:, None] * (weekday_runs > 0)
    usual = mean[:, None] + own_shares * (weekday_means - mean[:, None])

    within_days = _over(slot_squares - day_squares, slots - days).clip(0)
    variance = np.where(slots - days >= _MIN_FREEDOM, within_days, between_days)
    drift, sampling = (_over(squares * days, all_runs) for squares in ((between_days - variance).clip(0), variance))
    margin = rule.margin(mean)
    allowed = np.maximum(margin, _for_drift(drift, sampling, freedom, mean if rule.is_skewed else None))
    noise = np.maximum(variance, between_days)
    error = np.sqrt(noise[:, None] * (_over(own_shares, weekday_runs) + _over(1 - own_shares, all_runs[:, None])))
    is_known = is_old_enough & (days >= _MIN_DAYS) & (all_runs >= _MIN_RUNS)
    return Baseline(is_known, made_of, usual, usual + allowed[:, None] + _STANDARD_ERRORS * error, margin, variance)


def _for_drift(drift: Floats, sampling: Floats, freedom: Ints, skewed_mean: Floats | None) -> Floats:
    """How far above the mean drift can take a spell of days. `drift` and `sampling` are variances of a day's mean.

    The test allows for sampling error by itself, so this is only what drift adds to that.
    """
    sampling = sampling / _SPELL_DAYS
    allowed = stdtrit(freedom.clip(1), _DRIFT_QUANTILE) * (np.sqrt(drift + sampling) - np.sqrt(sampling))
    if skewed_mean is not None:  # It drifts by factors, so it rises further than it falls.
        allowed *= 1 + _over(drift, drift + sampling) * _over(allowed, 2 * skewed_mean).clip(max=1)
    return np.asarray(allowed)


def _days_to_use(has_runs: Flags) -> tuple[Flags, Flags]:
    """For each day: the days of its baseline, and whether the first week is over."""
    day = np.arange(len(has_runs))
    age = day[:, None] - day
    in_first_week = day < has_runs.argmax() + FIRST_DAYS
    earlier = has_runs & (age > 0) & (age <= _OLDEST_DAYS) & ((age >= _RECENT_DAYS) | in_first_week)
    rank = earlier[:, ::-1].cumsum(axis=1)[:, ::-1]
    return earlier & (rank <= BASELINE_DAYS), ~in_first_week


def _over(top: Floats, bottom: Floats | Ints) -> Floats:
    """A quotient that is 0 where the divisor is not positive."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)
