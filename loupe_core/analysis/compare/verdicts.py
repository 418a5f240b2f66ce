"""From an interval to a verdict, and from many verdicts to one."""

import math
from collections.abc import Iterable
from typing import Literal

from loupe_core.analysis.compare.intervals import Interval

Verdict = Literal["worse", "better", "no_change", "inconclusive"]

MOVED: tuple[Verdict, ...] = ("worse", "better")


def verdict_of(change: Interval, *, margin: float) -> Verdict:
    """For every metric, higher is worse."""
    size = round(abs(change.estimate), 9)  # A change of exactly the margin is material, whatever the rounding.
    if size >= margin and (change.low > 0 or change.high < 0):
        return "worse" if change.low > 0 else "better"
    return "no_change" if -margin < change.low and change.high < margin else "inconclusive"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    for verdict in MOVED:
        if verdict in found:
            return verdict
    return "no_change" if found == {"no_change"} else "inconclusive"


def shortfall(change: Interval, *, margin: float) -> float:
    """How many times as many runs would settle a bounded interval, if the estimate held: widths go as 1/√n."""
    size = abs(change.estimate)
    below, above = change.estimate - change.low, change.high - change.estimate
    inward, outward = (below, above) if change.estimate > 0 else (above, below)
    if size >= margin:
        return (inward / size) ** 2
    # An estimate just under the margin would ask for endless runs, though it will not stay there.
    return (outward / max(margin - size, margin / 2)) ** 2


def more_runs(factor: float, baseline: int, candidate: int) -> int:
    """The runs to add to each side so that the variance of the change falls `factor` times, to two digits."""
    target = (1 / baseline + 1 / candidate) / max(factor, 1.2)
    # The positive root of 1/(baseline + x) + 1/(candidate + x) = target.
    runs = math.ceil(1 / target + math.hypot(1 / target, (baseline - candidate) / 2) - (baseline + candidate) / 2)
    return max(10, round(runs, min(-1, 2 - len(str(runs)))))
