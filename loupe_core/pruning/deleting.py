"""Delete runs, or just their content, permanently."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.pruning.choosing import PrunePlan
from loupe_core.store import Store, catalog, ledger, spare_space
from loupe_core.store.files import scan, without_runs, write_records
from loupe_core.store.forgetting import pruned_runs, redact_errors, remember_pruned, without_pruned
from loupe_core.store.location import CATALOG, DAMAGED, PRUNED, may_exist
from loupe_core.store.writer import Writer, tidy, writing

_INBOX_SECONDS = 20  # Longer than a receiver appends to one segment.


@dataclass(frozen=True)
class Pruned:
    """`sources` are the source files that still hold the runs.

    `remains` are the store's files that may still hold them.
    """

    sources: list[str]
    remains: list[Path]


def settle(store: Store) -> list[Path]:
    """Finish the work that writers have begun, so that a filter sees all that the store holds.

    Return the files that may hold pruned runs and could not be deleted.
    """
    with store.naming_damage(), writing(store.root) as writer:
        _rewrite(writer, pruned_runs(store.root).to_list(), payloads_only=False)  # What an interrupted prune left.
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


def prepare(store: Store) -> list[Path] | None:
    """`settle`, or None if the disk is too full for that. The prune can still free space."""
    spare_space.release(store.root)
    try:
        return settle(store)
    except (OSError, LoupeError):
        if not spare_space.is_nearly_full(store.root):
            raise
        tidy(store.root)
        return None
    finally:
        spare_space.release(store.root)


def prune(store: Store, plan: PrunePlan, *, payloads_only: bool = False) -> Pruned:
    """The ids are saved first and the runs leave reports last, so an interrupted prune can be run again."""
    keep = store.settings().kept_attributes if payloads_only else ()
    with store.naming_damage(), writing(store.root) as writer:
        remember_pruned(store.root, [*plan.run_ids, *plan.score_keys], payloads_only=payloads_only)
        stored_as = _rewrite(writer, plan.run_ids, payloads_only=payloads_only, keep=keep)
        if plan.kept_twins:
            writer.mark_pending(catalog.files_of(writer.db, plan.kept_twins))
        _redact_ledger(writer)
        sources = {path for paths in ledger.holding(writer.db, stored_as).values() for path in paths}
    remains = settle(store)
    (store.root / PRUNED).touch()  # A server then drops the snapshots that it took during the prune.
    return Pruned(sorted(filter(may_exist, sources)), remains)


def _redact_ledger(writer: Writer) -> None:
    refused = ledger.with_problems(writer.db)
    if (cleaned := redact_errors(writer.root, refused)) != refused:
        writer.commit(sources=cleaned)
    writer.db.execute("VACUUM")  # SQLite leaves old copies of rows in its pages, and in its log.
    is_busy, *_ = writer.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise LoupeError(f"Another program keeps reading {writer.root / CATALOG}. Close it, and run the prune again.")


def _rewrite(writer: Writer, run_ids: Sequence[str], *, payloads_only: bool, keep: Collection[str] = ()) -> set[str]:
    """Replace the files that hold the runs, and return the sources that their records name."""
    root = writer.root
    holders, pending = catalog.files_of(writer.db, run_ids), set(catalog.pending_files(writer.db))
    parts = [file for file in holders if file.is_part]
    sources = _rewrite_scores(writer)
    # One record file at a time, and each is deleted at once: the next one may need its space.
    for file in (file for file in holders if "spans" in file.tables):
        rows = scan(root, "spans", [file]).collect()
        is_chosen = pl.col("run_id").is_in(holders[file])
        sources.update(rows.filter(is_chosen)["source"].unique())
        kept = write_records(root, "spans", without_pruned(root, rows, keep=keep, again=is_chosen))
        # Runs that stay are assembled again, because their steps have copies of what is removed.
        writer.commit(added=kept, pending=payloads_only or file in pending, retired=[file])
        writer.delete_retired(grace=0)
    if parts and not payloads_only:
        writer.commit(added=[new for part in parts for new in without_runs(root, part, holders[part])], retired=parts)
        writer.delete_retired(grace=0)
    return sources


def _rewrite_scores(writer: Writer) -> set[str]:
    """The catalog cannot find a score that names no run, so every file is checked. Return the sources that change."""
    sources: set[str] = set()
    for file in (file for file in catalog.live_files(writer.db) if "scores" in file.tables):
        rows = scan(writer.root, "scores", [file]).collect()
        if not (kept := without_pruned(writer.root, rows, table="scores")).equals(rows):
            sources.update(rows.join(kept, on=rows.columns, how="anti", nulls_equal=True)["source"].unique())
            writer.commit(added=write_records(writer.root, "scores", kept), retired=[file])
            writer.delete_retired(grace=0)
    return sources
