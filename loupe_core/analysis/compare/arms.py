"""Sides that differ in model, provider or prompt. A run belongs to the one that it asked first.

The filter `model=B` selects runs whose *main* model is B. It would miss the runs in which B failed and another model
answered, and so make B look better than it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from loupe_core.analysis.changes.usage import undated
from loupe_core.analysis.compare.differences import is_sure_shift
from loupe_core.analysis.compare.notes import RecoveredCalls
from loupe_core.analysis.compare.sides import usage_of
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import NO_VALUE, Dimension, dimension_named
from loupe_core.schema.filter import without

_RARELY_FIRST = 0.1
_MANY_RECOVERED = 0.02  # A rise in the share of runs.


class Arms(NamedTuple):
    """If `excludes`, each filter only excludes the other side's values, so runs with neither stay."""

    dimension: Dimension
    values: tuple[list[str], list[str]]
    excludes: bool

    def widened(self, side: Selection, other: Selection) -> Selection:
        """The side without its terms on the dimension."""
        keys = self.dimension.name, f"{self.dimension.name}!"
        filters = (one if one in other.filters else without(one, *keys) for one in side.filters)
        return replace(side, filters=tuple(filter(None, filters)))


def arms_of(baseline: Selection, candidate: Selection) -> Arms | None:
    for dimension in map(dimension_named, ("model", "provider", "prompt")):
        before, after = (
            [one for one in _own_terms(side, other).conditions if one.dimension == dimension]
            for side, other in ((baseline, candidate), (candidate, baseline))
        )
        if len(before) == len(after) == 1 and before[0].excludes == after[0].excludes:
            values = before[0].values, after[0].values
            if set(values[0]).isdisjoint(values[1]) and NO_VALUE not in values[0] + values[1]:
                return Arms(dimension, values[::-1] if before[0].excludes else values, before[0].excludes)
    return None


def _own_terms(side: Selection, other: Selection) -> Selection:
    return replace(side, filters=tuple(one for one in side.filters if one not in other.filters))


def assigned(arms: Arms, selection: Selection, runs: Frames, subagent: Sequence[str]) -> Frames:
    """Of the runs that pass each side's other terms, those that belong to it, with the flag `first_call_failed`."""
    both = pl.concat(runs)
    in_scope = pl.col("subagent").is_in(subagent) if subagent else True
    calls = usage_of(selection, both).filter(pl.col("llm_calls") > 0, in_scope)
    has_failed = pl.col("succeeded") == 0
    is_baseline, is_candidate = (_names(arms.dimension, values, has_failed) for values in arms.values)
    # The agent's own calls come before those of its sub-agents.
    order = pl.col("subagent").is_not_null().cast(pl.Int64) * 2**32 + pl.col("idx")
    asked = (
        calls.filter(is_baseline != is_candidate)
        .select(id="run_id", is_candidate=is_candidate, has_failed=has_failed, order=order)
        .group_by("id")
        .agg(pl.col("is_candidate", "has_failed").min_by("order"), uses_both=pl.col("is_candidate").n_unique() > 1)
        .join(both.lazy(), on="id", how="semi")
        .collect(engine="streaming")
    )
    asked = _with_fixed_first_step(asked)

    def own(rows: pl.DataFrame, is_candidate: bool) -> pl.DataFrame:
        rows = rows.with_columns(first_call_failed=pl.col("id").is_in(asked.filter("has_failed")["id"].implode()))
        if arms.excludes:
            return rows.join(asked.filter(is_candidate=not is_candidate), on="id", how="anti")
        return rows.join(asked.filter(is_candidate=is_candidate), on="id", how="semi")

    return own(runs[0], False), own(runs[1], True)


def recovered_calls(runs: Frames) -> list[RecoveredCalls]:
    """A quick fallback or retry hides a model that often fails from every metric."""
    before, after = (side.select((pl.col("first_call_failed") & ~pl.col("failed")).mean()).item() for side in runs)
    has_risen = after - before >= _MANY_RECOVERED and is_sure_shift(np.array(before), np.array(after), *map(len, runs))
    return [RecoveredCalls(before, after)] if has_risen else []


def _names(dimension: Dimension, values: list[str], has_failed: pl.Expr) -> pl.Expr:
    column = pl.col(dimension.name)
    tests = [column.is_in(values), has_failed & column.is_in(list(map(undated, values)))]
    if dimension.has_version:
        tests += [column.str.splitn("@", 2).struct[part].is_in(values) for part in (0, 1)]
    return pl.any_horizontal(tests).fill_null(False)


def _with_fixed_first_step(asked: pl.DataFrame) -> pl.DataFrame:
    """If one model nearly always comes after the other, as after a planner, any use of it decides a run's side."""
    for is_candidate in (True, False):
        is_first = pl.col("is_candidate") == is_candidate
        is_second = ~is_first & pl.col("uses_both") & ~pl.col("has_failed")
        first, second = asked.select(first=is_first.sum(), second=is_second.sum()).row(0)
        if first < _RARELY_FIRST * second:
            return asked.with_columns(is_candidate=pl.col("is_candidate") ^ is_second)
    return asked
