"""What runs and calls can be filtered, grouped and compared by. Every layer looks up a dimension's name here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.schema import attributes
from loupe_core.schema.spans import Outcome

ATTRIBUTE = "attr."  # An attribute's dimension is named with this prefix.
NO_VALUE = "(none)"  # In filters and tables, this means runs that have no value.


@dataclass(frozen=True)
class Dimension:
    """One name for filters, URLs and groupings, and where the stored tables hold its values.

    Attributes:
        column: The column of `runs` that a filter tests. If `steps` has a column for it too, that is called `name`.
        is_list: A run can have several values, so groups of runs can add up to more than the total.
        is_stated: Any record of a source can state it, so `spans` has it too. Other dimensions are derived.
        is_on_steps: Each step has a copy of its run's value, so filtering or grouping steps needs no join.
        belongs_to_calls: Each call has its own value, so grouping by it splits a run's spend.
        has_version: Values are `name@version`, and a filter can give the name or the version alone.
        in_cost_review: The cost review has a table for it without being asked.
        allowed: The only values that it can have, if there is such a list.
    """

    name: str
    column: str
    is_list: bool = False
    is_stated: bool = False
    is_on_steps: bool = False
    belongs_to_calls: bool = False
    has_version: bool = False
    in_cost_review: bool = False
    allowed: tuple[str, ...] = ()

    @property
    def attribute(self) -> str | None:
        """The attribute's own name, if this dimension is one."""
        return self.name.removeprefix(ATTRIBUTE) if self.name.startswith(ATTRIBUTE) else None

    @property
    def value(self) -> pl.Expr:
        """The run's value, or its list of values, named after the dimension."""
        column = pl.col(self.column)
        return (column.map.get(self.attribute) if self.attribute else column).alias(self.name)

    def matches(self, values: Sequence[str]) -> pl.Expr:
        """Whether a run has any of `values`. Never null."""
        if not self.is_list:
            return (self.value.fill_null(NO_VALUE) if NO_VALUE in values else self.value).is_in(values).fill_null(False)
        tests = [self.value.list.contains(value) for value in values]
        if self.has_version:
            parts = pl.element().str.splitn("@", 2).struct.unnest()
            tests.append(self.value.list.eval(pl.any_horizontal(parts.is_in(values))).list.any())
        if NO_VALUE in values:
            tests.append(self.value.list.len().fill_null(0) == 0)
        return pl.any_horizontal(tests).fill_null(False)

    def record_matches(self, values: Sequence[str]) -> pl.Expr:
        """Whether a row of `spans` states any of `values`. A record that says nothing does not match `NO_VALUE`."""
        if not (values := [value for value in values if value != NO_VALUE]):
            return pl.lit(False)
        if not self.attribute:
            return self.matches(values)
        packed = pl.concat_str("attributes", "resource_attributes", ignore_nulls=True)
        return attributes.has_any(packed, self.attribute, values)

    def one_row_per_value(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add the column `name` to rows of `runs`. A run with several values is repeated, and one with none stays."""
        named = rows.with_columns(self.value)
        return named.explode(self.name, empty_as_null=True) if self.is_list else named

    def renamed(self, names: Mapping[str, str]) -> pl.Expr:
        """The column of `runs`, with some of this dimension's values replaced."""
        column = pl.col(self.column)
        if self.attribute:
            key, value = pl.element().struct["key"], pl.element().struct["value"]
            entry = pl.struct(key, value=pl.when(key == self.attribute).then(value.replace(names)).otherwise(value))
            return column.map.entries().list.eval(entry).list.to_map()
        if self.is_list:
            return column.list.eval(self.renamed_value(pl.element(), names)).list.unique(maintain_order=True)
        return column.replace(names)

    def renamed_value(self, value: pl.Expr, names: Mapping[str, str]) -> pl.Expr:
        """A name with no version stands for all its versions, and each keeps its own."""
        if not self.has_version:
            return value.replace(names)
        by_name = value.str.replace("(?s)@.*", "").replace(names) + value.str.replace("^[^@]*", "")
        return pl.when(value.is_in(list(names))).then(value.replace(names)).otherwise(by_name)


AGENT = Dimension("agent", "agent", is_on_steps=True)
MODEL = Dimension("model", "model", belongs_to_calls=True)
DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        AGENT,
        MODEL,
        Dimension("provider", "providers", is_list=True, belongs_to_calls=True),
        Dimension("prompt", "prompts", is_list=True, belongs_to_calls=True, has_version=True),
        Dimension("subagent", "subagents", is_list=True, belongs_to_calls=True),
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


class UnknownDimension(LoupeError):
    """`attributes` are the names of the store's attributes, or None if the caller has no store."""

    def __init__(self, name: str, attributes: Iterable[str] | None = None) -> None:
        self.name = name
        known = [*DIMENSIONS, "since", "until", *(ATTRIBUTE + one for one in attributes or ())]
        if suggestion := closest_name(name, (one for one in known if one != name)):
            remedy = f"Did you mean {suggestion}?"
        elif attributes is None:
            remedy = f"Use {', '.join(DIMENSIONS)} or, for an attribute, {ATTRIBUTE}{name}."
        else:
            remedy = "`loupe dimensions` lists those that the store has."
        cause = f"No run has the attribute {name!r}." if is_dimension(name) else f"There is no dimension {name!r}."
        super().__init__(f"{cause} {remedy}")


def is_dimension(name: str) -> bool:
    """Any name can be an attribute's. Only a store can tell whether a run has it."""
    return name in DIMENSIONS or (name.startswith(ATTRIBUTE) and name != ATTRIBUTE)


def dimension_named(name: str) -> Dimension:
    if not is_dimension(name):
        raise UnknownDimension(name)
    return DIMENSIONS.get(name) or Dimension(name, "attributes", is_stated=True)


def closest_name(name: str, known: Iterable[str]) -> str | None:
    """The same name in another spelling, else a similar one, else one that shares a word with it."""

    def words(text: str) -> list[str]:
        return text.removeprefix(ATTRIBUTE).lower().replace("_", ".").replace(" ", ".").split(".")

    by_spelling = {".".join(words(one)): one for one in sorted(known, key=len, reverse=True)}
    wanted = words(name)
    similar = get_close_matches(".".join(wanted), by_spelling, n=1, cutoff=0.75)
    containing = sorted((one for one in by_spelling if set(wanted) <= set(words(one))), key=len)
    contained = [word for word in reversed(wanted) if word in by_spelling]
    return next((by_spelling[one] for one in (*similar, *containing, *contained)), None)
