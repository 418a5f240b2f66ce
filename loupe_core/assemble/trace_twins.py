"""One call that two instrumentations record in two different traces. `docs/counting.md` states the rule."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from loupe_core.assemble.node import Node, edit_as_nodes

FARTHEST_RUNS = timedelta(days=1)  # Between the starts of the two runs. It limits the search in the store.
_FARTHEST_STARTS = timedelta(minutes=1)  # Between two calls that only their token counts can match.
_FAILED, _NO_COUNTS = -1, 0  # The `match_counts` of a call without usage.
_KEYS = ("call_id", "match_service", "match_scope", "match_counts")
_CALL = ("run_id", "idx", "kind", "model", "run_started_at", "started_at", "ended_at", *_KEYS)


def with_match_keys(steps: pl.DataFrame) -> pl.DataFrame:
    """Save what each call says about itself, before a twin changes it. A later trace is matched against that."""
    counts = pl.col("input_tokens").fill_null(0) * (1 << 32) + pl.col("output_tokens").fill_null(0)
    is_call = pl.col("is_call") & pl.col("counted")
    return steps.with_columns(
        match_service=pl.when(is_call).then("service"),
        match_scope=pl.when(is_call).then("scope"),
        match_counts=pl.when(is_call).then(
            pl.when(counts > 0).then(counts).when(pl.col("error").is_not_null()).then(_FAILED).otherwise(_NO_COUNTS)
        ),
    )


def calls_that_may_have_twins(steps: pl.LazyFrame) -> pl.LazyFrame | None:
    """The calls of the services that have several instrumentations. Most have one, and then this gives None."""
    calls = steps.drop_nulls("match_scope")
    scopes = calls.select("match_service", "match_scope").unique().collect(engine="streaming")
    services = scopes.filter(pl.len().over("match_service") > 1).select("match_service").unique()
    if services.is_empty():
        return None
    return calls.join(services.lazy(), on="match_service", how="semi", nulls_equal=True).select(_CALL)


def possible_twins(calls: pl.LazyFrame, others: pl.LazyFrame) -> pl.LazyFrame:
    """Each pair of one of `calls` and one of `others` that may be one call. The other's columns end in `_other`."""

    def both(name: str) -> tuple[pl.Expr, pl.Expr]:
        return pl.col(name), pl.col(f"{name}_other")

    def joined(left: pl.LazyFrame, right: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
        on = ["match_service", "kind", *keys]
        pairs = left.join(right, on=on, nulls_equal=True, coalesce=False, suffix="_other")
        return pairs.select(*_CALL, *(f"{name}_other" for name in _CALL))

    by_id = joined(calls.drop_nulls("call_id"), others.drop_nulls("call_id"), "call_id")
    # Many calls have equal counts, so each is joined only to those of its own minute and the two around it.
    minute = pl.col("started_at").dt.truncate(_FARTHEST_STARTS)
    nearby = pl.concat(others.with_columns(minute=minute + shift * _FARTHEST_STARTS) for shift in (-1, 0, 1))
    counted = calls.filter(pl.col("match_counts") != _NO_COUNTS).with_columns(minute=minute)
    (start, other_start), (end, other_end) = both("started_at"), both("ended_at")
    by_counts = joined(counted, nearby, "match_counts", "minute").filter(
        pl.any_horizontal(call_id.is_null() for call_id in both("call_id")),
        (start - other_start).abs() <= _FARTHEST_STARTS,
        (pl.col("match_counts") != _FAILED) | pl.Expr.eq(*both("model")),
    )
    return pl.concat([by_id, by_counts]).filter(
        pl.Expr.ne(*both("run_id")),
        pl.Expr.ne(*both("match_scope")),
        ((start < other_end) & (other_start < end)) | (start == other_start),
        pl.Expr.sub(*both("run_started_at")).abs() <= FARTHEST_RUNS,
    )


def count_across_traces(steps: pl.DataFrame) -> pl.DataFrame:
    """In each set of twins, count the call of the run with the most steps. Add `twin_run_id` to the others."""
    steps = steps.with_columns(twin_run_id=pl.lit(None, pl.String))
    calls = calls_that_may_have_twins(steps.lazy())
    if calls is None or not (sets := _sets_of_twins(possible_twins(calls, calls))):
        return steps
    numbered = pl.DataFrame(
        [(*call, number) for number, twins in enumerate(sets) for call in twins],
        schema={"run_id": steps["run_id"].dtype, "idx": steps["idx"].dtype, "set": pl.Int64},
        orient="row",
    )
    twins = (
        steps.with_columns(size=pl.len().over("run_id"))
        .join(numbered, on=["run_id", "idx"])
        .sort("set", -pl.col("size").cast(pl.Int64), "run_id")
    )
    counts_here = twins["set"].is_first_distinct()
    merged = edit_as_nodes(twins, lambda nodes: _merge(nodes, counts_here.to_list())).with_columns(
        twins["call_id"],
        twin_of=pl.lit(None, steps["twin_of"].dtype),
        twin_run_id=pl.when(~counts_here).then(pl.col("run_id").first().over("set").cast(pl.String)),
    )
    rest = steps.join(numbered, on=["run_id", "idx"], how="anti")
    return pl.concat([rest, merged.select(steps.columns)]).sort("run_id", "idx")


def _sets_of_twins(pairs: pl.LazyFrame) -> list[list[tuple[str, int]]]:
    """A set has at most one call from each run and each scope. Pairs with equal ids come first, then the closest."""
    apart = pl.sum_horizontal((pl.col(time) - pl.col(f"{time}_other")).abs() for time in ("started_at", "ended_at"))
    names = ("run_id", "idx", "match_scope", "call_id")
    has_no_id = pl.col("call_id").is_null() | pl.col("call_id_other").is_null()
    ordered = pairs.filter(pl.col("run_id") < pl.col("run_id_other")).sort(
        has_no_id, apart, "run_id", "idx", "run_id_other", "idx_other"
    )
    sets: dict[tuple[str, int, str, str | None], list[tuple[str, int, str, str | None]]] = {}
    for row in ordered.select(*names, *(f"{name}_other" for name in names)).collect().iter_rows():
        joined = [*sets.get(row[:4], [row[:4]]), *sets.get(row[4:], [row[4:]])]
        runs, _, scopes, call_ids = map(set, zip(*joined, strict=True))
        if len(runs) == len(scopes) == len(joined) and len(call_ids - {None}) <= 1:
            sets.update(dict.fromkeys(joined, joined))
    return [[twin[:2] for twin in twins] for call, twins in sets.items() if call == twins[0]]


def _merge(nodes: Sequence[Node], counts_here: Sequence[bool]) -> None:
    """The twins of one call are next to each other, and the one that counts is first."""
    counted = nodes[0]
    for node, counts in zip(nodes, counts_here, strict=True):
        if counts:
            counted = node
        else:
            counted.absorb(node)
