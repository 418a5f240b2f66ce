"""The metrics, and the judgement of one of them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from loupe_core.analysis.compare import intervals
from loupe_core.analysis.compare.intervals import Change, Sample
from loupe_core.analysis.compare.notes import Gap, GapKind, Reason
from loupe_core.analysis.compare.sides import samples
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, more_runs, shortfall, verdict_of

ALPHA = 0.05  # The chance of any false alarm, shared among all the metrics of one comparison.
CONFIDENCE = 1 - ALPHA
MARGIN = 0.1

_RATE_MARGIN = 0.1  # Of the margin: 10% for a ratio is 1 point for a rate.
MIN_AFFECTED_RUNS = 5
_TOLERATED_GAPS = 0.01  # The share of runs that may lack a price or usage.
TOOL_JITTER_MS = 10
SIDES = ("baseline", "candidate")


@dataclass(frozen=True)
class Metric:
    name: str
    column: str
    statistic: Literal["mean", "rate"] | float  # A number is a quantile.
    calls: str | None = None  # For a rate of calls, the column that counts them.
    gaps: tuple[GapKind, ...] = ()  # The flags of runs whose figure is too low.

    @property
    def is_rate(self) -> bool:
        return self.statistic == "rate"

    def margin(self, margin: float) -> float:
        return margin * _RATE_MARGIN if self.is_rate else margin


TOOL_ERROR_RATE = Metric("tool_error_rate", "tool_errors", "rate", calls="tool_calls")
TOOL_LATENCY = Metric("tool_latency", "duration_ms", 0.5)
METRICS = (
    Metric("latency_p50", "duration_ms", 0.5),
    Metric("latency_p95", "duration_ms", 0.95),
    Metric("cost_per_run", "cost_usd", "mean", gaps=("unpriced", "uncosted")),
    Metric("tokens_per_run", "tokens", "mean", gaps=("untallied",)),
    Metric("steps_per_run", "steps", "mean"),
    Metric("failure_rate", "failed", "rate"),
    TOOL_ERROR_RATE,
)


@dataclass(frozen=True)
class Result:
    """None is a figure that is unknown or, for a bound, unlimited."""

    metric: Metric
    tool: str | None = None
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"
    runs_needed: int | None = None  # More on each side, when more would help.
    reason: Reason | None = None
    gaps: tuple[Gap, ...] = ()
    applies: bool = True  # False when neither side has anything to measure.


def judge_metric(
    metric: Metric,
    baseline: pl.DataFrame,
    candidate: pl.DataFrame,
    *,
    alpha: float,
    margin: float,
    tool: str | None = None,
    of_runs: tuple[int, int] | None = None,
) -> Result:
    """`margin` is that of ratios. A tool's rows are only the runs that call it: `of_runs` counts all of each side."""
    pair = samples(baseline, candidate, metric.column, calls=metric.calls)
    if pair is None:
        if metric.calls and not (baseline[metric.calls].sum() or candidate[metric.calls].sum()):
            return Result(metric, tool, reason="nothing_to_measure", applies=False)
        return Result(metric, tool, reason="no_shared_agent")

    change = _change(metric, *pair, alpha)
    verdict = verdict_of(change.interval, margin=metric.margin(margin))
    estimate, low, high = (value if math.isfinite(value) else None for value in change.interval)
    result = Result(metric, tool, change.baseline, change.candidate, estimate, low, high, verdict)
    if verdict in MOVED and metric.is_rate and _affected(pair, verdict) < MIN_AFFECTED_RUNS:
        result = replace(result, verdict="inconclusive", reason="few_runs_affected")
    elif verdict in MOVED and metric is TOOL_LATENCY and abs(change.candidate - change.baseline) < TOOL_JITTER_MS:
        result = replace(result, verdict="no_change", reason="within_jitter")
    elif not (metric.is_rate or change.baseline or change.candidate):
        result = Result(metric, tool, 0, 0, reason="both_zero", applies=False)
    elif not (metric.is_rate or change.baseline):
        result = replace(result, change=None, low=None, high=None, reason="baseline_zero")

    if result.verdict == "inconclusive" and result.applies:
        factor = _shortfall(metric, pair, change, alpha=alpha, margin=metric.margin(margin))
        result = replace(result, runs_needed=more_runs(factor, *(of_runs or (baseline.height, candidate.height))))
    return _withhold_if_incomplete(result, baseline, candidate)


def _change(metric: Metric, baseline: Sample, candidate: Sample, alpha: float) -> Change:
    if metric.statistic == "rate":
        return intervals.rate_difference(baseline, candidate, alpha)
    if metric.statistic == "mean":
        return intervals.mean_ratio(baseline, candidate, alpha)
    return intervals.quantile_ratio(baseline, candidate, alpha, q=metric.statistic)


def _affected(pair: tuple[Sample, Sample], verdict: Verdict) -> int:
    """The runs with a failure on the side that has more."""
    return int(np.count_nonzero(pair[verdict == "worse"].values))


def _shortfall(metric: Metric, pair: tuple[Sample, Sample], change: Change, *, alpha: float, margin: float) -> float:
    if math.isfinite(change.interval.high) and (metric.is_rate or change.interval.low > -1):
        return shortfall(change.interval, margin=margin)
    # With no bound there is no width to go by: ask for the runs that give one.
    q = metric.statistic if isinstance(metric.statistic, float) else 0.5
    return 2 * intervals.runs_to_bound(alpha, q=q) / min(side.size for side in pair)


def _withhold_if_incomplete(result: Result, baseline: pl.DataFrame, candidate: pl.DataFrame) -> Result:
    """Gaps make a side's figure too low. With many, give no verdict, unless the candidate is worse even so."""
    gaps: list[Gap] = []
    too_low = []
    for name, runs in zip(SIDES, (baseline, candidate), strict=True):
        counts = {kind: int(runs[kind].sum()) for kind in result.metric.gaps}
        gaps += [Gap(name, kind, count, runs.height) for kind, count in counts.items() if count]
        if sum(counts.values()) > _TOLERATED_GAPS * runs.height:
            too_low.append(name)
    if not gaps:
        return result
    if not too_low:
        return replace(result, reason=None, gaps=tuple(gaps))
    if (too_low, result.verdict) == (["candidate"], "worse"):
        return replace(result, high=None, reason="rise_understated", gaps=tuple(gaps))
    known = {name: None if name in too_low else getattr(result, name) for name in SIDES}
    return Result(result.metric, baseline=known["baseline"], candidate=known["candidate"], gaps=tuple(gaps))
