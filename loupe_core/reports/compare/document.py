"""A comparison as JSON."""

import datetime
from typing import Any

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.judging import Quality
from loupe_core.analysis.compare.metrics import Result
from loupe_core.analysis.compare.verdicts import Verdict
from loupe_core.reports.compare.headline import describe_incident, headline
from loupe_core.reports.compare.notes import general_notes, result_note
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import seconds
from loupe_core.reports.missing_input import MissingInputDocument


class MetricDocument(Document, frozen=True):
    """One metric on both sides. Latencies are in seconds.

    `change` is relative (0.35 is +35%), or a difference for rates. `low` and `high` bound it, and are null where the
    data gives no bound. `raw_change` is the change without weights.
    """

    baseline: float | None
    candidate: float | None
    change: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    raw_change: float | None
    runs_needed: int | None
    note: str | None


class DifferenceDocument(Document, frozen=True):
    """Another dimension that differs between the sides, with the value that lost most and the one that gained most."""

    dimension: str
    baseline: str
    candidate: str


class IncidentDocument(Document, frozen=True):
    """A metric that moved days before or after the change. The verdict leaves out the days beyond it."""

    date: datetime.date
    metric: str
    tool: str | None
    message: str


class VerdictDocument(Document, frozen=True):
    """`underpowered` names the metrics in which gross harm could have been missed."""

    verdict: Verdict
    quality: Quality
    headline: str
    metrics: dict[str, MetricDocument]
    tools: dict[str, dict[str, MetricDocument]]
    whole_run: dict[str, MetricDocument]
    baseline_runs: int
    candidate_runs: int
    runs_needed: int | None
    underpowered: list[str]
    adjusted_for: list[str]
    also_changed: list[DifferenceDocument]
    incidents: list[IncidentDocument]
    notes: list[str]


class CompareDocument(VerdictDocument, frozen=True):
    """The verdict on two sets of runs, overall and for each metric and tool."""

    missing_input: MissingInputDocument


def verdict_fields(comparison: Comparison) -> dict[str, Any]:
    """The fields of `VerdictDocument`."""
    tools: dict[str, dict[str, MetricDocument]] = {}
    for one in comparison.tools:
        tools.setdefault(str(one.tool), {})[one.metric.name] = _metric(one)
    return {
        "verdict": comparison.verdict,
        "quality": comparison.quality,
        "headline": str(headline(comparison)),
        "metrics": {one.metric.name: _metric(one) for one in comparison.metrics},
        "tools": tools,
        "whole_run": {one.metric.name: _metric(one) for one in comparison.whole_run},
        "baseline_runs": comparison.baseline_runs,
        "candidate_runs": comparison.candidate_runs,
        "runs_needed": comparison.runs_needed,
        "underpowered": list(dict.fromkeys(one.metric.name for one in comparison.underpowered)),
        "adjusted_for": comparison.adjusted_for,
        "also_changed": [DifferenceDocument.from_row(one._asdict()) for one in comparison.also_changed],
        "incidents": [
            IncidentDocument(one.day, one.result.metric.name, one.result.tool, describe_incident(one))
            for one in comparison.incidents
        ],
        "notes": general_notes(comparison),
    }


def _metric(result: Result) -> MetricDocument:
    sides = [result.baseline, result.candidate]
    baseline, candidate = map(seconds, sides) if result.metric.column == "duration_ms" else sides
    return MetricDocument(
        baseline=_rounded(baseline),
        candidate=_rounded(candidate),
        change=_rounded(result.change),
        low=_rounded(result.low),
        high=_rounded(result.high),
        verdict=result.verdict,
        raw_change=_rounded(result.raw_change),
        runs_needed=result.runs_needed,
        note=result_note(result),
    )


def _rounded(value: float | None) -> float | None:
    """The last digits of a sum depend on the order in which threads finish. Adding 0.0 turns -0.0 into 0.0."""
    return round(value, 12) + 0.0 if isinstance(value, float) else value
