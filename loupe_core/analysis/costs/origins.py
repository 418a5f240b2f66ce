"""Where a cause of the bridge came from: a change in the agent on one day, or a shift in whom it served."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from loupe_core.analysis.changes import Change, changes_in
from loupe_core.analysis.changes.usage import daily_usage, usage_of_scopes
from loupe_core.analysis.costs.lines import IS_MEASURED
from loupe_core.analysis.costs.pace import find_step
from loupe_core.analysis.ratios import relative_change
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import MODEL, Dimension, dimension_named

_SUSPECTS = (dimension_named("prompt"), dimension_named("release"), MODEL)
_TOKENS = pl.col("input_tokens") + pl.col("output_tokens")
# The figure behind a cause, as a numerator and a denominator.
_RATIOS = {
    "calls_per_run": (pl.col("calls"), pl.col("runs")),
    "tokens_per_call": (_TOKENS, pl.col("calls")),
    "cache": (pl.col("cache_read_tokens"), pl.col("input_tokens")),
}
_MIN_COMMON_SHARE = 0.25  # Values that both periods have must hold this much, or there is nothing to compare.
_MAX_WITHIN = 1 / 3  # A shift explains a change if the values' own figures moved by less than this part of it.


@dataclass(frozen=True)
class Onset:
    """The day on which the figure moved from `old` to `new`, and what changed in the agent within a day of that."""

    day: date
    old: float
    new: float
    changes: list[Change]

    @property
    def relative_change(self) -> float | None:
        return relative_change(self.old, self.new)


@dataclass(frozen=True)
class TrafficShift:
    """One value, such as a tenant, with unusual runs. Its share of the agent's runs changed, and its runs did not."""

    dimension: Dimension
    value: str
    old_share: float
    new_share: float
    ratio: float  # Its figure, divided by that of the agent's other runs.


def onset(
    selection: Selection, cause: str, lines: pl.DataFrame, runs: pl.DataFrame, *, costs_more: bool
) -> Onset | None:
    """From the `lines` and `runs` of one agent's `Spend` in both periods."""
    if cause not in _RATIOS:
        return None
    sums = lines.filter(IS_MEASURED).group_by("agent", "day").agg(pl.col("calls", r"^\w+_tokens$").sum())
    part, whole = _RATIOS[cause]
    days = sums.join(runs, on=["agent", "day"]).filter(whole > 0).sort("day")
    parts, wholes = days.select(part=part, whole=whole).cast(pl.Float64).to_numpy().T
    if not (step := find_step(parts, wholes)):
        return None
    old, new = parts[:step].sum() / wholes[:step].sum(), parts[step:].sum() / wholes[step:].sum()
    if (new < old if cause == "cache" else new > old) != costs_more:
        return None
    agent, day = days.select("agent", "day").row(step)
    # A change in the middle of a day can be dated to either side of it.
    near = set(days["day"][step - 1 : step + 2])
    changes = (one for dimension in _SUSPECTS for one in _changes(selection, dimension))
    return Onset(day, old, new, [one for one in changes if one.agent == agent and one.day in near])


def model_change(selection: Selection, agent: str, model: str, *, until: date) -> Change | None:
    """The agent's latest move to the model."""
    moves = [one for one in _changes(selection, MODEL) if (one.agent, one.new) == (agent, model) and one.day <= until]
    return moves[-1] if moves else None


def traffic_shift(cause: str, before: pl.LazyFrame, after: pl.LazyFrame, *, by: list[Dimension]) -> TrafficShift | None:
    """From one agent's runs in each period. The dimensions in `by` must be fixed before a run starts."""
    if cause not in ("calls_per_run", "tokens_per_call") or not by:
        return None
    part, whole = _RATIOS[cause]
    counts = {"calls": "llm_calls", "input_tokens": "total_input_tokens", "output_tokens": "total_output_tokens"}
    sides = [
        runs.with_columns(**counts, runs=1).select(*(one.value for one in by), part=part, whole=whole).collect()
        for runs in (before, after)
    ]
    return next(filter(None, (_shift_in(dimension, *sides) for dimension in by if not dimension.is_list)), None)


def _changes(selection: Selection, dimension: Dimension) -> list[Change]:
    """Like `find_changes`, but within the selection's dates, so that a review does not read years of history."""
    return changes_in(usage_of_scopes(daily_usage(selection, dimension)), dimension)


def _shift_in(dimension: Dimension, before: pl.DataFrame, after: pl.DataFrame) -> TrafficShift | None:
    def values(runs: pl.DataFrame) -> pl.DataFrame:
        sums = runs.group_by(value=dimension.name).agg(pl.col("part", "whole").sum(), runs=pl.len() / runs.height)
        return sums.filter(pl.col("whole") > 0).select(
            "value", "runs", level=pl.col("part") / pl.col("whole"), share=pl.col("whole") / pl.col("whole").sum()
        )

    both = values(before).join(values(after), on="value", how="full", coalesce=True, nulls_equal=True, suffix="_new")
    both = both.with_columns(pl.col("runs", "runs_new", "share", "share_new").fill_null(0))
    old, new, common = pl.col("level"), pl.col("level_new"), pl.min_horizontal("share", "share_new")
    change = (new * pl.col("share_new")).sum() - (old * pl.col("share")).sum()
    level, weight = pl.mean_horizontal(old, new), pl.col("share") + pl.col("share_new")
    of_others = ((level * weight).sum() - level * weight) / (weight.sum() - weight)
    explained = (pl.col("share_new") - pl.col("share")) * (level - of_others) / change
    found = both.with_columns(explained=explained, ratio=level / of_others).filter(
        common.sum() >= _MIN_COMMON_SHARE,
        (common * (new - old)).sum().abs() / common.sum() < _MAX_WITHIN * change.abs(),
        pl.col("explained") > 0.5,
        pl.col("ratio").is_finite() & (pl.col("ratio") > 1),
        pl.col("value").is_not_null(),
    )
    if found.is_empty():
        return None
    return TrafficShift(dimension, *found.top_k(1, by="explained").select("value", "runs", "runs_new", "ratio").row(0))
