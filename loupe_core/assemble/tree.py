"""Number the steps of each run by start time, with every parent before its children."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.int64]


def number_steps(spans: pl.DataFrame) -> pl.DataFrame:
    """Add `idx`, `parent_idx`, `depth` and `open` (the source gave no end), and sort by run and idx."""
    spans = spans.with_columns(
        open=pl.col("ended_at").is_null(), ended_at=pl.max_horizontal("started_at", "ended_at")
    ).sort("run_id", "started_at", "sequence", "ended_at", "span_id")

    parents = _without_cycles(_parent_rows(spans))
    rows = np.arange(len(parents))
    # A step takes the place of the latest starter on its path from the root, so a skewed clock cannot put it first.
    _, place = _climb(parents, rows, np.maximum)
    _, depth = _climb(parents, (parents >= 0).astype(np.int64), np.add)
    order = np.lexsort((depth, place))

    position = np.empty_like(order)
    position[order] = rows
    run_offset = spans.with_row_index().select(pl.col("index").first().over("run_id")).to_series().to_numpy()
    idx = position - run_offset
    return spans.with_columns(
        idx=pl.Series(idx),
        parent_idx=pl.when(pl.Series(parents >= 0)).then(pl.Series(idx[parents])),
        depth=pl.Series(depth),
    )[order]


def _parent_rows(spans: pl.DataFrame) -> Rows:
    """The row of each span's parent, or -1 when it is not there."""
    rows = spans.select("run_id", parent_id="span_id", row=pl.int_range(pl.len()))
    found = spans.select("run_id", "parent_id").join(
        rows, on=["run_id", "parent_id"], how="left", maintain_order="left"
    )
    return found["row"].fill_null(-1).to_numpy(writable=True)


def _without_cycles(parents: Rows) -> Rows:
    """Make the earliest step of each cycle a root."""
    top, earliest = _climb(parents, np.arange(len(parents)), np.minimum)
    parents[earliest[top[parents[top] >= 0]]] = -1
    return parents


def _climb(parents: Rows, values: Rows, combine: np.ufunc) -> tuple[Rows, Rows]:
    """Combine `values` along each row's path to its root; also return that root, or a row of the cycle it ends in.

    Each pass doubles the distance covered, so a tree 3,000 deep takes 12. A root's value may be combined repeatedly.
    """
    above = np.where(parents >= 0, parents, np.arange(len(parents)))
    for _ in range(len(parents).bit_length() + 1):
        values = combine(values, values[above])
        if (parents[above] < 0).all():
            break
        above = above[above]
    return above, values
