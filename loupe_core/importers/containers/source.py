"""A buffer over a stream of bytes, and streams that decompress it or convert UTF-16."""

import codecs
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import zstandard

from loupe_core.importers.limits import MIB, RECORD_BYTES, TOO_LARGE

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
CUT_SHORT = (
    "the file ends in the middle of {}; if it is still being copied it will be read again, otherwise copy it again"
)
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"

# zstd can turn 4 bytes into 128 KiB. Feed it 2 KiB at a time, so that one output chunk stays under 64 MiB.
_FEED_BYTES = 2048


class Unreadable(Exception):
    """Nothing more can be read from the file. The message says why."""


class Source:
    """`data[at:]` is fetched and not yet used. Offsets into `data` are valid until the next `fetch`."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.data = b""
        self.at = 0
        self._dropped = 0
        self._chunks = chunks
        self._failure: Unreadable | None = None

    @property
    def offset(self) -> int:
        """How many bytes have been used."""
        return self._dropped + self.at

    @property
    def unused(self) -> int:
        return len(self.data) - self.at

    def fetch(self) -> bool:
        """Drop the used bytes, and read about as many as are left.

        Return False at the end. A read error is raised only after all bytes before it were returned.
        """
        parts, wanted = [], min(max(self.unused, MIB), 64 * MIB)
        try:
            for chunk in self._chunks:
                parts.append(chunk)
                if (wanted := wanted - len(chunk)) <= 0:
                    break
        except Unreadable as failure:
            self._failure = failure
        if not any(parts):
            if self._failure:
                raise self._failure
            return False
        self.data = b"".join([self.data[self.at :], *parts] if self.unused else parts)
        self._dropped, self.at = self.offset, 0
        return True

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or all that is left."""
        while self.unused < size and self.fetch():
            pass
        return self.data[self.at : self.at + size]

    def head(self, size: int) -> bytes:
        """Like `peek`, but it fetches at most once, so it returns the bytes before a read error."""
        if not self.unused:
            self.fetch()
        return self.data[self.at : self.at + size]

    def rest(self) -> Iterator[bytes]:
        while self.unused or self.fetch():
            chunk, self.at = self.data[self.at :], len(self.data)
            yield chunk


def chunks_of(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    while start < end and (chunk := file.read(min(MIB, end - start))):
        start += len(chunk)
        yield chunk


def decompressed(source: Source) -> Iterator[bytes]:
    """Decompress gzip or zstd with any number of members.

    The libraries' file readers do not detect a truncated zstd file.
    """
    while (magic := source.peek(4)).startswith((GZIP, ZSTD)):
        inflater: Any = (
            zlib.decompressobj(31) if magic.startswith(GZIP) else zstandard.ZstdDecompressor().decompressobj()
        )
        while not inflater.eof:
            if not (compressed := source.peek(_FEED_BYTES)):
                raise Unreadable(CUT_SHORT.format("its compressed data"))
            try:
                chunk = inflater.decompress(compressed)
            except (zlib.error, zstandard.ZstdError) as error:
                raise Unreadable(f"the compressed data is damaged ({error}); copy the file again") from None
            source.at += len(compressed) - len(inflater.unused_data)
            yield chunk
    if any(chunk.strip(b"\0") for chunk in source.rest()):
        raise Unreadable("the compressed data is cut short, or other data follows it; copy the file again")


def whole(chunks: Iterator[bytes]) -> bytes:
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > RECORD_BYTES:
            raise Unreadable(TOO_LARGE)
    return b"".join(parts)


def as_utf8(source: Source, encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(source.rest(), encoding, "replace"))
