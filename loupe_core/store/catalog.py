"""The SQLite catalog: the format version, the live files, and which files hold each run."""

import json
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loupe_core.errors import LoupeError
from loupe_core.store.files import FORMAT, WAY_BACK, Damaged, File, NewerFormat
from loupe_core.store.location import CATALOG, MARK

DRAFT = f".{CATALOG}"  # A catalog in the making.
BUSY_SECONDS = 60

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
    awaited_runs TEXT NOT NULL,
    former_paths TEXT NOT NULL,
    failure TEXT
) WITHOUT ROWID;
CREATE INDEX sources_by_time ON sources (modified_ns);
"""
_FILE = "files.name, files.day, files.rows, files.weight"
_SURROUNDINGS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
)


@contextmanager
def connect(root: Path, *, name: str = CATALOG) -> Iterator[sqlite3.Connection]:
    """Open an existing catalog of a format that this version knows."""
    path = root / name
    if not path.is_file():
        if any((root / "spans").glob("*/*.parquet")):
            raise Damaged(f"The catalog {path} is missing. {WAY_BACK}")
        raise LoupeError(f"There is no store at {root}. Run `loupe ingest FOLDER` first, or name a store with --store.")
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise NewerFormat(root, version)
            if version < 1:
                raise Damaged(f"The catalog {path} is damaged (it has no format version). {WAY_BACK}")
            yield db
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes.
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _SURROUNDINGS:
            raise LoupeError(f"Cannot use {path}: {error}. Check the disk's space and permissions.") from error
        raise Damaged(f"The catalog {path} is damaged ({error!s:.100}). {WAY_BACK}") from error


def create_draft(root: Path) -> None:
    """Write an empty catalog for `install_draft` to move into place, so that no one sees half of it."""
    delete_draft(root)
    try:
        with closing(sqlite3.connect(root / DRAFT, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
            db.execute("INSERT INTO sqlite_sequence VALUES ('files', ?)", [_mark(root)])
            seal(db)
            db.execute("PRAGMA journal_mode = WAL")  # Readers never wait for a writer.
    except sqlite3.OperationalError as error:
        raise LoupeError(f"Cannot create {root / CATALOG}: {error}. Check the disk's space and permissions.") from error


def install_draft(root: Path, *, over_readable: bool) -> None:
    """A readable catalog is overwritten through SQLite, as other processes may have it open."""
    if over_readable:
        with connect(root, name=DRAFT) as new, connect(root) as old:
            new.backup(old)
        delete_draft(root)
    else:
        _delete(root / CATALOG)
        (root / DRAFT).replace(root / CATALOG)


def delete_draft(root: Path) -> None:
    _delete(root / DRAFT)


def seal(db: sqlite3.Connection) -> None:
    """Start a new revision. It ends in a checksum of the live files, as SQLite would not notice a flipped bit."""
    db.execute("UPDATE state SET revision = ?", [f"{secrets.token_hex(8)}-{_checksum(db)}"])


def check(root: Path, db: sqlite3.Connection) -> None:
    """Call this under the lock or first in a transaction, within `connect`, which names the catalog."""
    if _mark(root) > _last_file_id(db):  # In this order, as a writer may commit in between.
        raise sqlite3.DatabaseError("it is older than the store's files")
    if not revision(db).endswith(_checksum(db)):
        raise sqlite3.DatabaseError("its list of files does not match its checksum")


def advance_mark(root: Path, db: sqlite3.Connection) -> None:
    """Note beside the catalog how far it has got. The mark may lag, so it needs no sync.

    Without it, a catalog that was restored from a backup, or lost its log, would take later span files for leftovers.
    """
    if (last := _last_file_id(db)) > _mark(root):
        with suppress(OSError):
            (root / MARK).write_bytes(b"%d\n" % last)


def revision(db: sqlite3.Connection) -> str:
    """A token that changes with every commit."""
    return str(db.execute("SELECT max(revision) FROM state").fetchone()[0])


def assembler_version(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT assembler_version FROM state").fetchone()[0])


def span_files(db: sqlite3.Connection, *, pending: bool | None = None) -> list[File]:
    return _live(db, "day IS NULL" if pending is None else f"day IS NULL AND pending = {pending:d}")


def parts(db: sqlite3.Connection) -> list[File]:
    return _live(db, "day IS NOT NULL")


def files_of(db: sqlite3.Connection, run_ids: Iterable[str]) -> dict[File, list[str]]:
    """The span files and parts that hold any of these runs, each with the ones that it holds."""
    ids = list(run_ids)
    with_nul = {run_id for run_id in ids if "\0" in run_id}  # SQLite's JSON functions would cut these short.
    rows = db.execute(
        f"""SELECT {_FILE}, held.run_ids FROM files JOIN (
                SELECT file_id, json_group_array(run_id) AS run_ids
                FROM json_each(?) CROSS JOIN run_files ON run_id = value GROUP BY file_id
            ) AS held ON id = file_id WHERE retired_at IS NULL ORDER BY id""",
        [json.dumps([run_id for run_id in ids if run_id not in with_nul])],
    )
    holders = {File(*file): json.loads(held) for *file, held in rows}
    query = f"SELECT {_FILE} FROM run_files CROSS JOIN files ON id = file_id WHERE run_id = ? AND retired_at IS NULL"
    for run_id in sorted(with_nul):
        for file in db.execute(query, [run_id]):
            holders.setdefault(File(*file), []).append(run_id)
    return holders


def runs_named(db: sqlite3.Connection, prefix: str, *, limit: int) -> list[str]:
    """The first ids, in order, of the assembled runs that begin with `prefix`."""
    rows = db.execute(
        """SELECT run_id FROM run_files CROSS JOIN files ON id = file_id
           WHERE run_id >= ?1 AND run_id < ?1 || char(1114111) AND day IS NOT NULL AND retired_at IS NULL
           ORDER BY run_id LIMIT ?2""",
        [prefix, limit],
    )
    return [run_id for (run_id,) in rows]


def runs_without_steps(db: sqlite3.Connection) -> list[str]:
    query = "SELECT run_id FROM run_files CROSS JOIN files ON id = file_id GROUP BY run_id HAVING count(day) = 0"
    return [run_id for (run_id,) in db.execute(query)]


def sources_of(db: sqlite3.Connection, file: File) -> list[str]:
    rows = db.execute("SELECT source FROM file_sources JOIN files ON id = file_id WHERE name = ?", [file.name])
    return [source for (source,) in rows]


def _live(db: sqlite3.Connection, condition: str) -> list[File]:
    rows = db.execute(f"SELECT {_FILE} FROM files WHERE retired_at IS NULL AND {condition} ORDER BY id")
    return [File(*row) for row in rows]


def _last_file_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'files'").fetchone()[0])


def _mark(root: Path) -> int:
    try:
        return int((root / MARK).read_bytes()[:15])
    except (OSError, ValueError):
        return 0


def _checksum(db: sqlite3.Connection) -> str:
    rows = db.execute("SELECT id, name, day, pending FROM files WHERE retired_at IS NULL ORDER BY id")
    return f"{zlib.crc32(json.dumps(rows.fetchall(), default=repr).encode()):08x}"


def _delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
