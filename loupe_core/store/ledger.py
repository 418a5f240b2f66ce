"""What has been read of each source file."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

import msgspec

from loupe_core.store.location import may_exist

NO_STEPS = (
    "holds Langfuse traces without their observations, so there are no steps to analyse. "
    "Export observations (or events) from Langfuse into the same folder."
)
_LINES = (".jsonl", ".ndjson")
_MESSAGES_KEPT = 20


SCHEMA = """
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
    failure TEXT,
    format_versions TEXT NOT NULL,
    has_unknown INTEGER NOT NULL,
    states TEXT NOT NULL,
    bad_fields TEXT NOT NULL,
    more_bad_fields INTEGER NOT NULL,
    unrecognised_calls INTEGER NOT NULL,
    skip_reason TEXT,
    scores INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX sources_by_time ON sources (modified_ns);
"""
# Queries on a catalog of format 1 need the newer columns that their conditions name.
FORMAT_1_VIEW = "CREATE TEMP VIEW sources AS SELECT *, '[]' AS bad_fields, 0 AS unrecognised_calls FROM main.sources"


class Source(msgspec.Struct, frozen=True):
    path: str
    size: int = 0  # How many bytes of the file have been read.
    modified_ns: int = 0
    importer_version: int = 0  # The registry's version when this entry was last up to date. 0: read the file again.
    fingerprint: str = ""  # Of the bytes up to `size`.
    resume_at: int = 0  # Where to continue if the file grows. 0: from the start.
    lines: int = 0  # The number of lines before `resume_at`.
    format: str | None = None  # That of its first record.
    spans: int = 0
    refusals: tuple[str, ...] = ()
    more_refusals: int = 0
    awaited_runs: tuple[str, ...] = ()  # Runs for which it has only trace rows, and the store has no step yet.
    former_paths: tuple[str, ...] = ()  # Its earlier names, under which some of its spans were stored.
    failure: str | None = None  # Why the last read failed. Every pass tries again.
    format_versions: tuple[tuple[str, int], ...] = ()  # Each format in the file, and the version that read it.
    has_unknown: bool = False  # Whether it has records that no format recognised.
    states: str = "{}"  # JSON: what each format remembers at `resume_at`.
    bad_fields: tuple[str, ...] = ()  # Messages about fields that were ignored. Their records were kept.
    more_bad_fields: int = 0
    unrecognised_calls: int = 0  # Spans with a model or token counts that were not read as model calls.
    skip_reason: str | None = None
    scores: int = 0

    def plus(self, more: "Source") -> "Source":
        """This entry with the counts and messages of further input added."""
        refusals, bad_fields = self.refusals + more.refusals, self.bad_fields + more.bad_fields
        return msgspec.structs.replace(
            self,
            format=self.format or more.format,
            spans=self.spans + more.spans,
            scores=self.scores + more.scores,
            has_unknown=self.has_unknown or more.has_unknown,
            refusals=refusals[:_MESSAGES_KEPT],
            more_refusals=self.more_refusals + more.more_refusals + len(refusals[_MESSAGES_KEPT:]),
            bad_fields=bad_fields[:_MESSAGES_KEPT],
            more_bad_fields=self.more_bad_fields + more.more_bad_fields + len(bad_fields[_MESSAGES_KEPT:]),
            unrecognised_calls=self.unrecognised_calls + more.unrecognised_calls,
        )

    @property
    def is_refused(self) -> bool:
        """Whether some or all of its records are missing from the store or from reports."""
        return bool(self.refusals or self.awaited_runs or self.failure)

    @property
    def problems(self) -> list[str]:
        messages = (
            *self.refusals,
            self.more_refusals and f"and {self.more_refusals:,} more records were refused",
            self.awaited_runs and NO_STEPS,
            self.failure,
            *self.bad_fields,
            self.more_bad_fields and f"and {self.more_bad_fields:,} more bad fields were ignored",
        )
        return [str(message) for message in messages if message]

    @property
    def waiting_bytes(self) -> int:
        """The length of a half-written last record."""
        is_first = not (self.format or self.lines or self.problems) and self.path.lower().endswith(_LINES)
        return self.size - self.resume_at if (self.resume_at and self.format) or is_first else 0


class MissingInput(msgspec.Struct, frozen=True):
    """What the figures may lack, in the whole store. The paths are sorted, and a file may be in several lists."""

    refused_paths: tuple[str, ...]  # Files that were refused, in whole or in part, or that cannot be read.
    bad_field_paths: tuple[str, ...]
    bad_fields: int  # Optional fields that were ignored, such as a negative cost. Their spans are stored.
    unrecognised_call_paths: tuple[str, ...]
    unrecognised_calls: int


_FIELDS = Source.__struct_fields__
_LISTS = ("refusals", "awaited_runs", "former_paths", "format_versions", "bad_fields")
_HAS_PROBLEMS = "(refusals != '[]' OR bad_fields != '[]' OR awaited_runs != '[]' OR failure IS NOT NULL)"
_MAY_WAIT = "(resume_at < size AND (resume_at > 0 OR path LIKE '%.jsonl' OR path LIKE '%.ndjson'))"


def known(db: sqlite3.Connection, paths: Iterable[str]) -> dict[str, Source]:
    sources = _select(db, "path IN (SELECT value FROM json_each(?))", json.dumps(list(paths)))
    return {source.path: source for source in sources}


def stamps(db: sqlite3.Connection, paths: Iterable[str], *, importer_version: int) -> set[tuple[str, int, int]]:
    """Path, size and time of those that this importer, or a newer one, has read: a rescan skips them."""
    query = """SELECT sources.path, size, modified_ns FROM json_each(?) CROSS JOIN sources ON sources.path = value
               WHERE failure IS NULL AND importer_version >= ?"""
    return set(db.execute(query, [json.dumps(list(paths)), importer_version]))


def with_stamp(db: sqlite3.Connection, size: int, modified_ns: int) -> list[Source]:
    """Sources with this size and time. A new file may be one of them, renamed."""
    return _select(db, "modified_ns = ? AND size = ? AND format IS NOT NULL LIMIT 8", modified_ns, size)


def holding(db: sqlite3.Connection, stored_as: Iterable[str]) -> dict[str, list[str]]:
    """Map each source path that spans name to the file's current paths, which differ after a rename."""
    paths = {path: [path] for path in stored_as}
    for source in _select(db, "former_paths != '[]'"):
        for former in paths.keys() & source.former_paths:
            paths[former].append(source.path)
    return {former: list(filter(may_exist, now)) for former, now in paths.items()}


