"""Queries over 10 million steps, against DuckDB on the same store's steps and runs, and with the same answer."""

import sys
from functools import partial

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from loupe_core.analysis import day_cache, overview, sums
from loupe_core.analysis.groups import group_runs, parse_by
from loupe_core.analysis.selection import select
from loupe_core.store import Store
from tests.benchmarks.harness import REPEATS, TEN_MILLION_STEPS, in_turn, report, seconds
from tests.benchmarks.workload import RATES

# DuckDB is handed the four prices, and knows nothing of tiers, dates, caches or stated costs.
_COST = "sum(input_tokens * input_rate + output_tokens * output_rate) / 1e6 AS cost_usd"
_PERCENTILES = "quantile_cont(duration_ms, [0.5, 0.95]) AS ms"
_FAILURE_RATE = "avg((outcome IN ('failed', 'unfinished'))::INT) AS failure_rate"
_DAY = "make_timestamp(epoch_us({}))::DATE AS day"  # In UTC, and much quicker than a cast through a zone.
_RUN_DAY, _STEP_DAY = _DAY.format("started_at"), _DAY.format("run_started_at")
_CALLS = "steps WHERE kind = 'llm' AND counted"
_PRICED = "steps JOIN rates USING (model) WHERE kind = 'llm' AND counted"
_TOOLS = "steps WHERE kind = 'tool' AND counted"
_RUNS = "runs WHERE NOT trivial"
_TENANT = "attr.tenant.id"


def by_tenant(selection):
    """What `costs --by` adds to a review, for all of the data."""
    return group_runs(selection, parse_by(selection, [_TENANT])).rows


COST_QUERIES = ("headline", "models", "agents", "spend by day and model")
QUERIES = {
    "headline": (
        lambda selection: pl.DataFrame([overview.headline(selection)]),
        f"""FROM (SELECT count(*) AS runs, {_FAILURE_RATE}, {_PERCENTILES} FROM {_RUNS}),
                 (SELECT {_COST} FROM {_PRICED})""",
    ),
    "failing tools": (
        overview.failing_tools,
        f"""SELECT tool, count(*) AS calls, count(error) AS failures, {_PERCENTILES},
                   mode(regexp_replace(error, '\\d+', '#', 'g')) AS _common_error FROM {_TOOLS} GROUP BY ALL""",
    ),
    "models": (
        overview.models,
        f"SELECT model, count(*) AS calls, {_COST}, {_PERCENTILES} FROM {_PRICED} GROUP BY ALL",
    ),
    "agents": (
        overview.agents,
        f"""FROM (SELECT agent, count(*) AS runs, {_FAILURE_RATE}, {_PERCENTILES} FROM {_RUNS} GROUP BY ALL)
            JOIN (SELECT agent, {_COST} FROM {_PRICED} GROUP BY ALL) USING (agent)""",
    ),
    "spend by day and model": (
        partial(overview.daily_spend, by="model"),
        f"SELECT {_STEP_DAY}, model, {_COST} FROM {_PRICED} GROUP BY ALL",
    ),
    "run latency by day": (overview.daily_run_latency, f"SELECT {_RUN_DAY}, {_PERCENTILES} FROM {_RUNS} GROUP BY ALL"),
    "model latency by day": (
        overview.daily_model_latency,
        f"SELECT {_STEP_DAY}, model, {_PERCENTILES} FROM {_CALLS} GROUP BY ALL",
    ),
    "tool latency by day": (
        overview.daily_tools,
        f"SELECT {_STEP_DAY}, tool, count(error) AS failures, {_PERCENTILES} FROM {_TOOLS} GROUP BY ALL",
    ),
    "costs by an attribute": (
        by_tenant,
        f"""SELECT attributes['tenant.id'] AS "{_TENANT}", count(*) AS runs, sum(cost_usd) AS cost_usd, {_FAILURE_RATE},
                   quantile_cont(duration_ms, 0.95) AS p95_ms
            FROM runs LEFT JOIN (SELECT run_id AS id, {_COST} FROM {_PRICED} GROUP BY ALL) USING (id) GROUP BY ALL""",
    ),
}


def connect(store):
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for table in ("runs", "steps"):
        paths = [str(path) for path in store.snapshot().paths(table)]
        db.read_parquet(paths, hive_partitioning=False).create_view(table)
    db.execute("CREATE TABLE rates (model TEXT, input_rate DOUBLE, output_rate DOUBLE)")
    db.executemany("INSERT INTO rates VALUES (?, ?, ?)", [(model, *rates) for model, rates in RATES.items()])
    return db


def assert_same(ours, theirs):
    if "ms" in theirs:
        theirs = theirs.with_columns(p50_ms=pl.col("ms").list[0], p95_ms=pl.col("ms").list[1])
    theirs = theirs.select(pl.exclude("ms", "_common_error"))
    assert_frame_equal(ours.select(theirs.columns), theirs, check_row_order=False, check_dtypes=False, rel_tol=1e-9)


def against_duckdb(label, store, db):
    query, sql = QUERIES[label]

    def ours():
        day_cache.forget()  # Each time from the files, as DuckDB must.
        sums.forget()
        return query(select(store.snapshot()))

    def theirs():
        return db.sql(sql).pl()

    assert_same(ours(), theirs())
    loupe, duck = in_turn(partial(seconds, ours), partial(seconds, theirs), repeats=REPEATS + 4)
    must, aim = (0.5, 0.1) if label in COST_QUERIES else (1.5, 0.5)
    return report(label, loupe / duck, "×", f"{loupe:.2f} s against {duck:.2f} s", must=must, aim=aim)


def main():
    store = Store.at(TEN_MILLION_STEPS.store)
    with connect(store) as db:
        held = [against_duckdb(label, store, db) for label in QUERIES]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
