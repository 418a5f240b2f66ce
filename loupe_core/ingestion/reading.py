"""The task that turns pieces of source files into span files. It runs in any process, or on any machine."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from loupe_core.importers import IMPORTER_VERSION, Reading, read_spans
from loupe_core.spans import Span
from loupe_core.store.files import NewFile, write_spans
from loupe_core.store.forgetting import admissible
from loupe_core.tables import span_frame

_FINGERPRINT_BYTES = 4096
_BATCH_BYTES = 48 << 20  # A compressed piece can open to any size.
_SPAN_OVERHEAD_BYTES = 600


@dataclass(frozen=True)
class Piece:
    path: str
    start: int
    end: int
    follows: str = ""  # The file's fingerprint at `start`, when that is not 0.


@dataclass
class PieceResult:
    """`failure` means that the piece must be read again. Spans that were stored before it are sound."""

    reading: Reading = field(default_factory=Reading)
    fingerprint: str = ""
    spans: int = 0
    described_runs: list[str] = field(default_factory=list)
    failure: str | None = None


def fingerprint(file: BinaryIO, size: int) -> str:
    """A hash of both ends of the first `size` bytes. Appending keeps it; a new file or a mended line does not."""
    length = min(size, _FINGERPRINT_BYTES)
    digest = hashlib.blake2b(digest_size=8)
    for start in (0, size - length):
        file.seek(start)
        digest.update(file.read(length))
    return digest.hexdigest()


def read_pieces(root: Path, pieces: Sequence[Piece]) -> tuple[list[NewFile], list[PieceResult]]:
    results = [PieceResult() for _ in pieces]
    written: list[NewFile] = []
    spans: list[Span] = []
    sources: list[str] = []
    weight = 0
    for piece, result in zip(pieces, results, strict=True):
        for span in _read(piece, result):
            spans.append(span)
            sources.append(piece.path)
            weight += len(span.payload or b"") + _SPAN_OVERHEAD_BYTES
            if weight > _BATCH_BYTES:
                written += _store(root, spans, sources)
                spans, sources, weight = [], [], 0
    return written + _store(root, spans, sources), results


def _store(root: Path, spans: Sequence[Span], sources: Sequence[str]) -> list[NewFile]:
    frame = admissible(root, span_frame(spans, sources=sources, importer_version=IMPORTER_VERSION))
    return [] if frame.is_empty() else [write_spans(root, frame)]


def _read(piece: Piece, result: PieceResult) -> Iterator[Span]:
    path = Path(piece.path)
    changed = "changed while it was being read, and will be read again"
    try:
        with path.open("rb") as file:
            result.fingerprint = fingerprint(file, piece.end)
            if piece.start and fingerprint(file, piece.start) != piece.follows:
                result.failure = changed
                return
            for span in read_spans(file, result.reading, name=path.name, start=piece.start, end=piece.end):
                if span.record == "span":
                    result.spans += 1
                elif span.record == "trace" and not result.spans:
                    result.described_runs.append(span.run_id)
                yield span
            if fingerprint(file, piece.end) != result.fingerprint or file.seek(0, os.SEEK_END) < piece.end:
                result.failure = changed
    except OSError as error:
        result.failure = f"cannot be read: {error.strerror or error}"
    except Exception as error:  # One file that trips an importer must not stop the others.
        result.failure = f"could not be read, which is a fault in Loupe: {error!r:.200}"
