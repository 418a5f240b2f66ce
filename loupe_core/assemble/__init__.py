"""Turn spans into steps and runs, for all formats. The order of the spans never affects the result."""

from typing import NamedTuple

import polars as pl

from loupe_core.assemble.billing import billed_usage
from loupe_core.assemble.context import with_prompts, with_subagents
from loupe_core.assemble.copies import best_copies
from loupe_core.assemble.counting import count_once
from loupe_core.assemble.langgraph import mark_tools
from loupe_core.assemble.names import bare
from loupe_core.assemble.runs import describe_runs, with_call_values
from loupe_core.assemble.times import run_times
from loupe_core.assemble.trace_twins import count_across_traces, with_match_keys
from loupe_core.assemble.tree import number_steps
from loupe_core.schema.tables import PAYLOADS, RUNS, STEPS, milliseconds_between
from loupe_core.schema.traits import Traits

# Raise this when a rule changes: the next ingest then makes the derived tables again. The same holds for the rules in
# `schema/sums.py` and `schema/signatures.py`.
ASSEMBLER_VERSION = 3

_MODEL = pl.coalesce("response_model", "request_model").alias("model")


class Assembled(NamedTuple):
    steps: pl.DataFrame
    runs: pl.DataFrame


def assemble(spans: pl.LazyFrame, traits: Traits) -> Assembled:
    """Derive the `STEPS` and `RUNS` rows of some runs from all of their `SPANS` rows."""
    stored = spans.filter(pl.col("record") != "log").drop(*PAYLOADS, "source").collect()
    stored = _for_speed(_without_score_carriers(stored))
    records = best_copies(stored)
    is_step = pl.col("record") == "span"
    steps, others = records.filter(is_step), records.filter(~is_step)

    steps = with_match_keys(count_once(with_prompts(number_steps(mark_tools(steps, traits)))))
    times = run_times(steps, others, traits)
    steps = steps.join(times.select("run_id", run_started_at="started_at"), on="run_id", maintain_order="left")
    steps = billed_usage(count_across_traces(steps.with_columns(_MODEL))).with_columns(
        _MODEL,  # A call may have taken it from its twin.
        name=pl.coalesce("name", "kind"),
        tool=pl.when(pl.col("kind") == "tool").then(pl.coalesce("tool", bare("name"), "kind")),
        duration_ms=milliseconds_between("started_at", "ended_at"),
    )
    formats = stored.select("run_id", "format").unique()
    runs = describe_runs(times, steps, others, formats=formats, traits=traits)
    of_run = runs.select(run_agent="agent", run_id=pl.col("id").cast(steps["run_id"].dtype))
    steps = with_subagents(steps.join(of_run, on="run_id", maintain_order="left")).with_columns(agent="run_agent")
    steps = steps.select(STEPS.names()).cast(STEPS)
    return Assembled(steps, with_call_values(runs, steps).select(RUNS.names()))


def _without_score_carriers(spans: pl.DataFrame) -> pl.DataFrame:
    """A span that only holds scores is no step, unless it has the judge's own calls below it."""
    if not spans["is_score_carrier"].count():
        return spans
    carriers = spans.filter("is_score_carrier").select("run_id", "span_id")
    alone = carriers.join(spans, left_on=["run_id", "span_id"], right_on=["run_id", "parent_id"], how="anti")
    return spans.join(alone, on=["run_id", "span_id"], how="anti")


def _for_speed(spans: pl.DataFrame) -> pl.DataFrame:
    """The same values, faster to sort and join: run ids as an ordered enum, and empty columns as literals."""
    empty = (pl.lit(None, column.dtype).alias(column.name) for column in spans if not column.count())
    return spans.with_columns(empty).with_columns(pl.col("run_id").cast(pl.Enum(spans["run_id"].unique().sort())))
