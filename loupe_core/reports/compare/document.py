"""A comparison as JSON."""

from typing import Any

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.metrics import Result
from loupe_core.analysis.compare.verdicts import Verdict
from loupe_core.reports.compare.notes import describe_note, result_note
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import seconds
from loupe_core.reports.missing_input import MissingInputDocument


class MetricDocument(Document, frozen=True):
    """One metric on both sides. Latencies are in seconds.

    `change` is relative (0.35 is +35%), or a difference for rates. `low` and `high` bound it, and are null where the
    data gives no bound.
    """

    baseline: float | None
    candidate: float | None
    change: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    runs_needed: int | None
    note: str | None


class VerdictDocument(Document, frozen=True):
    verdict: Verdict
    metrics: dict[str, MetricDocument]
    tools: dict[str, dict[str, MetricDocument]]
    baseline_runs: int
    candidate_runs: int
    runs_needed: int | None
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
        "metrics": {one.metric.name: _metric(one) for one in comparison.metrics},
        "tools": tools,
        "baseline_runs": comparison.baseline_runs,
        "candidate_runs": comparison.candidate_runs,
        "runs_needed": comparison.runs_needed,
        "notes": [describe_note(note) for note in comparison.notes],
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
        runs_needed=result.runs_needed,
        note=result_note(result),
    )


def _rounded(value: float | None) -> float | None:
    """The last digits of a sum depend on the order in which threads finish. Adding 0.0 turns -0.0 into 0.0."""
    return round(value, 12) + 0.0 if isinstance(value, float) else value
