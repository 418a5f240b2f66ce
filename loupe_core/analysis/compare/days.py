"""Days differ, whatever the model. This widens an interval by the variance between days.

Each statistic is linearised: its error is about a weighted sum of one term for each run. The sums of those terms by day
give a cluster-robust variance, with Bell and McCaffrey's correction for few clusters.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from loupe_core.analysis.compare.intervals import SHORTEST_MS, Codes, Floats, Sample

Statistic = Literal["mean", "rate"] | float  # A number is a quantile.
Method = Literal["same_days", "across_days", "borrowed_days", "runs_only"]

_THREE_DAYS = 2.5  # Days of unequal size count for fewer. A Friday with its weekend must count as three.
_FEW_DAYS = 5
_LEAST_FREEDOM_WITHIN_DAYS = 4
_DAYS_FOR_CORRELATION = 16  # Of both sides. With fewer, its estimate is mostly noise.
_MOST_CORRELATION = 0.6  # More than this is usually a step or a trend, which must not hide harm.


@dataclass(frozen=True, eq=False)
class Errors:
    """One side's terms, summed by day. `down` and `up` turn an error in either direction into the change's scale."""

    days: Codes
    weights: Floats
    sums: Floats
    run_variance: float  # If runs were independent.
    down: float = 1
    up: float = 1

    @property
    def day_count(self) -> float:
        return 1 / float(np.square(self.weights).sum())

    @property
    def variance(self) -> float:
        return float((np.square(self.sums) / np.maximum(1 - self.weights, 1e-9)).sum())

    def times(self, factor: float) -> "Errors":
        return Errors(self.days, self.weights, self.sums * factor, self.run_variance * factor**2)


class Reach(NamedTuple):
    """How far the true change may be below and above its estimate: a logarithm, or for rates a difference."""

    below: float
    above: float


def errors_of(sample: Sample, statistic: Statistic) -> Errors:
    if statistic == "rate":
        calls = np.ones(len(sample.values)) if sample.calls is None else sample.calls
        return summed(sample, (sample.values - sample.rate * calls) / sample.average(calls))
    if statistic == "mean":
        terms = sample.values / sample.mean - 1 if sample.mean else sample.values
        return _with_slopes(summed(sample, terms), math.log1p, lowest=-0.99, highest=math.inf)
    # Woodruff's method: the error in the share of runs above the quantile, read back through the distribution.
    level = sample.quantile(statistic)
    is_above = (sample.values > level).astype(float)

    def log_change(shift: float) -> float:
        return math.log(max(sample.quantile(statistic + shift), SHORTEST_MS) / max(level, SHORTEST_MS))

    errors = summed(sample, is_above - sample.average(is_above))
    return _with_slopes(errors, log_change, lowest=-statistic, highest=1 - statistic)


def summed(sample: Sample, terms: Floats) -> Errors:
    days = np.zeros(len(terms), np.int64) if sample.days is None else sample.days
    place, weighted = days - days.min(), sample.weights * terms
    weights, sums = (np.bincount(place, each).astype(float) for each in (sample.weights, weighted))
    used = np.flatnonzero(weights)
    return Errors(used + days.min(), weights[used], sums[used], float(np.square(weighted).sum()))


def _with_slopes(errors: Errors, log_change: Callable[[float], float], *, lowest: float, highest: float) -> Errors:
    """Measure the slopes over two standard errors. They differ widely when one day is far from the rest."""
    span = 2 * math.sqrt(max(errors.variance if len(errors.days) > 1 else 0, errors.run_variance, 1e-12))
    down, up = (log_change(shift) / shift for shift in (max(-span, lowest), min(span, highest)))
    return Errors(errors.days, errors.weights, errors.sums, errors.run_variance, down, up)


def method_for(baseline: Errors, candidate: Errors, past: Errors | None, *, same_days: bool) -> Method:
    if same_days:
        return "same_days"
    if _lender(baseline, candidate, past):
        return "borrowed_days"
    return "across_days" if min(baseline.day_count, candidate.day_count) >= _THREE_DAYS else "runs_only"


def reach_across_days(
    baseline: Errors, candidate: Errors, alpha: float, *, past: Errors | None = None, same_days: bool = False
) -> Reach:
    """Zero where there are too few days to tell."""
    method = method_for(baseline, candidate, past, same_days=same_days)
    lender = _lender(baseline, candidate, past)

    def reach(before: Errors, after: Errors) -> float:
        if method == "same_days":
            variance, freedom = _within_days(before, after)
        elif lender:
            variance, freedom = _borrowing(before, after, lender.times(math.hypot(lender.down, lender.up) / 2**0.5))
        else:
            variance, freedom = _welch(before, after) if method == "across_days" else (0, 0)
        return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance) if variance > 1e-18 else 0

    below = reach(baseline.times(baseline.up), candidate.times(candidate.down))
    return Reach(below, above=reach(baseline.times(baseline.down), candidate.times(candidate.up)))


def _lender(baseline: Errors, candidate: Errors, past: Errors | None) -> Errors | None:
    """The days from which a side with too few days takes its variance."""
    fewest = min(baseline.day_count, candidate.day_count)
    longest = max(filter(None, (baseline, past, candidate)), key=lambda one: one.day_count)
    is_needed = fewest < _THREE_DAYS or (fewest < _FEW_DAYS and longest.day_count >= 2 * fewest)
    return longest if is_needed and longest.day_count >= _THREE_DAYS else None


def _welch(*sides: Errors) -> tuple[float, float]:
    variance = sum(side.variance for side in sides)
    freedom = variance**2 / (sum(side.variance**2 / (side.day_count - 1) for side in sides) or 1)
    return variance * _serial_factor(*sides), freedom


def _serial_factor(*sides: Errors) -> float:
    """Days that resemble the day before count as fewer. This is the variance inflation of an AR(1) series."""
    if sum(len(side.days) for side in sides) < _DAYS_FOR_CORRELATION:
        return 1
    squares = sum(float(np.square(side.sums).sum()) for side in sides)
    correlation = sum(float(side.sums[1:] @ side.sums[:-1]) for side in sides) / (squares or 1)
    correlation = min(max(correlation, 0), _MOST_CORRELATION)
    return (1 + correlation) / (1 - correlation)


def _borrowing(before: Errors, after: Errors, lender: Errors) -> tuple[float, float]:
    of_one_day = lender.variance * lender.day_count
    between_days = max(0, of_one_day - lender.run_variance * lender.day_count)
    borrowed = of_one_day * (1 / before.day_count + 1 / after.day_count)
    variance = sum(
        max(between_days / side.day_count + side.run_variance, side.variance if side.day_count >= _THREE_DAYS else 0)
        for side in (before, after)
    )
    if variance <= borrowed:  # The lender's days have too few runs to show that days differ by less.
        return borrowed, lender.day_count - 1
    # Satterthwaite: only the borrowed part is as uncertain as the lender's few days make it.
    return variance, min(1e6, (lender.day_count - 1) * (variance / max(borrowed, 1e-18)) ** 2)


def _within_days(before: Errors, after: Errors) -> tuple[float, float]:
    """What a day does to both sides cancels. The sides have the same days, with the same weights."""
    differences = Errors(before.days, before.weights, after.sums - before.sums, 0)
    if differences.day_count < _THREE_DAYS:
        return 0, 0
    return differences.variance, max(differences.day_count - 1, _LEAST_FREEDOM_WITHIN_DAYS)
