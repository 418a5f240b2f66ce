"""How the runs of the two sides differ. These figures are weighted like the metrics, but are not tested."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from loupe_core.analysis.compare.comparing import Judged, judged
from loupe_core.analysis.compare.intervals import Floats
from loupe_core.analysis.compare.judging import Comparison, Criteria
from loupe_core.analysis.compare.matching import Matched
from loupe_core.analysis.compare.metrics import SIDES
from loupe_core.analysis.compare.pairs import Pair, pairs
from loupe_core.analysis.compare.strata import Frames, run_weights, samples
from loupe_core.analysis.failures.groups import grouped, unseen
from loupe_core.analysis.failures.origins import own_errors
from loupe_core.analysis.ratios import relative_change
from loupe_core.analysis.selection import Selection

_BINS = 32
_MOST_TOOLS = 12


class Habit(NamedTuple):
    """A mean per run. None if a side did not record it."""

    name: str
    baseline: float | None
    candidate: float | None
    tool: str | None = None  # Set when it counts the calls of one tool.

    @property
    def change(self) -> float | None:
        return relative_change(self.baseline, self.candidate)


@dataclass(frozen=True, eq=False)
class Study:
    comparison: Comparison
    latency: pl.DataFrame  # Each side's share of runs in bins of equal ratio: `from_ms`, `to_ms`, and a column a side.
    habits: list[Habit]
    new_causes: pl.DataFrame  # The failure groups that only the candidate has.
    pairs: list[Pair]


def study(baseline: Selection, candidate: Selection, criteria: Criteria) -> Study:
    """All of it is about the runs that the verdict is about."""
    found = judged(baseline, candidate, criteria)
    matched = found.matched
    return Study(found.comparison, _latency(matched.runs), [*_habits(matched)], _new_causes(found), pairs(found))


def _new_causes(found: Judged) -> pl.DataFrame:
    before, after = (
        own_errors(selection).join(runs.select(run_id="id"), on="run_id", how="semi")
        for selection, runs in zip(found.selections, found.matched.runs, strict=True)
    )
    return grouped(unseen(after, earlier=before))


def _latency(runs: Frames) -> pl.DataFrame:
    pair = samples(runs, "duration_ms")
    if pair is None:
        return pl.DataFrame()
    # The first and last bins also hold the runs outside them, so that one hung run does not compress the chart.
    low = max(1, min(side.quantile(0.002) for side in pair))
    high = max(2 * low, *(side.quantile(0.998) for side in pair))
    bins = int(np.clip(np.sqrt(min(side.size for side in pair)), 8, _BINS))
    edges = np.geomspace(low, high, bins + 1)
    shares = (np.histogram(side.values.clip(low, high), edges, weights=side.weights)[0] for side in pair)
    return pl.DataFrame({"from_ms": edges[:-1], "to_ms": edges[1:], **dict(zip(SIDES, shares, strict=True))})


def _habits(matched: Matched) -> Iterator[Habit]:
    def mean(name: str, value: pl.Expr) -> Habit:
        before, after = (side.with_columns(value=value) for side in matched.runs)
        pair = samples((before, after), "value")
        return Habit(name, pair[0].mean, pair[1].mean) if pair else Habit(name, None, None)

    yield mean("steps", pl.col("steps"))
    yield mean("output_tokens", pl.when(~pl.col("untallied")).then("total_output_tokens"))
    yield mean("tool_calls", pl.col("tool_calls"))
    before, after = map(_calls_per_run, matched.runs, matched.tools, run_weights(matched.runs))
    tools = [Habit("tool_calls", before.get(tool, 0), after.get(tool, 0), tool) for tool in sorted(before | after)]
    yield from sorted(tools, key=lambda one: -abs((one.candidate or 0) - (one.baseline or 0)))[:_MOST_TOOLS]


def _calls_per_run(runs: pl.DataFrame, tools: pl.DataFrame, weights: Floats) -> dict[str, float]:
    calls = tools.join(runs.select("id", weight=weights), on="id").select(
        "tool", pl.col("tool_calls") * pl.col("weight")
    )
    return dict(calls.group_by("tool").sum().iter_rows())
