"""The SQLite catalog: the format version, the live files, and which files hold each run."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from loupe_core.errors import LoupeError
from loupe_core.store.files import FORMAT, File, NewerFormat
from loupe_core.store.location import CATALOG

WAY_BACK = "Run `loupe ingest --rebuild` on this store."

_SCHEMA = """
CREATE TABLE state (revision TEXT NOT NULL, assembler_version INTEGER NOT NULL);
INSERT INTO state VALUES ('', 0);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    day TEXT,                            -- null for a span file
    rows INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    pending INTEGER NOT NULL DEFAULT 0,  -- a span file whose runs have yet to be assembled
    retired_at REAL
);
CREATE TABLE run_files (run_id TEXT, file_id INTEGER, PRIMARY KEY (run_id, file_id)) WITHOUT ROWID;
CREATE TABLE file_sources (file_id INTEGER, source TEXT, PRIMARY KEY (file_id, source)) WITHOUT ROWID;
CREATE TABLE sources (
    path TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    importer_version INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    resume_at INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    format TEXT,
    spans INTEGER NOT NULL,
    refusals TEXT NOT NULL,
    more_refusals INTEGER NOT NULL,
    awaited_runs TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX sources_by_time ON sources (modified_ns);
"""
_FILE = "files.name, files.day, files.rows, files.weight"


class Damaged(LoupeError):
    """A file of the store cannot be read."""


@contextmanager
def connect(root: Path, *, name: str = CATALOG) -> Iterator[sqlite3.Connection]:
    """Open an existing catalog of a format that this version knows."""
    path = root / name
    if not path.is_file():
        if any((root / "spans").glob("*/*.parquet")):
            raise Damaged(f"The catalog {path} is missing. {WAY_BACK}")
        raise LoupeError(f"There is no store at {root}. Run `loupe ingest FOLDER` first, or name a store with --store.")
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise NewerFormat(root, version)
            if version < 1:
                raise Damaged(f"The catalog {path} is damaged (it has no format version). {WAY_BACK}")
            yield db
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise Damaged(f"The catalog {path} is damaged ({error}). {WAY_BACK}") from error
        raise LoupeError(f"Cannot use the catalog {path}: {error}. Check the disk's space and permissions.") from error


def create(path: Path) -> None:
    """Write an empty catalog. The caller moves it into place, so that no one sees half of it."""
    _delete(path)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
            db.execute("PRAGMA journal_mode = WAL")  # Readers never wait for a writer.
    except sqlite3.OperationalError as error:
        raise LoupeError(f"Cannot create {path}: {error}. Check the disk's space and permissions.") from error


def install(root: Path, draft: Path, *, over_readable: bool) -> None:
    """Make `draft` the catalog. A readable one is overwritten through SQLite, as other processes may have it open."""
    if over_readable:
        with connect(root, name=draft.name) as new, connect(root) as old:
            new.backup(old)
        _delete(draft)
    else:
        _delete(root / CATALOG)
        draft.replace(root / CATALOG)


def revision(db: sqlite3.Connection) -> str:
    """A token that changes with every commit."""
    return str(db.execute("SELECT revision FROM state").fetchone()[0])


def assembler_version(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT assembler_version FROM state").fetchone()[0])


def span_files(db: sqlite3.Connection, *, pending: bool | None = None) -> list[File]:
    return _live(db, "day IS NULL" if pending is None else f"day IS NULL AND pending = {pending:d}")


def parts(db: sqlite3.Connection) -> list[File]:
    return _live(db, "day IS NOT NULL")


def files_of(db: sqlite3.Connection, run_ids: Iterable[str]) -> dict[File, list[str]]:
    """The span files and parts that hold any of these runs, each with the ones that it holds."""
    rows = db.execute(
        f"""SELECT {_FILE}, held.run_ids FROM files JOIN (
                SELECT file_id, json_group_array(run_id) AS run_ids
                FROM json_each(?) CROSS JOIN run_files ON run_id = value GROUP BY file_id
            ) AS held ON id = file_id WHERE retired_at IS NULL ORDER BY id""",
        [json.dumps(list(run_ids))],
    )
    return {File(*file): json.loads(held) for *file, held in rows}


def runs_named(db: sqlite3.Connection, prefix: str, *, limit: int) -> list[str]:
    """The first ids, in order, of the assembled runs that begin with `prefix`."""
    rows = db.execute(
        """SELECT run_id FROM run_files CROSS JOIN files ON id = file_id
           WHERE run_id >= ?1 AND run_id < ?1 || char(1114111) AND day IS NOT NULL AND retired_at IS NULL
           ORDER BY run_id LIMIT ?2""",
        [prefix, limit],
    )
    return [run_id for (run_id,) in rows]


def sources_of(db: sqlite3.Connection, file: File) -> list[str]:
    rows = db.execute("SELECT source FROM file_sources JOIN files ON id = file_id WHERE name = ?", [file.name])
    return [source for (source,) in rows]


def _live(db: sqlite3.Connection, condition: str) -> list[File]:
    rows = db.execute(f"SELECT {_FILE} FROM files WHERE retired_at IS NULL AND {condition} ORDER BY id")
    return [File(*row) for row in rows]


def _delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
