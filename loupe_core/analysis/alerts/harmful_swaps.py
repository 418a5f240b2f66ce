"""Model swaps whose verdict is `worse`, by a stricter test than that of `loupe swaps`."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from loupe_core.analysis.alerts.incident import LONGEST_DAYS, MINOR_HARM, HarmfulSwap, Incident
from loupe_core.analysis.alerts.timeline import whole_days_before
from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.compare.metrics import Result
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, find_swaps

# The verdict is asked for again each day. A 95% interval that is half as wide again has about 99.7%, which covers a
# month of looks at growing samples. It is higher still with the verdict's own correction for many metrics.
_WIDER = 1.5
_HELD_DAYS = 7


def harmful_swaps(selection: Selection) -> Iterator[Incident]:
    """Swaps are judged on whole UTC days, so the answer changes once a day."""
    today = whole_days_before(selection, selection.now)
    for swap in swaps_in_force(_swaps(today)):
        since = datetime.combine(swap.date, time(), ZoneInfo(selection.tz))
        if selection.now - since > timedelta(days=LONGEST_DAYS):
            continue
        comparison = _judged(today, swap)
        # Once certain, it stays open while the ordinary verdict is `worse`, so that it does not come and go.
        earlier = (whole_days_before(selection, selection.now - timedelta(days=back)) for back in range(_HELD_DAYS))
        if comparison.verdict == "worse" and any(_is_certain(day, swap) for day in earlier):
            worse = tuple(result for result in comparison.deciding if result.verdict == "worse")
            yield Incident(
                "swap_worse",
                swap.agent,
                _subject(swap),
                since,
                HarmfulSwap(swap, worse),
                usd=_extra_usd(comparison, worse),
                harmed_runs=comparison.candidate_runs * max(map(_harm, worse)),
            )


def swaps_in_force(swaps: Sequence[Swap]) -> list[Swap]:
    """The swaps whose new model is still in use. A rollback is the remedy, so it is left out."""
    return [
        swap
        for at, swap in enumerate(swaps)
        if not any((later.agent, later.from_model) == (swap.agent, swap.to_model) for later in swaps[at + 1 :])
        and not any(_undoes(swap, earlier) for earlier in swaps[:at])
    ]


def _undoes(swap: Swap, earlier: Swap) -> bool:
    is_reverse = (earlier.agent, earlier.from_model, earlier.to_model) == (swap.agent, swap.to_model, swap.from_model)
    return is_reverse and (swap.date - earlier.date).days <= 2 * LONGEST_DAYS


@lru_cache(maxsize=32)
def _swaps(selection: Selection) -> list[Swap]:
    return find_swaps(selection)


@lru_cache(maxsize=128)
def _judged(selection: Selection, swap: Swap) -> Comparison:
    return swap.judge(selection, Criteria())


def _subject(swap: Swap) -> str:
    return f"{swap.from_model}\n{swap.to_model}"


def _is_certain(selection: Selection, swap: Swap) -> bool:
    same = (one for one in _swaps(selection) if (one.agent, _subject(one)) == (swap.agent, _subject(swap)))
    as_seen_then = max(same, key=lambda one: one.date, default=None)
    return as_seen_then is not None and any(map(_is_clearly_worse, _judged(selection, as_seen_then).deciding))


def _is_clearly_worse(result: Result) -> bool:
    if result.verdict != "worse":
        return False
    if result.change is None:  # It rose from zero.
        return True
    change, near = result.change, result.low if result.change > 0 else result.high
    if near is None:
        return False
    if not result.metric.is_rate and min(change, near) > -1:
        change, near = math.log1p(change), math.log1p(near)
    return _WIDER * abs(change - near) < abs(change)


def _harm(result: Result) -> float:
    """How much each run on the new model is harmed."""
    if result.metric.name == "failure_rate" or result.metric.name.startswith("score:"):
        return min(1, abs(result.change or 0))
    return MINOR_HARM if "latency" in result.metric.name or result.metric.is_rate else 0


def _extra_usd(comparison: Comparison, worse: Sequence[Result]) -> float | None:
    cost = next((result for result in worse if result.metric.name == "cost_per_run"), None)
    return ((cost.candidate or 0) - (cost.baseline or 0)) * comparison.candidate_runs if cost else None
