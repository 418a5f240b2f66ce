"""A run as a flat list of rows in pre-order. A subtree is a slice, and no function needs recursion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl

from loupe_core.schema.tables import IS_RETRIEVAL, milliseconds_between

Children = Mapping[int | None, Sequence[int]]  # The roots are the children of None.

START_MS = milliseconds_between("run_started_at", "started_at").alias("start_ms")
END_MS = milliseconds_between("run_started_at", "ended_at").alias("end_ms")
LABEL = pl.coalesce("tool", "name").alias("label")
# A replayed step is not counted, but it is the run's only record of its call, unlike a twin or a wrapper.
IS_OWN_CALL = pl.col("counted") | pl.col("left_out").eq_missing("replayed")


def children_of(parents: Sequence[int | None]) -> dict[int | None, list[int]]:
    children: dict[int | None, list[int]] = defaultdict(list)
    for idx, parent in enumerate(parents):
        children[parent].append(idx)
    return dict(children)


def preorder(children: Children) -> list[int]:
    order: list[int] = []
    waiting = list(reversed(children.get(None, ())))
    while waiting:
        order.append(waiting.pop())
        waiting.extend(reversed(children.get(order[-1], ())))
    return order


def depths(parents: Sequence[int | None]) -> list[int]:
    """This function and `descendants` assume that a parent's idx is lower than its children's."""
    found: list[int] = []
    for parent in parents:
        found.append(0 if parent is None else found[parent] + 1)
    return found


def descendants(parents: Sequence[int | None]) -> list[int]:
    counts = [0] * len(parents)
    for idx in reversed(range(len(parents))):
        if (parent := parents[idx]) is not None:
            counts[parent] += counts[idx] + 1
    return counts


def tree(steps: pl.DataFrame) -> pl.DataFrame:
    """The priced steps of one run in pre-order, with their place in the tree and totals that include all below them.

    A total is null, not 0, where no step in it has a value. Embedding tokens are in no total, as in `Run`.
    """
    parents = steps["parent_idx"].to_list()
    placed = steps.with_columns(
        LABEL,
        START_MS,
        depth=pl.Series(depths(parents), dtype=pl.Int32),
        descendants=pl.Series(descendants(parents), dtype=pl.Int32),
    )
    failed = pl.col("error").is_not_null().cast(pl.Int64)
    tokens = pl.coalesce(pl.col("input_tokens") + pl.col("output_tokens"), "input_tokens", "output_tokens")
    return placed[pl.Series(preorder(children_of(parents)), dtype=pl.UInt32)].with_columns(
        total_tokens=_total(pl.when(~IS_RETRIEVAL).then(tokens)),
        total_cost_usd=_total(pl.col("cost_usd")),
        unpriced_calls=_sum(pl.col("unpriced").cast(pl.Int64)),
        calls_without_usage=_sum(pl.col("without_usage").cast(pl.Int64)),
        errors_below=_sum(failed) - failed,
    )


def _total(values: pl.Expr) -> pl.Expr:
    return pl.when(_sum(values.is_not_null().cast(pl.Int64)) > 0).then(_sum(values.fill_null(0)))


def _sum(values: pl.Expr) -> pl.Expr:
    running = values.cum_sum()
    return running.gather(pl.int_range(pl.len()) + pl.col("descendants")) - running + values
