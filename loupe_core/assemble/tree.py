"""Number the steps of each run by start time, with every parent before its children."""

from collections.abc import Callable
from operator import add

import polars as pl

_ROW = pl.int_range(pl.len())


def number_steps(spans: pl.DataFrame) -> pl.DataFrame:
    """Add `idx`, `parent_idx`, `depth` and `open` (the source gave no end), and sort by run and idx."""
    spans = spans.with_columns(open=pl.col("ended_at").is_null(), ended_at=pl.max_horizontal("started_at", "ended_at"))
    order = ("run_id", "started_at", "sequence", "ended_at", "span_id")
    tree = spans.select(*order, "parent_id", span=_ROW).sort(order).with_columns(row=_ROW)

    rows = tree["row"]
    parents = _without_cycles(_parent_rows(tree), rows)
    # Sort each step by the latest start among itself and its ancestors, so that a wrong clock cannot put it before
    # them.
    _, place = _climb(parents, rows, _larger)
    _, depth = _climb(parents, parents.is_not_null().cast(pl.Int64), add)
    tree = (
        tree.select("span", "row", run=pl.col("run_id").rle_id(), parent=parents, place=place, depth=depth)
        .sort("place", "depth", "row")
        .with_columns(idx=_ROW.over("run"))
        .with_columns(parent_idx=pl.col("idx").sort_by("row").gather("parent"))
    )
    return spans[tree["span"]].with_columns(tree.select("idx", "parent_idx", "depth"))


def nearest_above(steps: pl.DataFrame, values: pl.Series) -> pl.Series:
    """For each numbered step, its own value or, if it has none, that of the nearest step above it that has one."""
    parents = steps.select(_ROW - pl.col("idx") + pl.col("parent_idx")).to_series()
    return _climb(parents, values, lambda own, above: own.fill_null(above))[1]


def _parent_rows(tree: pl.DataFrame) -> pl.Series:
    """The row of each span's parent, or null when it is not there."""
    keys = ["run_id", "parent_id"]
    parents = tree.select("run_id", "row", parent_id="span_id")
    return tree.select(keys).join(parents, on=keys, how="left", maintain_order="left")["row"]


def _without_cycles(parents: pl.Series, rows: pl.Series) -> pl.Series:
    """Make the earliest step of each cycle a root."""
    tops, earliest = _climb(parents, rows, _smaller)
    in_cycles = tops.filter(parents.gather(tops).is_not_null())
    return parents.scatter(earliest.gather(in_cycles).unique(), None) if len(in_cycles) else parents


def _climb(
    parents: pl.Series, values: pl.Series, combine: Callable[[pl.Series, pl.Series], pl.Series]
) -> tuple[pl.Series, pl.Series]:
    """For each row, return its root (or a row of the cycle above it), and `values` combined along the path to it.

    Each pass doubles the distance covered, so a depth of 3,000 takes 12 passes. A root's value may be combined more
    than once.
    """
    above = parents.fill_null(pl.int_range(pl.len()))
    for _ in range(len(parents).bit_length() + 1):
        values = combine(values, values.gather(above))
        if not parents.gather(above).count():
            break
        above = above.gather(above)
    return above, values


def _larger(a: pl.Series, b: pl.Series) -> pl.Series:
    return a.zip_with(a > b, b)


def _smaller(a: pl.Series, b: pl.Series) -> pl.Series:
    return a.zip_with(a < b, b)
