"""Make the catalog, `steps/` and `runs/` again from `spans/`, the one table that cannot be derived."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from loupe_core.formatting import plural
from loupe_core.ingestion.deriving import GROUP_SPANS, derive
from loupe_core.ingestion.executors import open_executor
from loupe_core.store import Source, Store, catalog, ledger
from loupe_core.store.files import (
    FORMAT,
    FORMAT_KEY,
    NAME,
    Damaged,
    NewerFormat,
    describe_spans,
    is_intact,
    write_spans,
)
from loupe_core.store.forgetting import pruned_runs, without_pruned
from loupe_core.store.location import DAMAGED
from loupe_core.store.writer import Writer, locked

_NAMED_RUNS = 5


@dataclass
class Repair:
    """What is left to do, and to tell, once the store is sound again."""

    read_again: list[Path] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    steps_before: pl.DataFrame | None = None

    def shortfall(self, store: Store) -> str | None:
        """The steps that the store once had and, with `read_again` read, still lacks."""
        if self.steps_before is None:
            return None
        now = store.read(lambda snapshot: snapshot.runs().select("id", now="steps").collect())
        both = self.steps_before.join(now, on="id", how="left").sort("id")
        short = both.select("id", lost=pl.col("steps") - pl.col("now").fill_null(0)).filter(pl.col("lost") > 0)
        if short.is_empty():
            return None
        named = ", ".join(short["id"].head(_NAMED_RUNS)) + (", …" if short.height > _NAMED_RUNS else "")
        what = f"{plural(int(short['lost'].sum()), 'step')} of {plural(short.height, 'run')}"
        return f"Lost: {what} ({named}). If a copy of their source exists, ingest it."


@dataclass
class _OldCatalog:
    """What could still be read of the catalog. Without it, every source is read again."""

    sources: list[Source] = field(default_factory=list)
    sources_of: dict[Path, list[str]] = field(default_factory=dict)  # For each live span file.
    is_readable: bool = False


def rebuild_store(store: Store, *, workers: int = 1, scheduler: str | None = None) -> Repair:
    """The new catalog replaces the old one only when it is complete, so no reader sees part of the runs."""
    root = store.root
    if not _read_old(root).is_readable:  # A store of a newer format is refused before anything is touched.
        _refuse_newer(root)
    with locked(root):
        old = _read_old(root)
        on_disk = set(_files(root, "spans"))
        intact = sorted(filter(is_intact, on_disk))
        damaged = sorted((on_disk | old.sources_of.keys()) - set(intact))
        repair = Repair(steps_before=_steps_by_run(root))

        catalog.create_draft(root)
        with catalog.connect(root, name=catalog.DRAFT) as db:
            writer = Writer(root, db)
            with writer.transaction():
                named = {source for path in intact for source in _list(writer, path)}
                known = old.sources if old.is_readable else [Source(path) for path in named if Path(path).is_file()]
                ledger.record(db, known)
                repair.losses = [loss for path in damaged for loss in _read_sources_again(writer, path, old)]
            is_large = sum(file.rows for file in catalog.span_files(db)) > GROUP_SPANS
            with open_executor(workers if is_large else 1, scheduler) as (executor, slots):
                derive(writer, executor, workers=slots)
            unread = (Path(source.path) for source in ledger.everything(db) if not source.importer_version)
            repair.read_again = list(filter(Path.is_file, unread))
        catalog.install_draft(root, over_readable=old.is_readable)
        for path in filter(Path.exists, damaged):
            (root / DAMAGED).mkdir(exist_ok=True)
            path.replace(root / DAMAGED / f"{path.name}.damaged")
        return repair


def _read_old(root: Path) -> _OldCatalog:
    try:
        with catalog.connect(root) as db:
            db.execute("BEGIN")
            catalog.check(root, db)
            if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                return _OldCatalog()
            sources_of = {file.paths(root)[0]: catalog.sources_of(db, file) for file in catalog.span_files(db)}
            return _OldCatalog(ledger.everything(db), sources_of, is_readable=True)
    except Damaged:
        return _OldCatalog()


def _files(root: Path, table: str) -> Iterable[Path]:
    return (path for path in (root / table).glob("*/*.parquet") if NAME.fullmatch(path.name))


def _refuse_newer(root: Path) -> None:
    for path in filter(is_intact, _files(root, "spans")):
        if (version := int(pl.read_parquet_metadata(path.read_bytes())[FORMAT_KEY])) > FORMAT:
            raise NewerFormat(root, version)


def _steps_by_run(root: Path) -> pl.DataFrame | None:
    """From all of `runs/` that can be read, live or not: a run only ever gains steps."""
    if not (paths := list(filter(is_intact, _files(root, "runs")))):
        return None
    runs = pl.scan_parquet(paths, glob=False, hive_partitioning=False).group_by("id").agg(pl.col("steps").max())
    return runs.filter(~pl.col("id").is_in(pruned_runs(root).implode())).collect()


def _list(writer: Writer, path: Path) -> list[str]:
    """Add a span file to the catalog, and return its sources. One that a prune did not get to is written again."""
    spans = pl.read_parquet(path, glob=False, hive_partitioning=False)
    kept = without_pruned(writer.root, spans)
    if kept.is_empty():
        return []
    is_whole = kept.height == spans.height and kept["payload"].count() == spans["payload"].count()
    new = describe_spans(f"{path.parent.name}/{path.name}", spans) if is_whole else write_spans(writer.root, kept)
    writer.add(new, pending=True)
    return list(new.sources)


def _read_sources_again(writer: Writer, damaged: Path, old: _OldCatalog) -> list[str]:
    """Mark the sources of a damaged span file as unread, and name those that are gone."""
    if not old.is_readable:
        return [
            f"{damaged} is damaged, and so was the catalog that named its sources. "
            "Ingest your folders again: spans of files that are no longer there are lost."
        ]
    holders = ledger.holding(writer.db, old.sources_of.get(damaged, ()))
    # Those that are gone too: they may be back, or turn up under another name.
    known = ledger.known(writer.db, (path for former, now in holders.items() for path in (former, *now)))
    ledger.record(writer.db, (replace(source, importer_version=0) for source in known.values()))
    gone = (former for former, now in holders.items() if not now)
    return [f"Lost: spans from {source}, which is gone, were in the damaged file {damaged}." for source in gone]
