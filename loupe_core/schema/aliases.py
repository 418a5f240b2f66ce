"""Aliases: values that every report shows under another name. The store keeps the names as they were recorded."""

from collections.abc import Mapping

import polars as pl

from loupe_core.schema.dimensions import dimension_named
from loupe_core.schema.filter import Condition

Aliases = Mapping[str, Mapping[str, str]]  # For each dimension, old values with their new ones.

_PRICED_BY = ("model", "provider")  # An alias must not change a price, so steps keep these as `recorded_NAME` too.


def renamed_runs(runs: pl.LazyFrame, aliases: Aliases) -> pl.LazyFrame:
    for name, pairs in aliases.items():
        runs = runs.with_columns(dimension_named(name).renamed(pairs))
    return runs


def renamed_steps(steps: pl.LazyFrame, aliases: Aliases) -> pl.LazyFrame:
    """It also takes sums, which have only some of the columns."""
    columns = steps.collect_schema() if aliases else ()
    on_steps = [name for name in aliases if name in columns]
    recorded = [pl.col(name).alias(f"recorded_{name}") for name in _PRICED_BY if name in on_steps]
    renamed = {name: dimension_named(name).renamed_value(pl.col(name), aliases[name]) for name in on_steps}
    return steps.with_columns(*recorded, **renamed)


def with_recorded_names(steps: pl.LazyFrame) -> pl.LazyFrame:
    """Undo `renamed_steps` for the names that decide a price."""
    columns = steps.collect_schema()
    return steps.with_columns(**{name: f"recorded_{name}" for name in _PRICED_BY if f"recorded_{name}" in columns})


def with_shown_names(priced: pl.LazyFrame, aliases: Aliases) -> pl.LazyFrame:
    """Undo `with_recorded_names`."""
    return priced.with_columns(pl.col(name).replace(aliases[name]) for name in _PRICED_BY if name in aliases)


def with_old_names(condition: Condition, aliases: Aliases) -> Condition:
    """The condition for stored rows, in which a value may still have any of its old names."""
    pairs, asked = _pairs(condition, aliases), set(condition.values)
    has_version = condition.dimension.has_version
    old_names = [old for old, new in pairs.items() if new in asked or (has_version and asked & {*new.split("@", 1)})]
    return condition._replace(values=[*condition.values, *old_names])


def with_new_names(condition: Condition, aliases: Aliases) -> Condition:
    """A filter or a link that was written before the alias still selects the same thing."""
    pairs = _pairs(condition, aliases)
    return condition._replace(values=[pairs.get(value, value) for value in condition.values])


def _pairs(condition: Condition, aliases: Aliases) -> Mapping[str, str]:
    """The dimension's aliases. One between two names also holds for each version that the condition asks for."""
    pairs = aliases.get(condition.dimension.name, {})
    if not condition.dimension.has_version:
        return pairs
    versions = [value[value.index("@") :] for value in condition.values if "@" in value]
    return {old + version: new + version for old, new in pairs.items() for version in versions} | dict(pairs)
