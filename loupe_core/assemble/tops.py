"""The top step of each run, and the agent's name, which depends on it."""

import polars as pl

from loupe_core.assemble.names import bare

_FAILED = pl.col("error").is_not_null()
_IS_ROOT = pl.col("parent_idx").is_null()
# A step with no parent or, when the caller is traced elsewhere, the only root, if that is no model or tool call.
MAY_BE_TOP = _IS_ROOT & (
    pl.col("parent_id").is_null()
    | ((_IS_ROOT.sum().over("run_id") == 1) & ~pl.col("is_call") & (pl.col("kind") != "tool"))
)
# What frameworks call a step when it has no name of its own.
_DEFAULT_NAMES = ("invoke_agent", "invoke_workflow", "agent", "agent run", "agent workflow")


def top_steps(steps: pl.LazyFrame) -> pl.LazyFrame:
    """The step whose end is the run's end. Of several, it is the last to end."""
    return (
        steps.filter(_IS_ROOT)
        .filter(MAY_BE_TOP)
        .sort(~pl.col("open"), "ended_at", "idx")
        .group_by("run_id")
        .agg(
            top_name=pl.col("name").last(),
            top_agent=pl.col("agent").last(),
            top_is_agent=(pl.col("kind") == "agent").last(),
            top_is_call=(pl.col("is_call") & pl.col("left_out").ne_missing("wrapper")).last(),
            top_model=pl.coalesce("request_model", "model").str.replace(r"-[\d-]{8,10}$", "").last(),
            top_failed=pl.when(_FAILED | ~pl.col("open")).then(_FAILED).last(),
            top_error=pl.col("error").last(),
        )
    )


def agent_name() -> pl.Expr:
    """A name that stays the same after a model swap. Langfuse names a trace after its root, such as `chat gpt-4o`."""

    def without_model(column: str) -> pl.Expr:
        return pl.when(~pl.col(column).str.contains(pl.col("top_model"), literal=True).fill_null(False)).then(
            bare(column)
        )

    own_name = pl.when(~bare("top_name").str.to_lowercase().is_in(_DEFAULT_NAMES)).then(without_model("top_name"))
    return pl.coalesce(
        without_model("run_name"),
        pl.when("top_is_agent").then(pl.coalesce("top_agent", own_name)),
        "outer_agent",
        pl.when(~pl.col("top_is_call")).then(without_model("top_name")),
        "service",
        pl.lit("unknown"),
    )
