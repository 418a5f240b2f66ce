"""The judgement of two sets of runs on every metric."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from loupe_core.analysis.compare.days import errors_of, method_for
from loupe_core.analysis.compare.differences import Difference
from loupe_core.analysis.compare.incidents import Incident, nearest_incident
from loupe_core.analysis.compare.matching import Matched
from loupe_core.analysis.compare.metrics import (
    ALPHA,
    COST,
    FAILURE_RATE,
    LATENCY,
    MARGIN,
    METRICS,
    SCORE,
    TOOL_LATENCY,
    Metric,
    Result,
    Trial,
)
from loupe_core.analysis.compare.notes import Concern, Note, NotJudged, Timing, Weighted
from loupe_core.analysis.compare.verdicts import MOVED, Verdict, overall
from loupe_core.errors import LoupeError

Quality = Verdict | Literal["not_measured"]

METRIC_NAMES = tuple(metric.name for metric in (*METRICS, TOOL_LATENCY))

_PRIORITY = (
    *("failure_rate", "tool_error_rate"),
    *("latency_p50", "latency_p95", "tool_latency"),
    *("cost_per_run", "tokens_per_run", "steps_per_run"),
)
_GROSS_HARM = 3.5  # Times the margin. A comparison that could miss this much harm has too little power.


@dataclass(frozen=True)
class Criteria:
    """How to judge.

    Attributes:
        margin: The smallest change that matters.
        metrics: Those that decide the overall verdict. All, if none is named.
        adjust: More dimensions to weight both sides by, or None to weight by none but the agent.
        pair_by: The dimension that identifies a task on both sides.
        alpha: The chance of any false alarm.
    """

    margin: float = MARGIN
    metrics: Collection[str] = ()
    adjust: tuple[str, ...] | None = ()
    pair_by: str | None = None
    alpha: float = ALPHA

    def __post_init__(self) -> None:
        if not 0 < self.margin < math.inf:
            raise LoupeError("The margin must be above zero: write 10% or 0.1.")
        for name in self.metrics:
            if name not in METRIC_NAMES and not name.startswith(SCORE):
                raise LoupeError(f"There is no metric {name!r}: use {', '.join(METRIC_NAMES)} or {SCORE}NAME.")

    @property
    def confidence(self) -> float:
        return 1 - self.alpha

    def covers(self, result: Result) -> bool:
        return not self.metrics or result.metric.name in self.metrics


@dataclass(frozen=True)
class Comparison:
    """With a `subagent`, `metrics` are those of its steps, and `whole_run` has those of the runs."""

    criteria: Criteria
    baseline_runs: int
    candidate_runs: int
    metrics: tuple[Result, ...]
    tools: tuple[Result, ...] = ()
    notes: tuple[Note, ...] = ()
    incidents: tuple[Incident, ...] = ()
    also_changed: tuple[Difference, ...] = ()
    compared: Collection[str] = ()  # The dimensions in which the two filters differ.
    is_paired: bool = False
    subagent: str | None = None
    whole_run: tuple[Result, ...] = ()

    @property
    def results(self) -> tuple[Result, ...]:
        return self.metrics + self.tools

    @property
    def scores(self) -> list[Result]:
        return [one for one in self.metrics if one.metric.score and one.applies]

    @property
    def deciding(self) -> list[Result]:
        """A tool decides the verdict only if it has changed.

        Otherwise a rarely called tool would make every verdict inconclusive.
        """
        metrics = [one for one in self.metrics if one.applies and one.decides and self.criteria.covers(one)]
        return metrics + [
            one for one in self.tools if self.criteria.covers(one) and (one.verdict in MOVED or not metrics)
        ]

    @property
    def findings(self) -> list[Result]:
        """What moved, in the order of a decision: harm first, and quality, failures, speed, cost within that."""
        moved = (one for one in self.deciding if one.verdict in MOVED)
        return sorted(moved, key=lambda one: (one.verdict != "worse", priority(one)))

    @property
    def doubts(self) -> list[Result]:
        """What forbids `better`: runs that crash or answer badly are often cheap and quick."""
        return [one for one in self.metrics if (one.metric.is_rate or one.metric.score) and one.is_on_the_bad_side]

    @property
    def concerns(self) -> list[Concern]:
        return [note for note in self.notes if isinstance(note, Concern)]

    @property
    def verdict(self) -> Verdict:
        verdict = overall(one.verdict for one in self.deciding)
        return "inconclusive" if verdict == "better" and (self.doubts or self.concerns) else verdict

    @property
    def quality(self) -> Quality:
        verdict = overall(one.verdict for one in self.scores) if self.scores else "not_measured"
        return "inconclusive" if verdict == "better" and any(one.metric.score for one in self.doubts) else verdict

    @property
    def due_to_the_mix(self) -> Result | None:
        """A main metric that looks much worse without weights, as it does on the other pages."""
        for one in self.metrics:
            if one.metric in (LATENCY, COST, FAILURE_RATE) and one.change is not None and one.verdict != "worse":
                margin = one.metric.margin(self.criteria.margin)
                if (one.raw_change or 0) > 2 * max(margin, one.change):
                    return one
        return None

    @property
    def adjusted_for(self) -> list[str]:
        return [name for note in self.notes if isinstance(note, Weighted) for name in note.dimensions]

    @property
    def runs_needed(self) -> int | None:
        needs = [one.runs_needed for one in self.deciding if one.runs_needed]
        return max(needs) if needs and self.verdict == "inconclusive" else None

    @property
    def underpowered(self) -> list[Result]:
        """The deciding metrics that could have missed gross harm. Without `--metric`, only the main ones count."""
        main = (LATENCY, FAILURE_RATE, COST)
        return [
            one
            for one in self.deciding
            if (self.criteria.metrics or one.metric in main or one.metric.score)
            and one.verdict == "inconclusive"
            and not one.has_moved
            and (one.detectable or math.inf) > _GROSS_HARM * one.metric.margin(self.criteria.margin)
        ]


def priority(result: Result) -> tuple[int, bool]:
    """A named tool says more than the rate of all tools, so it comes first."""
    return -1 if result.metric.score else _PRIORITY.index(result.metric.name), result.tool is None


def unjudged(criteria: Criteria, *, reason: str) -> Comparison:
    return Comparison(criteria, 0, 0, metrics=tuple(map(Result, METRICS)), notes=(NotJudged(reason),))


def judge(matched: Matched, criteria: Criteria, scores: Sequence[Metric] = ()) -> tuple[Comparison, Matched]:
    """Also return the runs that were judged: those beyond another incident are left out."""
    incidents: list[Incident] = []
    while True:
        trials = matched.trials([*scores, *METRICS], criteria.alpha)
        sizes = matched.runs[0].height, matched.runs[1].height
        results = [trial.judge(criteria.margin, of_runs=sizes) for trial in trials]
        incident = nearest_incident(trials, results, criteria.margin) if _is_before_and_after(matched) else None
        if not incident:
            break
        incidents.append(incident)
        matched = matched.keeping(*incident.kept)
    comparison = Comparison(
        criteria,
        *sizes,
        metrics=tuple(one for one in results if not one.tool),
        tools=tuple(one for one in results if one.tool),
        notes=() if matched.design.same_days else _timing(next(one for one in trials if one.metric is FAILURE_RATE)),
        incidents=tuple(sorted(incidents, key=lambda one: one.day)),
        is_paired=matched.design.paired,
    )
    return comparison, matched


def _is_before_and_after(matched: Matched) -> bool:
    before, after = (side["day"].to_numpy() for side in matched.runs)
    return not (matched.design.same_days or matched.design.paired) and bool(before.max() <= after.min())


def _timing(trial: Trial) -> tuple[Timing, ...]:
    pair, past = trial.metric.samples(trial.rows), trial.past and trial.metric.samples(trial.past)
    if not pair:
        return ()
    before, after = (errors_of(sample, "rate") for sample in pair)
    method = method_for(before, after, errors_of(past[0], "rate") if past else None, same_days=False)
    return (Timing(method, len(before.days), len(after.days)),)
