"""Make the catalog and the derived tables again from the record tables."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from loupe_core.ingestion.discovery import Root
from loupe_core.ingestion.migrations import build_draft
from loupe_core.ingestion.progress import OnProgress, ignore_progress
from loupe_core.schema.tables import RECORD_TABLES
from loupe_core.store import Source, Store, catalog, ledger
from loupe_core.store.files import FORMAT, Damaged, NewerFormat, files_on_disk, format_of, is_intact, scan_paths
from loupe_core.store.forgetting import pruned_runs
from loupe_core.store.location import DAMAGED, is_address, may_exist
from loupe_core.store.writer import Writer, locked


@dataclass
class Repair:
    """What is left to do and to report after a rebuild."""

    read_again: list[Root] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    steps_before: pl.DataFrame | None = None

    def lost_steps(self, store: Store) -> dict[str, int]:
        """For each run, how many steps the store once had and still lacks. Call it after ingesting `read_again`."""
        if self.steps_before is None:
            return {}
        now = store.read(lambda snapshot: snapshot.runs().select("id", now="steps").collect())
        both = self.steps_before.join(now, on="id", how="left").sort("id")
        lost = both.select("id", lost=pl.col("steps") - pl.col("now").fill_null(0))
        return dict(lost.filter(pl.col("lost") > 0).iter_rows())


@dataclass
class _OldCatalog:
    """What could still be read of the catalog. Without it, every source is read again."""

    sources: list[Source] = field(default_factory=list)
    sources_of: dict[Path, list[str]] = field(default_factory=dict)  # For each live record file.
    is_readable: bool = False


def rebuild_store(
    store: Store, *, workers: int = 1, scheduler: str | None = None, on_progress: OnProgress = ignore_progress
) -> Repair:
    """Derive the catalog, steps and runs again. The new catalog replaces the old one only when it is complete."""
    root = store.root
    if not _read_old(root).is_readable:  # A store of a newer format is refused before anything is touched.
        _refuse_newer(root)
    with locked(root):
        old = _read_old(root)
        on_disk = set(_record_files(root))
        intact = sorted(filter(is_intact, on_disk))
        damaged = sorted((on_disk | old.sources_of.keys()) - set(intact))
        repair = Repair(steps_before=_steps_by_run(root))
        with build_draft(root, intact, workers=workers, scheduler=scheduler, on_progress=on_progress) as writer:
            with writer.transaction():
                ledger.record(writer.db, old.sources if old.is_readable else _unread_sources(writer))
                repair.losses = [loss for path in damaged for loss in _read_sources_again(writer, path, old)]
            unread = (source.path for source in ledger.everything(writer.db) if not source.importer_version)
            repair.read_again = [path if is_address(path) else Path(path) for path in filter(may_exist, unread)]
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
            records = (file for file in catalog.live_files(db) if not file.is_part)
            sources_of = {file.paths(root)[0]: catalog.sources_of(db, file) for file in records}
            return _OldCatalog(ledger.everything(db), sources_of, is_readable=True)
    except Damaged:
        return _OldCatalog()


def _record_files(root: Path) -> list[Path]:
    return [path for table in RECORD_TABLES for path in files_on_disk(root, table)]


def _refuse_newer(root: Path) -> None:
    for path in filter(is_intact, _record_files(root)):
        if (version := format_of(path)) > FORMAT:
            raise NewerFormat(root, version)


def _steps_by_run(root: Path) -> pl.DataFrame | None:
    """From every readable file of `runs/`, live or not. A run never loses steps, so the largest count is right."""
    if not (paths := list(filter(is_intact, files_on_disk(root, "runs")))):
        return None
    runs = scan_paths("runs", paths).group_by("id").agg(pl.col("steps").max())
    return runs.filter(~pl.col("id").is_in(pruned_runs(root).implode())).collect()


def _unread_sources(writer: Writer) -> list[Source]:
    """A new ledger entry for each source that the stored records name and that still exists."""
    named = {path for file in catalog.live_files(writer.db) for path in catalog.sources_of(writer.db, file)}
    return [Source(path) for path in named if may_exist(path)]


def _read_sources_again(writer: Writer, damaged: Path, old: _OldCatalog) -> list[str]:
    """Mark the sources of a damaged span file as unread, and report those that no longer exist."""
    if not old.is_readable:
        return [
            f"{damaged} is damaged, and so was the catalog that named its sources. "
            "Ingest your folders again: spans of files that are no longer there are lost."
        ]
    holders = ledger.holding(writer.db, old.sources_of.get(damaged, ()))
    # Mark missing sources too: they may come back, or appear under another name.
    known = ledger.known(writer.db, (path for former, now in holders.items() for path in (former, *now)))
    ledger.record(writer.db, (replace(source, importer_version=0) for source in known.values()))
    gone = (former for former, now in holders.items() if not now)
    return [f"Lost: spans from {source}, which is gone, were in the damaged file {damaged}." for source in gone]
