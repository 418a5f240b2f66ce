"""Decide which bytes of a source are new, and update its ledger entry after they are read."""

import filecmp
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from loupe_core.importers import split
from loupe_core.importers.registry import FORMATS, registry_version
from loupe_core.ingestion.buckets.objects import object_at
from loupe_core.ingestion.found import Found
from loupe_core.ingestion.reading import CHANGED, Piece, PieceResult, fingerprint, unreadable
from loupe_core.store import Source, ledger
from loupe_core.store.location import is_address

PIECE_BYTES = 24 << 20
FILE_COST_BYTES = 16 << 10  # Opening a file costs about as much as reading this much of one.
_OBJECT_COST_FACTOR = 8  # Opening an object takes two requests.
_MIN_ROTATED_BYTES = 64 << 10  # A smaller file that was rotated is stored again, with no search for its old name.


@dataclass
class Plan:
    """What to read of one file. `source` is its ledger entry so far. The `pieces` may end before the file does."""

    found: Found
    source: Source
    pieces: list[Piece] = field(default_factory=list)
    moved_from: str | None = None


def cost(piece: Piece) -> int:
    return piece.end - (0 if piece.version else piece.start) + opening_cost(piece.path)


def opening_cost(path: str) -> int:
    return FILE_COST_BYTES * (_OBJECT_COST_FACTOR if is_address(path) else 1)


def changed(db: sqlite3.Connection, files: Sequence[Found]) -> list[Found]:
    current = ledger.stamps(db, (found.path for found in files), importer_version=registry_version())
    return [found for found in files if found not in current]


def plan(db: sqlite3.Connection, found: Found, known: Source | None, *, budget: int) -> Plan:
    """Plan to read up to about `budget` bytes of what is new in a file."""
    if known and known.failure == CHANGED and is_address(found.path):
        found = object_at(found.path) or found
    if known and (known.size, known.modified_ns) == found[1:] and _is_current(known):
        # Another writer was first, or only other formats have changed.
        return Plan(
            found, replace(known, failure=None, importer_version=max(known.importer_version, registry_version()))
        )
    if is_address(found.path):
        return _plan_object(found, known)
    if not known and found.size <= PIECE_BYTES and not _under_other_names(db, found):
        return Plan(found, Source(found.path), [Piece(found.path, 0, found.size)])
    try:
        with Path(found.path).open("rb") as file:
            # The file may have been rotated, or read by another writer, since the listing.
            status = os.fstat(file.fileno())
            found = Found.of(found.path, status)
            candidates = [*filter(None, [known]), *_under_other_names(db, found)]
            # After a failure, read only one piece, to see whether the file is readable again.
            return _plan_from(file, found, candidates, budget=1 if known and known.failure else budget)
    except OSError as error:
        return Plan(found, replace(known or Source(found.path), failure=unreadable(error)))


def _plan_object(found: Found, known: Source | None) -> Plan:
    """An object is one piece, so that it is fetched once. Only its reader can tell whether it was appended to."""
    if known and known.resume_at and known.size < found.size and _is_current(known):
        earlier = (known.size, known.fingerprint)
        piece = Piece(found.path, known.resume_at, found.size, states=known.states, version=found, continues=earlier)
        return Plan(found, replace(known, failure=None), [piece])
    return Plan(found, Source(found.path), [Piece(found.path, 0, found.size, version=found)])


def _is_current(source: Source) -> bool:
    """Whether today's formats would read the same records from the file."""
    if source.importer_version >= registry_version():
        return True
    if not source.importer_version or not source.format_versions or source.has_unknown:
        return False  # Any new or changed format may recognise more of it.
    return all(FORMATS[name].version <= version for name, version in source.format_versions if name in FORMATS)


def _is_splittable(formats: Iterable[str]) -> bool:
    return all(FORMATS[name].splittable for name in formats if name in FORMATS)


def _under_other_names(db: sqlite3.Connection, found: Found) -> list[Source]:
    """Sources that `found` may be under a new name.

    A renamed file keeps its size and time, and a rotated file keeps the start of its name.
    """
    sources = ledger.with_stamp(db, found.size, found.modified_ns)
    if found.size >= _MIN_ROTATED_BYTES:
        path = Path(found.path)
        stems = [path.parent / path.name[: cut.start()] for cut in re.finditer(r"(?<=.)[-._]", path.name)]
        sources += ledger.known(db, (f"{stem}{suffix}" for stem in stems for suffix in ("", path.suffix))).values()
    return [source for source in sources if source.path != found.path and source.format and not is_address(source.path)]


