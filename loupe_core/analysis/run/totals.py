"""A run's totals, and how they differ from another run's."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.ratios import relative_change
from loupe_core.analysis.run.failure import error_count
from loupe_core.analysis.traces import OpenRun
from loupe_core.schema.model import Run
from loupe_core.schema.tables import IS_LLM_CALL, IS_RETRIEVAL, IS_TOOL_CALL


class Uncounted(NamedTuple):
    """What a run shows but leaves out of its totals or times."""

    cached_calls: int
    calls_by_other_run: dict[str, int]  # Twins, by the run in which they are counted.
    wrong_clock_steps: int


class TotalChange(NamedTuple):
    difference: float
    relative: float | None  # None when the first run's total is 0.


def totals(run: OpenRun) -> dict[str, float | None]:
    """A total is None if no step reports it."""

    def tokens(column: str) -> pl.Expr:
        values = pl.col(column).filter(~IS_RETRIEVAL)
        return pl.when(values.count() > 0).then(values.sum())

    counts = run.steps.select(
        steps=pl.len(),
        llm_calls=IS_LLM_CALL.sum(),
        tool_calls=IS_TOOL_CALL.sum(),
        errors=pl.lit(error_count(run)),
        input_tokens=tokens("input_tokens"),
        output_tokens=tokens("output_tokens"),
    )
    return {"duration_ms": duration_ms(run.run), "cost_usd": run.run.total_cost_usd, **counts.row(0, named=True)}


def uncounted(run: OpenRun) -> Uncounted:
    elsewhere = Counter(run.steps["twin_run_id"].drop_nulls())
    return Uncounted(run.steps.filter(left_out="cached").height, elsewhere, run.steps.filter("wrong_clock").height)


def duration_ms(run: Run) -> float:
    return (run.ended_at - run.started_at) / timedelta(milliseconds=1)


def total_changes(a: OpenRun, b: OpenRun) -> dict[str, TotalChange]:
    """The change from `a` to `b` in each total that is complete in both.

    A fork's totals cover only the call that it sent again, so they cannot be compared with its parent's.
    """
    if a.run.forked_from_step != b.run.forked_from_step:
        return {}
    before, after = _complete_totals(a), _complete_totals(b)
    return {
        key: TotalChange(after[key] - before[key], relative_change(before[key], after[key]))
        for key in before.keys() & after.keys()
    }


def _complete_totals(run: OpenRun) -> dict[str, float]:
    is_partial = {
        "duration_ms": run.run.outcome == "unfinished",
        "cost_usd": run.run.unpriced_calls or run.run.calls_without_usage,
    }
    return {key: value for key, value in totals(run).items() if value is not None and not is_partial.get(key)}
