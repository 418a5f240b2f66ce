"""Confidence intervals for the change between two weighted samples of runs. `docs/regressions.md` gives the method.

All are in closed form, so a verdict needs no seed. A bound that the data cannot give is infinite, never clamped.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

SHORTEST_MS = 0.001  # The clock's resolution. It replaces a duration of 0, which has no logarithm.


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Change(NamedTuple):
    """Both sides' values, and their relative change (0.35 is +35%) or, for rates, their difference."""

    baseline: float
    candidate: float
    interval: Interval


@dataclass(frozen=True, eq=False)
class Sample:
    """One value for each run, with weights that sum to 1.

    For a rate of calls, `values` of a run's `calls` failed. `days` and `strata` number each run's day and stratum.
    `kinds` are like the strata, but are not divided by day.
    """

    values: Floats
    weights: Floats
    calls: Floats | None = None
    days: Codes | None = None
    strata: Codes | None = None
    kinds: Codes | None = None

    @cached_property
    def size(self) -> float:
        """The number of equally weighted runs that would be as informative."""
        return 1 / float(np.square(self.weights).sum())

    @cached_property
    def mean(self) -> float:
        return self.average(self.values)

    @cached_property
    def rate(self) -> float:
        return min(1, self.mean) if self.calls is None else self.mean / self.average(self.calls)

    def unweighted(self) -> "Sample":
        return replace(self, weights=np.full(len(self.values), 1 / len(self.values)))

    def average(self, values: Floats) -> float:
        return float((self.weights * values).sum())

    def quantile(self, q: float) -> float:
        """With equal weights, the usual linear interpolation."""
        middles = self._middles
        return float(np.interp(middles[0] + q * (middles[-1] - middles[0]), middles, self._ordered[0]))

    def at_rank(self, rank: int, of: int) -> float:
        if not 1 <= rank <= of:
            return 0 if rank < 1 else math.inf
        values, cumulative = self._ordered
        # The tolerance stops rounding errors in the cumulative sum from changing a rank.
        return float(values[np.searchsorted(cumulative, (rank - 0.001) / of)])

    @cached_property
    def _middles(self) -> Floats:
        cumulative = self._ordered[1]
        return cumulative - np.diff(cumulative, prepend=0) / 2

    @cached_property
    def _ordered(self) -> tuple[Floats, Floats]:
        order = np.argsort(self.values)
        return self.values[order], np.cumsum(self.weights[order])


def quantile_interval(sample: Sample, alpha: float, *, q: float) -> Interval:
    """Two order statistics that enclose the quantile, whatever the distribution."""
    n = round(sample.size)
    low, high = (bisect_left(range(n), p, key=lambda k: bdtr(k, n, q)) for p in (alpha / 2, 1 - alpha / 2))
    return Interval(sample.quantile(q), sample.at_rank(low, n), sample.at_rank(high + 1, n))


def runs_to_bound(alpha: float, *, q: float) -> int:
    """The fewest runs with which `quantile_interval` has both its bounds."""
    return math.ceil(math.log(alpha / 2) / math.log(max(q, 1 - q)))


def quantile_ratio(baseline: Sample, candidate: Sample, alpha: float, *, q: float) -> Change:
    before, after = (quantile_interval(sample, alpha, q=q) for sample in (baseline, candidate))
    return Change(before.estimate, after.estimate, relative(_difference(_logs(before), _logs(after))))


def mean_ratio(baseline: Sample, candidate: Sample, alpha: float) -> Change:
    """A t interval on the logarithm of the ratio."""
    sides = (baseline, candidate)
    if not (baseline.mean and candidate.mean):
        return Change(baseline.mean, candidate.mean, _ratio_with_zero(baseline, candidate, alpha))
    estimate = math.log(candidate.mean / baseline.mean)
    freedom = min(side.size for side in sides) - 1
    reach = math.inf
    if freedom > 0.5:
        spreads = [_relative_variance(side) for side in sides]
        pooled = float(np.average(spreads, weights=[side.size for side in sides]))
        # A small sample often lacks its rare large values, so it takes the pooled variance if that is larger. Equal
        # runs do not prove that all runs are equal, so the variance is at least that of one run being off by 100%.
        variance = sum(max(own, pooled, 1 / side.size) / side.size for own, side in zip(spreads, sides, strict=True))
        reach = float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance)
    return Change(baseline.mean, candidate.mean, relative(Interval(estimate, estimate - reach, estimate + reach)))


def rate_difference(baseline: Sample, candidate: Sample, alpha: float) -> Change:
    """Newcombe's interval. Calls that fail together count as fewer, by the larger design effect of the two sides."""
    rates = [_rate(side) for side in (baseline, candidate)]
    effect = max(1, *(rate.design_effect for rate in rates))
    before, after = (wilson(rate.value, rate.trials / effect, alpha) for rate in rates)
    return Change(before.estimate, after.estimate, _difference(before, after))


class _Rate(NamedTuple):
    value: float
    trials: float
    design_effect: float = 1


def _rate(sample: Sample) -> _Rate:
    if sample.calls is None:
        return _Rate(sample.rate, sample.size)
    calls = sample.average(sample.calls)
    value, trials, runs = sample.rate, sample.size * calls, len(sample.values)
    if runs < 2 or not 0 < value < 1:
        return _Rate(value, trials)
    residuals = sample.weights * (sample.values - value * sample.calls) / calls
    variance = runs / (runs - 1) * float(np.square(residuals).sum())
    return _Rate(value, trials, variance / (value * (1 - value) / trials))


def wilson(rate: float, trials: float, alpha: float) -> Interval:
    shrink = float(ndtri(alpha / 2)) ** 2 / trials
    centre = (rate + shrink / 2) / (1 + shrink)
    reach = math.sqrt(shrink * rate * (1 - rate) + shrink**2 / 4) / (1 + shrink)
    return Interval(rate, centre - reach, centre + reach)


def _relative_variance(sample: Sample) -> float:
    return sample.average(np.square(sample.values / sample.mean - 1)) * sample.size / (sample.size - 1)


def _ratio_with_zero(baseline: Sample, candidate: Sample, alpha: float) -> Interval:
    """For a change from or to zero. It is certain if the share of runs with a value above zero has changed."""
    estimate = math.inf if candidate.mean else -1 if baseline.mean else 0
    before, after = (Sample(np.sign(side.values), side.weights) for side in (baseline, candidate))
    _, low, high = rate_difference(before, after, alpha).interval
    return Interval(estimate, estimate, estimate) if low > 0 or high < 0 else Interval(estimate, -1, math.inf)


def _difference(before: Interval, after: Interval) -> Interval:
    """The MOVER method: each bound of a difference comes from the two bounds that move it in that direction."""
    change = after.estimate - before.estimate
    return Interval(
        change,
        change - math.hypot(after.estimate - after.low, before.high - before.estimate),
        change + math.hypot(after.high - after.estimate, before.estimate - before.low),
    )


def _logs(interval: Interval) -> Interval:
    estimate, low, high = (math.log(max(value, SHORTEST_MS)) for value in interval)
    return Interval(estimate, low if interval.low else -math.inf, high)


def relative(logs: Interval) -> Interval:
    with np.errstate(over="ignore"):
        return Interval(*np.expm1(logs).tolist())
