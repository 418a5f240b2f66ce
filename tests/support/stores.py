"""Real stores for tests."""

from datetime import UTC, datetime

import polars as pl

from loupe_core import ingest
from loupe_core.analysis.selection import select
from loupe_core.schema.sums import RUN_COUNTS, USAGE_SUMS
from loupe_core.store import Store
from tests.support.records import write

NOW = datetime(2027, 3, 15, tzinfo=UTC)


def selection_of(store, **options):
    return select(Store.at(store).snapshot(), **{"now": NOW, **options})


def store_of(folder, runs, **options):
    """Ingest `runs` into `folder / "store"`, and select all of them. `options` are those of `select`."""
    report = ingest(write(folder / "traces" / "runs.jsonl", *runs), folder / "store")
    assert not report.problems
    return selection_of(folder / "store", **options)


def content(store, *, attributes=True):
    """All that a store says, in a form that can be compared."""
    snapshot = Store.at(store).snapshot()
    runs = snapshot.runs() if attributes else snapshot.runs().drop("attributes")
    rows = runs.sort("id").collect().rows(), snapshot.steps().sort("run_id", "idx").collect().rows()
    if snapshot.has_sums:
        assert_sums_agree(snapshot)
    scores = snapshot.scores().select("run_id", "name", "value", "comment").unique().sort(pl.all())
    return *rows, scores.collect().rows()


def assert_sums_agree(snapshot):
    """Each run has its own tokens in `run_sums`, and `sums` has every run and token once."""
    tokens = pl.col("input_tokens").sum()
    of_steps = snapshot.steps().group_by(id="run_id").agg(tokens)
    expected, by_run, usage, runs = pl.collect_all(
        [
            snapshot.runs().select("id").join(of_steps, on="id", how="left", maintain_order="left").fill_null(0),
            snapshot.run_sums().group_by(pl.col("is_first").cum_sum(), maintain_order=True).agg(tokens),
            snapshot.sums(USAGE_SUMS).select(tokens),
            snapshot.sums(RUN_COUNTS).select(pl.col("runs").sum()),
        ]
    )
    assert by_run["input_tokens"].to_list() == expected["input_tokens"].to_list()
    assert (usage.item(), runs.item()) == (expected["input_tokens"].sum(), expected.height)
