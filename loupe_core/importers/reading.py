"""Read a file, or a range of one: find its container, hand the records to the formats, and judge the whole."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO

from loupe_core.errors import LoupeError
from loupe_core.importers import limits
from loupe_core.importers.containers import Container, cuts
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.records import NeedsState, Records
from loupe_core.importers.registry import FORMATS
from loupe_core.importers.report import Problem, Reading
from loupe_core.schema.spans import Span

_COMPRESSED = r"(?:\.(?:gz|zstd?|bz2|xz))?$"
_PROMISES_DATA = re.compile(rf"\.(?:json|jsonl|ndjson|pb|csv|parquet){_COMPRESSED}", re.IGNORECASE)
_PROMISES_LINES = re.compile(rf"\.(?:jsonl|ndjson)(?:\.\d+)?{_COMPRESSED}", re.IGNORECASE)


def split(file: BinaryIO, *, start: int, end: int, piece_bytes: int) -> list[tuple[int, int]]:
    """Contiguous ranges that can be read apart. Only plain JSON text with several records gives more than one."""
    records = Records(Reading(), name="", data_only=False)
    return list(pairwise([start, *cuts(file, records, start=start, end=end, piece_bytes=piece_bytes), end]))


def read_spans(
    file: BinaryIO, reading: Reading, *, name: str, start: int = 0, end: int | None = None
) -> Iterator[Span]:
    """The spans from `start`, which is 0, a boundary from `split` or an earlier `resume_at`, up to `end`.

    Bad content is never raised: it goes into `reading`, which is complete once the iterator is used up.
    """
    series = bool(_PROMISES_LINES.search(name))
    promised = series or bool(_PROMISES_DATA.search(name))
    records = Records(reading, name=name, data_only=promised)
    container = Container(file, records, series=series)
    fatal = None
    try:
        for spans in container.read(start, file.seek(0, io.SEEK_END) if end is None else end):
            yield from spans
    except NeedsState:
        return
    except Unreadable as error:
        fatal = Problem(str(error), records.line)
    yield from records.finish()
    reading.resume_at, reading.lines = container.resume_at, container.lines
    if reading.format is None and (reading.problems or fatal) and not _starts_with_traces(file, name, start):
        # A file in which nothing is recognised gets one verdict, and none if its name promises nothing.
        if records.foreign or not promised:
            reading.problems, reading.more_problems = [Problem(_unknown_file())] if promised and not start else [], 0
        if not promised or (fatal and records.foreign and fatal.text == limits.TOO_MANY_REFUSED):
            return
    if fatal and all(problem.text != fatal.text for problem in reading.problems):
        reading.problems.append(fatal)


def _unknown_file() -> str:
    return f"not a trace file: Loupe reads {', '.join(sorted(format.title for format in FORMATS.values()))}"


def _starts_with_traces(file: BinaryIO, name: str, end: int) -> bool:
    reading = Reading()
    container = Container(file, Records(reading, name=name, data_only=False), series=True)
    with suppress(Unreadable):
        return any(reading.format for _ in container.read(0, min(end, 32 * limits.MIB)))
    return False


def detect_format(text_or_bytes: str | bytes) -> str:
    """The format of the first record that is recognised."""
    reading = Reading()
    file = io.BytesIO(text_or_bytes.encode(errors="replace") if isinstance(text_or_bytes, str) else text_or_bytes)
    next(read_spans(file, reading, name="text.json"), None)
    if reading.format is None:
        raise LoupeError(reading.problems[0].text if reading.problems else _unknown_file())
    return reading.format
