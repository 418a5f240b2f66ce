"""How the runs differ, beside the verdict. These are descriptions, weighted like the metrics but not tested."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from loupe_core.analysis.compare.intervals import Floats
from loupe_core.analysis.compare.judging import Comparison, Criteria, judge, load_sides
from loupe_core.analysis.compare.metrics import SIDES
from loupe_core.analysis.compare.sides import IS_FORK, Side, agent_codes, aligned, mix_weights, samples
from loupe_core.analysis.failures.groups import grouped, unseen
from loupe_core.analysis.failures.origins import own_errors
from loupe_core.analysis.ratios import relative_change
from loupe_core.analysis.selection import Selection

_BINS = 32
_MOST_TOOLS = 12


class Habit(NamedTuple):
    """A mean for each run. None where a side did not record it."""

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


def study(baseline: Selection, candidate: Selection) -> Study:
    sides = load_sides(baseline, candidate)
    before, after = aligned(*sides)
    return Study(judge(*sides, Criteria()), _latency(before, after), [*_habits(before, after)])


def new_causes(baseline: Selection, candidate: Selection) -> pl.DataFrame:
    """The failure groups that only the candidate has."""
    forks = candidate.runs().filter(IS_FORK & ~IS_FORK.all()).select(run_id="id").collect()
    errors = own_errors(candidate).join(forks, on="run_id", how="anti")
    return grouped(unseen(errors, earlier=own_errors(baseline)))


def _latency(baseline: Side, candidate: Side) -> pl.DataFrame:
    pair = samples(baseline.runs, candidate.runs, "duration_ms")
    if pair is None:
        return pl.DataFrame()
    # The outer bins take in the few runs beyond them, so that one hung run does not squeeze the rest together.
    low = max(1, min(side.quantile(0.002) for side in pair))
    high = max(2 * low, *(side.quantile(0.998) for side in pair))
    bins = int(np.clip(np.sqrt(min(side.size for side in pair)), 8, _BINS))
    edges = np.geomspace(low, high, bins + 1)
    shares = (np.histogram(side.values.clip(low, high), edges, weights=side.weights)[0] for side in pair)
    return pl.DataFrame({"from_ms": edges[:-1], "to_ms": edges[1:], **dict(zip(SIDES, shares, strict=True))})


def _habits(baseline: Side, candidate: Side) -> Iterator[Habit]:
    def mean(name: str, value: pl.Expr) -> Habit:
        pair = samples(baseline.runs.with_columns(value=value), candidate.runs.with_columns(value=value), "value")
        return Habit(name, pair[0].mean, pair[1].mean) if pair else Habit(name, None, None)

    yield mean("steps", pl.col("steps"))
    yield mean("output_tokens", pl.when(~pl.col("untallied")).then("total_output_tokens"))
    yield mean("tool_calls", pl.col("tool_calls"))
    weights = mix_weights(agent_codes(baseline.runs), agent_codes(candidate.runs))
    before, after = (_calls_per_run(side, each) for side, each in zip((baseline, candidate), weights, strict=True))
    tools = [Habit("tool_calls", before.get(tool, 0), after.get(tool, 0), tool) for tool in sorted(before | after)]
    yield from sorted(tools, key=lambda one: -abs((one.candidate or 0) - (one.baseline or 0)))[:_MOST_TOOLS]


def _calls_per_run(side: Side, weights: Floats) -> dict[str, float]:
    of_agents = side.runs.select("agent", weight=weights).unique("agent")
    calls = side.tools.join(of_agents, on="agent").select("tool", pl.col("tool_calls") * pl.col("weight"))
    return dict(calls.group_by("tool").sum().iter_rows())
