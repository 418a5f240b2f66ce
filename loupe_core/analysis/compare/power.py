"""What a comparison could have found, and how many more runs it needs."""

import math

from scipy.special import ndtri

from loupe_core.analysis.compare.days import Statistic
from loupe_core.analysis.compare.estimates import Estimate, linear
from loupe_core.analysis.compare.intervals import Interval, runs_to_bound

POWER = 0.8

_FEWEST_RUNS = 40
_LEAST_GROWTH = 1.2


def detectable(interval: Interval, alpha: float, *, margin: float, is_rate: bool, rise: bool) -> float:
    """The size of the smallest rise, or fall, that would have been found with `POWER`. It may be infinite."""
    estimate, low, high = linear(interval, is_rate=is_rate)
    reach = (estimate - low if rise else high - estimate) * (1 - float(ndtri(POWER) / ndtri(alpha / 2)))
    if not reach < (1 if is_rate else 100):
        return math.inf
    return max(margin, reach if is_rate else abs(math.expm1(reach if rise else -reach)))


def shortfall(statistic: Statistic, found: Estimate, alpha: float, *, margin: float, size: float) -> float:
    """How many times as many runs would probably give a verdict. `size` is the number that a side has now.

    The estimate of a small sample is mostly noise, so it counts only as far as it is sure to be above the margin.
    """
    is_rate = statistic == "rate"
    # A rate with no failures so far has no spread, but it would have if it rose by the margin.
    spread = math.sqrt(found.spread**2 + is_rate * margin / 2)
    change = abs(linear(found.change.interval, is_rate=is_rate).estimate)
    change = change if math.isfinite(change) else 0

    def factor(distance: float) -> float:
        return 2 * (float(ndtri(alpha / 2)) * spread / distance) ** 2 / size

    needed = factor(max(margin, change - spread * math.sqrt(2 / size)))
    if needed < _LEAST_GROWTH and change < margin:  # The interval must fit between the estimate and the margin.
        needed = factor(max(margin - change, margin / 2))
    fewest = _FEWEST_RUNS if isinstance(statistic, str) else max(_FEWEST_RUNS, 2 * runs_to_bound(alpha, q=statistic))
    return max(needed, fewest / size)


def more_runs(factor: float, baseline: int, candidate: int) -> int:
    """The runs to add to each side so that the variance of the change falls `factor` times, to two digits."""
    target = (1 / baseline + 1 / candidate) / max(factor, _LEAST_GROWTH)
    # The positive root of 1/(baseline + x) + 1/(candidate + x) = target.
    runs = math.ceil(1 / target + math.hypot(1 / target, (baseline - candidate) / 2) - (baseline + candidate) / 2)
    return max(10, round(runs, min(-1, 2 - len(str(runs)))))
