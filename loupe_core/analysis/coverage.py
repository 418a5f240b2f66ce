"""What the selected runs can be filtered and grouped by."""

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import ATTRIBUTE, DIMENSIONS, MODEL, Dimension

TOP_VALUES = 5


def coverage(selection: Selection) -> pl.DataFrame:
    """Each dimension that some run has: `name`, its `runs` and their `share`, distinct `values`, and the `top` ones.

    The built-in dimensions come first, then the attributes that the most runs have.
    """
    runs = selection.runs()
    total = runs.select(pl.len()).collect().item()
    entries = runs.select(entry=pl.col("attributes").map.entries()).explode("entry").drop_nulls().unnest("entry")
    counts = entries.group_by("value", name=ATTRIBUTE + pl.col("key")).len()
    attributes = _described(counts).join(counts.group_by("name").agg(runs=pl.col("len").sum()), on="name")
    frames = [
        *(_built_in(selection, one) for one in DIMENSIONS.values()),
        attributes.sort(-pl.col("runs").cast(int), "name"),
    ]
    return pl.concat(frame.collect() for frame in frames).with_columns(share=pl.col("runs") / total)


def dimension_names(selection: Selection) -> list[str]:
    """The names to offer for grouping, attributes first. It is quick, as it ignores the filter and reads no values."""
    return [*(ATTRIBUTE + name for name in attribute_names(selection.snapshot)), *DIMENSIONS]


def _built_in(selection: Selection, dimension: Dimension) -> pl.LazyFrame:
    if dimension is MODEL:  # Grouping uses every model that was called, not only each run's main one.
        rows = selection.steps().select(id="run_id", value="model").unique()
    else:
        rows = dimension.one_row_per_value(selection.runs()).select("id", value=dimension.name)
    rows = rows.drop_nulls()
    counts = rows.group_by("value").len().with_columns(name=pl.lit(dimension.name))
    return _described(counts).join(rows.select(runs=pl.col("id").n_unique()), how="cross")


def _described(counts: pl.LazyFrame) -> pl.LazyFrame:
    in_order = counts.sort("len", "value", descending=[True, False])
    return in_order.group_by("name").agg(values=pl.len(), top=pl.col("value").head(TOP_VALUES))
