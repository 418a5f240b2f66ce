"""What a step takes from the steps above it: the sub-agent that it works for, and the prompt that it was given."""

import polars as pl

from loupe_core.assemble.names import bare
from loupe_core.assemble.tree import nearest_above


def with_subagents(steps: pl.DataFrame) -> pl.DataFrame:
    """`steps` has the run's agent as `run_agent`. An agent step belongs to the sub-agent that it starts."""
    is_agent = pl.col("kind") == "agent"
    is_top = pl.col("parent_idx").is_null() & pl.col("parent_id").is_null()
    name = pl.coalesce("agent", bare("name"))
    is_subagent = is_agent & ~is_top & (name != pl.col("run_agent"))
    # The pattern in `bare` is slow, so it gets only the names that need it.
    inner = steps.lazy().filter(is_agent & ~is_top).select("agent", "name", "run_agent").collect()
    if not inner.select((name != pl.col("run_agent")).any()).item():
        return steps.with_columns(subagent=pl.lit(None, pl.String))
    named = steps.with_columns(pl.when(is_agent & pl.col("agent").is_null()).then("name"))
    own = named.select(pl.when(is_subagent).then(name).when(is_agent).then(pl.lit(""))).to_series()
    return steps.with_columns(subagent=nearest_above(steps, own).replace("", None))


def with_prompts(steps: pl.DataFrame) -> pl.DataFrame:
    """Some SDKs name the prompt on the span around the model calls. In the end only those calls keep it."""
    is_call = pl.col("kind") == "llm"
    if steps.select((pl.col("prompt").is_not_null() & ~is_call).any()).item():
        steps = steps.with_columns(prompt=nearest_above(steps, _with_prompts_of_templates(steps)))
    return steps.with_columns(pl.when(is_call).then("prompt"))


def _with_prompts_of_templates(steps: pl.DataFrame) -> pl.Series:
    """LangChain names the prompt on a step with no children that fills in the template, just before the call."""
    parents = steps.select("run_id", idx="parent_idx", is_parent=True).unique()
    marked = steps.select("run_id", "idx", "parent_idx", "kind", "prompt").join(
        parents, on=["run_id", "idx"], how="left", maintain_order="left"
    )
    template = pl.when((pl.col("kind") == "other") & pl.col("is_parent").is_null()).then("prompt")
    return marked.select(pl.col("prompt").fill_null(template.shift().over("run_id", "parent_idx"))).to_series()
