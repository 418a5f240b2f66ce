"""Bring a store of an older format up to date, from its own record files alone.

A migration writes new files and a new catalog beside the old ones, and then replaces the catalog in one step. Until
that step the old store is whole, so a kill or a full disk changes nothing.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.importers.rereading import read_again
from loupe_core.ingestion.deriving import derive
from loupe_core.ingestion.executors import open_executor
from loupe_core.ingestion.progress import OnProgress, Progress, ignore_progress
from loupe_core.store import Store, catalog, ledger, spare_space
from loupe_core.store.compaction import compact
from loupe_core.store.files import FORMAT, NewFile, describe_records, format_of, scan_paths, write_records
from loupe_core.store.forgetting import allowed_scores, without_pruned
from loupe_core.store.location import is_writable
from loupe_core.store.writer import Writer, tidy, writing

Records = dict[str, pl.DataFrame]  # The rows of each record table.

# For each format, what turns the rows of one record file of the format before it into this one. New columns are
# already there, as nulls. The derived tables need no entry: they are always made again.
MIGRATIONS: dict[int, Callable[[Records], Records]] = {2: lambda records: read_again(records["spans"])}

_POOL_BYTES = 5 << 20  # Of Parquet. Below this, starting processes takes longer than they save.
_FILES_A_WORKER = 8  # In one round.

log = logging.getLogger(__name__)


def migrate(store: Store, *, workers: int = 1, on_progress: OnProgress = ignore_progress) -> None:
    """Do nothing if the store already has the current format."""
    if store.format_version() == FORMAT:
        return
    root = store.root
    tidy(root)  # An interrupted migration has left files that take the space for this one.
    try:
        with store.naming_damage(), writing(root) as old:
            if catalog.format_version(old.db) == FORMAT:  # Another process did it while this one waited for the lock.
                return
            paths = [file.paths(root)[0] for file in catalog.live_files(old.db) if not file.is_part]
            with build_draft(root, paths, workers=workers, on_progress=on_progress) as new:
                new.commit(sources=ledger.everything(old.db))
                compact(new)
            catalog.install_draft(root, over_readable=True)
    finally:
        with suppress(LoupeError, OSError):
            tidy(root)
    spare_space.reserve(root)


def migrate_for_reading(
    store: Store,
    *,
    workers: int = 1,
    on_progress: OnProgress = ignore_progress,
    warn: Callable[[str], None] = log.warning,
) -> None:
    """A reader can do without the migration, so it goes on if the store is read-only or the disk is full."""
    if store.format_version() == FORMAT:
        return None
    cause = "Its folder is read-only."
    if is_writable(store.root):
        try:
            return migrate(store, workers=workers, on_progress=on_progress)
        except OSError as error:
            cause = f"{error.strerror or error}."
        except LoupeError as error:
            cause = str(error)
    warn(
        f"The store at {store.root} could not be upgraded to format {FORMAT}. {cause} "
        "It is read as the older Loupe wrote it, without what this version would add or correct."
    )
    return None


@contextmanager
def build_draft(
    root: Path, record_files: Sequence[Path], *, workers: int, scheduler: str | None = None, on_progress: OnProgress
) -> Iterator[Writer]:
    """Make a draft catalog with these record files, in the current format, and all that derives from them.

    The caller holds the store's lock, fills in the ledger, and then installs the draft.
    """
    sizes = {path: path.stat().st_size for path in record_files}
    done, total = 0, sum(sizes.values())
    on_progress(Progress(done, total))
    catalog.create_draft(root)
    with catalog.connect(root, name=catalog.DRAFT) as db:
        writer = Writer(root, db)
        with open_executor(workers if total > _POOL_BYTES else 1, scheduler) as (executor, slots):
            count = slots * _FILES_A_WORKER
            for start in range(0, len(record_files), count):
                paths = record_files[start : start + count]
                _add_records(writer, executor, paths)
                derive(writer, executor, workers=slots)
                done += sum(sizes[path] for path in paths)
                on_progress(Progress(done, total))
        yield writer


def _add_records(writer: Writer, executor: Executor, paths: Sequence[Path]) -> None:
    futures = [executor.submit(current_records, writer.root, path) for path in paths]
    writer.commit(added=[new for future in futures for new in future.result()], pending=True)


def current_records(root: Path, path: Path) -> list[NewFile]:
    """The task that keeps a record file, or writes it again if its format is old or a prune has not reached it."""
    table = path.relative_to(root).parts[0]
    rows = scan_paths(table, [path]).collect()
    records, version = {table: without_pruned(root, rows, table=table)}, format_of(path)
    if version == FORMAT and records[table].equals(rows):
        return [describe_records(table, f"{path.parent.name}/{path.name}", rows)]
    for number in range(version + 1, FORMAT + 1):
        records = MIGRATIONS[number](records)
    if "scores" in records:  # A span's scores may be for another run, which has been pruned.
        records["scores"] = allowed_scores(root, records["scores"])
    return [new for name, frame in records.items() for new in write_records(root, name, frame)]