def traces_and_refusals(db: sqlite3.Connection) -> list[Source]:
    """All sources, except the files that were skipped because they hold no traces."""
    sources = _select(db, f"format IS NOT NULL OR {_HAS_PROBLEMS} OR {_MAY_WAIT} ORDER BY path")
    return [source for source in sources if source.format or source.problems or source.waiting_bytes]


def with_notes(db: sqlite3.Connection) -> list[Source]:
    """Sources with a half-written last record, or with unrecognised calls."""
    sources = _select(db, f"{_MAY_WAIT} OR unrecognised_calls ORDER BY path")
    return [source for source in sources if source.waiting_bytes or source.unrecognised_calls]


def skipped(db: sqlite3.Connection) -> list[Source]:
    """The files that are still there, and were neither recognised nor refused."""
    sources = _select(db, f"format IS NULL AND size > 0 AND NOT {_HAS_PROBLEMS} ORDER BY path")
    return [source for source in sources if not source.waiting_bytes and may_exist(source.path)]


def missing_input(db: sqlite3.Connection) -> MissingInput:
    sources = _select(db, f"{_HAS_PROBLEMS} OR unrecognised_calls ORDER BY path")
    return MissingInput(
        refused_paths=tuple(source.path for source in sources if source.is_refused),
        bad_field_paths=tuple(source.path for source in sources if source.bad_fields),
        bad_fields=sum(len(source.bad_fields) + source.more_bad_fields for source in sources),
        unrecognised_call_paths=tuple(source.path for source in sources if source.unrecognised_calls),
        unrecognised_calls=sum(source.unrecognised_calls for source in sources),
    )


def dismissed(db: sqlite3.Connection) -> list[Source]:
    """The entries that have warnings, without them. A file that is still there and gave nothing keeps its warning."""
    sources = _select(db, f"{_HAS_PROBLEMS} OR unrecognised_calls")
    counts = dict.fromkeys(("more_refusals", "more_bad_fields", "unrecognised_calls"), 0)
    return [
        msgspec.structs.replace(source, refusals=(), bad_fields=(), **counts)
        for source in sources
        if (source.refusals or source.bad_fields or source.unrecognised_calls)
        and (source.spans or source.scores or not may_exist(source.path))
    ]


def with_problems(db: sqlite3.Connection) -> list[Source]:
    return _select(db, f"{_HAS_PROBLEMS} ORDER BY path")


def everything(db: sqlite3.Connection) -> list[Source]:
    return _select(db, "1")


def record(db: sqlite3.Connection, sources: Iterable[Source]) -> None:
    rows = (
        [json.dumps(getattr(source, name)) if name in _LISTS else getattr(source, name) for name in _FIELDS]
        for source in sources
    )
    db.executemany(f"REPLACE INTO sources ({', '.join(_FIELDS)}) VALUES ({', '.join('?' * len(_FIELDS))})", rows)


def forget(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    db.executemany("DELETE FROM sources WHERE path = ?", ([path] for path in paths))


def _select(db: sqlite3.Connection, condition: str, *values: Any) -> list[Source]:
    """A field that the catalog of an older format lacks gets its default."""
    rows = db.execute(f"SELECT * FROM sources WHERE {condition}", values)
    names = [name for name, *_ in rows.description]
    return [_source(dict(zip(names, row, strict=True))) for row in rows]


def _source(row: dict[str, Any]) -> Source:
    try:
        return msgspec.convert(
            row | {name: json.loads(row[name]) for name in _LISTS if name in row}, Source, strict=False
        )
    except (TypeError, ValueError) as error:
        raise sqlite3.DatabaseError("an entry of its ledger cannot be read") from error
