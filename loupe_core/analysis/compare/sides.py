"""One side of a comparison: a row for each run, and a row for each run and tool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from loupe_core.analysis.pricing import PriceBook, summed_charges
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.analysis.sums import count_runs, run_usage
from loupe_core.schema.dimensions import NO_VALUE, Dimension
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import HAS_USAGE, IS_FORK, IS_RETRIEVAL, IS_TOOL_CALL

_HAS_ERROR = pl.col("error").is_not_null()


@dataclass(frozen=True, eq=False)
class Side:
    """Both frames have `id`, `tool_calls`, `tool_errors` and `duration_ms`: a finished run's, or a tool's mean.

    `runs` also has `agent`, `started_at`, `day` (a number), `failed`, `steps`, `tokens`, `total_output_tokens` and
    `cost_usd`; a column for each score, and for each dimension to weight or pair by; and flags for a figure that is too
    low: `unpriced` if a price is missing, and `uncosted` (the cost) and `untallied` (the tokens) if usage is missing.
    Rows are in a fixed order, so that ties fall the same way every time.
    """

    runs: pl.DataFrame
    tools: pl.DataFrame


def comparable_runs(selection: Selection) -> pl.LazyFrame:
    """A fork repeats only part of a run, so it is compared only when the user asks for nothing but forks."""
    return selection.rated_runs().filter(~IS_FORK | IS_FORK.all())


def load_runs(selection: Selection, dimensions: Sequence[Dimension] = ()) -> pl.DataFrame:
    """What `runs/` knows of a side's runs."""
    runs = comparable_runs(selection).select(
        *("id", "agent", "started_at", "steps", "tool_calls", "tool_errors", "total_output_tokens"),
        *(one_value(dimension) for dimension in dimensions if dimension.name != "agent"),
        day=selection.day().cast(pl.Int64),
        duration_ms=pl.when(pl.col("outcome") != "unfinished").then("duration_ms"),
        failed=FAILED,
        tokens=pl.col("total_input_tokens") + pl.col("total_output_tokens"),
    )
    return runs.collect(engine="streaming")


def one_value(dimension: Dimension) -> pl.Expr:
    """Several values, such as tags, count as one combination."""
    value = dimension.value.list.sort().list.join(", ").replace("", None) if dimension.is_list else dimension.value
    return value.fill_null(NO_VALUE)


def load_side(selection: Selection, runs: pl.DataFrame, *, subagent: Sequence[str] = ()) -> Side:
    """With `subagent`, the figures are those of its steps. A run that fails still counts as its failure."""
    steps, usage = _of_runs(Selection.steps, selection, runs), usage_of(selection, runs)
    if subagent:
        usage = usage.filter(pl.col("subagent").is_in(subagent))
        steps = steps.filter(pl.col("subagent").is_in(subagent)).collect(engine="streaming").lazy()
        own = _figures_of(steps).collect()
        runs = runs.drop(*own.drop("id", "has_failed").columns).join(own, on="id")
        runs = runs.with_columns(pl.col("failed") | pl.col("has_failed")).drop("has_failed")
    priced = runs.lazy().join(_costs(usage, selection.prices), on="id", how="left").fill_null(False)
    rows = priced.with_columns(pl.col("cost_usd").fill_null(0)).sort("id").collect(engine="streaming")
    return Side(rows, _tool_use(steps))


def usage_of(selection: Selection, runs: pl.DataFrame) -> pl.LazyFrame:
    return _of_runs(run_usage, selection, runs)


def _of_runs(table: Callable[[Selection], pl.LazyFrame], selection: Selection, runs: pl.DataFrame) -> pl.LazyFrame:
    """The rows of `runs`, and possibly of other runs. Filtering by agent and date avoids a join."""
    first, last = runs.select(first=pl.col("started_at").min(), last=pl.col("started_at").max()).row(0)
    agents = Filter(agent=runs["agent"].unique().to_list())
    around = selection.unfiltered().where(agents).between(first, last + timedelta.resolution)
    rows = table(around)
    return rows if count_runs(around) < 2 * runs.height else rows.filter(pl.col("run_id").is_in(runs["id"].implode()))


def _tool_use(steps: pl.LazyFrame) -> pl.DataFrame:
    calls = steps.filter(IS_TOOL_CALL).select("tool", "duration_ms", id="run_id", failed=_HAS_ERROR)
    sums = calls.group_by("id", "tool").agg(
        pl.col("duration_ms").mean(), tool_calls=pl.len(), tool_errors=pl.col("failed").sum()
    )
    return sums.sort("id").collect(engine="streaming")


def _figures_of(steps: pl.LazyFrame) -> pl.LazyFrame:
    """A sub-agent may be called several times in a run. Its time is the sum of its outermost steps."""
    parents = steps.select("run_id", parent_idx="idx", is_inner=True)
    is_outermost, is_chat = pl.col("is_inner").is_null(), ~IS_RETRIEVAL
    return (
        steps.join(parents, on=["run_id", "parent_idx"], how="left")
        .group_by(id="run_id")
        .agg(
            pl.col("duration_ms").filter(is_outermost).sum(),
            has_failed=(_HAS_ERROR & is_outermost).any(),
            steps=pl.len(),
            tool_calls=IS_TOOL_CALL.sum(),
            tool_errors=(IS_TOOL_CALL & _HAS_ERROR).sum(),
            total_output_tokens=pl.col("output_tokens").filter(is_chat).sum(),
            tokens=pl.sum_horizontal("input_tokens", "output_tokens").filter(is_chat).sum(),
        )
    )


def _costs(usage: pl.LazyFrame, prices: PriceBook) -> pl.LazyFrame:
    usage = usage.filter((pl.col("succeeded") > 0) | HAS_USAGE)  # A failed call has no usage to miss.
    kind, has_tokens = pl.col("kind"), pl.col("has_tokens")
    no_total = ~pl.col("has_total")
    return (
        summed_charges(usage, prices, by=["run_id", "kind"])
        .group_by(id="run_id")
        .agg(
            pl.col("cost_usd").sum(),
            unpriced=(pl.col("unpriced_calls") > 0).any(),
            uncosted=(pl.col("calls_without_usage") > 0).any(),
            untallied=((kind == "llm") & ~has_tokens).any(),
            has_total=kind.is_in(["agent", "other"]).any(),  # A parent's total replaces missing usage of its calls.
        )
        .with_columns(pl.col("uncosted", "untallied") & no_total)
    )
