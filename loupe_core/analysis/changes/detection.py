"""From steady segments to changes: all the steps by which one value replaced another are one change."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise, product
from typing import Literal

import numpy as np

from loupe_core.analysis.changes.segments import LONGEST_DETOUR_DAYS, Segment, segments_of
from loupe_core.analysis.changes.usage import Usage
from loupe_core.schema.dimensions import Dimension

MIN_DAYS_BEFORE, MIN_DAYS_AFTER, MIN_RUNS = 3, 2, 20

_LARGE_MOVE = 0.2  # A value that was in use already must gain or lose this share,
_SMALL_PART = 0.25  # and its lower share must be at most this part of its higher one.
_ALMOST_NONE = 0.1  # Of a value's highest share.
_LEAST_STEP, _LEAST_STEP_RATIO = 0.1, 1.5  # A step between two segments must reach one of these.
_LEAST_ROLLOUT_DAYS = 3


@dataclass(frozen=True)
class Change:
    """One value replaced another, in an agent or in one of its sub-agents.

    Attributes:
        day: For a cut-over, the first day on which most runs had `new`. For a roll-out, the first on which any had.
        share: Of the runs with either value, those that had `new` in the end.
        mixed_days: The days on which both values were in use.
        was_routed: Both values were in use long before, so the change is that `old` is no longer used.
        provisional: It is so recent that it may turn out to be a detour.
    """

    agent: str
    subagent: str | None
    dimension: Dimension
    old: str
    new: str
    day: date
    kind: Literal["cutover", "rollout"]
    share: float
    rolled_back: date | None
    provisional: bool
    was_routed: bool
    mixed_days: tuple[date, ...] = field(repr=False)
    usage: Usage = field(repr=False, compare=False)


@dataclass
class _Move:
    """The boundaries at which `new` gained from `old`. Each is the index of the segment that starts there."""

    old: int
    new: int
    steps: list[int]
    undone_at: int | None = None
    undoes: "_Move | None" = None


def changes_of(usage: Usage, dimension: Dimension) -> Iterator[Change]:
    segments = segments_of(usage)
    unfinished: list[_Move] = []
    for move in _moves(segments, usage, dimension):
        # Ending a canary is not a separate change: most runs never had the new value.
        if move.undoes not in unfinished and (change := _change(move, segments, usage, dimension)):
            yield change
            if change.kind == "rollout" and change.share < 1 - _ALMOST_NONE:
                unfinished.append(move)


def _moves(segments: list[Segment], usage: Usage, dimension: Dimension) -> list[_Move]:
    moves: list[_Move] = []
    ongoing: dict[tuple[int, int], _Move] = {}
    for at, (before, after) in enumerate(pairwise(segments), 1):
        for old, new in _steps(before, after, usage, dimension):
            if opposite := ongoing.get((new, old)):
                levels = [segment.shares[old] for segment in segments[opposite.steps[0] - 1 : at]]
                if after.shares[old] - levels[0] > _SMALL_PART * (max(levels) - levels[0]):
                    continue  # Only a step back.
                opposite.undone_at = at
                del ongoing[new, old]
            if (old, new) not in ongoing:
                ongoing[old, new] = _Move(old, new, [], undoes=opposite)
                moves.append(ongoing[old, new])
            ongoing[old, new].steps.append(at)
    return moves


def _steps(before: Segment, after: Segment, usage: Usage, dimension: Dimension) -> Iterator[tuple[int, int]]:
    """Pair each value that fell with the one that took its place."""
    gain, calls_gain = after.shares - before.shares, after.calls_per_run - before.calls_per_run
    low, high = np.minimum(before.shares, after.shares), np.maximum(before.shares, after.shares)
    is_step = (np.abs(gain) >= _LEAST_STEP) | (high > _LEAST_STEP_RATIO * low)

    def mismatch(pair: tuple[int, int]) -> tuple[bool, float]:
        old, new = pair
        is_other_prompt = dimension.has_version and len({usage.values[one].partition("@")[0] for one in pair}) > 1
        calls = abs(calls_gain[old] + calls_gain[new]) / (abs(calls_gain[old]) + abs(calls_gain[new]) or 1)
        return is_other_prompt, calls / 10 - min(-gain[old], gain[new]) / max(-gain[old], gain[new])

    taken: set[int] = set()
    for old, new in sorted(product(np.flatnonzero(gain < 0).tolist(), np.flatnonzero(gain > 0).tolist()), key=mismatch):
        is_comparable = min(-gain[old], gain[new]) >= _ALMOST_NONE * max(-gain[old], gain[new])
        if taken.isdisjoint((old, new)) and is_comparable and (is_step[old] or is_step[new]):
            taken |= {old, new}
            yield old, new


def _change(move: _Move, segments: list[Segment], usage: Usage, dimension: Dimension) -> Change | None:
    before, last = segments[move.steps[0] - 1], segments[move.steps[-1]]
    during = segments[move.steps[0] : move.undone_at]
    old_was, new_was = before.shares[move.old], before.shares[move.new]
    old_least, new_most = min(one.shares[move.old] for one in during), max(one.shares[move.new] for one in during)
    is_new = new_was <= _ALMOST_NONE * new_most
    has_grown = new_was <= _SMALL_PART * new_most and new_most - new_was >= _LARGE_MOVE
    has_replaced = old_least <= _SMALL_PART * old_was and old_was - old_least >= _LARGE_MOVE
    if not (is_new or has_grown or has_replaced) or _is_only_added(move, before, last, usage):
        return None

    was_routed = not (is_new or has_grown)
    if was_routed:  # Earlier steps were ordinary variation.
        at = max(move.steps, key=lambda step: segments[step - 1].shares[move.old] - segments[step].shares[move.old])
        during = segments[at : move.undone_at]
    old, new = usage.values[move.old], usage.values[move.new]
    start, stop = during[0].start, during[-1].stop
    with_old, with_new = usage.arms(old, new)
    shares = with_new / np.maximum(with_old + with_new, 1)
    mixed = [at for at in range(start, stop) if 0 < shares[at] <= 1 - _ALMOST_NONE]
    share = _share_of_new(last, usage, old, new)
    # Single days can look mixed by chance, so the length of a roll-out is that of its mixed segments.
    mixed_length = sum(one.stop - one.start for one in during if _share_of_new(one, usage, old, new) < 1 - _ALMOST_NONE)
    is_rollout = bool(mixed) and not was_routed and (mixed_length >= _LEAST_ROLLOUT_DAYS or share < 1 - _ALMOST_NONE)
    first = mixed[0] if is_rollout else next((at for at in range(start, stop) if shares[at] > 0.5), start)

    had_old, has_new = usage.runs[:first, move.old], with_new[first:stop]
    if np.count_nonzero(had_old) < MIN_DAYS_BEFORE or np.count_nonzero(has_new) < MIN_DAYS_AFTER:
        return None
    if min(had_old.sum(), has_new.sum()) < MIN_RUNS:
        return None
    return Change(
        usage.agent,
        usage.subagent,
        dimension,
        old,
        new,
        day=usage.days[first],
        kind="rollout" if is_rollout else "cutover",
        share=share,
        rolled_back=None if move.undone_at is None else usage.days[segments[move.undone_at].start],
        provisional=len(usage.days) - first <= LONGEST_DETOUR_DAYS,
        was_routed=was_routed,
        mixed_days=tuple(usage.days[at] for at in mixed),
        usage=usage,
    )


def _share_of_new(segment: Segment, usage: Usage, old: str, new: str) -> float:
    with_old, with_new = (runs[segment.start : segment.stop].sum() for runs in usage.arms(old, new))
    return float(with_new / (with_old + with_new)) if with_old + with_new else 1.0


def _is_only_added(move: _Move, before: Segment, after: Segment, usage: Usage) -> bool:
    """A new step in every run takes a share from the others, although it replaces none of them."""
    days = slice(after.start, after.stop)
    with_old, with_new = (usage.runs[days, value].sum() for value in (move.old, move.new))
    with_both = with_old + with_new - usage.all_runs[days].sum()
    gain = after.calls_per_run - before.calls_per_run
    return bool(with_both > (1 - _ALMOST_NONE) * with_new and -gain[move.old] < _SMALL_PART * gain[move.new])
