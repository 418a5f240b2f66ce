"""One row for each run, from its steps and from the records that describe it as a whole."""

import polars as pl

from loupe_core.assemble.tops import agent_name, top_steps
from loupe_core.schema import attributes
from loupe_core.schema.dimensions import LABELS
from loupe_core.schema.tables import (
    HAS_USAGE,
    IS_LLM_CALL,
    IS_MODEL_CALL,
    IS_RETRIEVAL,
    IS_TOOL_CALL,
    REPLAY_AGENT,
    RUNS,
    milliseconds_between,
)
from loupe_core.schema.traits import Trait, Traits, has_trait

_FACTS = ("run_name", *LABELS, "parent_run_id", "forked_from_step")
_COUNTS = ("steps", "llm_calls", "tool_calls", "tool_errors", "total_input_tokens", "total_output_tokens")
_CALL_VALUES = {
    "tools": ("tool", IS_TOOL_CALL),
    "providers": ("provider", IS_MODEL_CALL | HAS_USAGE),
    "prompts": ("prompt", IS_LLM_CALL),
    "subagents": ("subagent", pl.lit(True)),
}
_FAILED = pl.col("error").is_not_null()


def describe_runs(
    times: pl.DataFrame, steps: pl.DataFrame, others: pl.DataFrame, *, formats: pl.DataFrame, traits: Traits
) -> pl.DataFrame:
    """Build the rows of `runs`.

    `others` are the run-level records, and `formats` has the formats of each run's records.
    """
    step_rows, other_rows = steps.lazy(), others.lazy()
    runs = times.lazy()
    for part in (
        _facts(step_rows, other_rows),
        _tags(step_rows, other_rows, formats.lazy().filter(has_trait(traits, Trait.TAGS_RUNS))),
        _attributes(step_rows, other_rows),
        _totals(step_rows),
        _main_models(step_rows),
        top_steps(step_rows),
        other_rows.filter(record="run_end").select("run_id", end_failed=_FAILED, end_error="error"),
    ):
        runs = runs.join(part, on="run_id", how="left")

    # Some formats record the end of a run. In the others the top step shows it. Null: the end has not arrived.
    states_end = pl.col("states_end")
    failed = pl.when(states_end).then("end_failed").otherwise("top_failed")
    # Importers write "error" for a failure with no message.
    stated_error = pl.when(states_end & (pl.col("end_error") != "error")).then("end_error")
    any_error = pl.col("any_error").fill_null(False)
    return (
        runs.with_columns(
            pl.col(_COUNTS).fill_null(0),
            pl.col("tags").fill_null([]),
            pl.col("attributes").fill_null(pl.lit({}, attributes.MAP)),
            trivial=pl.col("trivial").fill_null(False) | (agent_name() == REPLAY_AGENT),
            id="run_id",
            name=pl.coalesce("run_name", "top_name", "outer_agent", "first_name", pl.col("run_id").cast(pl.String)),
            agent=agent_name(),
            duration_ms=milliseconds_between("started_at", "ended_at"),
            status=pl.when(pl.when(states_end).then(failed.fill_null(True)).otherwise(any_error))
            .then(pl.lit("error"))
            .otherwise(pl.lit("ok")),
            error=pl.when(failed).then(pl.coalesce(stated_error, "top_error", "end_error")),
            outcome=pl.when(failed.is_null())
            .then(pl.lit("unfinished"))
            .when(failed)
            .then(pl.lit("failed"))
            .when(any_error)
            .then(pl.lit("recovered"))
            .otherwise(pl.lit("ok")),
        )
        .select(pl.col(name).cast(dtype) for name, dtype in RUNS.items() if name not in _CALL_VALUES)
        .sort("id")
        .collect(engine="in-memory")
    )


def with_call_values(runs: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Add the lists of tools, providers and so on, which let a filter find runs without reading their steps."""
    rows = runs.lazy()
    for name, (column, is_wanted) in _CALL_VALUES.items():
        if steps[column].count():
            values = steps.lazy().filter(is_wanted).select(column, id="run_id").drop_nulls().unique().sort(column)
            lists = values.group_by("id").agg(pl.col(column).alias(name))
            rows = rows.join(lists, on="id", how="left", maintain_order="left").with_columns(pl.col(name).fill_null([]))
        else:
            rows = rows.with_columns(pl.lit([], RUNS[name]).alias(name))
    return rows.collect(engine="in-memory")


def _attributes(steps: pl.LazyFrame, others: pl.LazyFrame) -> pl.LazyFrame:
    """Records about the whole run come first, then the steps nearest the top, and last their resources."""
    has_missing_parent = pl.col("parent_idx").is_null() & pl.col("parent_id").is_not_null()

    def in_order(column: str) -> pl.LazyFrame:
        stated = steps.drop_nulls(column).sort(pl.col("depth") + has_missing_parent, "idx")
        return _by_authority(stated, others, column).select("run_id", attributes=column)

    resources = in_order("resource_attributes").unique(maintain_order=True)
    return attributes.first_of_each_name(pl.concat([in_order("attributes"), resources]), "run_id")


def _by_authority(steps: pl.LazyFrame, others: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    """Run-level records first, then steps in order."""
    return pl.concat([others.sort("record").select("run_id", *columns), steps.select("run_id", *columns)])


def _facts(steps: pl.LazyFrame, others: pl.LazyFrame) -> pl.LazyFrame:
    return _by_authority(steps, others, *_FACTS).group_by("run_id").agg(pl.all().first(ignore_nulls=True))


def _tags(steps: pl.LazyFrame, others: pl.LazyFrame, formats: pl.LazyFrame) -> pl.LazyFrame:
    own = _by_authority(steps, others, "tags").drop_nulls().explode("tags").drop_nulls()
    origin = formats.sort("format").rename({"format": "tags"})
    return pl.concat([own, origin]).unique(maintain_order=True).group_by("run_id").agg("tags")


def _totals(steps: pl.LazyFrame) -> pl.LazyFrame:
    has_twin = ((pl.col("left_out") == "twin") & pl.col("twin_of").is_null()).any()  # In another run.
    totals = steps.group_by("run_id").agg(
        steps=pl.len(),
        llm_calls=IS_LLM_CALL.sum(),
        tool_calls=IS_TOOL_CALL.sum(),
        tool_errors=(IS_TOOL_CALL & _FAILED).sum(),
        total_input_tokens=pl.when(~IS_RETRIEVAL).then("input_tokens").sum(),
        total_output_tokens=pl.when(~IS_RETRIEVAL).then("output_tokens").sum(),
        any_error=(_FAILED & ~pl.col("replayed")).any(),
        trivial=((pl.col("kind") == "other") | (pl.col("is_call") & ~pl.col("counted") & has_twin)).all(),
        first_name=pl.col("name").first(),
    )
    agents = steps.drop_nulls("agent").sort("depth", "idx").group_by("run_id").agg(outer_agent=pl.col("agent").first())
    return totals.join(agents, on="run_id", how="left")


def _main_models(steps: pl.LazyFrame) -> pl.LazyFrame:
    """Each run's most used model. Answered calls come first, because a failed call often names only an alias."""
    calls = steps.filter(IS_LLM_CALL).drop_nulls("model")
    uses = calls.group_by("run_id", "model").agg(answered=(~_FAILED).any(), calls=pl.len(), last=pl.col("idx").max())
    return uses.sort("answered", "calls", "last").group_by("run_id").agg(pl.col("model").last())
