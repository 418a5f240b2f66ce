"""CSV, including files saved by a spreadsheet: other separators, a title above the header, empty rows, joined files."""

import codecs
import csv
import io
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from loupe_core.importers import limits
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import CUT_SHORT, NOT_UTF8, Source, Unreadable
from loupe_core.schema.spans import Span

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_BOM = "\ufeff"


def find_header(head: bytes, receiver: Receiver) -> tuple[int, str] | None:
    """The number of lines above the header, and the separator."""
    lines = io.StringIO(head.decode(errors="replace"), newline=None)
    for above, line in enumerate(islice(lines, _TITLE_LINES)):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                if receiver.is_header(next(csv.reader([line.lstrip(_BOM)], delimiter=separator))):
                    return above, separator
    return None


def read_rows(source: Source, receiver: Receiver, *, above: int, separator: str) -> Iterator[list[Span]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CSV_ROW_BYTES))
    lines = _Lines(source, above=above)
    header: list[str] = []
    while True:
        receiver.line = lines.begin_row()
        try:
            cells = next(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != "\t"), None)
        except csv.Error:
            cells = []
        else:
            if cells is None:
                return
            if not any(map(str.strip, cells)):
                continue
        if len(cells) != len(header) and len(plain := lines.row[0].rstrip("\r\n").split("\t")) == len(header):
            cells = plain  # Pasted text is separated by tabs, and its quotes are ordinary characters.
            lines.retry()
        if receiver.is_header(cells):
            header = [cell.encode(errors="replace").decode() for cell in cells]
            while not header[-1].strip():
                header.pop()
        elif len(cells) < len(header) or any(map(str.strip, cells[len(header) :])) or not cells:
            receiver.refuse(_misfit(cells, header, ended=lines.row[-1].endswith(("\n", "\r"))))
            lines.retry()
        elif not all(map(_is_utf8, lines.row)):
            receiver.refuse(NOT_UTF8)
        else:
            yield receiver.row(dict(zip(header, cells, strict=False)))


def _misfit(cells: list[str], header: list[str], *, ended: bool) -> str:
    if not ended and len(cells) != 1:
        return CUT_SHORT.format("a row")
    fault = f"fills {len(cells)} of the header's {len(header)} columns" if cells else "has a quote out of place"
    return f"the row {fault}; delete it or, if a spreadsheet has saved the file, use the original export"


def _is_utf8(line: str) -> bool:
    try:
        return line.isascii() or bool(line.encode())
    except UnicodeEncodeError:
        return False


class _Lines:
    """Lines for `csv.reader`.

    It keeps the current row's lines, because a missing quote makes a row include the next rows.
    """

    def __init__(self, source: Source, *, above: int) -> None:
        self.row: list[str] = []
        self._source = source
        self._waiting: deque[str] = deque()
        self._size = self._number = self._retried_to = 0
        for _ in range(above):
            next(self)

    def begin_row(self) -> int:
        self.row, self._size = [], 0
        return self._number + 1

    def retry(self) -> None:
        """Yield the row's lines again, except the first. No line is yielded three times, so the time stays linear."""
        again = self.row[max(1, len(self.row) - (self._number - self._retried_to)) :]
        self._waiting.extendleft(reversed(again))
        self._retried_to = max(self._retried_to, self._number)
        self._number -= len(again)
        del self.row[len(self.row) - len(again) :]

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not self._waiting:
            self._refill()
        line = self._waiting.popleft()
        self._number += 1
        self._size += len(line)
        if self._size > limits.CSV_ROW_BYTES:
            raise Unreadable(limits.ROW_TOO_LARGE)
        self.row.append(line)
        return line if len(self.row) > 1 else line.lstrip(_BOM)

    def _refill(self) -> None:
        source = self._source
        # A carriage return at the very end may be half of a line break.
        while not (end := max(source.data.rfind(b"\n", source.at), source.data.rfind(b"\r", source.at, -1)) + 1):
            if source.unused > limits.CSV_ROW_BYTES:
                raise Unreadable(limits.ROW_TOO_LARGE)
            if not source.fetch():
                end = len(source.data)
                break
        block, source.at = source.data[source.at : end], end
        if not block:
            raise StopIteration
        self._waiting.extend(io.StringIO(codecs.decode(block, errors="surrogateescape"), newline=""))
