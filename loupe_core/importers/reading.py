"""Read a file, or a range of one: find its container, pass the records to the formats, and judge the whole file."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO

from loupe_core.errors import LoupeError
from loupe_core.importers import limits
from loupe_core.importers.containers import Container, cuts, read_stream
from loupe_core.importers.containers.archive import Archive, is_zip
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.records import NeedsState, Records
from loupe_core.importers.registry import FORMATS
from loupe_core.importers.report import Problem, Reading
from loupe_core.schema.bills import BILL_FORMAT
from loupe_core.schema.spans import Span

_COMPRESSED = r"(?:\.(?:gz|zstd?|bz2|xz))?$"
_NAMED_AS_LINES = re.compile(rf"\.(?:jsonl|ndjson)(?:\.\d+)?{_COMPRESSED}", re.IGNORECASE)
_NAMED_AS_DATA = re.compile(rf"\.(?:json|pb|csv|parquet){_COMPRESSED}|{_NAMED_AS_LINES.pattern}", re.IGNORECASE)


def split(file: BinaryIO, *, start: int, end: int, piece_bytes: int) -> list[tuple[int, int]]:
    """Adjacent ranges that can be read separately. Only plain JSON text with several records gives more than one."""
    records = Records(Reading(), name="", data_only=False)
    return list(pairwise([start, *cuts(file, records, start=start, end=end, piece_bytes=piece_bytes), end]))


def read_spans(
    file: BinaryIO, reading: Reading, *, name: str, start: int = 0, end: int | None = None
) -> Iterator[Span]:
    """The spans from `start`, which is 0, a boundary from `split` or an earlier `resume_at`, up to `end`.

    Bad content raises nothing: it is reported in `reading`, which is complete when the iterator is exhausted.
    """
    if is_zip(file):
        yield from _read_archive(file, reading, name=name)
        return
    records = Records(reading, name=name, data_only=bool(_NAMED_AS_DATA.search(name)))
    container = Container(file, records, series=bool(_NAMED_AS_LINES.search(name)))
    fatal = yield from _spans(container.read(start, file.seek(0, io.SEEK_END) if end is None else end), records)
    reading.resume_at, reading.lines = container.resume_at, container.lines
    if reading.format is None and not ((reading.problems or fatal) and _starts_with_traces(file, name, start)):
        _judge_unknown(reading, fatal, name=name, is_foreign=records.foreign, is_start=not start)
    else:
        _add_fatal(reading, fatal)


def _spans(batches: Iterator[list[Span]], records: Records) -> Generator[Span, None, Problem | None]:
    """Yield the spans, and return the problem that stopped the reading, if any."""
    fatal = None
    try:
        for spans in batches:
            yield from spans
    except NeedsState:
        return None
    except Unreadable as error:
        fatal = Problem(str(error), records.line)
    yield from records.finish()
    return fatal


def _judge_unknown(reading: Reading, fatal: Problem | None, *, name: str, is_foreign: bool, is_start: bool) -> None:
    """A file in which nothing was recognised is refused if it is named like data, and otherwise skipped."""
    if not _NAMED_AS_DATA.search(name):
        reading.problems, reading.more_problems = [], 0
        reading.skip_reason = fatal.text if fatal else None
        return
    if is_foreign:  # One message is enough.
        reading.problems, reading.more_problems = [Problem(_unknown_file())] if is_start else [], 0
    if not (is_foreign and fatal and fatal.text == limits.TOO_MANY_REFUSED):
        _add_fatal(reading, fatal)


def _add_fatal(reading: Reading, fatal: Problem | None) -> None:
    if fatal and all(problem.text != fatal.text for problem in reading.problems):
        reading.problems.append(fatal)


def _read_archive(file: BinaryIO, reading: Reading, *, name: str) -> Iterator[Span]:
    """Each file in a zip archive is read and judged as it would be in a folder."""
    fatal = None
    try:
        archive = Archive(file)
    except Unreadable as error:
        fatal = Problem(str(error))
    else:
        for path, chunks in archive.files():
            yield from _read_member(archive, path, chunks, reading)
    if reading.format is None and not (name.lower().endswith(".zip") and (reading.problems or fatal)):
        _judge_unknown(reading, fatal, name=name, is_foreign=not (reading.problems or fatal), is_start=True)
    else:
        _add_fatal(reading, fatal)


def _read_member(archive: Archive, path: str, chunks: Iterator[bytes], whole: Reading) -> Iterator[Span]:
    reading = Reading()
    records = Records(reading, name=path.rpartition("/")[2], data_only=bool(_NAMED_AS_DATA.search(path)))
    batches = read_stream(chunks, records, series=bool(_NAMED_AS_LINES.search(path)), counted=archive.counted)
    fatal = yield from _spans(batches, records)
    if reading.format is None and not (fatal and (fatal.text == limits.ZIP_TOO_LARGE or path.lower().endswith(".zip"))):
        _judge_unknown(reading, fatal, name=path, is_foreign=records.foreign, is_start=True)
    else:
        _add_fatal(reading, fatal)
    whole.include(reading, path=path)


def _unknown_file() -> str:
    titles = ", ".join(sorted(format.title for format in FORMATS.values()))
    return f"not a trace file; Loupe reads these formats: {titles}"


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
    first = next(read_spans(file, reading, name="text.json"), None)
    if reading.format == BILL_FORMAT:
        raise LoupeError("This is a provider's bill, not a trace file. Compare it with traces by `loupe reconcile`.")
    if found := reading.format or (first and first.format):
        return found
    raise LoupeError(reading.problems[0].text if reading.problems else _unknown_file())
