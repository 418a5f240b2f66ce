"""The tables of a comparison. The commands show the metrics, and the page shows all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.behaviour import Habit
from loupe_core.analysis.compare.metrics import FAILURE_RATE, Result
from loupe_core.analysis.compare.notes import MixShift, OneSided
from loupe_core.analysis.compare.pairs import Pair
from loupe_core.analysis.failures.groups import group_id
from loupe_core.reports import formatting
from loupe_core.reports.compare import wording
from loupe_core.reports.compare.notes import result_note
from loupe_core.reports.failures import causes_table
from loupe_core.reports.formatting import UNKNOWN
from loupe_core.reports.links import Link, link
from loupe_core.reports.table import Column, Row, Table
from loupe_core.schema.filter import Filter

NO_FINISHED_RUN = "One side has no finished run."

_MAX_INPUT_LENGTH = 300
_HABITS = {"steps": "Steps", "output_tokens": "Output tokens", "tool_calls": "Tool calls"}
_UNITS = {"tokens": "tokens", "steps": "steps"}
_PAIRS = {"same_input": "Same input", "typical": "Typical", "worst": "A clear case"}


def metrics_table(comparison: Comparison) -> Table:
    has_shifted = any(isinstance(note, MixShift | OneSided) for note in comparison.notes)
    columns = (
        Column("title", "Metric", tone=lambda row: None if row["result"].tool else "strong"),
        Column("baseline", "Baseline", "right"),
        Column("candidate", "Candidate", "right"),
        Column("change", "Change", "right"),
        Column("interval", "Interval", "right"),
        *([Column("raw_change", "Unweighted", "right")] if has_shifted else []),
        Column(
            "verdict",
            "Verdict",
            tone=lambda row: row["tone"],
            hint=lambda row: result_note(row["result"]),
        ),
    )
    whole_run = [
        metric_row(result, comparison) | {"title": f"Whole run: {wording.label(result)}"}
        for result in comparison.whole_run
    ]
    title = f"The steps of the sub-agent {comparison.subagent}" if comparison.subagent else ""
    return Table(columns, [*(metric_row(result, comparison) for result in comparison.results), *whole_run], title)


def metric_row(result: Result, comparison: Comparison) -> dict[str, Any]:
    """Each metric has its own unit, so its figures are formatted by row, not by column."""

    def change(value: float | None) -> str:
        return (formatting.points if result.metric.is_rate else formatting.change)(value and round(value, 3))

    verdict = wording.VERDICT_NAMES[result.verdict] if result.applies else "does not apply"
    if result.reason == "unknown_direction":
        verdict = "moved, direction unknown"
    if not result.decides:
        verdict = "for context"
    elif result.runs_needed:
        verdict += f" (~{result.runs_needed:,} more runs)"
    if not comparison.criteria.covers(result):
        verdict += ", not gated"
    high = "∞" if result.high is None else change(result.high)
    return {
        "result": result,
        "title": wording.title(result),
        "baseline": wording.value_text(result, result.baseline),
        "candidate": wording.value_text(result, result.candidate),
        "change": change(result.change),
        "raw_change": change(result.raw_change),
        "interval": UNKNOWN if result.low is None else f"{change(result.low)} to {high}",
        "verdict": verdict,
        "tone": wording.VERDICT_TONES.get(result.verdict) if result.decides else "muted",
    }


def habits_table(habits: Sequence[Habit]) -> Table:
    def name(key: str, tool: str | None) -> str:
        return _HABITS[key] if tool is None else f"Calls of {tool}"

    mean = partial(formatting.number, digits=2)
    columns = (
        Column("name", "In an average run", format=name, extra_keys=("tool",)),
        Column("baseline", "Baseline", "right", mean),
        Column("candidate", "Candidate", "right", mean),
        Column("change", "Change", "right", formatting.change),
    )
    return Table(columns, [habit._asdict() | {"change": habit.change} for habit in habits], "Behaviour")


def new_causes_table(groups: pl.DataFrame, candidate: Filter, tz: str) -> Table:
    def to_cause(group: Row) -> Link:
        return link("failures", **candidate.params(), cause=group_id(group))

    table = (
        causes_table(groups, tz).select("name", "signature", "runs", "first_seen").with_column("name", link=to_cause)
    )
    return replace(table, title="Failure causes that only the candidate has", if_empty="None.")


def pairs_table(pairs: Sequence[Pair]) -> Table:
    def to_diff(row: Row) -> Link:
        return Link("diff", {"a": row["baseline"]["id"], "b": row["candidate"]["id"]})

    def to_run(side: str, row: Row) -> Link:
        return Link("run", {"id": row[side]["id"]})

    def run_column(side: str, title: str) -> Column:
        return Column(side, title, format=_run_summary, extra_keys=("shows",), link=partial(to_run, side))

    columns = (
        Column("kind", "Diff", format=_PAIRS.__getitem__, link=to_diff),
        Column("input", "Input", format=lambda text: (text or UNKNOWN)[:_MAX_INPUT_LENGTH]),
        run_column("baseline", "Baseline run"),
        run_column("candidate", "Candidate run"),
    )
    return Table(columns, [pair._asdict() for pair in pairs], "Runs to diff", if_empty=NO_FINISHED_RUN)


def _run_summary(run: Row, shows: Result) -> str:
    metric, value = shows.metric, run["value"]
    if metric is FAILURE_RATE:
        return "failed" if value else "did not fail"
    if metric.calls:
        return formatting.plural(int(value), f"{shows.tool or 'tool'} error")
    if metric.score:
        return f"{metric.score} {value:.3g}"
    text = wording.value_text(shows, value)
    return f"{text} {_UNITS[metric.column]}" if metric.column in _UNITS else f"{shows.tool or ''} {text}".strip()
