"""Real stores for tests."""

from datetime import UTC, datetime

from loupe_core import ingest
from loupe_core.analysis.selection import select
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
    return runs.sort("id").collect().rows(), snapshot.steps().sort("run_id", "idx").collect().rows()
