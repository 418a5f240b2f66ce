"""The task that turns pieces of source files into record files. It runs in any process, or on any machine."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from loupe_core.importers import Reading, format_versions, read_spans
from loupe_core.importers.fields import LATEST
from loupe_core.ingestion.buckets.connection import BucketError
from loupe_core.ingestion.buckets.objects import fetch_all
from loupe_core.ingestion.found import Found
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import Span
from loupe_core.schema.tables import score_frame, span_frame
from loupe_core.store.files import NewFile, write_records
from loupe_core.store.forgetting import allowed_rows, allowed_scores

CHANGED = "changed while it was being read, and will be read again"
_SAMPLES, _SAMPLE_BYTES = 16, 4096
_BATCH_BYTES = 48 << 20  # A compressed piece can decompress to any size.
_SPAN_OVERHEAD_BYTES = 600
_FRAME_SPANS = 2500


@dataclass(frozen=True)
class Piece:
    path: str
    start: int
    end: int
    fingerprint: str = ""  # Of the file up to `end`, when the piece was planned. Empty for a whole file.
    states: str | None = "{}"  # As in the ledger. None if they depend on an earlier piece of the same round.
    version: Found | None = None  # Of an object in a bucket.
    continues: tuple[int, str] | None = None  # The size and fingerprint of the object's version that ended at `start`.


@dataclass
class PieceResult:
    """`failure` means that the piece must be read again, and that most or all of its spans were left out."""

    reading: Reading
    fingerprint: str = ""
    modified_at: int | None = None  # Of the file, in microseconds.
    spans: int = 0
    scores: int = 0
    described_runs: list[str] = field(default_factory=list)
    possible_calls: list[tuple[str, int | None, int]] = field(default_factory=list)  # Run id, start and end.
    unrecognised_calls: int = 0  # Those of them that overlap no call. The coordinator counts these.
    started_again: bool = False  # The object does not continue its earlier version, and was read from byte 0.
    failure: str | None = None


def fingerprint(file: BinaryIO, size: int) -> str:
    """A hash of the first `size` bytes, so appending does not change it.

    In a large file it covers evenly spaced samples.
    """
    length = size if size <= _SAMPLES * _SAMPLE_BYTES else _SAMPLE_BYTES
    digest = hashlib.sha256()
    for start in sorted({(size - length) * sample // (_SAMPLES - 1) for sample in range(_SAMPLES)}):
        file.seek(start)
        digest.update(file.read(length))
    return digest.hexdigest()[:16]


def unreadable(error: OSError) -> str:
    return f"cannot be read: {error.strerror or error}"


def read_pieces(
    root: Path, pieces: Sequence[Piece], keep: Collection[str] = ()
) -> tuple[list[NewFile], list[PieceResult]]:
    results = [PieceResult(Reading(states=json.loads(piece.states or "null"))) for piece in pieces]
    written: list[NewFile] = []
    batch = _Batch()
    with closing(fetch_all([piece.version for piece in pieces if piece.version])) as copies:
        for planned, result in zip(pieces, results, strict=True):
            earlier = batch.rows, len(batch.scores)
            piece, file = _open(planned, result, copies)
            for span in _read(file, piece, result) if file else ():
                if span.scores:
                    batch.add_scores(span.scores, piece, result)
                if span.record != "score":
                    batch.add(span, piece.path)
                if batch.size_bytes > _BATCH_BYTES:
                    written += batch.store(root, keep)
                    batch, earlier = _Batch(), (0, 0)
            if result.failure:  # Otherwise every pass would store a failing file's spans again.
                batch.truncate(*earlier)
    return written + batch.store(root, keep), results


class _Batch:
    """The spans of one span file. They are converted to columns in small groups, while they are in the CPU's cache."""

    def __init__(self) -> None:
        self.rows = self.size_bytes = 0
        self._frames: list[pl.DataFrame] = []
        self._spans: list[Span] = []
        self._sources: list[str] = []
        self.scores: list[tuple[Score, str, int | None, int]] = []

    def add(self, span: Span, source: str) -> None:
        self._spans.append(span)
        self._sources.append(source)
        self.rows += 1
        self.size_bytes += len(span.payload or b"") + _SPAN_OVERHEAD_BYTES
        if len(self._spans) == _FRAME_SPANS:
            self._convert()

    def add_scores(self, scores: Sequence[Score], piece: Piece, result: PieceResult) -> None:
        for score in scores:
            self.scores.append((score, piece.path, result.modified_at, piece.start + result.scores))
            self.size_bytes += len(score.comment or "") + _SPAN_OVERHEAD_BYTES
            result.scores += 1

    def truncate(self, rows: int, scores: int) -> None:
        del self.scores[scores:]
        if rows < self.rows:
            self._convert()
            self._frames, self.rows = [pl.concat(self._frames).head(rows)], rows

    def store(self, root: Path, keep: Collection[str]) -> list[NewFile]:
        self._convert()
        spans = write_records(root, "spans", allowed_rows(root, pl.concat(self._frames), keep=keep))
        return spans + write_records(root, "scores", allowed_scores(root, score_frame(self.scores)))

    def _convert(self) -> None:
        if self._spans or not self._frames:
            self._frames.append(span_frame(self._spans, sources=self._sources, versions=format_versions()))
            self._spans, self._sources = [], []


def _open(piece: Piece, result: PieceResult, copies: Iterator[BinaryIO | Exception]) -> tuple[Piece, BinaryIO | None]:
    """What to read, and the open file. With no file, `result` says why."""
    try:
        opened = next(copies) if piece.version else Path(piece.path).open("rb")  # noqa: SIM115 - `_read` closes it
    except OSError as error:
        opened = error
    if isinstance(opened, Exception):
        result.failure = _describe(opened)
        return piece, None
    if piece.continues and fingerprint(opened, piece.continues[0]) != piece.continues[1]:
        result.started_again, result.reading = True, Reading(states={})
        return replace(piece, start=0), opened
    return piece, opened


def _describe(error: Exception) -> str:
    if isinstance(error, BucketError):
        return error.problem
    return unreadable(error) if isinstance(error, OSError) else CHANGED


def _read(file: BinaryIO, piece: Piece, result: PieceResult) -> Iterator[Span]:
    try:
        with file:
            result.fingerprint = fingerprint(file, piece.end)
            result.modified_at = (
                piece.version.modified_ns if piece.version else os.fstat(file.fileno()).st_mtime_ns
            ) // 1000
            if piece.fingerprint not in ("", result.fingerprint):
                result.failure = CHANGED
                return
            for span in read_spans(file, result.reading, name=Path(piece.path).name, start=piece.start, end=piece.end):
                if span.record == "span":
                    result.spans += 1
                    if span.possible_call:
                        result.possible_calls.append((span.run_id, span.started_at, span.ended_at or LATEST))
                elif span.record == "trace" and not result.spans:
                    result.described_runs.append(span.run_id)
                yield span
            if fingerprint(file, piece.end) != result.fingerprint or file.seek(0, os.SEEK_END) < piece.end:
                result.failure = CHANGED
    except OSError as error:
        result.failure = unreadable(error)
    except MemoryError:
        result.failure = "cannot be read: memory ran out"
    except Exception as error:  # A bug must not stop the other files, and a retry would not help.
        result.reading.add(f"could not be read to its end, which is a fault in Loupe: {error!r:.200}")
