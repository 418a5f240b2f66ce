"""The metrics, and the judgement of one of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from loupe_core.analysis.compare import intervals
from loupe_core.analysis.compare.intervals import Change, Sample
from loupe_core.analysis.compare.sides import samples
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, more_runs, shortfall, verdict_of
from loupe_core.reports.formatting import duration, number, percent, usd

ALPHA = 0.05  # The chance of any false alarm, shared among all the metrics of one comparison.
MARGIN = 0.1

_RATE_MARGIN = 0.1  # Of the margin: 10% for a ratio is 1 point for a rate.
_FEWEST_AFFECTED = 5
_TOLERATED_GAPS = 0.01  # The share of runs that may lack a price or usage.
_TOOL_JITTER_MS = 10
SIDES = ("baseline", "candidate")


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    column: str
    statistic: Literal["mean", "rate"] | float  # A number is a quantile.
    show: Callable[[float | None], str]
    calls: str | None = None  # For a rate of calls, the column that counts them.
    gaps: tuple[tuple[str, str], ...] = ()  # The flags of runs whose figure is too low, and what such runs have.
    absent: str = "finished runs"  # What a side without a figure lacks.

    @property
    def is_rate(self) -> bool:
        return self.statistic == "rate"

    def margin(self, margin: float) -> float:
        return margin * _RATE_MARGIN if self.is_rate else margin


_NO_USAGE = "model calls that recorded no usage"
TOOL_ERROR_RATE = Metric(
    "tool_error_rate", "tool error rate", "tool_errors", "rate", percent, calls="tool_calls", absent="tool calls"
)
TOOL_LATENCY = Metric("tool_latency", "tool latency", "duration_ms", 0.5, duration)
METRICS = (
    Metric("latency_p50", "median latency", "duration_ms", 0.5, duration),
    Metric("latency_p95", "p95 latency", "duration_ms", 0.95, duration),
    Metric(
        "cost_per_run",
        "cost per run",
        "cost_usd",
        "mean",
        usd,
        gaps=(("unpriced", "calls with no known price"), ("uncosted", _NO_USAGE)),
    ),
    Metric("tokens_per_run", "tokens per run", "tokens", "mean", number, gaps=(("untallied", _NO_USAGE),)),
    Metric("steps_per_run", "steps per run", "steps", "mean", partial(number, digits=1)),
    Metric("failure_rate", "failure rate", "failed", "rate", percent),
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
    note: str | None = None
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
            return Result(metric, tool, note=f"Neither side has {metric.absent}.", applies=False)
        return Result(metric, tool, note=f"No agent has {metric.absent} on both sides.")

    change = _change(metric, *pair, alpha)
    verdict = verdict_of(change.interval, margin=metric.margin(margin))
    estimate, low, high = (value if math.isfinite(value) else None for value in change.interval)
    result = Result(metric, tool, change.baseline, change.candidate, estimate, low, high, verdict)
    if verdict in MOVED and metric.is_rate and _affected(pair, verdict) < _FEWEST_AFFECTED:
        result = replace(result, verdict="inconclusive", note=f"Fewer than {_FEWEST_AFFECTED} runs are affected.")
    elif verdict in MOVED and metric is TOOL_LATENCY and abs(change.candidate - change.baseline) < _TOOL_JITTER_MS:
        result = replace(result, verdict="no_change", note=f"The difference is under {_TOOL_JITTER_MS} ms.")
    elif not (metric.is_rate or change.baseline or change.candidate):
        result = Result(metric, tool, 0, 0, note="It is zero on both sides.", applies=False)
    elif not (metric.is_rate or change.baseline):
        result = replace(result, change=None, low=None, high=None, note="The baseline is zero, so there is no ratio.")

    if result.verdict == "inconclusive" and result.applies:
        factor = _shortfall(metric, pair, change, alpha=alpha, margin=metric.margin(margin))
        result = replace(result, runs_needed=more_runs(factor, *(of_runs or (baseline.height, candidate.height))))
    return _minding_gaps(result, baseline, candidate)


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


def _minding_gaps(result: Result, baseline: pl.DataFrame, candidate: pl.DataFrame) -> Result:
    """A side with gaps has too low a figure, so no verdict stands, except that such a candidate is worse even so."""
    notes, too_low = [], []
    for name, runs in zip(SIDES, (baseline, candidate), strict=True):
        counts = {what: int(runs[flag].sum()) for flag, what in result.metric.gaps}
        notes += [f"{n:,} of {runs.height:,} {name} runs have {what}." for what, n in counts.items() if n]
        if sum(counts.values()) > _TOLERATED_GAPS * runs.height:
            too_low.append(name)
    if not notes:
        return result
    note = " ".join(notes)
    if not too_low:
        return replace(result, note=note)
    if (too_low, result.verdict) == (["candidate"], "worse"):
        return replace(result, high=None, note=f"{note} The true rise is larger.")
    known = {name: None if name in too_low else getattr(result, name) for name in SIDES}
    return Result(result.metric, baseline=known["baseline"], candidate=known["candidate"], note=note)
