"""The public functions of `loupe_core` that are not plain re-exports from an inner module."""

import io
from os import PathLike
from pathlib import Path

import polars as pl

from loupe_core.analysis.pricing import PriceBook
from loupe_core.analysis.selection import Selection, select
from loupe_core.analysis.traces import find_run, opened
from loupe_core.assemble import assemble
from loupe_core.errors import LoupeError
from loupe_core.importers import Reading, detect_format, format_traits, format_versions, read_spans
from loupe_core.ingestion.migrations import migrate_for_reading
from loupe_core.schema.filter import Filter
from loupe_core.schema.model import Trace
from loupe_core.schema.tables import SCORE_COLUMNS, span_frame
from loupe_core.store import Snapshot, Store
from loupe_core.store.ledger import NO_STEPS


def import_any(text_or_bytes: str | bytes) -> list[Trace]:
    """The runs in one file's content, oldest first, at list prices, with no store involved.

    Raises ValueError for an unknown format, and for a bad record or field, since there is no report to name it in.
    `ingest` keeps the rest of such a file.
    """
    data = text_or_bytes.encode(errors="surrogatepass") if isinstance(text_or_bytes, str) else text_or_bytes
    reading = Reading()
    records = list(read_spans(io.BytesIO(data), reading, name="input.json"))
    if not records:
        detect_format(data)
    if problems := reading.problems or reading.bad_fields:
        raise LoupeError(problems[0].with_line())
    spans = span_frame(records, sources=[""] * len(records), versions=format_versions()).lazy()
    steps, runs = assemble(spans, format_traits())
    if runs.is_empty() and any(record.record == "trace" for record in records):
        raise LoupeError(f"The input {NO_STEPS}")
    return [run.trace() for run in opened(runs.lazy(), steps.lazy(), spans, prices=PriceBook())]


class OpenStore:
    """A store to read. Each call uses the latest commit. If a writer is running, collect a lazy frame soon."""

    def __init__(self, store: Store, prices: Path | None, tz: str) -> None:
        self._store, self._prices, self._tz = store, prices, tz
        self._select(store.snapshot())

    def runs(self, where: Filter | str | None = None) -> pl.LazyFrame:
        """One row a run, with `total_cost_usd`, `unpriced_calls`, `calls_without_usage` and the map `attributes`."""
        return self._select(self._store.snapshot(), where).priced_runs()

    def steps(self, where: Filter | str | None = None) -> pl.LazyFrame:
        """One row for each step of the runs that pass the filter, with `cost_usd` and without content."""
        return self._select(self._store.snapshot(), where).priced_steps()

    def scores(self, where: Filter | str | None = None) -> pl.LazyFrame:
        """One row for each score of the runs that pass the filter. With no filter, also those that match no run."""
        return self._select(self._store.snapshot(), where).scores().select(SCORE_COLUMNS)

    def trace(self, run_id: str) -> Trace:
        """One run with its content, by its id or a unique prefix of it."""
        return self._store.read(lambda snapshot: find_run(self._select(snapshot), run_id).trace())

    def _select(self, snapshot: Snapshot, where: Filter | str | None = None) -> Selection:
        return select(snapshot, where=where or "", prices=self._prices, tz=self._tz)


def open_store(
    path: str | PathLike[str] | None = None,
    *,
    prices: str | PathLike[str] | None = None,
    tz: str = "UTC",
    config: str | PathLike[str] | None = None,
) -> OpenStore:
    """Open a store, by default the one that `loupe` uses.

    `prices` and `config` name a price file and a settings file in place of the store's own. `tz` is the time zone of
    dates in filters.
    """
    store = Store.at(path, config=config)
    migrate_for_reading(store)
    return OpenStore(store, Path(prices) if prices else None, tz)
