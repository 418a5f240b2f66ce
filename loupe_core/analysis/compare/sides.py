"""One side of a comparison: a row for each run, and a row for each run and tool."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from loupe_core.analysis.compare.intervals import Floats, Sample
from loupe_core.analysis.pricing import charges
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.tables import HAS_USAGE, IS_TOOL_CALL

IS_FORK = pl.col("parent_run_id").is_not_null()

# Tens of megabytes less than the ids at a million runs, where the odds of any two colliding are 1 in 30 million.
_KEY = pl.col("run_id").hash().alias("key")
_RUN_KEY = pl.col("id").hash().alias("key")


@dataclass(frozen=True, eq=False)
class Side:
    """Both frames have `agent`, `tool_calls`, `tool_errors` and `duration_ms`: a finished run's, or a tool's mean.

    `runs` also has `failed`, `steps`, `tokens`, `total_output_tokens` and `cost_usd`, and flags for a figure that is
    too low: `unpriced` for want of a price, `uncosted` (the cost) and `untallied` (the tokens) for want of usage.
    """

    runs: pl.DataFrame
    tools: pl.DataFrame
    left_out: int = 0


def comparable_runs(selection: Selection) -> pl.LazyFrame:
    """A fork repeats only part of a run, so it is compared only when the user asks for nothing but forks."""
    return selection.rated_runs().filter(~IS_FORK | IS_FORK.all())


def load_side(selection: Selection) -> Side:
    runs = comparable_runs(selection).select(
        _RUN_KEY,
        "agent",
        "steps",
        "tool_calls",
        "tool_errors",
        "total_output_tokens",
        duration_ms=pl.when(pl.col("outcome") != "unfinished").then("duration_ms"),
        failed=FAILED,
        tokens=pl.col("total_input_tokens") + pl.col("total_output_tokens"),
    )
    priced = runs.join(_costs(selection), on="key", how="left").fill_null(False)
    rows = priced.with_columns(pl.col("cost_usd").fill_null(0)).collect(engine="streaming")
    total = selection.runs().select(pl.len()).collect().item()
    return Side(rows, tool_use(selection), left_out=total - rows.height)


def tool_use(selection: Selection, only: pl.Expr | None = None) -> pl.DataFrame:
    """The `tools` of a side."""
    calls = selection.steps().filter(IS_TOOL_CALL if only is None else IS_TOOL_CALL & only)
    return (
        calls.group_by(_KEY, "tool")
        .agg(pl.col("duration_ms").mean(), tool_calls=pl.len(), tool_errors=pl.col("error").is_not_null().sum())
        .join(comparable_runs(selection).select(_RUN_KEY, "agent"), on="key")
        .collect(engine="streaming")
    )


def _costs(selection: Selection) -> pl.LazyFrame:
    # A failed call has no usage to miss.
    steps = selection.steps().filter(pl.col("error").is_null() | HAS_USAGE)
    kind, has_tokens = pl.col("kind"), pl.col("has_tokens")
    no_total = ~pl.col("has_total")
    return (
        charges(steps, selection.prices, by=[_KEY, "kind"])
        .group_by("key")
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
    shared = list(set(baseline.runs["agent"].unique()) & set(candidate.runs["agent"].unique()))

    def kept(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(pl.col("agent").is_in(shared)) if shared else rows.with_columns(agent=pl.lit(""))

    return Side(kept(baseline.runs), kept(baseline.tools)), Side(kept(candidate.runs), kept(candidate.tools))


def samples(
    baseline: pl.DataFrame, candidate: pl.DataFrame, column: str, *, calls: str | None = None
) -> tuple[Sample, Sample] | None:
    """`column` of both sides, weighted to one mix of the agents that both have. None when they share none."""
    wanted = pl.col(column).is_not_null() if calls is None else pl.col(calls) > 0
    before, after = (
        side.select("agent", column, *filter(None, [calls])).filter(wanted) for side in (baseline, candidate)
    )
    weights = mix_weights(before, after)

    def sample(side: pl.DataFrame, each: dict[str, float]) -> Sample:
        rows = side.with_columns(weight=pl.col("agent").replace_strict(each, default=None)).drop_nulls("weight")
        return Sample(_floats(rows[column]), _floats(rows["weight"]), _floats(rows[calls]) if calls else None)

    return (sample(before, weights[0]), sample(after, weights[1])) if weights[0] else None


def mix_weights(baseline: pl.DataFrame, candidate: pl.DataFrame) -> tuple[dict[str, float], dict[str, float]]:
    """For each side, the weight of one run of each agent.

    An agent weighs the same on both: as much as it tells about a change, which takes runs on both sides.
    """
    before, after = agent_counts(baseline), agent_counts(candidate)
    weights = {agent: n * after[agent] / (n + after[agent]) for agent, n in before.items() if agent in after}
    total = math.fsum(weights.values())
    return (
        {agent: weight / total / before[agent] for agent, weight in weights.items()},
        {agent: weight / total / after[agent] for agent, weight in weights.items()},
    )


def agent_counts(rows: pl.DataFrame) -> dict[str, int]:
    return dict(rows["agent"].value_counts().iter_rows())


def _floats(column: pl.Series) -> Floats:
    return np.asarray(column.to_numpy(), dtype=np.float64)
