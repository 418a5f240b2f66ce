"""A run's totals in words, alone or beside another's."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.traces import OpenRun
from loupe_core.reports.formatting import change, cost, duration, number, plural
from loupe_core.schema.model import Run
from loupe_core.schema.tables import IS_LLM_CALL, IS_RETRIEVAL, IS_TOOL_CALL


class Total(NamedTuple):
    label: str
    value: float | None
    text: str
    note: str = ""  # What the figure leaves out.


class Comparison(NamedTuple):
    a: Total
    b: Total
    change: str  # Empty where there is none, or where a figure is incomplete.


def totals(run: OpenRun) -> list[Total]:
    def tokens(column: str) -> pl.Expr:
        values = pl.col(column).filter(~IS_RETRIEVAL)
        return pl.when(values.count() > 0).then(values.sum())

    counts = {
        "Steps": pl.len(),
        "Model calls": IS_LLM_CALL.sum(),
        "Tool calls": IS_TOOL_CALL.sum(),
        "Errors": (pl.col("error").is_not_null() & pl.col("left_out").ne_missing("replayed")).sum(),
        "Tokens in": tokens("input_tokens"),
        "Tokens out": tokens("output_tokens"),
    }
    milliseconds = duration_ms(run.run)
    return [
        Total("Duration", milliseconds, duration(milliseconds), "unfinished" * (run.run.outcome == "unfinished")),
        total_cost(run.run),
        *(Total(label, value, number(value)) for label, value in run.steps.select(**counts).row(0, named=True).items()),
    ]


def duration_ms(run: Run) -> float:
    return (run.ended_at - run.started_at) / timedelta(milliseconds=1)


def compare_totals(a: OpenRun, b: OpenRun) -> list[Comparison]:
    """A fork's totals are those of one call, and no share of its parent's."""
    alike = a.run.forked_from_step == b.run.forked_from_step
    return [
        Comparison(old, new, _change(old, new) if alike else "") for old, new in zip(totals(a), totals(b), strict=True)
    ]


def total_cost(run: Run) -> Total:
    gaps = {"with no price": run.unpriced_calls, "with no token counts": run.calls_without_usage}
    note = ", ".join(f"{plural(count, 'call')} {gap}" for gap, count in gaps.items() if count)
    return Total("Cost", run.total_cost_usd, cost(run.total_cost_usd, *gaps.values()), note)


def _change(old: Total, new: Total) -> str:
    if old.value is None or new.value is None or old.note or new.note or old.text == new.text:
        return ""
    return change(new.value / old.value - 1) if old.value else f"+{new.text}"
