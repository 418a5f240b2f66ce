"""The critical path: the chain of work that a run waited for. Only speeding up this work shortens the run."""

import math
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.run.tree import END_MS, START_MS, children_of

# Clocks are not exact. A step still comes before the next one if they overlap by at most this share of its duration.
_OVERLAP = 0.01


class Segment(NamedTuple):
    idx: int
    start_ms: float
    end_ms: float


def critical_path(steps: pl.DataFrame) -> list[Segment]:
    """The time ranges, in order, in which the run waited for each step's own work.

    Work backwards from a step's end. It waited for the child that ended last. Before that, it waited for the last child
    that ended before this child began, and so on. The time between those children is the step's own.
    """
    parents = steps["parent_idx"].to_list()
    # A step with a wrong clock gets an empty interval, so nothing waits for it.
    is_timed = pl.when(~pl.col("wrong_clock"))
    times = steps.select(is_timed.then(START_MS).otherwise(math.inf), is_timed.then(END_MS).otherwise(-math.inf))
    starts, ends = (column.to_list() for column in times)
    first, last = _extents(parents, starts, ends)
    children = children_of(parents)

    segments: list[Segment] = []
    waiting: list[tuple[int | None, float]] = [(None, max(ends, default=0.0))]
    while waiting:
        idx, cursor = waiting.pop()
        gaps = []
        for child in sorted(children.get(idx, ()), key=lambda child: (-last[child], first[child])):
            if first[child] < cursor and last[child] - cursor <= _OVERLAP * (last[child] - first[child]):
                gaps.append((last[child], cursor))
                waiting.append((child, min(last[child], cursor)))
                cursor = first[child]
        if idx is not None:
            for since, until in (*gaps, (starts[idx], cursor)):
                segments.append(Segment(idx, max(since, starts[idx]), min(until, ends[idx])))
    return sorted((one for one in segments if one.start_ms < one.end_ms), key=lambda one: one.start_ms)


def _extents(parents: list[int | None], starts: list[float], ends: list[float]) -> tuple[list[float], list[float]]:
    """When each subtree begins and ends.

    A child may end after its parent, such as a tool under the call that asked for it.
    """
    first, last = starts.copy(), ends.copy()
    for idx in reversed(range(len(parents))):
        if (parent := parents[idx]) is not None:
            first[parent], last[parent] = min(first[parent], first[idx]), max(last[parent], last[idx])
    return first, last
