"""From an interval to a verdict, and from many verdicts to one."""

from collections.abc import Iterable
from typing import Literal

from loupe_core.analysis.compare.intervals import Interval

Verdict = Literal["worse", "better", "no_change", "inconclusive"]

MOVED: tuple[Verdict, ...] = ("worse", "better")


def verdict_of(change: Interval, *, margin: float, higher_is_better: bool = False) -> Verdict:
    size = round(abs(change.estimate), 9)  # Round, so that a change of exactly the margin counts.
    if size >= margin and (change.low > 0 or change.high < 0):
        return "worse" if (change.low > 0) != higher_is_better else "better"
    return "no_change" if -margin < change.low and change.high < margin else "inconclusive"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    for verdict in MOVED:
        if verdict in found:
            return verdict
    return "no_change" if found == {"no_change"} else "inconclusive"
