"""Which bytes of a source are new, and what the ledger says once they are read."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from loupe_core.importers import IMPORTER_VERSION, split
from loupe_core.ingestion.discovery import Found
from loupe_core.ingestion.reading import Piece, PieceResult, fingerprint
from loupe_core.store import Source, ledger

PIECE_BYTES = 24 << 20
FILE_COST_BYTES = 16 << 10  # Opening a file costs about as much as reading this much of one.
_KEPT_REFUSALS = 20


@dataclass
class Plan:
    """`source` is what is known of the file before its `pieces`, which may stop short of its end."""

    found: Found
    source: Source
    pieces: list[Piece] = field(default_factory=list)
    moved_from: str | None = None


def cost(piece: Piece) -> int:
    return piece.end - piece.start + FILE_COST_BYTES


def changed(db: sqlite3.Connection, files: Sequence[Found]) -> list[Found]:
    current = ledger.stamps(db, (found.path for found in files))
    return [found for found in files if (*found, IMPORTER_VERSION) not in current]


def plan(db: sqlite3.Connection, found: Found, known: Source | None, *, budget: int) -> Plan:
    """Plan to read up to about `budget` bytes of what is new in a file."""
    fresh = Source(found.path)
    if known and (known.size, known.modified_ns, known.importer_version) == (*found[1:], IMPORTER_VERSION):
        return Plan(found, known)  # Another writer got there first.
    namesakes = [source for source in ledger.with_stamp(db, *found[1:]) if source.path != found.path]
    if known or namesakes or found.size > PIECE_BYTES:
        try:
            return _plan_with_file(found, known, namesakes, budget)
        except OSError:
            pass  # Reading it says why it cannot be opened.
    return Plan(found, fresh, [Piece(found.path, 0, found.size)])


def _plan_with_file(found: Found, known: Source | None, namesakes: Sequence[Source], budget: int) -> Plan:
    with Path(found.path).open("rb") as file:

        def continues(source: Source) -> bool:
            return source.importer_version == IMPORTER_VERSION and fingerprint(file, source.size) == source.fingerprint

        # A renamed or rotated file keeps its size and time, and need not be stored again.
        for old in filter(continues, namesakes):
            moved = not Path(old.path).exists()
            return Plan(found, replace(old, path=found.path), moved_from=old.path if moved else None)

        has_grown = known and known.resume_at and known.size < found.size and continues(known)
        source = known if known and has_grown else Source(found.path)
        ranges = split(file, start=source.resume_at, end=found.size, piece_bytes=PIECE_BYTES)
        pieces = [
            Piece(found.path, start, end, fingerprint(file, start))
            for start, end in ranges
            if start - source.resume_at < budget
        ]
    return Plan(found, source, pieces)


def tasks(pieces: Iterable[Piece], *, task_bytes: int) -> Iterator[list[Piece]]:
    """Bundle pieces, in order, so that many tiny files are one task and one span file."""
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
            return Source(source.path, format=source.format, spans=source.spans, refusals=(result.failure,))
        reading = result.reading
        refusals = source.refusals + tuple(
            problem.text if problem.line is None else f"line {source.lines + problem.line}: {problem.text}"
            for problem in reading.problems
        )
        spans = source.spans + result.spans
        source = Source(
            source.path,
            size=piece.end,
            modified_ns=planned.found.modified_ns,
            importer_version=IMPORTER_VERSION,
            fingerprint=result.fingerprint,
            resume_at=reading.resume_at,
            lines=source.lines + reading.lines,
            format=source.format or reading.format,
            spans=spans,
            refusals=refusals[:_KEPT_REFUSALS],
            more_refusals=source.more_refusals + reading.more_problems + len(refusals[_KEPT_REFUSALS:]),
            awaited_runs=() if spans else (*source.awaited_runs, *result.described_runs),
        )
    return source
