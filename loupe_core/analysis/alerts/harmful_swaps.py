"""Model swaps and roll-outs whose verdict is `worse`, by a stricter test than that of `loupe swaps`."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from loupe_core.analysis.alerts.incident import MIN_USD, MINOR_HARM, HarmfulSwap, Incident, topic_of
from loupe_core.analysis.alerts.timeline import HISTORY_DAYS, whole_days_before
from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.compare.metrics import COST, FAILURE_RATE, Result
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, find_swaps

# The verdict is asked for again each day. A month of looks at a growing sample has about six times the false alarms of
# one look, so a tenth of the usual level keeps the whole month below that level.
_STRICT = Criteria(alpha=Criteria().alpha / 10)
_HELD_DAYS = 7
LONGEST_WEEKS = 5  # A verdict uses up to four weeks of runs.
# current: the swap is recent, and its new model is in use. old: the model is in use, but the swap is not recent.
Standing = Literal["current", "old", "replaced", "rollback"]


def harmful_swaps(selection: Selection) -> Iterator[Incident]:
    """Swaps are judged on whole UTC days, so the answer changes once a day."""
    today = whole_days_before(selection, selection.now)
    for swap, standing in _standings(_swaps(today), today.now.date()):
        if standing == "current" and (comparison := _clear_harm(today, swap)):
            worse = [result for result in comparison.deciding if result.verdict == "worse"]
            harm, usd = max(map(_harm, worse)), _extra_usd(comparison, worse)
            if harm or (usd or 0) >= MIN_USD:
                since = datetime.combine(swap.day, time(), ZoneInfo(selection.tz))
                facts, runs = HarmfulSwap(swap, comparison), harm * comparison.candidate_runs
                yield Incident("swap_worse", swap.agent, _subject(swap), since, facts, usd=usd, harmed_runs=runs)


def swap_standing(selection: Selection, topic: str) -> Standing | None:
    """Of the latest swap with this incident topic. None if no such swap is found any more."""
    today = whole_days_before(selection, selection.now)
    found = _standings(_swaps(today), today.now.date())
    return {topic_of("swap_worse", swap.agent, _subject(swap)): standing for swap, standing in found}.get(topic)


def _standings(swaps: Sequence[Swap], today: date) -> Iterator[tuple[Swap, Standing]]:
    recent = [swap for swap in swaps if (today - swap.day).days <= HISTORY_DAYS]
    rollbacks: list[Swap] = []
    for swap in recent:
        same_scope = [one for one in recent if (one.agent, one.subagent) == (swap.agent, swap.subagent)]
        is_replaced = swap.rolled_back or any(one.old == swap.new and one.day > swap.day for one in same_scope)
        earlier = [one for one in same_scope if one.day < swap.day and one.new == swap.old]
        if is_rollback := bool(earlier) and earlier[-1].old == swap.new and earlier[-1] not in rollbacks:
            rollbacks.append(swap)
        last_step = max((swap.day, *swap.mixed_days)) if swap.kind == "rollout" else swap.day
        if is_replaced or is_rollback:
            yield swap, "replaced" if is_replaced else "rollback"
        else:
            yield swap, "current" if today - last_step <= timedelta(weeks=LONGEST_WEEKS) else "old"


def _clear_harm(today: Selection, swap: Swap) -> Comparison | None:
    """After the strict test has said `worse`, the ordinary one is enough. So the incident does not come and go."""
    ordinary, _ = _judged(today, swap)
    if ordinary.verdict != "worse":
        return None
    for back in range(_HELD_DAYS):
        day = whole_days_before(today, today.now - timedelta(days=back))
        as_seen_then = (one for one in _swaps(day) if (one.agent, _subject(one)) == (swap.agent, _subject(swap)))
        if any(_judged(day, one)[1] for one in as_seen_then):
            return ordinary
    return None


@lru_cache(maxsize=16)
def _swaps(selection: Selection) -> list[Swap]:
    return find_swaps(selection)


@lru_cache(maxsize=128)
def _judged(selection: Selection, swap: Swap) -> tuple[Comparison, bool]:
    """The ordinary verdict, and whether the strict test says `worse` too."""
    ordinary, judge_again = swap.judge_with_second_look(selection, Criteria())
    return ordinary, ordinary.verdict == "worse" and judge_again(_STRICT).verdict == "worse"


def _subject(swap: Swap) -> str:
    return repr((swap.subagent, swap.old, swap.new))


def _harm(result: Result) -> float:
    """How much each run on the new model is harmed, apart from its cost."""
    if result.metric == FAILURE_RATE or result.metric.score:
        return min(1, abs(result.change or 1))
    return MINOR_HARM if result.metric.column == "duration_ms" or result.metric.is_rate else 0


def _extra_usd(comparison: Comparison, worse: Sequence[Result]) -> float | None:
    cost = next((result for result in worse if result.metric == COST), None)
    return ((cost.candidate or 0) - (cost.baseline or 0)) * comparison.candidate_runs if cost else None
