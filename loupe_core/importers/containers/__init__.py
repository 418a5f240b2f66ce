"""From the bytes of a file to its records. A container is recognised by its first bytes, never by its name."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, Literal

from loupe_core.importers import limits
from loupe_core.importers.containers import archive, delimited, parquet, protobuf
from loupe_core.importers.containers.brackets import BETWEEN_RECORDS
from loupe_core.importers.containers.json_text import OPENING, JsonText
from loupe_core.importers.containers.log_lines import DOCKER_START, LogLines, has_prefixes
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import (
    CUT_SHORT,
    GZIP,
    ZSTD,
    Source,
    Unreadable,
    as_utf8,
    chunks_of,
    decompressed,
    whole,
)
from loupe_core.schema.spans import Span

_Kind = Literal["compressed", "parquet", "frames", "protobuf", "wide text", "json", "log", "csv", "binary"]

_HEAD = 64 * 1024
_LAYERS = 3  # The most nested layers of compression and text encoding.
_CONTROL = re.compile(rb"[\0-\x06]")
_PACKED = {
    archive.MAGIC: "a zip archive or an Excel workbook inside another archive; unpack it first",
    b"BZh": "compressed with bzip2; unpack it, or use gzip or zstd",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip or zstd",
}


class Container:
    """One pass over a range of a file. Afterwards `resume_at` and `lines` are as `Reading` describes them."""

    def __init__(self, file: BinaryIO, receiver: Receiver, *, series: bool) -> None:
        self.resume_at = self.lines = 0
        self._file, self._receiver, self._series = file, receiver, series

    def read(self, start: int, end: int) -> Iterator[list[Span]]:
        """Raises Unreadable when the rest of the range cannot be read."""
        receiver = self._receiver
        kind = _kind(b"".join(chunks_of(self._file, 0, min(_HEAD, end))), receiver)
        source = Source(chunks_of(self._file, start, end))
        if kind == "parquet":
            yield from parquet.read_rows(self._file, receiver)
        elif kind == "frames":
            yield from protobuf.read_frames(source, receiver)
            self.resume_at = start + source.offset
        elif kind == "log":
            log = LogLines(source, receiver)
            yield from log.read()
            self.resume_at, self.lines = start + log.offset, log.lines
        elif kind == "json":
            text = JsonText(source, receiver, series=self._series or start > 0)
            try:
                yield from text.read()
            finally:
                self.lines = text.lines
            self.resume_at = start + source.offset if text.series else 0
        else:  # Always from byte 0: an earlier read may have taken the first lines of a CSV file for JSON text.
            yield from read_stream(chunks_of(self._file, 0, end), receiver, series=self._series or start > 0)


def read_stream(
    chunks: Iterator[bytes],
    receiver: Receiver,
    *,
    series: bool,
    counted: Callable[[Iterator[bytes]], Iterator[bytes]] = iter,
) -> Iterator[list[Span]]:
    """Read bytes in which reading cannot be resumed. All that is decompressed passes through `counted`."""
    source = Source(chunks)
    for _ in range(_LAYERS + 1):
        head = source.head(_HEAD)
        if (kind := _kind(head, receiver)) == "compressed":
            source = Source(counted(decompressed(source)))
        elif kind == "wide text":
            source = Source(as_utf8(source, json.detect_encoding(head)))
        else:
            break
    match kind:
        case "json":
            yield from JsonText(source, receiver, series=series).read()
        case "log":
            log = LogLines(source, receiver)
            yield from log.read()
            if log.offset < source.offset:
                raise Unreadable(CUT_SHORT.format("a record"))
        case "frames":
            yield from protobuf.read_frames(source, receiver)
        case "protobuf":
            yield from protobuf.read_request(source, receiver)
        case "parquet":
            yield from parquet.read_rows(io.BytesIO(whole(source.rest())), receiver)
        case "csv" if header := delimited.find_header(head, receiver):
            yield from delimited.read_rows(source, receiver, above=header[0], separator=header[1])
        case _:
            if packed := next((what for magic, what in _PACKED.items() if head.startswith(magic)), None):
                raise Unreadable(f"the file is {packed}")
            receiver.stray("the file is binary")
            return
    if source.unused:
        raise Unreadable(CUT_SHORT.format("a record"))


def cuts(file: BinaryIO, receiver: Receiver, *, start: int, end: int, piece_bytes: int) -> Iterator[int]:
    """Offsets about `piece_bytes` apart at which a record of plain JSON text starts."""
    if end - start <= piece_bytes or _kind(b"".join(chunks_of(file, 0, min(_HEAD, end))), receiver) != "json":
        return
    while (start := start + piece_bytes) < end:
        for size in (_HEAD, 2 * limits.MIB, 32 * limits.MIB):
            if found := BETWEEN_RECORDS.search(b"".join(chunks_of(file, start, min(start + size, end)))):
                yield (start := start + found.end())
                break
        else:
            return


def _kind(head: bytes, receiver: Receiver) -> _Kind:
    if head.startswith((GZIP, ZSTD)):
        return "compressed"
    if head.startswith(parquet.MAGIC):
        return "parquet"
    if protobuf.is_framed(head):
        return "frames"
    if protobuf.is_request(head) and not (head.startswith(b"\n\0") and head[3:4] == b"\0"):
        return "protobuf"
    if any(head[:4]) and not json.detect_encoding(head).startswith("utf-8"):
        return "wide text"
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip(b"\0 \t\r\n")
    if OPENING.match(text):
        return "log" if text.startswith(DOCKER_START) else "json"
    if delimited.find_header(head, receiver):
        return "csv"
    if _CONTROL.search(text, 0, 1024) or head.startswith(tuple(_PACKED)):
        return "binary"
    return "log" if has_prefixes(text) else "json"
