"""The SQLite catalog: the format version, the live files, and which files hold each run."""

import json
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loupe_core.errors import LoupeError
from loupe_core.schema.tables import RECORD_TABLES, TABLES
from loupe_core.store import ledger
from loupe_core.store.files import FORMAT, HOW_TO_REPAIR, Damaged, File, NewerFormat, files_on_disk
from loupe_core.store.location import CATALOG, MARK, is_writable

DRAFT = f".{CATALOG}"  # A new catalog that is not in use yet.
BUSY_SECONDS = 60

_SCHEMA = """
CREATE TABLE state (revision TEXT NOT NULL, assembler_version INTEGER NOT NULL);
INSERT INTO state VALUES ('', 0);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    tables TEXT NOT NULL,                -- their names, with spaces between them
    day TEXT,                            -- null for a record file
    rows INTEGER NOT NULL,
    size_bytes INTEGER NOT NULL,
    pending INTEGER NOT NULL DEFAULT 0,  -- a span file whose runs have yet to be assembled
    retired_at REAL
);
CREATE TABLE run_files (run_id TEXT, file_id INTEGER, PRIMARY KEY (run_id, file_id)) WITHOUT ROWID;
CREATE TABLE file_sources (file_id INTEGER, source TEXT, PRIMARY KEY (file_id, source)) WITHOUT ROWID;
"""
_FILE = "files.name, files.tables, files.day, files.rows, files.size_bytes"
_IS_PART = "day IS NOT NULL"
# For each older format, the SQL that shows its catalog in today's shape. Temporary views change nothing on disk.
_OLDER_FORMATS = {
    1: f"""CREATE TEMP VIEW files AS SELECT
            *, weight AS size_bytes, CASE WHEN day IS NULL THEN 'spans' ELSE 'steps runs' END AS tables
          FROM main.files;
          {ledger.FORMAT_1_VIEW}"""
}
# Errors that come from the disk or from another process, and do not mean that the catalog is damaged.
_OUTSIDE_CAUSES = (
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
        if has_records(root):
            raise Damaged(f"The catalog {path} is missing. {HOW_TO_REPAIR}")
        raise LoupeError(f"There is no store at {root}. Run `loupe ingest FOLDER` first, or name a store with --store.")
    try:
        with closing(sqlite3.connect(_uri(path), timeout=BUSY_SECONDS, isolation_level=None, uri=True)) as db:
            version = format_version(db)
            if version > FORMAT:
                raise NewerFormat(root, version)
            if version < 1:
                raise Damaged(f"The catalog {path} is damaged (it has no format version). {HOW_TO_REPAIR}")
            if version < FORMAT:
                db.executescript(_OLDER_FORMATS[version])
            yield db
    # SQLite's message may contain bytes that are not UTF-8.
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTSIDE_CAUSES:
            raise LoupeError(f"Cannot use {path}: {error}. Check the disk's space and permissions.") from error
        raise Damaged(f"The catalog {path} is damaged ({error!s:.100}). {HOW_TO_REPAIR}") from error


def has_records(root: Path) -> bool:
    return any(files_on_disk(root, table) for table in RECORD_TABLES)


def _uri(path: Path) -> str:
    """SQLite creates a log beside the catalog even to read it. In a read-only folder with no log, it needs none."""
    is_frozen = not is_writable(path.parent) and not path.with_name(f"{path.name}-wal").exists()
    return path.absolute().as_uri() + ("?immutable=1" if is_frozen else "")


def format_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create_draft(root: Path) -> None:
    """Write an empty catalog under a temporary name. `install_draft` moves it into place when it is complete."""
    delete_draft(root)
    try:
        with closing(sqlite3.connect(root / DRAFT, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            db.executescript(f"BEGIN; {_SCHEMA} {ledger.SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
            db.execute("INSERT INTO sqlite_sequence VALUES ('files', ?)", [_mark(root)])
            seal(db)
            db.execute("PRAGMA journal_mode = WAL")  # Readers never wait for a writer.
    except sqlite3.OperationalError as error:
        raise LoupeError(f"Cannot create {root / CATALOG}: {error}. Check the disk's space and permissions.") from error


def install_draft(root: Path, *, over_readable: bool) -> None:
    """Replace the catalog with the draft.

    A readable one is overwritten through SQLite, because other processes may have it open.
    """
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
    """Start a new revision. It includes a checksum of the live files, because SQLite does not detect a flipped bit."""
    db.execute("UPDATE state SET revision = ?", [f"{secrets.token_hex(8)}-{_checksum(db)}"])


def check(root: Path, db: sqlite3.Connection) -> None:
    """Raise if the catalog is outdated or damaged.

    Call this under the lock, or first in a transaction. Call it within `connect`, which adds the path to the error.
    """
    if _mark(root) > _last_file_id(db):  # Read the mark first: a writer may commit between the two reads.
        raise sqlite3.DatabaseError("it is older than the store's files")
    if not revision(db).endswith(_checksum(db)):
        raise sqlite3.DatabaseError("its list of files does not match its checksum")


def advance_mark(root: Path, db: sqlite3.Connection) -> None:
    """Write the id of the newest file beside the catalog. The mark may be behind, so it needs no sync.

    It shows when a catalog is too old, as after a restore from a backup. Such a catalog would delete newer files.
    """
    if (last := _last_file_id(db)) > _mark(root):
        with suppress(OSError):
            (root / MARK).write_bytes(b"%d\n" % last)


def revision(db: sqlite3.Connection) -> str:
    """A token that changes with every commit."""
    return str(db.execute("SELECT max(revision) FROM state").fetchone()[0])


def assembler_version(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT assembler_version FROM state").fetchone()[0])


def live_files(db: sqlite3.Connection) -> list[File]:
    return _select(db, "retired_at IS NULL")


def pending_files(db: sqlite3.Connection) -> list[File]:
    """The span files whose runs have not been assembled yet."""
    return _select(db, "retired_at IS NULL AND pending")


def retired_files(db: sqlite3.Connection, *, before: float) -> list[File]:
    return _select(db, "retired_at <= ?", before)


def files_of(db: sqlite3.Connection, run_ids: Iterable[str]) -> dict[File, list[str]]:
    """The files that hold any of these runs, each with the ones that it holds."""
    ids = list(run_ids)
    with_nul = {run_id for run_id in ids if "\0" in run_id}  # SQLite's JSON functions would truncate these.
    rows = db.execute(
        f"""SELECT {_FILE}, held.run_ids FROM files JOIN (
                SELECT file_id, json_group_array(run_id) AS run_ids
                FROM json_each(?) CROSS JOIN run_files ON run_id = value GROUP BY file_id
            ) AS held ON id = file_id WHERE retired_at IS NULL ORDER BY id""",
        [json.dumps([run_id for run_id in ids if run_id not in with_nul])],
    )
    holders = {_file(*file): json.loads(held) for *file, held in rows}
    query = f"SELECT {_FILE} FROM run_files CROSS JOIN files ON id = file_id WHERE run_id = ? AND retired_at IS NULL"
    for run_id in sorted(with_nul):
        for file in db.execute(query, [run_id]):
            holders.setdefault(_file(*file), []).append(run_id)
    return holders


def runs_named(db: sqlite3.Connection, prefix: str, *, limit: int) -> list[str]:
    """The first ids, in order, of the assembled runs that begin with `prefix`."""
    rows = db.execute(
        f"""SELECT run_id FROM run_files CROSS JOIN files ON id = file_id
           WHERE run_id >= ?1 AND run_id < ?1 || char(1114111) AND {_IS_PART} AND retired_at IS NULL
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


def _select(db: sqlite3.Connection, condition: str, *values: object) -> list[File]:
    return [_file(*row) for row in db.execute(f"SELECT {_FILE} FROM files WHERE {condition} ORDER BY id", values)]


def _file(name: str, tables: str, day: str | None, rows: int, size_bytes: int) -> File:
    names = tuple(str(tables).split(" "))
    if not TABLES.keys() >= set(names):
        raise sqlite3.DatabaseError("it names a table that does not exist")
    return File(name, names, day, rows, size_bytes)


def _last_file_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'files'").fetchone()[0])


def _mark(root: Path) -> int:
    try:
        return int((root / MARK).read_bytes()[:15])
    except (OSError, ValueError):
        return 0


def _checksum(db: sqlite3.Connection) -> str:
    columns = "id, name, day, pending" + (", tables" if format_version(db) > 1 else "")
    rows = db.execute(f"SELECT {columns} FROM files WHERE retired_at IS NULL ORDER BY id")
    return f"{zlib.crc32(json.dumps(rows.fetchall(), default=repr).encode()):08x}"


def _delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
