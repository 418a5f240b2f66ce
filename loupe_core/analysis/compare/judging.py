"""The judgement of two sets of runs on every metric."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from loupe_core.analysis.compare.intervals import Sample, rate_difference
from loupe_core.analysis.compare.metrics import (
    ALPHA,
    MARGIN,
    METRICS,
    SIDES,
    TOOL_ERROR_RATE,
    TOOL_LATENCY,
    Result,
    judge_metric,
)
from loupe_core.analysis.compare.notes import (
    MixShift,
    NoSharedAgent,
    Note,
    NotJudged,
    OneSidedAgents,
    SkippedRuns,
    WeightedAgents,
)
from loupe_core.analysis.compare.sides import Side, agent_counts, aligned, load_runs, load_side
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, overall
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError

METRIC_NAMES = tuple(metric.name for metric in (*METRICS, TOOL_LATENCY))

_NOTABLE_SHIFT = 0.05  # Of an agent's share of the runs.


class NothingToCompare(LoupeError):
    """A side has no runs."""


@dataclass(frozen=True)
class Criteria:
    """The smallest change that matters, and the metrics that decide the overall verdict (all, if none is named)."""

    margin: float = MARGIN
    metrics: Collection[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.margin < np.inf:
            raise LoupeError("The margin must be above zero: write 10% or 0.1.")
        for name in self.metrics:
            if name not in METRIC_NAMES:
                raise LoupeError(f"There is no metric {name!r}: use {', '.join(METRIC_NAMES)}.")

    def covers(self, result: Result) -> bool:
        return not self.metrics or result.metric.name in self.metrics


@dataclass(frozen=True)
class Comparison:
    criteria: Criteria
    baseline_runs: int
    candidate_runs: int
    metrics: tuple[Result, ...]
    tools: tuple[Result, ...]
    notes: tuple[Note, ...]

    @property
    def results(self) -> tuple[Result, ...]:
        return self.metrics + self.tools

    @property
    def deciding(self) -> list[Result]:
        """A tool counts once it has moved. Otherwise one that is seldom called would keep every verdict open."""
        metrics = [one for one in self.metrics if one.applies and self.criteria.covers(one)]
        return metrics + [
            one for one in self.tools if self.criteria.covers(one) and (one.verdict in MOVED or not metrics)
        ]

    @property
    def verdict(self) -> Verdict:
        return overall(one.verdict for one in self.deciding)

    @property
    def runs_needed(self) -> int | None:
        needs = [one.runs_needed for one in self.deciding if one.runs_needed]
        return max(needs) if needs and self.verdict == "inconclusive" else None


def compare(baseline: Selection, candidate: Selection, criteria: Criteria) -> Comparison:
    return judge(*load_sides(baseline, candidate), criteria)


def unjudged(criteria: Criteria, *, reason: str) -> Comparison:
    return Comparison(criteria, 0, 0, metrics=tuple(map(Result, METRICS)), tools=(), notes=(NotJudged(reason),))


def load_sides(baseline: Selection, candidate: Selection) -> tuple[Side, Side]:
    """Refuse sets that are empty or overlap, before any step is read."""
    before, after = load_runs(baseline), load_runs(candidate)
    for name, side, runs in zip(SIDES, (baseline, candidate), (before, after), strict=True):
        if runs.is_empty() and side.runs().head(1).collect().is_empty():
            terms = " and ".join(map(str, side.filters)) or "no filter"
            raise NothingToCompare(f"No run matches the {name} ({terms}). `loupe runs` lists what the store holds.")
        if runs.is_empty():
            raise NothingToCompare(
                f"The {name} has no run to compare: it has only forks, runs that may still be running, or runs with no "
                "agent, model or tool step. Widen its filter."
            )
    if shared := before.join(after, on="key", how="semi").height:
        raise LoupeError(
            f"The baseline and the candidate overlap: {shared:,} of their runs are in both. "
            "Narrow one filter, for instance with until= on one side and since= on the other."
        )
    return load_side(baseline, before), load_side(candidate, after)


def judge(baseline: Side, candidate: Side, criteria: Criteria) -> Comparison:
    notes = _mix_notes(agent_counts(baseline.runs), agent_counts(candidate.runs))
    if left_out := baseline.left_out + candidate.left_out:
        notes.append(SkippedRuns(left_out))

    baseline, candidate = aligned(baseline, candidate)
    runs, tools = (baseline.runs, candidate.runs), tools_of_both(baseline.tools, candidate.tools)
    tool_metrics = (TOOL_ERROR_RATE, TOOL_LATENCY)
    alpha, margin = ALPHA / (len(METRICS) + len(tool_metrics) * len(tools)), criteria.margin  # Bonferroni.
    sizes = (baseline.runs.height, candidate.runs.height)
    return Comparison(
        criteria,
        *sizes,
        metrics=tuple(judge_metric(metric, *runs, alpha=alpha, margin=margin) for metric in METRICS),
        tools=tuple(
            judge_metric(metric, *rows, alpha=alpha, margin=margin, tool=tool, of_runs=sizes)
            for tool, rows in tools.items()
            for metric in tool_metrics
        ),
        notes=tuple(notes),
    )


def tools_of_both(baseline: pl.DataFrame, candidate: pl.DataFrame) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    before, after = (side.partition_by("tool", as_dict=True) for side in (baseline, candidate))
    return {key[0]: (before[key], after[key]) for key in sorted(before.keys() & after.keys())}


def _mix_notes(before: dict[str, int], after: dict[str, int]) -> list[Note]:
    shared = sorted(before.keys() & after.keys())
    if not shared:
        return [NoSharedAgent()]
    notes: list[Note] = []
    for name, counts in zip(SIDES, (before, after), strict=True):
        if alone := sorted(counts.keys() - shared):
            notes.append(OneSidedAgents(name, alone, sum(counts[agent] for agent in alone)))
    if len(shared) > 1:
        notes.append(WeightedAgents(len(shared)))
        agent = max(shared, key=lambda one: abs(before[one] / sum(before.values()) - after[one] / sum(after.values())))
        shift = rate_difference(_share(before, agent), _share(after, agent), ALPHA / len(shared))
        if abs(shift.interval.estimate) >= _NOTABLE_SHIFT and shift.interval.low * shift.interval.high > 0:
            notes.append(MixShift(agent, shift.baseline, shift.candidate))
    return notes


def _share(counts: dict[str, int], agent: str) -> Sample:
    total = sum(counts.values())
    return Sample((np.arange(total) < counts[agent]).astype(np.float64), np.full(total, 1 / total))
