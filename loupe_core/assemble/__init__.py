"""Spans to steps and runs, once for all formats. The result depends on which spans there are, never on their order."""

from typing import NamedTuple

import polars as pl

from loupe_core.assemble.copies import best_copies
from loupe_core.assemble.counting import count_once
from loupe_core.assemble.langgraph import mark_tools
from loupe_core.assemble.names import bare
from loupe_core.assemble.runs import describe_runs
from loupe_core.assemble.tree import number_steps
from loupe_core.schema.tables import PAYLOADS, STEPS, milliseconds_between
from loupe_core.schema.traits import Traits

# Raise this when a rule changes: the next ingest then derives `steps/` and `runs/` again.
ASSEMBLER_VERSION = 1


class Assembled(NamedTuple):
    steps: pl.DataFrame
    runs: pl.DataFrame


def assemble(spans: pl.LazyFrame, traits: Traits) -> Assembled:
    """Derive the `STEPS` and `RUNS` rows of some runs from all of their `SPANS` rows."""
    stored = spans.filter(pl.col("record") != "log").drop(*PAYLOADS, "source").collect()
    stored = _lightened(stored)
    records = best_copies(stored)
    is_step = pl.col("record") == "span"

    steps = count_once(number_steps(mark_tools(records.filter(is_step), traits))).with_columns(
        name=pl.coalesce("name", "kind"),
        tool=pl.when(pl.col("kind") == "tool").then(pl.coalesce("tool", bare("name"), "kind")),
        model=pl.coalesce("response_model", "request_model"),
        duration_ms=milliseconds_between("started_at", "ended_at"),
    )
    formats = stored.select("run_id", "format").unique()
    runs = describe_runs(steps, records.filter(~is_step), formats=formats, traits=traits)
    of_run = runs.select("agent", run_id=pl.col("id").cast(steps["run_id"].dtype), run_started_at="started_at")
    steps = steps.drop("agent").join(of_run, on="run_id", maintain_order="left")
    return Assembled(steps.select(STEPS.names()).cast(STEPS), runs)


def _lightened(spans: pl.DataFrame) -> pl.DataFrame:
    """The same values, quicker to sort and join: run ids as an enum in their order, and empty columns as literals."""
    empty = (pl.lit(None, column.dtype).alias(column.name) for column in spans if not column.count())
    return spans.with_columns(empty).with_columns(pl.col("run_id").cast(pl.Enum(spans["run_id"].unique().sort())))
