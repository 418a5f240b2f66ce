"""The coordinator.

Each round reads a limited amount and commits, to limit memory and let other writers take the lock.
"""

import os
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from loupe_core.errors import LoupeError
from loupe_core.ingestion import planning
from loupe_core.ingestion.buckets.objects import checked_address
from loupe_core.ingestion.deriving import derive
from loupe_core.ingestion.discovery import Listing, Root, discover
from loupe_core.ingestion.executors import open_executor
from loupe_core.ingestion.found import Found
from loupe_core.ingestion.migrations import migrate
from loupe_core.ingestion.progress import OnProgress, Progress, ignore_progress
from loupe_core.ingestion.reading import read_pieces
from loupe_core.ingestion.unrecognised_calls import count_unrecognised_calls
from loupe_core.store import Source, Store, catalog, ledger, spare_space
from loupe_core.store.compaction import compact
from loupe_core.store.forgetting import keep_no_content, kept_attributes, redact_errors
from loupe_core.store.location import is_address
from loupe_core.store.writer import Writer, ensure_store, tidy, writing

_POOL_BYTES = 40 << 20  # Below this, starting processes takes longer than they save.
_TASKS_PER_WORKER = 16  # In one round.
_LOCK_PAUSE_SECONDS = 0.06  # A little longer than a waiting writer sleeps between attempts.

StrPath = str | PathLike[str]


@dataclass(frozen=True)
class IngestReport:
    """The counts are of what was read this time. `problems` has all current ones, by the path of their file."""

    files: int
    spans: int
    problems: dict[str, list[str]]
    scores: int = 0


def ingest(
    paths: StrPath | Iterable[StrPath], store: StrPath | None = None, *, workers: int = 1, content: bool = True
) -> IngestReport:
    """Read what is new in some files, folders and buckets (s3://, gs://, az://) into a store, created if necessary.

    Bad records and files are in the report, and raise nothing. With `workers` above 1, large input is read by that many
    processes, which import the calling script: guard it with `if __name__ == "__main__"`. After `content=False` the
    store keeps no inputs or outputs of what it reads.
    """
    listing = discover(existing([paths] if isinstance(paths, str | PathLike) else paths))
    target = prepare(store, content=content)
    try:
        return ingest_files(target, listing, workers=workers)
    finally:
        tidy(target.root)


def existing(paths: Iterable[StrPath], *, to_watch: bool = False) -> list[Root]:
    """A bucket has no empty folders, so a folder in it that is only to be watched need not exist yet."""
    names = (os.fspath(path) for path in paths)
    return [checked_address(name, may_be_empty=to_watch) if is_address(name) else _local(name) for name in names]


def _local(name: str) -> Path:
    path = Path(os.path.realpath(Path(name).expanduser()))
    if not path.exists():
        raise LoupeError(f"There is no file or folder {path}. Check the path.")
    return path


def prepare(store: StrPath | None, *, content: bool = True) -> Store:
    """A store that is ready for writing: created or upgraded if necessary."""
    target = Store.at(store)
    ensure_store(target.root)
    migrate(target)
    if not content:
        keep_no_content(target.root)
    return target


