"""The metrics of a replay, and the verdict on each."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from loupe_core.analysis.compare import Comparison, Criteria, power
from loupe_core.analysis.compare.estimates import Design
from loupe_core.analysis.compare.intervals import wilson
from loupe_core.analysis.compare.metrics import COST, FAILURE_RATE, LATENCY, MAIN_WEIGHT, SCORE, Metric, Result, Trial
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.replay.checks import AGREEMENTS, CHECKS, USES_TOOLS
from loupe_core.analysis.replay.judgements import OWN_PREFIX, PREFERENCE
from loupe_core.analysis.scores import direction
from loupe_core.errors import LoupeError
from loupe_core.schema.settings import Settings

LEAST_AGREEMENT = 0.8

_CHECK_MARGIN = 0.5  # Of the margin, so 5 points. A sample of calls is too small for the 1 point of other rates.
_TOKENS = Metric("tokens_per_run", "tokens", "mean", gaps=("untallied",))
_CHECKS = [
    Metric(SCORE + name, SCORE + name, "rate", 2, higher_is_better=is_good, part=_CHECK_MARGIN)
    for name, is_good in CHECKS.items()
]


def compare_sides(
    sides: Frames, judged: Sequence[str], settings: Settings, criteria: Criteria, *, has_control: bool
) -> Comparison:
    """`judged` names the columns with the judges' scores."""
    metrics = [*(_of_a_judge(column, sides, settings) for column in judged), *_CHECKS]
    metrics += [FAILURE_RATE, LATENCY, COST, _TOKENS]
    for name in set(criteria.metrics).difference(metric.name for metric in metrics):
        raise LoupeError(f"This replay has no metric {name!r}: use {', '.join(metric.name for metric in metrics)}.")
    unit = criteria.alpha / sum(metric.weight for metric in metrics)
    results = []
    for metric in metrics:
        trial = Trial(metric, sides, unit * metric.weight, Design(same_days=True, paired=True))
        result = trial.judge(criteria.margin)
        if metric.score in AGREEMENTS and not has_control and result.applies:
            result = _against_least_agreement(result, sides[1][metric.column].drop_nulls(), trial.alpha)
        if _is_only_shown(result, has_control=has_control):
            result = replace(result, verdict="inconclusive", runs_needed=None, decides=False)
        results.append(result)
    return Comparison(criteria, sides[0].height, sides[1].height, metrics=tuple(results), is_paired=True)


def _is_only_shown(result: Result, *, has_control: bool) -> bool:
    """Models count tokens differently, a recorded call met another load, and more tool calls are not a gain."""
    metric = result.metric
    uses_more_tools = metric.score == USES_TOOLS and result.verdict == "better"
    return metric is _TOKENS or (metric is LATENCY and not has_control) or uses_more_tools


def _of_a_judge(column: str, sides: Frames, settings: Settings) -> Metric:
    values, name = pl.concat([side[column] for side in sides]).drop_nulls(), column.removeprefix(SCORE)
    is_good = CHECKS.get(name.removeprefix(OWN_PREFIX), True if name.removeprefix(OWN_PREFIX) == PREFERENCE else None)
    if is_good is None and (way := direction(name, settings)):
        is_good = way > 0
    if name == PREFERENCE or values.is_in([0.0, 1.0]).all():
        return Metric(column, column, "rate", MAIN_WEIGHT, higher_is_better=is_good, part=_CHECK_MARGIN)
    zero = float(values.to_numpy().min(initial=0))
    return Metric(column, column, "mean", MAIN_WEIGHT, higher_is_better=is_good, zero=zero)


def _against_least_agreement(result: Result, agrees: pl.Series, alpha: float) -> Result:
    rate, low, high = wilson(float(agrees.sum()) / len(agrees), len(agrees), alpha)
    noise = power.detectable(wilson(LEAST_AGREEMENT, len(agrees), alpha), alpha, margin=0, is_rate=True, rise=True)
    return replace(
        result,
        baseline=1.0,
        candidate=rate,
        change=rate - 1,
        low=low - 1,
        high=min(0, high - 1),
        verdict="worse" if high < LEAST_AGREEMENT else "no_change" if low >= LEAST_AGREEMENT else "inconclusive",
        runs_needed=max(10, len(agrees)) if low < LEAST_AGREEMENT <= high else None,
        detectable=1 - LEAST_AGREEMENT + noise if noise < LEAST_AGREEMENT else None,
        reason="no_control",
    )
