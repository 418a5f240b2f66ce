"""Why a run failed, and the step at which that error began."""

from functools import lru_cache
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.failures.origins import IS_RUN_ERROR, origins, repeated_by
from loupe_core.analysis.run.tree import LABEL
from loupe_core.analysis.traces import OpenRun


class Failure(NamedTuple):
    error: str
    is_own: bool  # No step recorded this error.
    origin: int | None  # The step at which the error began, or that of the top step if the run's is its own.
    origin_label: str | None


def error_count(run: OpenRun) -> int:
    """An error counts once, however many parents passed it up and however many spans recorded it."""
    own = int(bool((failure := failure_of(run)) and failure.is_own))
    return own + (_origins(run).filter(~IS_RUN_ERROR).height if run.steps["error"].count() else 0)


@lru_cache(maxsize=4)
def failure_of(run: OpenRun) -> Failure | None:
    """None unless the run failed. An error that the run recovered from is not its origin."""
    facts = run.run
    if facts.error is None:
        return None
    errors = _origins(run)
    of_steps = errors.filter(~IS_RUN_ERROR)
    began = repeated_by(facts.error, of_steps)
    if began.is_empty() and (top_error := _top_error(run.steps)):
        began = repeated_by(top_error, of_steps)
    is_own = of_steps.height < errors.height or began.is_empty()
    if began.is_empty():
        return Failure(facts.error, is_own, None, None)
    origin = began.sort("ended_at", "idx")["idx"][-1]  # Of several attempts, the last one ended the run.
    return Failure(facts.error, is_own, origin, run.steps.select(LABEL).item(origin, 0))


@lru_cache(maxsize=4)
def _origins(run: OpenRun) -> pl.DataFrame:
    facts = run.run.model_dump(include={"id", "error", "agent", "model", "started_at", "ended_at"})
    row = pl.LazyFrame([facts], schema_overrides={"error": pl.String, "model": pl.String})
    return origins(run.steps.lazy(), row.with_columns(steps=run.steps.height))


def _top_error(steps: pl.DataFrame) -> str | None:
    """The error of the step that has all the others below it."""
    has_top = steps.height > 1 and steps["parent_idx"].null_count() == 1
    return steps["error"][0] if has_top else None