def ingest_files(
    store: Store,
    listing: Listing,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> IngestReport:
    """Read what is new in `listing`, and finish what an interrupted writer left."""
    with catalog.connect(store.root) as db:
        queue = deque(planning.changed(db, listing.files))
        before = ledger.known(db, (found.path for found in queue))
    total = sum(_unread_bytes(found, before.get(found.path)) for found in queue)
    is_large = total + sum(planning.opening_cost(found.path) for found in queue) > _POOL_BYTES
    run = _Ingest(queue, total, on_progress)

    with store.naming_damage(), open_executor(workers if is_large else 1, scheduler) as (executor, slots):
        while True:
            with writing(store.root) as writer:
                run.read_round(writer, executor, slots, kept_attributes(store))
                derive(writer, executor, workers=slots)
                compact(writer)
                writer.delete_retired()
                if run.files:
                    spare_space.reserve(store.root)
                if not queue:
                    return IngestReport(len(run.files), run.spans, _current_problems(writer, listing), run.scores)
            time.sleep(_LOCK_PAUSE_SECONDS)


def _unread_bytes(found: Found, known: Source | None) -> int:
    return found.size - (known.resume_at if known and known.size < found.size else 0)


class _Ingest:
    def __init__(self, queue: deque[Found], total_bytes: int, on_progress: OnProgress) -> None:
        self.queue, self.total_bytes, self.on_progress = queue, total_bytes, on_progress
        self.files: set[str] = set()
        self.spans = self.scores = self.done_bytes = 0

    def read_round(self, writer: Writer, executor: Executor, workers: int, keep: frozenset[str]) -> None:
        """Read from the front of the queue, and commit the span files with the ledger's new entries."""
        budget = workers * _TASKS_PER_WORKER * planning.PIECE_BYTES
        ahead = islice(self.queue, budget // planning.FILE_COST_BYTES)
        known = ledger.known(writer.db, (found.path for found in ahead))
        plans, left = [], budget
        while self.queue and left > 0:
            found = self.queue.popleft()
            plans.append(planning.plan(writer.db, found, known.get(found.path), budget=left))
            left -= sum(map(planning.cost, plans[-1].pieces)) or planning.FILE_COST_BYTES

        task_bytes = min(planning.PIECE_BYTES, (budget - left) // workers + planning.FILE_COST_BYTES)
        tasks = list(planning.tasks((piece for plan in plans for piece in plan.pieces), task_bytes=task_bytes))
        added, results = [], []
        self._advance(0)
        for task, future in [(task, executor.submit(read_pieces, writer.root, task, keep)) for task in tasks]:
            files, task_results = future.result()
            added += files
            results += task_results
            self._advance(sum(piece.end - piece.start for piece in task))

        count_unrecognised_calls(writer, added, results)
        in_order = iter(results)
        advanced = [planning.advance(plan, list(islice(in_order, len(plan.pieces)))) for plan in plans]
        sources = redact_errors(writer.root, advanced)
        for plan, source in zip(plans, sources, strict=True):
            # Retry a new failure at once. The usual cause is a log that was rotated during the read.
            is_new_failure = source.failure and not (source.path in known and known[source.path].failure)
            if is_new_failure or (source.size < plan.found.size and not source.failure):
                self.queue.appendleft(plan.found)
            if plan.pieces and source.format:
                self.files.add(source.path)
        self.spans += sum(result.spans for result in results if not result.failure)
        self.scores += sum(result.scores for result in results if not result.failure)
        updates = [source for source in sources if source != known.get(source.path)]
        if added or updates:
            moved = [plan.moved_from for plan in plans if plan.moved_from]
            writer.commit(added=added, pending=True, sources=updates, gone_sources=moved)

    def _advance(self, size: int) -> None:
        self.done_bytes += size
        self.on_progress(Progress(min(self.done_bytes, self.total_bytes), self.total_bytes))


def _current_problems(writer: Writer, listing: Listing) -> dict[str, list[str]]:
    """Remove the problems that no longer apply, and return those of the listed files."""
    listed = {found.path for found in listing.files}
    roots = set(map(Path, listing.roots))
    gone, updates = [], []
    for source in ledger.with_problems(writer.db):
        path = Path(source.path)
        if source.path in listed or source.path in listing.unreadable or roots.isdisjoint([path, *path.parents]):
            if source.awaited_runs and any(file.is_part for file in catalog.files_of(writer.db, source.awaited_runs)):
                updates.append(replace(source, awaited_runs=()))
        elif not (source.spans or source.scores):
            gone.append(source.path)
        elif source.failure:
            updates.append(replace(source, failure=None))
    known = ledger.known(writer.db, listing.unreadable)
    for name, why in listing.unreadable.items():
        if name not in known or known[name].failure != why:
            updates.append(replace(known.get(name, Source(name)), failure=why))
    if gone or updates:
        writer.commit(sources=updates, gone_sources=gone)
    shown = listed | listing.unreadable.keys()
    return {source.path: source.problems for source in ledger.with_problems(writer.db) if source.path in shown}
