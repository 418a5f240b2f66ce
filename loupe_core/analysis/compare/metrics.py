"""The metrics, and the judgement of one of them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import betaln

from loupe_core.analysis.compare import power
from loupe_core.analysis.compare.days import Statistic
from loupe_core.analysis.compare.estimates import Design, Estimate, estimate, value_of
from loupe_core.analysis.compare.intervals import Floats, Sample
from loupe_core.analysis.compare.notes import Gap, GapKind, Reason
from loupe_core.analysis.compare.strata import Frames, samples
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, verdict_of
from loupe_core.analysis.ratios import relative_change

ALPHA = 0.05  # The chance of any false alarm, shared among all the metrics of one comparison.
MARGIN = 0.1
SIDES = ("baseline", "candidate")
SCORE = "score:"  # A score's metric, and its column, are named with this prefix.
TOOL_JITTER_MS = 10

_RATE_MARGIN, _SCORE_MARGIN = 0.1, 0.5  # Of the margin: 10% for a ratio is 1 point for a rate, and 5% for a score.
_ENOUGH_AFFECTED, _FEWEST_AFFECTED = 5, 3
_NO_BOUND = 1000  # Times the estimated ratio. A bound that far out says nothing.
_TOLERATED_GAPS = 0.01  # The share of runs that may lack a price or usage.


@dataclass(frozen=True)
class Metric:
    """What to measure on each side.

    Attributes:
        weight: Its part of `ALPHA`. The metrics that a headline names get more, so that they find smaller changes.
        calls: For a rate of calls, the column that counts them.
        gaps: The flags of runs whose figure is too low.
        higher_is_better: None for a score of unknown direction.
        zero: Relative changes are measured from here. It is the lowest value of a score that can be negative.
        part: Its margin as a part of the comparison's, if that is not the usual one for its kind.
    """

    name: str
    column: str
    statistic: Statistic
    weight: float = 1
    calls: str | None = None
    gaps: tuple[GapKind, ...] = ()
    higher_is_better: bool | None = False
    zero: float = 0
    part: float | None = None

    @property
    def is_rate(self) -> bool:
        return self.statistic == "rate"

    @property
    def score(self) -> str | None:
        return self.name.removeprefix(SCORE) if self.name.startswith(SCORE) else None

    @property
    def is_main(self) -> bool:
        """Quality, failures or speed."""
        return bool(self.score) or self.weight == MAIN_WEIGHT

    def margin(self, margin: float) -> float:
        return margin * (self.part or (_RATE_MARGIN if self.is_rate else _SCORE_MARGIN if self.score else 1))

    def samples(self, sides: Frames) -> tuple[Sample, Sample] | None:
        if self.zero:
            before, after = (side.with_columns(pl.col(self.column) - self.zero) for side in sides)
            sides = before, after
        return samples(sides, self.column, calls=self.calls)


MAIN_WEIGHT = 4
LATENCY = Metric("latency_p50", "duration_ms", 0.5, MAIN_WEIGHT)
COST = Metric("cost_per_run", "cost_usd", "mean", 2, gaps=("unpriced", "uncosted"))
FAILURE_RATE = Metric("failure_rate", "failed", "rate", MAIN_WEIGHT)
TOOL_ERROR_RATE = Metric("tool_error_rate", "tool_errors", "rate", calls="tool_calls")
TOOL_LATENCY = Metric("tool_latency", "duration_ms", 0.5)
METRICS = (
    LATENCY,
    Metric("latency_p95", "duration_ms", 0.95),
    COST,
    Metric("tokens_per_run", "tokens", "mean", gaps=("untallied",)),
    Metric("steps_per_run", "steps", "mean"),
    FAILURE_RATE,
    TOOL_ERROR_RATE,
)
TOOL_METRICS = (TOOL_ERROR_RATE, TOOL_LATENCY)


@dataclass(frozen=True)
class Result:
    """None is a figure that is unknown or, for a bound, unlimited.

    Attributes:
        raw_change: The change without weights.
        detectable: The smallest harm that would probably have been found, in the unit of `change`.
        runs_needed: How many more runs on each side would probably give a verdict.
        applies: False when a side has nothing to measure.
        decides: False when it is only shown.
    """

    metric: Metric
    tool: str | None = None
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"
    raw_change: float | None = None
    detectable: float | None = None
    runs_needed: int | None = None
    reason: Reason | None = None
    gaps: tuple[Gap, ...] = ()
    applies: bool = True
    decides: bool = True

    @property
    def has_moved(self) -> bool:
        return self.verdict in MOVED or self.reason == "unknown_direction"

    @property
    def is_on_the_bad_side(self) -> bool:
        """Whether its whole interval is, however small the change or the sample."""
        if self.metric.higher_is_better is None or self.reason == "no_control":
            return self.has_moved
        return self.verdict == "worse" or (
            (self.high or 0) < 0 if self.metric.higher_is_better else (self.low or 0) > 0
        )


@dataclass(frozen=True, eq=False)
class Trial:
    """A metric with the rows to judge it on. A tool's rows are only the runs that call it, and a score's those scored.

    `past` has earlier rows and the baseline's, in strata of their own, for the variance between days.
    """

    metric: Metric
    rows: Frames
    alpha: float
    design: Design
    tool: str | None = None
    past: Frames | None = None

    def judge(self, margin: float, *, of_runs: tuple[int, int] | None = None) -> Result:
        """`margin` is that of ratios. `of_runs` counts all the runs of each side."""
        metric, margin = self.metric, self.metric.margin(margin)
        pair = metric.samples(self.rows)
        if pair is None:
            is_empty = metric.calls and not any(side[metric.calls].sum() for side in self.rows)
            reason: Reason = "nothing_to_measure" if is_empty else "not_on_both_sides"
            return Result(metric, self.tool, reason=reason, applies=not (is_empty or metric.score))
        past = self.past and metric.samples(self.past)
        found = estimate(metric.statistic, *pair, self.alpha, self.design, past[0] if past else None)
        result = self._result(found, pair, margin)
        if result.verdict == "inconclusive" and result.applies and not result.has_moved:
            size = 2 / sum(1 / side.size for side in pair)
            factor = power.shortfall(metric.statistic, found, self.alpha, margin=margin, size=size)
            sizes = of_runs or (self.rows[0].height, self.rows[1].height)
            result = replace(result, runs_needed=power.more_runs(factor, *sizes))
        return _withhold_if_incomplete(result, *self.rows)

    def _result(self, found: Estimate, pair: tuple[Sample, Sample], margin: float) -> Result:
        metric, (before, after, interval) = self.metric, found.change
        if not (metric.is_rate or before or after):
            return Result(metric, self.tool, metric.zero, metric.zero, reason="both_zero", applies=False)
        raw = [value_of(metric.statistic, side.unweighted()) for side in pair]
        rise = not metric.higher_is_better
        result = Result(
            metric,
            self.tool,
            before + metric.zero,
            after + metric.zero,
            change=_finite(interval.estimate),
            low=_finite(interval.low),
            high=_finite(interval.high) if 1 + interval.high <= _NO_BOUND * max(1, 1 + interval.estimate) else None,
            verdict=verdict_of(interval, margin=margin, higher_is_better=not rise),
            raw_change=raw[1] - raw[0] if metric.is_rate else relative_change(*raw),
            detectable=_finite(
                power.detectable(interval, self.alpha, margin=margin, is_rate=metric.is_rate, rise=rise)
            ),
        )
        if not (metric.is_rate or before):
            result = replace(result, change=None, low=None, high=None, reason="baseline_zero")
        if result.verdict not in MOVED:
            return result
        if metric.is_rate and not _has_enough_runs(*(pair if after > before else pair[::-1]), self.alpha):
            return replace(result, verdict="inconclusive", reason="few_runs_affected")
        if metric is TOOL_LATENCY and abs(after - before) < TOOL_JITTER_MS:
            return replace(result, verdict="no_change", reason="within_jitter")
        if metric.higher_is_better is None:
            return replace(result, verdict="inconclusive", reason="unknown_direction")
        return result


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _has_enough_runs(lower: Sample, higher: Sample, alpha: float) -> bool:
    """The interval of a rate is too narrow when very few runs make the difference. Then Fisher's exact test decides."""
    affected, others = (int(np.count_nonzero(side.values)) for side in (higher, lower))
    runs, other_runs = len(higher.values), len(lower.values)
    spared = int(np.count_nonzero(lower.values < (1 if lower.calls is None else lower.calls)))
    if min(affected, spared) >= _ENOUGH_AFFECTED:
        return True
    from_both = affected + others
    counts = np.arange(affected, min(runs, from_both) + 1)
    ways = _log_choose(runs, counts) + _log_choose(other_runs, from_both - counts)
    chance = np.exp(ways - _log_choose(runs + other_runs, from_both)).sum()
    return affected >= _FEWEST_AFFECTED and bool(chance < alpha)


def _log_choose(n: int, k: ArrayLike) -> Floats:
    """`scipy.stats` has the whole test, but takes a second to import."""
    return np.asarray(-math.log1p(n) - betaln(np.subtract(n + 1, k), np.add(k, 1)))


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
