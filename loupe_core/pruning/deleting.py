"""Delete runs, or just their content, for good."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.ingestion.deriving import derive
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.executors import InProcess
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.schema.tables import TABLES
from loupe_core.store import Store, catalog, ledger
from loupe_core.store.files import File, NewFile, scan, without_runs, write_records
from loupe_core.store.forgetting import redact_errors, remember_pruned, without_pruned
from loupe_core.store.location import CATALOG, DAMAGED
from loupe_core.store.writer import Writer, tidy, writing

_INBOX_SECONDS = 20  # Longer than a receiver keeps adding to one segment.


@dataclass(frozen=True)
class Pruned:
    """`sources` are the files that still hold the runs, and `remains` the files of the store that might."""

    sources: list[Path]
    remains: list[Path]


def settle(store: Store) -> list[Path]:
    """Finish what writers have begun, so that a filter sees all the store holds. Return the files that will not go."""
    inbox = Inbox(store)
    segments = [Path(found.path) for found in discover([inbox.folder]).files]
    deadline = time.monotonic() + _INBOX_SECONDS
    while True:
        ingest_files(store, discover(segments))
        inbox.sweep()
        segments = list(filter(Path.exists, segments))
        if not segments or time.monotonic() > deadline:
            return segments + tidy(store.root) + sorted((store.root / DAMAGED).glob("*"))
        time.sleep(0.2)


def prune(store: Store, run_ids: Sequence[str], *, payloads_only: bool = False) -> Pruned:
    """The ids are noted first and the runs leave reports last, so an interrupted prune can be run again."""
    with store.naming_damage(), writing(store.root) as writer:
        derive(writer, InProcess(), workers=1)  # So that no rewritten file is one that still waits to be assembled.
        remember_pruned(store.root, run_ids, payloads_only=payloads_only)
        _redact_ledger(writer)
        stored_as = _rewrite(writer, run_ids, payloads_only=payloads_only)
        sources = {Path(path) for paths in ledger.holding(writer.db, stored_as).values() for path in paths}
    remains = settle(store)
    return Pruned(sorted(filter(Path.exists, sources)), remains)


def _redact_ledger(writer: Writer) -> None:
    refused = ledger.with_problems(writer.db)
    if (cleaned := redact_errors(writer.root, refused)) != refused:
        writer.commit(sources=cleaned)
    writer.db.execute("VACUUM")  # SQLite leaves old copies of rows in its pages, and in its log.
    is_busy, *_ = writer.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise LoupeError(f"Another program keeps reading {writer.root / CATALOG}. Close it, and run the prune again.")


def _rewrite(writer: Writer, run_ids: Sequence[str], *, payloads_only: bool) -> set[str]:
    """Replace the files that hold the runs, and return the sources that their spans name."""
    root = writer.root
    added: list[NewFile] = []
    retired: list[File] = []
    sources: set[str] = set()
    for file, held in catalog.files_of(writer.db, run_ids).items():
        if not file.is_part:
            (table,) = file.tables
            rows = scan(root, table, [file]).collect()
            sources.update(rows.filter(pl.col(TABLES[table].run_key).is_in(held))["source"].unique())
            added += write_records(root, table, without_pruned(root, rows))
        elif payloads_only:
            continue
        else:
            added += without_runs(root, file, held)
        retired.append(file)
    writer.commit(added=added, retired=retired)
    return sources
