"""Find older LangGraph tool calls. Langfuse records them as plain spans under the node `tools`."""

import polars as pl

from loupe_core.schema.traits import Trait, Traits, has_trait

_NODE = "tools"
_PLUMBING = r"^(?:Runnable|ChannelWrite|Branch<|_|(?:tools|tools_condition|route_tool_responses|should_continue)$)"


def mark_tools(spans: pl.DataFrame, traits: Traits) -> pl.DataFrame:
    """Set their kind to `tool`, unless a sibling or a child of the span is already marked as a tool."""
    plain = (pl.col("kind") == "other") & (
        has_trait(traits, Trait.UNMARKED_TOOLS) | (pl.col("scope") == "langfuse-sdk")
    )
    is_node = plain & (pl.col("name") == _NODE)
    if not spans.select(is_node.any()).item():
        return spans

    def key(column: str) -> pl.Expr:
        return pl.struct("run_id", pl.col(column).alias("id"))

    own, parent = key("span_id"), key("parent_id")
    above_tools = parent.filter(pl.col("kind") == "tool").implode()
    nodes = own.filter(is_node & ~own.is_in(above_tools)).implode()
    is_tool = plain & parent.is_in(nodes) & ~own.is_in(above_tools) & ~pl.col("name").str.contains(_PLUMBING)
    return spans.with_columns(kind=pl.when(is_tool).then(pl.lit("tool")).otherwise("kind"))
