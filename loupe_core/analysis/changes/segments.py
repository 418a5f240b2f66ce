"""Cut a scope's days into segments within which the values' shares are steady."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from loupe_core.analysis.changes.usage import Counts, Usage

LONGEST_DETOUR_DAYS = 3  # A move that is undone within this many days is a detour, such as during an outage.

# Real shares vary from day to day by more than sampling explains, so no day counts for more runs than this.
_MOST_RUNS_A_DAY = 200
_PENALTY = 8  # The log-likelihood that one more segment must gain.


class Segment(NamedTuple):
    """`start` and `stop` are indexes into the active days."""

    start: int
    stop: int
    shares: Counts
    calls_per_run: Counts

    def distance(self, other: "Segment") -> float:
        return float(np.abs(self.shares - other.shares).sum())


def segments_of(usage: Usage) -> list[Segment]:
    shares = usage.runs / np.maximum(usage.runs.sum(axis=1, keepdims=True), 1)
    counts = shares * np.minimum(usage.all_runs, _MOST_RUNS_A_DAY)[:, None]

    def segment(start: int, stop: int) -> Segment:
        sums, calls = counts[start:stop].sum(axis=0), usage.calls[start:stop].sum(axis=0)
        return Segment(start, stop, sums / (sums.sum() or 1), calls / usage.all_runs[start:stop].sum())

    return _without_detours([segment(*bounds) for bounds in pairwise(_best_bounds(counts))])


def _best_bounds(counts: Counts) -> list[int]:
    """Optimal partitioning with a multinomial likelihood, pruned as in PELT (Killick, Fearnhead and Eckley, 2012)."""
    cumulative = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    best, previous = np.zeros(len(cumulative)), [0] * len(cumulative)
    starts = np.array([0])
    for stop in range(1, len(cumulative)):
        sums = np.maximum(cumulative[stop] - cumulative[starts], 0)
        totals = sums.sum(axis=1)
        costs = best[starts] + xlogy(totals, totals) - xlogy(sums, sums).sum(axis=1)
        best[stop], previous[stop] = costs.min() + _PENALTY, int(starts[costs.argmin()])
        starts = np.append(starts[costs <= best[stop]], stop)
    bounds = [len(counts)]
    while bounds[-1]:
        bounds.append(previous[bounds[-1]])
    return bounds[::-1]


def _without_detours(segments: list[Segment]) -> list[Segment]:
    kept: list[Segment] = []
    for segment in segments:
        for at in range(len(kept) - 2, -1, -1):
            before, between = kept[at], kept[at + 1 :]
            # The first and last day of a detour are usually only partly in it.
            days = sum((one.stop - one.start) * before.distance(one) for one in between)
            if segment.start - before.stop > LONGEST_DETOUR_DAYS + 1:
                break
            farthest = max(map(before.distance, between))
            if before.distance(segment) < farthest / 2 and days <= (LONGEST_DETOUR_DAYS + 0.1) * farthest:
                del kept[at + 1 :]
                break
        kept.append(segment)
    return kept
