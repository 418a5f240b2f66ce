"""Sums of steps and runs, without prices. Most reports read these, and not the millions of rows behind them.

They are fine enough to give the same answers. Times are rounded down to a quarter-hour, at which every time zone's
day starts. Calls are summed only if they have the same names, quarter-hour and band of prompt sizes, so they have one
price. Durations are kept one by one, so percentiles stay exact.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Literal, NamedTuple

import polars as pl

from loupe_core.schema.signatures import exception, signature
from loupe_core.schema.spans import COUNTS
from loupe_core.schema.tables import (
    BILLABLE,
    CALL_COUNTS,
    HAS_TOKENS,
    IS_FORK,
    IS_LLM_CALL,
    IS_MODEL_CALL,
    IS_TOOL_CALL,
    PRICE_KEYS,
    SUMS,
    USAGE,
)

SLOT = timedelta(minutes=15)
SIZE_STEP = 4000  # Prompt sizes are rounded up to a multiple of this.
CODING_AGENTS = ("claude-code", "codex")  # Many people pay for these with a subscription, and not by the token.

# Other billable steps hold the total of several calls, so the size of one prompt is unknown.
PRICE_FACTS = {
    "prompt_size": pl.when(IS_MODEL_CALL).then("input_tokens").fill_null(0),
    "has_tokens": HAS_TOKENS,
    "is_stated": pl.col("reported_cost_usd").is_not_null(),
}
_HAS_ERROR = pl.col("error").is_not_null()
_COUNTS = dict(zip(CALL_COUNTS, (pl.lit(True), IS_MODEL_CALL, IS_LLM_CALL, ~_HAS_ERROR), strict=True))
_RARE = [name for name in COUNTS if name not in ("input_tokens", "output_tokens")]
# Nulls are faster to read than zeros.
_ADDED = (
    pl.col(*CALL_COUNTS, *(name for name in USAGE if name not in _RARE)).sum(),
    pl.col(_RARE).sum().replace(0, None),
)
_MICROSECONDS = (pl.col("duration_ms") * 1000).round().cast(pl.Int64).alias("durations_us")
_ROWS = pl.len().cast(pl.Int64)


def _slot(column: str) -> pl.Expr:
    return pl.col(column).dt.truncate(SLOT)


_WHEN_AND_WHO = (_slot("run_started_at"), "agent")


def single_calls(steps: pl.LazyFrame) -> pl.LazyFrame:
    """The billable steps, each as a sum of one, with nothing rounded."""
    counts = {name: test.cast(pl.Int64) for name, test in _COUNTS.items()}
    return steps.filter(BILLABLE).with_columns(**PRICE_FACTS, **counts)


def _rounded_calls(steps: pl.LazyFrame) -> pl.LazyFrame:
    size = (pl.col("prompt_size") + SIZE_STEP - 1) // SIZE_STEP * SIZE_STEP
    return single_calls(steps).with_columns(_slot("started_at"), _slot("ended_at"), size)


def _usage(calls: pl.LazyFrame) -> pl.LazyFrame:
    return calls.group_by(*_WHEN_AND_WHO, *PRICE_KEYS).agg(_ADDED)


def _models(steps: pl.LazyFrame) -> pl.LazyFrame:
    """A call of zero length has no recorded end: it is counted, not timed."""
    calls = steps.filter(IS_MODEL_CALL).select(*_WHEN_AND_WHO, "model", _MICROSECONDS.replace(0, None))
    return calls.group_by(pl.exclude("durations_us")).agg(pl.col("durations_us").drop_nulls(), calls=_ROWS)


def _tools(steps: pl.LazyFrame) -> pl.LazyFrame:
    """`causes` has the signature of each error."""
    calls = steps.filter(IS_TOOL_CALL).select(*_WHEN_AND_WHO, "tool", _MICROSECONDS, causes="error")
    causes = pl.col("causes").map_batches(_signatures, pl.String)
    groups = calls.with_columns(causes).group_by(pl.exclude("durations_us", "causes"))
    return groups.agg("durations_us", pl.col("causes").drop_nulls(), calls=_ROWS)


def _signatures(errors: pl.Series) -> pl.Series:
    distinct = errors.drop_nulls().unique()
    if distinct.is_empty():  # Compiling the patterns takes longer than a small ingest.
        return errors
    return errors.replace(distinct, pl.select(signature(exception(pl.lit(distinct)))).to_series())


def _runs(runs: pl.LazyFrame) -> pl.LazyFrame:
    """An unfinished run keeps its exact `ended_at`, which tells whether it may still be in flight."""
    started, is_unfinished = pl.col("started_at"), pl.col("outcome") == "unfinished"
    ended = pl.when(is_unfinished).then("ended_at").alias("ended_at")
    keys = (_slot("started_at").alias("run_started_at"), "agent", "outcome", "trivial", ended)
    return runs.group_by(keys).agg(
        _MICROSECONDS,
        started.min(),
        pl.col("steps").sum(),
        runs=_ROWS,
        last_started_at=started.max(),
        far_off_runs=(pl.col("far_off_steps") > 0).sum().cast(pl.Int64),
        coding_agent_runs=pl.col("service").is_in(CODING_AGENTS).sum().cast(pl.Int64),
        most_calls=pl.col("llm_calls").max(),
        most_tokens=pl.sum_horizontal("total_input_tokens", "total_output_tokens").max(),
    )


def _attributes(runs: pl.LazyFrame) -> pl.LazyFrame:
    names = runs.select(run_started_at=pl.col("started_at").dt.truncate("1d"), value=pl.col("attributes").map.keys())
    return names.explode("value").drop_nulls().unique()


def uses(dimension: str, by_run: pl.LazyFrame) -> pl.LazyFrame:
    """The `runs` and chat `calls` of each `subagent` with each `value` of a dimension. A null value means all together.

    Forks are left out. So is a call with another value after a failed call: that is a fallback, not a choice.
    """
    subagent = pl.lit(None, pl.String).alias("subagent") if dimension == "subagent" else "subagent"
    calls = by_run.filter(pl.col("llm_calls") > 0, ~IS_FORK, pl.col(dimension).is_not_null()).select(
        "run", "idx", *_WHEN_AND_WHO, subagent, "succeeded", value=dimension, calls="llm_calls"
    )
    failed = calls.filter(succeeded=0).group_by("run", "subagent")
    first_failed = failed.agg(failed_idx=pl.col("idx").min(), failed=pl.col("value").min_by("idx"))
    is_fallback = (pl.col("idx") > pl.col("failed_idx")) & (pl.col("value") != pl.col("failed"))
    marked = calls.join(first_failed, on=["run", "subagent"], how="left", nulls_equal=True)
    chosen, keys = marked.filter(~is_fallback.fill_null(False)), ("run_started_at", "agent", "subagent")
    counts = (pl.col("run").n_unique().cast(pl.Int64).alias("runs"), pl.col("calls", "succeeded").sum())
    return pl.concat([chosen.group_by(*keys, "value").agg(counts), chosen.group_by(keys).agg(counts)], how="diagonal")


class Subject(NamedTuple):
    """Some `columns` of the rows of `SUMS` that have `name` as their `subject`. `summed` makes those of `source`."""

    name: str
    source: Literal["steps", "runs", "usage_by_run"]
    summed: Callable[[pl.LazyFrame], pl.LazyFrame]
    columns: tuple[str, ...]  # Besides `run_started_at` and `agent`.

    @property
    def stored_names(self) -> dict[str, str]:
        return {name: f"{self.name}_{name}" if name == "durations_us" else name for name in self.columns}


_OF_RUNS = ("outcome", "trivial", "ended_at", "runs", "far_off_runs", "coding_agent_runs")
_RUN_SIZES = ("steps", "most_calls", "most_tokens")
USAGE_SUMS = Subject("usage", "steps", lambda steps: _usage(_rounded_calls(steps)), (*PRICE_KEYS, *CALL_COUNTS, *USAGE))
MODEL_SUMS = Subject("model", "steps", _models, ("model", "calls", "durations_us"))
TOOL_SUMS = Subject("tool", "steps", _tools, ("tool", "calls", "causes", "durations_us"))
RUN_COUNTS = Subject("run", "runs", _runs, (*_OF_RUNS, *_RUN_SIZES, "started_at", "last_started_at"))
RUN_TIMES = RUN_COUNTS._replace(columns=(*_OF_RUNS, "durations_us"))
ATTRIBUTE_NAMES = Subject("attribute", "runs", _attributes, ("value",))
USES = {
    name: Subject(
        f"{name}_use", "usage_by_run", partial(uses, name), ("subagent", "value", "runs", "calls", "succeeded")
    )
    for name in ("model", "prompt")
}


def sum_tables(steps: pl.DataFrame, runs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of `sums` and `run_sums`, the latter with more columns. The steps must be sorted by run and idx."""
    by_run = usage_by_run(_rounded_calls(steps.lazy()), runs.lazy()).collect()
    sources = {"steps": steps.lazy(), "runs": runs.lazy(), "usage_by_run": by_run.lazy().drop_nulls("calls")}
    frames = [_usage(sources["usage_by_run"]).with_columns(subject=pl.lit(USAGE_SUMS.name))] + [
        one.summed(sources[one.source]).rename(one.stored_names).with_columns(subject=pl.lit(one.name))
        for one in (MODEL_SUMS, TOOL_SUMS, RUN_TIMES, ATTRIBUTE_NAMES, *USES.values())
    ]
    sums = pl.concat([SUMS.to_frame(), *pl.collect_all(frames, engine="in-memory")], how="diagonal")
    in_order = sums.sort("subject", "agent", "tool", "outcome", "value", "run_started_at", "started_at", "ended_at")
    return {"sums": in_order, "run_sums": by_run}


def usage_by_run(calls: pl.LazyFrame, runs: pl.LazyFrame) -> pl.LazyFrame:
    """`RUN_SUMS` of some `single_calls`, in the order of `runs`. It also has the run's number, `run`, and its facts.

    A failed call has a row of its own, and no row spans it. So `idx` tells which calls came after a failure.
    """
    has_failed = 1 - pl.col("succeeded")
    stretch = (2 * has_failed.cum_sum() - has_failed).alias("stretch")
    sums = calls.group_by("run_id", stretch, *PRICE_KEYS, "subagent", "prompt").agg(*_ADDED, pl.col("idx").min())
    every_run = runs.select("agent", "parent_run_id", run_id="id", run_started_at="started_at").with_row_index("run")
    rows = every_run.join(sums, on="run_id", how="left").sort("run", "idx")
    return rows.with_columns(is_first=pl.col("run").is_first_distinct())
