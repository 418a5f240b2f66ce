"""Make a new catalog from `spans/`, the one table that cannot be derived. The next ingest assembles every run."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from loupe_core.store import catalog, ledger
from loupe_core.store.files import FORMAT, FORMAT_KEY, NAME, NewerFormat, describe_spans, is_intact, write_spans
from loupe_core.store.forgetting import without_pruned
from loupe_core.store.location import CATALOG, DAMAGED
from loupe_core.store.writer import Writer, locked


@dataclass
class Repair:
    read_again: list[Path] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


@dataclass
class _OldCatalog:
    """What could still be read of the catalog. Without it, every source is read again."""

    sources: list[ledger.Source] = field(default_factory=list)
    sources_of: dict[Path, list[str]] = field(default_factory=dict)  # For each live span file.
    is_readable: bool = False


def rebuild_catalog(root: Path) -> Repair:
    _read_old(root)  # Refuses a store of a newer format, or none, before anything is touched.
    with locked(root):
        old = _read_old(root)
        on_disk = {path for path in (root / "spans").glob("*/*.parquet") if NAME.fullmatch(path.name)}
        intact = sorted(filter(is_intact, on_disk))
        for path in intact:
            if (version := int(pl.read_parquet_metadata(path.read_bytes())[FORMAT_KEY])) > FORMAT:
                raise NewerFormat(root, version)
        damaged = sorted((on_disk | old.sources_of.keys()) - set(intact))
        repair = _assess(damaged, old)

        draft = root / f"{CATALOG}.tmp"
        catalog.create(draft)
        with catalog.connect(root, name=draft.name) as db:
            writer = Writer(root, db)
            with writer.transaction():
                named = {source for path in intact for source in _list(writer, path)}
                again = set(map(str, repair.read_again))
                ledger.record(db, (replace(s, importer_version=0) if s.path in again else s for s in old.sources))
            if not old.is_readable:
                repair.read_again += [Path(source) for source in sorted(named) if Path(source).is_file()]
        for path in filter(Path.exists, damaged):
            (root / DAMAGED).mkdir(exist_ok=True)
            path.replace(root / DAMAGED / f"{path.name}.damaged")
        catalog.install(root, draft, over_readable=old.is_readable)
        return repair


def _read_old(root: Path) -> _OldCatalog:
    try:
        with catalog.connect(root) as db:
            if db.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                return _OldCatalog()
            sources_of = {file.paths(root)[0]: catalog.sources_of(db, file) for file in catalog.span_files(db)}
            return _OldCatalog(ledger.everything(db), sources_of, is_readable=True)
    except catalog.Damaged:
        return _OldCatalog()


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


def _assess(damaged: list[Path], old: _OldCatalog) -> Repair:
    repair = Repair()
    for path in damaged:
        if not old.is_readable:
            repair.losses.append(
                f"{path} is damaged, and so was the catalog that named its sources. "
                "Ingest your folders again: spans of files that are no longer there are lost."
            )
        for source in map(Path, old.sources_of.get(path, ())):
            if source.is_file():
                repair.read_again.append(source)
            else:
                repair.losses.append(f"Lost: spans from {source}, which is gone, were in the damaged file {path}.")
    return repair
