"""One statistic's change between two samples, by the method that suits how the runs were collected."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from loupe_core.analysis.compare import intervals, paired
from loupe_core.analysis.compare.days import Reach, Statistic, errors_of, reach_across_days
from loupe_core.analysis.compare.intervals import SHORTEST_MS, Change, Interval, Sample
from loupe_core.analysis.compare.strata import on_one_scale


class Design(NamedTuple):
    same_days: bool = False  # The sides ran at the same time, and are compared within each day.
    paired: bool = False  # Each stratum is one task.


class Estimate(NamedTuple):
    """`spread` is the standard deviation that one run adds, on the scale of `linear`, with its share of its day's."""

    change: Change
    spread: float


def estimate(
    statistic: Statistic, baseline: Sample, candidate: Sample, alpha: float, design: Design, past: Sample | None = None
) -> Estimate:
    """The interval is the wider of those that treat runs and days as the unit."""
    is_rate = statistic == "rate"
    if statistic == 0.5 and not design.paired:
        baseline, candidate = on_one_scale(baseline, candidate)
    change = _across_runs(statistic, baseline, candidate, alpha)
    if within_pairs := design.paired and _within_pairs(statistic, baseline, candidate, alpha):
        change, errors, spread = change._replace(interval=within_pairs.interval), *within_pairs[1:]
        if design.same_days:
            return Estimate(change, spread)
    else:
        errors = errors_of(baseline, statistic), errors_of(candidate, statistic)
        spread = _spread(statistic, baseline, candidate, [one.run_variance for one in errors])
    if not (is_rate or (change.baseline and change.candidate)):
        return Estimate(change, spread)
    earlier = errors_of(past, statistic) if past else None
    reach = reach_across_days(*errors, alpha, past=earlier, same_days=design.same_days and not design.paired)
    interval = _widened(change.interval, reach, is_rate=is_rate)
    narrow, wide = (linear(one, is_rate=is_rate) for one in (change.interval, interval))
    widening = (wide.high - wide.low) / (narrow.high - narrow.low or 1)
    return Estimate(change._replace(interval=interval), spread * (max(1, widening) if math.isfinite(widening) else 1))


def value_of(statistic: Statistic, sample: Sample) -> float:
    return sample.rate if statistic == "rate" else sample.mean if statistic == "mean" else sample.quantile(statistic)


def linear(interval: Interval, *, is_rate: bool) -> Interval:
    """On the scale on which errors are symmetric: a difference for rates, and the logarithm of a ratio."""
    return interval if is_rate else Interval(*(math.log1p(one) if one > -1 else -math.inf for one in interval))


def _across_runs(statistic: Statistic, baseline: Sample, candidate: Sample, alpha: float) -> Change:
    if statistic == "rate":
        return intervals.rate_difference(baseline, candidate, alpha)
    if statistic == "mean":
        return intervals.mean_ratio(baseline, candidate, alpha)
    return intervals.quantile_ratio(baseline, candidate, alpha, q=statistic)


def _within_pairs(statistic: Statistic, baseline: Sample, candidate: Sample, alpha: float) -> paired.Paired | None:
    """A tail percentile has no value for one task, so it is compared across all runs."""
    if statistic == "rate":
        return paired.paired_rates(baseline, candidate, alpha)
    if statistic not in ("mean", 0.5) or not baseline.mean:
        return None
    is_positive = baseline.values.min() > 0 and candidate.values.min() > 0
    return (paired.paired_logs if is_positive else paired.paired_means)(baseline, candidate, alpha)


def _widened(interval: Interval, reach: Reach, *, is_rate: bool) -> Interval:
    middle = linear(interval, is_rate=is_rate).estimate
    by_days = Interval(middle, middle - reach.below, middle + reach.above)
    _, low, high = Interval(*np.clip(by_days, -1, 1).tolist()) if is_rate else intervals.relative(by_days)
    return Interval(interval.estimate, min(interval.low, low), max(interval.high, high))


def _spread(statistic: Statistic, baseline: Sample, candidate: Sample, run_variances: list[float]) -> float:
    """It must not depend on the number of runs, so a quantile's is that of a lognormal distribution."""
    sides = (baseline, candidate)
    if isinstance(statistic, str):
        return math.sqrt(sum(variance * side.size for variance, side in zip(run_variances, sides, strict=True)) / 2)
    quartiles = [[max(side.quantile(q), SHORTEST_MS) for q in (0.25, 0.75)] for side in sides]
    sigma = sum(math.log(high / low) for low, high in quartiles) / 2 / (2 * float(ndtri(0.75)))
    density = math.exp(-(float(ndtri(statistic)) ** 2) / 2) / math.sqrt(2 * math.pi)
    return sigma * math.sqrt(statistic * (1 - statistic)) / density
