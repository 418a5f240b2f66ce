"""Changing a store: one writer at a time, and one SQLite transaction for each change."""

import math
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from loupe_core.errors import LoupeError, check_unicode
from loupe_core.schema.tables import TABLES
from loupe_core.store import catalog, ledger
from loupe_core.store.files import FORMAT, NAME, File, NewFile, run_ids_in
from loupe_core.store.location import CATALOG, DAMAGED, INBOX, LOCK

GRACE_SECONDS = 120  # How long a running writer leaves retired files for the readers that still use them.
_OWN_ENTRIES = {**dict.fromkeys(TABLES, "*=*"), INBOX: "received-*", DAMAGED: "*.damaged"}


@contextmanager
def locked(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / LOCK):
        yield


def ensure_store(root: Path) -> None:
    """Create an empty store, or check that the existing one can be used."""
    if not (root / CATALOG).exists():
        check_unicode(str(root))  # Polars cannot open any other path.
        _refuse_foreign_folders(root)
        with locked(root):
            if not (root / CATALOG).exists() and not catalog.has_records(root):
                catalog.create_draft(root)
                catalog.install_draft(root, over_readable=False)
    with catalog.connect(root):
        pass


def _refuse_foreign_folders(root: Path) -> None:
    """An ingest skips a store's own folders, so traces that lay in one would never be read."""
    for name, pattern in _OWN_ENTRIES.items():
        if any(not entry.match(pattern) for entry in (root / name).glob("[!.]*")):
            raise LoupeError(f"A store needs {root / name} for itself, but it holds other files. Name another --store.")


@contextmanager
def writing(root: Path) -> Iterator["Writer"]:
    """Hold the store's lock.

    Files are written only under it, so a file that the catalog lacks is from a crashed writer.
    """
    with locked(root), catalog.connect(root) as db:
        catalog.check(root, db)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA cache_size = -65536")  # KiB. Run ids are random, so a commit touches pages everywhere.
        yield Writer(root, db)
        catalog.advance_mark(root, db)


@dataclass(frozen=True)
class Writer:
    root: Path
    db: sqlite3.Connection

    def commit(
        self,
        *,
        added: Sequence[NewFile] = (),
        pending: bool = False,
        retired: Sequence[File] = (),
        assembled: Iterable[File] = (),
        sources: Iterable[ledger.Source] = (),
        gone_sources: Iterable[str] = (),
    ) -> None:
        """Add and retire files, and update the ledger. `pending` marks the added span files as not yet assembled."""
        held = {file: run_ids_in(self.root, file) for file in retired}
        with self.transaction():
            for file, run_ids in held.items():
                self._retire(file, run_ids)
            for new in added:
                self.add(new, pending=pending)
            self.db.executemany("UPDATE files SET pending = 0 WHERE name = ?", ([file.name] for file in assembled))
            ledger.forget(self.db, gone_sources)
            ledger.record(self.db, sources)

    def derive_again(self, assembler_version: int) -> None:
        """Mark every span file for assembling. The old steps and runs stay until the new ones are committed."""
        with self.transaction():
            self.db.execute("UPDATE files SET pending = 1 WHERE tables = 'spans' AND retired_at IS NULL")
            self.db.execute("UPDATE state SET assembler_version = ?", [assembler_version])

    def mark_pending(self, files: Iterable[File]) -> None:
        """The next `derive` assembles the runs of these span files again."""
        with self.transaction():
            names = ([file.name] for file in files if "spans" in file.tables)
            self.db.executemany("UPDATE files SET pending = 1 WHERE name = ?", names)

    def delete_retired(self, *, grace: float = GRACE_SECONDS) -> list[Path]:
        """Delete retired files. Return those that could not be deleted, such as open ones on Windows."""
        deleted, stuck = [], []
        # With no grace, ignore the time: the clock may have been set back.
        latest = time.time() - grace if grace else math.inf
        for file in catalog.retired_files(self.db, before=latest):
            if remaining := [path for path in file.paths(self.root) if not _delete(path)]:
                stuck += remaining
            else:
                deleted.append([file.name])
        if deleted:
            with self.db:
                self.db.execute("BEGIN IMMEDIATE")
                self.db.executemany("DELETE FROM main.files WHERE name = ?", deleted)
        return stuck

    def delete_leftovers(self) -> list[Path]:
        """Delete what a crashed writer wrote and never committed. Return what could not be deleted."""
        on_disk = {path for table in TABLES for path in (self.root / table).glob("*=*/*") if NAME.fullmatch(path.name)}
        live = {path for file in catalog.live_files(self.db) for path in file.paths(self.root)}
        listed = {name for (name,) in self.db.execute("SELECT name FROM files")}
        leftovers = sorted(path for path in on_disk if f"{path.parent.name}/{path.name}" not in listed)
        if live - on_disk:  # The catalog does not match the disk, so an unlisted file may be the only copy.
            return leftovers
        catalog.delete_draft(self.root)
        return [path for path in leftovers if not _delete(path)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if catalog.format_version(self.db) < FORMAT:
            raise LoupeError(f"The store at {self.root} must be upgraded first. Run `loupe ingest --rebuild` on it.")
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield
            catalog.seal(self.db)

    def add(self, new: NewFile, *, pending: bool) -> None:
        file = new.file
        if not all(map(Path.exists, file.paths(self.root))):
            raise LoupeError(f"A worker wrote a file that is not in {self.root}. Share the store at that same path.")
        is_pending = pending and "spans" in file.tables
        file_id = self.db.execute(
            "INSERT INTO files (name, tables, day, rows, size_bytes, pending) VALUES (?, ?, ?, ?, ?, ?)",
            [file.name, " ".join(file.tables), file.day, file.rows, file.size_bytes, is_pending],
        ).lastrowid
        self.db.executemany("INSERT INTO run_files VALUES (?, ?)", ((run_id, file_id) for run_id in new.run_ids))
        self.db.executemany("INSERT INTO file_sources VALUES (?, ?)", ((file_id, source) for source in new.sources))

    def _retire(self, file: File, run_ids: Iterable[str]) -> None:
        (file_id,) = self.db.execute("SELECT id FROM files WHERE name = ?", [file.name]).fetchone()
        self.db.execute("UPDATE files SET retired_at = ? WHERE id = ?", [time.time(), file_id])
        self.db.execute("DELETE FROM file_sources WHERE file_id = ?", [file_id])
        self.db.executemany("DELETE FROM run_files WHERE run_id = ? AND file_id = ?", ((i, file_id) for i in run_ids))


def tidy(root: Path, *, grace: float = 0) -> list[Path]:
    """Leave only live files, so that a plain glob gives exact rows. Return the files that could not be deleted."""
    with writing(root) as writer:
        return writer.delete_retired(grace=grace) + writer.delete_leftovers()


def _delete(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    with suppress(OSError):
        path.parent.rmdir()
    return True
