"""The files in a zip archive. They are read as streams, and nothing is unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from loupe_core.importers import limits
from loupe_core.importers.coding_agents.folders import FOLDER_NAMES, private_objects
from loupe_core.importers.containers.source import Unreadable

MAGIC = b"PK\x03\x04"

_OFFICE_FILES = {"[Content_Types].xml", "META-INF/manifest.xml"}
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others with no limit on memory.
_ENCRYPTED = 0x1
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


def is_zip(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(MAGIC)) == MAGIC


class Archive:
    """Raises Unreadable for an archive that is damaged, over a limit, or an Office document."""

    def __init__(self, file: BinaryIO) -> None:
        self._bytes_left = max(limits.RECORD_BYTES, limits.ZIP_RATIO * file.seek(0, io.SEEK_END))
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGE:
            raise Unreadable(
                "the file is a zip archive or an Excel workbook that is incomplete or damaged; "
                "if it is still being copied it will be read again, otherwise copy it again"
            ) from None
        if not _OFFICE_FILES.isdisjoint(self._zip.namelist()):
            raise Unreadable("the file is an Excel workbook or another Office document; use the original export")
        private = private_objects(f"/{name}" for name in self._zip.namelist())
        self._members = [
            member
            for member in self._zip.infolist()
            if member.file_size and not _is_hidden(member) and f"/{member.filename}" not in private
        ]
        if len(self._members) > limits.ZIP_FILES:
            raise Unreadable(limits.ZIP_TOO_MANY_FILES)
        if sum(member.file_size for member in self._members) > self._bytes_left:
            raise Unreadable(limits.ZIP_TOO_LARGE)

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """The path and the bytes of each file. Reading the bytes may raise Unreadable, for that file alone."""
        for member in self._members:
            if self._bytes_left >= 0:
                yield member.filename, self._chunks(member)

    def counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Count the bytes of a compressed file inside the archive against the archive's limit."""
        for chunk in chunks:
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise Unreadable(limits.ZIP_TOO_LARGE)
            yield chunk

    def _chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        if member.flag_bits & _ENCRYPTED:
            raise Unreadable("the file is encrypted; unpack the archive first")
        if member.compress_type not in _METHODS:
            raise Unreadable("the file is packed with a method other than deflate; unpack the archive first")
        try:
            if member.header_offset < 0:  # A seek to it would look like a fault of the disk.
                raise zipfile.BadZipFile
            with self._zip.open(member) as file:
                while chunk := file.read(limits.MIB):
                    yield chunk
        except _DAMAGE:
            raise Unreadable("the file is damaged; copy the archive again") from None


def _is_hidden(member: zipfile.ZipInfo) -> bool:
    """macOS adds a hidden `._NAME` for each file. A coding agent's folder is hidden too, but its logs are read."""
    return any(
        name.startswith(".") and name.strip(".") and name not in FOLDER_NAMES for name in member.filename.split("/")
    )
