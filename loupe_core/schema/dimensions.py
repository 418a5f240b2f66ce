"""What runs and calls can be filtered, grouped and compared by. Every layer looks up a dimension's name here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.schema.spans import Outcome


@dataclass(frozen=True)
class Dimension:
    """One name for filters, URLs and groupings, and where the stored tables hold its values.

    Attributes:
        column: The column of `runs` that a filter tests.
        is_list: A run can have several values, so groups by it can add up to more than the total.
        is_stated: Any record of a source can state it, so `spans` has the same column. Other dimensions are derived.
        is_on_steps: Each step has a copy of its run's value, so filtering or grouping steps needs no join.
        call_column: The column of `steps` with each call's own value. Grouping by it splits a run's spend.
        in_cost_review: The cost review has a table for it without being asked.
        allowed: The only values that it can have, if there is such a list.
    """

    name: str
    column: str
    is_list: bool = False
    is_stated: bool = False
    is_on_steps: bool = False
    call_column: str | None = None
    in_cost_review: bool = False
    allowed: tuple[str, ...] = ()

    @property
    def value(self) -> pl.Expr:
        """The run's value, or its list of values, named after the dimension."""
        return pl.col(self.column).alias(self.name)

    def matches(self, values: Sequence[str]) -> pl.Expr:
        """Whether a row has any of `values`. Never null."""
        if self.is_list:
            return pl.any_horizontal(self.value.list.contains(value) for value in values).fill_null(False)
        return self.value.is_in(values).fill_null(False)

    def one_row_per_value(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add the column `name` to rows of `runs`. A run with several values is repeated, and one with none stays."""
        named = rows.with_columns(self.value)
        return named.explode(self.name, empty_as_null=True) if self.is_list else named


AGENT = Dimension("agent", "agent", is_on_steps=True)
MODEL = Dimension("model", "model", call_column="model")
DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        AGENT,
        MODEL,
        Dimension("tool", "tools", is_list=True),
        Dimension("tag", "tags", is_list=True, is_stated=True, in_cost_review=True),
        Dimension("outcome", "outcome", allowed=get_args(Outcome)),
        Dimension("service", "service", is_stated=True, in_cost_review=True),
        Dimension("environment", "environment", is_stated=True, in_cost_review=True),
        Dimension("release", "release", is_stated=True),
        Dimension("session", "session", is_stated=True),
        Dimension("user", "user", is_stated=True, in_cost_review=True),
    )
}
# The text columns that a record states about its run. `Span`, `runs` and `Run` all have them under these names.
LABELS = tuple(one.column for one in DIMENSIONS.values() if one.is_stated and not one.is_list)


def dimension_named(name: str) -> Dimension:
    if name not in DIMENSIONS:
        raise LoupeError(f"There is no dimension {name!r}: use {', '.join(DIMENSIONS)}.")
    return DIMENSIONS[name]
