"""Changes within pairs. Tasks differ more than versions do, so each task is compared only with itself."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from loupe_core.analysis.compare.days import Errors, summed
from loupe_core.analysis.compare.intervals import Codes, Floats, Interval, Sample, relative


class Paired(NamedTuple):
    interval: Interval
    errors: tuple[Errors, Errors]
    spread: float  # The standard deviation of one run, without that of the tasks.


def paired_logs(baseline: Sample, candidate: Sample, alpha: float) -> Paired:
    """A t interval on the mean logarithm of each task's ratio. All values must be above zero."""
    differences, errors = _differences(baseline, candidate, np.log(baseline.values), np.log(candidate.values))
    return Paired(relative(_t_interval(differences, alpha)), errors, _spread(differences))


def paired_means(baseline: Sample, candidate: Sample, alpha: float) -> Paired:
    """A t interval on the mean difference, as a share of the baseline's mean. For values that can be zero."""
    scale = float(_task_means(baseline, baseline.values).mean())
    differences, errors = _differences(baseline, candidate, baseline.values / scale, candidate.values / scale)
    estimate, low, high = _t_interval(differences, alpha)
    return Paired(Interval(estimate, max(-1, low), high), errors, _spread(differences))


def paired_rates(baseline: Sample, candidate: Sample, alpha: float) -> Paired:
    """Bonett and Price's interval: one more task that got worse and one that got better are added."""
    before, after = (side.values / (1 if side.calls is None else side.calls) for side in (baseline, candidate))
    differences, errors = _differences(baseline, candidate, before, after)
    padded = np.append(differences, [-1, 1])
    centre, reach = float(padded.mean()), -float(ndtri(alpha / 2)) * float(padded.std()) / math.sqrt(len(padded))
    estimate = float(differences.mean())
    interval = Interval(estimate, max(-1, min(estimate, centre - reach)), min(1, max(estimate, centre + reach)))
    return Paired(interval, errors, _spread(differences))


def _differences(
    baseline: Sample, candidate: Sample, before: Floats, after: Floats
) -> tuple[Floats, tuple[Errors, Errors]]:
    was, now = _task_means(baseline, before), _task_means(candidate, after)
    change = (now - was).mean()
    terms = before - now[_tasks(baseline)] + change, after - was[_tasks(candidate)] - change
    return now - was, (summed(baseline, terms[0]), summed(candidate, terms[1]))


def _tasks(sample: Sample) -> Codes:
    """Both sides have the same strata, so they get the same numbers."""
    assert sample.strata is not None
    return np.unique(sample.strata, return_inverse=True)[1]


def _task_means(sample: Sample, values: Floats) -> Floats:
    tasks = _tasks(sample)
    return np.asarray(np.bincount(tasks, values) / np.bincount(tasks), np.float64)


def _t_interval(differences: Floats, alpha: float) -> Interval:
    estimate, count = float(differences.mean()), len(differences)
    if count < 2:
        return Interval(estimate, -math.inf, math.inf)
    # Tasks that all agree do not prove that every task will: assume that at least one in the sample is off by half.
    variance = max(float(differences.var(ddof=1)), 0.25 / count)
    reach = float(stdtrit(count - 1, 1 - alpha / 2)) * math.sqrt(variance / count)
    return Interval(estimate, estimate - reach, estimate + reach)


def _spread(differences: Floats) -> float:
    return float(differences.std()) / math.sqrt(2)