def _plan_from(file: BinaryIO, found: Found, candidates: Sequence[Source], *, budget: int) -> Plan:
    def leads_to_file(source: Source) -> bool:
        is_unchanged = (source.size, source.modified_ns) == found[1:]
        has_grown = source.resume_at > 0 and source.size < found.size
        fits = _is_current(source) and (is_unchanged or has_grown)
        fits = fits and fingerprint(file, source.size) == source.fingerprint
        return fits and not (is_unchanged and _is_false_match(source, found))

    old = next(filter(leads_to_file, candidates), Source(found.path))
    former_paths = tuple(sorted({*old.former_paths, old.path} - {found.path}))
    planned = Plan(found, replace(old, path=found.path, former_paths=former_paths, failure=None))
    if old.path != found.path and not Path(old.path).exists():
        planned.moved_from = old.path
    if old.size < found.size:
        planned.pieces = [
            Piece(found.path, start, end, fingerprint(file, end), states=old.states if start == old.resume_at else None)
            for start, end in _ranges(file, old, end=found.size)
            if start - old.resume_at < budget
        ]
    return planned


def _ranges(file: BinaryIO, source: Source, *, end: int) -> list[tuple[int, int]]:
    """Ranges of equal size. A small remainder would become a small span file, which a merge then writes again."""
    if not _is_splittable(dict(source.format_versions)):
        return [(source.resume_at, end)]
    unread = end - source.resume_at
    return split(file, start=source.resume_at, end=end, piece_bytes=unread // max(1, round(unread / PIECE_BYTES)) + 1)


def _is_false_match(source: Source, found: Found) -> bool:
    """Whether `found` has the same size, time and fingerprint as `source`, but other bytes.

    This can happen: files from one archive share their time, and a fingerprint covers only samples.
    """
    try:
        is_there = source.path != found.path and Found.of(source.path, Path(source.path).stat())[1:] == found[1:]
        return is_there and not filecmp.cmp(source.path, found.path, shallow=False)
    except OSError:
        return False


def tasks(pieces: Iterable[Piece], *, task_bytes: int) -> Iterator[list[Piece]]:
    """Group pieces into tasks, in order, so that many tiny files become one task and one span file."""
    bundle: list[Piece] = []
    size = 0
    for piece in pieces:
        if bundle and size + cost(piece) > task_bytes:
            yield bundle
            bundle, size = [], 0
        bundle.append(piece)
        size += cost(piece)
    if bundle:
        yield bundle


def advance(planned: Plan, results: Sequence[PieceResult]) -> Source:
    """The ledger's entry once the planned pieces have been read."""
    source = planned.source
    for piece, result in zip(planned.pieces, results, strict=True):
        if result.failure:
            return replace(source, failure=result.failure)
        if result.started_again:
            source = Source(source.path)
        reading = result.reading
        versions = dict(source.format_versions) | {name: FORMATS[name].version for name in reading.formats}
        source = replace(source, format_versions=tuple(versions.items()))
        if piece.states is None and not _is_splittable(versions):
            return source  # The next round reads the rest of the file as one piece.
        is_answered = source.spans or result.spans or (source.format and not source.awaited_runs)
        source = replace(
            source.plus(_findings(result, lines_before=source.lines)),
            size=piece.end,
            modified_ns=planned.found.modified_ns,
            importer_version=registry_version(),
            fingerprint=result.fingerprint,
            resume_at=reading.resume_at if piece.end == planned.found.size else piece.end,
            lines=source.lines + reading.lines,
            states=json.dumps({name: state for name, state in (reading.states or {}).items() if state}),
            skip_reason=reading.skip_reason,
            awaited_runs=() if is_answered else (*source.awaited_runs, *result.described_runs),
        )
    return source


def _findings(result: PieceResult, *, lines_before: int) -> Source:
    reading = result.reading
    return Source(
        path="",
        format=reading.format,
        spans=result.spans,
        scores=result.scores,
        has_unknown=reading.has_unknown,
        refusals=tuple(problem.with_line(lines_before=lines_before) for problem in reading.problems),
        more_refusals=reading.more_problems,
        bad_fields=tuple(problem.with_line(lines_before=lines_before) for problem in reading.bad_fields),
        more_bad_fields=reading.more_bad_fields,
        unrecognised_calls=result.unrecognised_calls,
    )
