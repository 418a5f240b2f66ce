"""The judgement of two sets of runs on every metric."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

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
from loupe_core.analysis.compare.sides import Side, agent_counts, aligned, load_runs, load_side
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, overall
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports.formatting import percent, plural, some

METRIC_NAMES = tuple(metric.name for metric in (*METRICS, TOOL_LATENCY))

_NOTABLE_SHIFT = 0.05  # Of an agent's share of the runs.
_LEFT_OUT = "forks, runs still in flight and runs with no agent, model or tool step"
_JSON_KEYS = ("baseline", "candidate", "change", "low", "high", "verdict", "runs_needed", "note")


class NothingToCompare(LoupeError):
    """A side has no runs."""


@dataclass(frozen=True)
class Criteria:
    """What is material, and which metrics decide the overall verdict: all, when none is named."""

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
    notes: tuple[str, ...]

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

    def as_json(self) -> dict[str, Any]:
        tools: dict[str | None, dict[str, Any]] = {}
        for one in self.tools:
            tools.setdefault(one.tool, {})[one.metric.name] = _as_json(one)
        return {
            "verdict": self.verdict,
            "metrics": {one.metric.name: _as_json(one) for one in self.metrics},
            "tools": tools,
            "baseline_runs": self.baseline_runs,
            "candidate_runs": self.candidate_runs,
            "runs_needed": self.runs_needed,
            "notes": list(self.notes),
        }


def compare(baseline: Selection, candidate: Selection, criteria: Criteria) -> Comparison:
    return judge(*load_sides(baseline, candidate), criteria)


def unjudged(criteria: Criteria, *, reason: str) -> Comparison:
    return Comparison(criteria, 0, 0, metrics=tuple(map(Result, METRICS)), tools=(), notes=(reason,))


def load_sides(baseline: Selection, candidate: Selection) -> tuple[Side, Side]:
    """Refuse sets that are empty or overlap, before any step is read."""
    before, after = load_runs(baseline), load_runs(candidate)
    for name, side, runs in zip(SIDES, (baseline, candidate), (before, after), strict=True):
        if runs.is_empty() and side.runs().head(1).collect().is_empty():
            terms = " and ".join(map(str, side.filters)) or "no filter"
            raise NothingToCompare(f"No run matches the {name} ({terms}). `loupe runs` lists what the store holds.")
        if runs.is_empty():
            raise NothingToCompare(f"The {name} has no run to compare: {_LEFT_OUT} are left out. Widen its filter.")
    if shared := before.join(after, on="key", how="semi").height:
        raise LoupeError(
            f"The baseline and the candidate overlap: they share {plural(shared, 'run')}. "
            "Narrow one filter, for instance with until= on one side and since= on the other."
        )
    return load_side(baseline, before), load_side(candidate, after)


def judge(baseline: Side, candidate: Side, criteria: Criteria) -> Comparison:
    notes = _mix_notes(agent_counts(baseline.runs), agent_counts(candidate.runs))
    if left_out := baseline.left_out + candidate.left_out:
        notes.append(f"Left out: {plural(left_out, 'run')}. Comparisons skip {_LEFT_OUT}.")

    baseline, candidate = aligned(baseline, candidate)
    runs, tools = (baseline.runs, candidate.runs), tools_of_both(baseline.tools, candidate.tools)
    alpha, margin = ALPHA / (len(METRICS) + 2 * len(tools)), criteria.margin
    sizes = (baseline.runs.height, candidate.runs.height)
    return Comparison(
        criteria,
        *sizes,
        metrics=tuple(judge_metric(metric, *runs, alpha=alpha, margin=margin) for metric in METRICS),
        tools=tuple(
            judge_metric(metric, *rows, alpha=alpha, margin=margin, tool=tool, of_runs=sizes)
            for tool, rows in tools.items()
            for metric in (TOOL_ERROR_RATE, TOOL_LATENCY)
        ),
        notes=tuple(notes),
    )


def tools_of_both(baseline: pl.DataFrame, candidate: pl.DataFrame) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    before, after = (side.partition_by("tool", as_dict=True) for side in (baseline, candidate))
    return {key[0]: (before[key], after[key]) for key in sorted(before.keys() & after.keys())}


def _mix_notes(before: dict[str, int], after: dict[str, int]) -> list[str]:
    shared = sorted(before.keys() & after.keys())
    if not shared:
        return ["The two sides have no agent in common, so a change may only show that the agents do different work."]
    notes = []
    for name, counts in zip(SIDES, (before, after), strict=True):
        if alone := sorted(counts.keys() - shared):
            runs = plural(sum(counts[agent] for agent in alone), "run")
            notes.append(f"Left out: {runs} of agents that only the {name} has ({some(alone)}).")
    if len(shared) > 1:
        notes.append(f"Each of the {len(shared)} agents is compared with itself: both sides are weighted to one mix.")
        agent = max(shared, key=lambda one: abs(before[one] / sum(before.values()) - after[one] / sum(after.values())))
        shift = rate_difference(_share(before, agent), _share(after, agent), ALPHA / len(shared))
        if abs(shift.interval.estimate) >= _NOTABLE_SHIFT and shift.interval.low * shift.interval.high > 0:
            notes.append(
                f"The traffic mix shifted: {agent} went from {percent(shift.baseline)} to {percent(shift.candidate)} "
                "of the runs. That alone is no regression."
            )
    return notes


def _share(counts: dict[str, int], agent: str) -> Sample:
    total = sum(counts.values())
    return Sample((np.arange(total) < counts[agent]).astype(np.float64), np.full(total, 1 / total))


def _as_json(result: Result) -> dict[str, Any]:
    """Latencies are in seconds, as in `loupe summary`."""
    document = {key: getattr(result, key) for key in _JSON_KEYS}
    if result.metric.column == "duration_ms":
        document |= {side: document[side] and document[side] / 1000 for side in SIDES}
    # The last digits of a sum depend on the order in which threads finish.
    return {key: round(value, 12) + 0.0 if isinstance(value, float) else value for key, value in document.items()}
