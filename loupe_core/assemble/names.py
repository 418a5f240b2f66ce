"""Names without the operation that instrumentations write around them."""

import polars as pl

_PREFIX = r"^(?:(?:execute_tool|invoke_agent|invoke_workflow|running tool:)\s+|tool\.)(.+)$"
_SUFFIX = r"^(.+)\.(?:tool|agent|workflow)$"


def bare(column: str) -> pl.Expr:
    """`execute_tool get_weather` and `get_weather.tool` both give `get_weather`."""
    return pl.col(column).str.replace(_PREFIX, "$1").str.replace(_SUFFIX, "$1")
