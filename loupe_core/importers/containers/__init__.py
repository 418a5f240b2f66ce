"""From the bytes of a file to its records. A container is recognised by its first bytes, never by its name."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, Literal

from loupe_core.importers import limits
from loupe_core.importers.containers import delimited, parquet, protobuf
from loupe_core.importers.containers.brackets import BETWEEN_RECORDS
from loupe_core.importers.containers.json_text import OPENING, JsonText
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import GZIP, ZSTD, Source, Unreadable, as_utf8, chunks_of, inflated, whole
from loupe_core.schema.spans import Span

_Kind = Literal["compressed", "parquet", "frames", "protobuf", "wide text", "json", "csv", "binary"]

_HEAD = 64 * 1024
_LAYERS = 3  # Of compression and encoding.
_CONTROL = re.compile(rb"[\0-\x06]")
_PACKED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or use the original export",
    b"BZh": "compressed with bzip2; unpack it, or use gzip or zstd",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip or zstd",
}


class Container:
    """One pass over a range of a file. Afterwards `resume_at` and `lines` are as `Reading` describes them."""

    def __init__(self, file: BinaryIO, receiver: Receiver, *, series: bool) -> None:
        self.resume_at = self.lines = 0
        self._file, self._receiver, self._series = file, receiver, series

    def read(self, start: int, end: int) -> Iterator[list[Span]]:
        """Raises Unreadable when the rest of the range is lost."""
        source = Source(chunks_of(self._file, start, end))
        head = b"".join(chunks_of(self._file, 0, min(_HEAD, end)))
        kind = _kind(head, self._receiver)
        self._series |= start > 0
        if kind == "parquet":
            return parquet.read_rows(self._file, self._receiver)
        if kind == "frames":
            return self._frames(source, start)
        if kind == "json":
            return self._json(source, start)
        # From the top even so: the first lines of a CSV file can look like text that may be resumed.
        return self._whole(Source(chunks_of(self._file, 0, end)))

    def _frames(self, source: Source, start: int) -> Iterator[list[Span]]:
        yield from protobuf.read_frames(source, self._receiver)
        self.resume_at = start + source.offset

    def _json(self, source: Source, start: int) -> Iterator[list[Span]]:
        text = JsonText(source, self._receiver, series=self._series)
        try:
            yield from text.read()
        finally:
            self.lines = text.lines
        self.resume_at = start + source.offset if text.series else 0

    def _whole(self, source: Source) -> Iterator[list[Span]]:
        """Anything that cannot be resumed."""
        receiver = self._receiver
        for _ in range(_LAYERS + 1):
            head = source.head(_HEAD)
            match _kind(head, receiver):
                case "compressed":
                    source = Source(inflated(source))
                case "wide text":
                    source = Source(as_utf8(source, json.detect_encoding(head)))
                case "json":
                    return JsonText(source, receiver, series=self._series).read()
                case "frames":
                    return protobuf.read_frames(source, receiver)
                case "protobuf":
                    return protobuf.read_request(source, receiver)
                case "parquet":
                    return parquet.read_rows(io.BytesIO(whole(source.rest())), receiver)
                case "csv" if header := delimited.find_header(head, receiver):
                    return delimited.read_rows(source, receiver, above=header[0], separator=header[1])
                case _:
                    break
        for magic, what in _PACKED.items():
            if head.startswith(magic):
                raise Unreadable(f"the file is {what}")
        receiver.stray("the file is binary")
        return iter(())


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
        return "json"
    if delimited.find_header(head, receiver):
        return "csv"
    return "binary" if _CONTROL.search(text, 0, 1024) or head.startswith(tuple(_PACKED)) else "json"
