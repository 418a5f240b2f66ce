"""One side of a comparison: a row for each run, and a row for each run and tool."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loupe_core.analysis.compare.intervals import Floats, Sample
from loupe_core.analysis.pricing import PriceBook, charges
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import HAS_USAGE, IS_TOOL_CALL

Codes = NDArray[np.uint32]

IS_FORK = pl.col("parent_run_id").is_not_null()

# Tens of megabytes less than the ids at a million runs, where the odds of any two colliding are 1 in 30 million.
_KEY = pl.col("run_id").hash().alias("key")
_RUN_KEY = pl.col("id").hash().alias("key")
_AGENT = pl.col("agent").cast(pl.Categorical)


@dataclass(frozen=True, eq=False)
class Side:
    """Both frames have `agent`, `tool_calls`, `tool_errors` and `duration_ms`: a finished run's, or a tool's mean.

    `runs` also has `failed`, `steps`, `tokens`, `total_output_tokens` and `cost_usd`, and flags for a figure that is
    too low: `unpriced` if a price is missing; `uncosted` (the cost) and `untallied` (the tokens) if usage is missing.
    Rows are in a fixed order, so that ties fall the same way every time.
    """

    runs: pl.DataFrame
    tools: pl.DataFrame
    left_out: int = 0


def comparable_runs(selection: Selection) -> pl.LazyFrame:
    """A fork repeats only part of a run, so it is compared only when the user asks for nothing but forks."""
    return selection.rated_runs().filter(~IS_FORK | IS_FORK.all())


def load_runs(selection: Selection) -> pl.DataFrame:
    """What `runs/` knows of a side's `runs`, and a `key` for each."""
    runs = comparable_runs(selection).select(
        _RUN_KEY,
        _AGENT,
        *("started_at", "steps", "tool_calls", "tool_errors", "total_output_tokens"),
        duration_ms=pl.when(pl.col("outcome") != "unfinished").then("duration_ms"),
        failed=FAILED,
        tokens=pl.col("total_input_tokens") + pl.col("total_output_tokens"),
    )
    return runs.collect(engine="streaming")


def load_side(selection: Selection, runs: pl.DataFrame) -> Side:
    steps = steps_of(selection, runs)
    priced = runs.lazy().join(_costs(steps, selection.prices), on="key", how="left").fill_null(False)
    rows = priced.with_columns(pl.col("cost_usd").fill_null(0)).sort("key").collect(engine="streaming")
    return Side(rows, tool_use(steps, runs), left_out=_count(selection) - runs.height)


def steps_of(selection: Selection, runs: pl.DataFrame) -> pl.LazyFrame:
    """The steps of `runs`, and perhaps of some others: agents and dates select them without a join."""
    first, last = runs.select(first=pl.col("started_at").min(), last=pl.col("started_at").max()).row(0)
    agents = Filter(agent=list(agent_counts(runs)))
    around = selection.unfiltered().where(agents).between(first, last + timedelta.resolution)
    steps = around.steps()
    return steps if _count(around) < 2 * runs.height else steps.filter(_KEY.is_in(runs["key"].implode()))


def tool_use(steps: pl.LazyFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """The `tools` of a side."""
    calls = steps.filter(IS_TOOL_CALL).select(
        _KEY, pl.col("tool").cast(pl.Categorical), "duration_ms", failed=pl.col("error").is_not_null()
    )
    return (
        calls.group_by("key", "tool")
        .agg(pl.col("duration_ms").mean(), tool_calls=pl.len(), tool_errors=pl.col("failed").sum())
        .join(runs.lazy().select("key", "agent"), on="key")
        .sort("key")
        .collect(engine="streaming")
    )


def _count(selection: Selection) -> int:
    return int(selection.runs().select(pl.len()).collect().item())


def _costs(steps: pl.LazyFrame, prices: PriceBook) -> pl.LazyFrame:
    steps = steps.filter(pl.col("error").is_null() | HAS_USAGE)  # A failed call has no usage to miss.
    kind, has_tokens = pl.col("kind"), pl.col("has_tokens")
    no_total = ~pl.col("has_total")
    return (
        charges(steps, prices, by=["run_id", "kind"])
        .group_by(_KEY)
        .agg(
            pl.col("cost_usd").sum(),
            unpriced=(pl.col("unpriced_calls") > 0).any(),
            uncosted=(pl.col("calls_without_usage") > 0).any(),
            untallied=((kind == "llm") & ~has_tokens).any(),
            has_total=kind.is_in(["agent", "other"]).any(),  # A parent's total stands in for its calls' usage.
        )
        .with_columns(pl.col("uncosted", "untallied") & no_total)
    )


def aligned(baseline: Side, candidate: Side) -> tuple[Side, Side]:
    """The rows of the agents that both sides have. With none in common, all rows, as if of one agent."""
    before, after = agent_counts(baseline.runs).keys(), agent_counts(candidate.runs).keys()
    if before == after:
        return baseline, candidate

    def kept(rows: pl.DataFrame) -> pl.DataFrame:
        if before.isdisjoint(after):
            return rows.with_columns(agent=pl.lit("", pl.Categorical))
        return rows.filter(pl.col("agent").is_in(list(before & after)))

    return Side(kept(baseline.runs), kept(baseline.tools)), Side(kept(candidate.runs), kept(candidate.tools))


def samples(
    baseline: pl.DataFrame, candidate: pl.DataFrame, column: str, *, calls: str | None = None
) -> tuple[Sample, Sample] | None:
    """`column` of both sides, weighted to one mix of the agents that both have. None when they share none."""
    sides = (baseline, candidate)
    values = [_floats(side[column]) for side in sides]
    trials = [_floats(side[calls]) if calls else None for side in sides]
    known = [~np.isnan(value) if count is None else count > 0 for value, count in zip(values, trials, strict=True)]
    weights = mix_weights(*(agent_codes(side)[rows] for side, rows in zip(sides, known, strict=True)))
    if not weights[0].any():
        return None

    def sample(value: Floats, count: Floats | None, rows: NDArray[np.bool_], weight: Floats) -> Sample:
        kept = np.flatnonzero(rows)[weight > 0]
        return Sample(value[kept], weight[weight > 0], None if count is None else count[kept])

    before, after = map(sample, values, trials, known, weights)
    return before, after


def mix_weights(baseline: Codes, candidate: Codes) -> tuple[Floats, Floats]:
    """The weight of each run, from its agent. Each side's sum to 1, unless the two have no agent in common.

    Each agent is weighted by n1·n2/(n1+n2), the same on both sides.
    """
    size = 1 + int(max(baseline.max(initial=0), candidate.max(initial=0)))
    before, after = (np.bincount(side, minlength=size) for side in (baseline, candidate))
    weights = before * after / np.maximum(before + after, 1)
    weights /= weights.sum() or 1
    return weights[baseline] / before[baseline], weights[candidate] / after[candidate]


def agent_codes(rows: pl.DataFrame) -> Codes:
    """Categorical columns share their codes, so those of two frames can be compared."""
    return rows["agent"].to_physical().to_numpy()


def agent_counts(rows: pl.DataFrame) -> dict[str, int]:
    return dict(rows["agent"].value_counts().iter_rows())


def _floats(column: pl.Series) -> Floats:
    return np.asarray(column.to_numpy(), dtype=np.float64)
