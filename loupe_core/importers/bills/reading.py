"""Read a bill whole. One bad row is an error: a bill with a row left out would give a wrong total."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from loupe_core.errors import LoupeError
from loupe_core.importers.bills import plain
from loupe_core.importers.bills.cells import filled
from loupe_core.importers.bills.layouts import FOCUS, PLAIN, Layout, bucket_layout, table_layout
from loupe_core.importers.containers import Container, read_stream
from loupe_core.importers.containers.archive import Archive, is_zip
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import BadField
from loupe_core.schema.bills import BillLine, Export
from loupe_core.schema.spans import Span

_NOT_A_BILL = (
    "is not a bill that Loupe reads. Use a cost or usage export of OpenAI or Anthropic, a FOCUS export, "
    "or a CSV file with the columns month, model and amount."
)
_WRAPPER_DEPTH = 4


def read_bill(path: Path) -> tuple[Export, ...]:
    """The result is shared until the file changes: do not change it."""
    try:
        status = path.stat()
        return _read(path, status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise LoupeError(f"Cannot read the bill {path}: {error.strerror}. Check its path.") from None


@lru_cache(maxsize=64)
def _read(path: Path, size: int, _modified_ns: int) -> tuple[Export, ...]:
    bill = _Bill(path.name)
    try:
        with path.open("rb") as file:
            for _ in _records(file, size, bill):
                pass
    except (BadField, Unreadable) as error:
        if bill.is_recognised or isinstance(error, Unreadable):
            raise LoupeError(f"{path}{f', line {bill.line}' if bill.line else ''}: {error}.") from None
    bill.end_table()
    if not bill.is_recognised:
        raise LoupeError(f"{path} {_NOT_A_BILL}")
    return tuple(bill.exports)


def _records(file: BinaryIO, size: int, bill: "_Bill") -> Iterator[list[Span]]:
    """Iterating hands each record to `bill`."""
    if not is_zip(file):
        yield from Container(file, bill, series=False).read(0, size)
        return
    archive = Archive(file)
    for _, chunks in archive.files():
        yield from read_stream(chunks, bill, series=False, counted=archive.counted)


class _Bill:
    """The `Receiver` that collects the exports of one file."""

    def __init__(self, name: str) -> None:
        self.line: int | None = None
        self.is_recognised = False
        self.exports: list[Export] = []
        self._name = name
        self._table: Export | None = None

    def is_header(self, cells: Sequence[str]) -> bool:
        if found := table_layout(tuple(cells), is_named=True) is not None:
            self.is_recognised = True
            self.end_table()
        return found

    def row(self, cells: dict[str, Any]) -> list[Span]:
        layout = table_layout(tuple(cells), is_named=True)
        if layout and (line := layout.read(filled(cells))):
            self._table = self._with_line(self._table, layout, line)
        return []

    def json(self, data: bytes) -> list[Span]:
        try:
            self._find(loads(data), _WRAPPER_DEPTH)
        except RecursionError:
            raise BadField("the JSON is nested too deeply") from None
        return []

    def protobuf(self, data: bytes) -> list[Span]:
        raise BadField("the file is binary")

    def refuse(self, text: str) -> None:
        raise Unreadable(text)

    def stray(self, text: str) -> None:
        raise BadField(text)

    def expect_other_output(self) -> None:
        pass

    def end_table(self) -> None:
        if table := self._table:
            if table.format == PLAIN:
                table.lines = plain.with_months(table.lines)
                table.start, table.end = min(one.start for one in table.lines), max(one.end for one in table.lines)
            self.exports.append(table)
        self._table = None

    def _find(self, value: Any, depth: int) -> None:
        if isinstance(value, dict) and (layout := bucket_layout(value)):
            self.is_recognised = True
            self._bucket(layout, value)
        elif isinstance(value, dict) and "BilledCost" in value:
            self.is_recognised = True
            self.row(value)
        elif isinstance(value, dict) and "error" in value and self.is_recognised:
            raise BadField("a page holds an error from the API instead of costs; fetch it again")
        elif isinstance(value, dict | list) and depth:
            before = len(self.exports)
            for member in value.values() if isinstance(value, dict) else value:
                self._find(member, depth - 1)
            if isinstance(value, dict) and value.get("has_more") is True and self.exports[before:]:
                max(self.exports[before:], key=lambda bucket: bucket.end).has_more = True

    def _bucket(self, layout: Layout, bucket: dict[str, Any]) -> None:
        times = {name: value for name, value in bucket.items() if name != "results"}
        export = None
        for result in bucket["results"] or [{}]:
            if not isinstance(result, dict):
                raise BadField("a result is not an object")
            if line := layout.read(filled(dict(_flat(result)) | times)):
                export = self._with_line(export, layout, line)
        self.exports += [export] if export else []

    def _with_line(self, export: Export | None, layout: Layout, line: BillLine) -> Export:
        if line.end < line.start:
            raise BadField("the period ends before it starts")
        is_utc = layout.format != PLAIN
        export = export or Export(self._name, layout.format, layout.provider, line.start, line.end, is_utc=is_utc)
        if line.usd is not None or line.tokens is not None:
            export.lines.append(line)
        elif layout.format == FOCUS:
            export.skipped_rows += 1
        export.start, export.end = min(export.start, line.start), max(export.end, line.end)
        return export


def _flat(result: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """`{"amount": {"value": 1}}` has `amount_value`, as in the CSV export."""
    for name, value in result.items():
        if isinstance(value, dict):
            yield from ((f"{name}_{inner}", item) for inner, item in value.items())
        else:
            yield name, value
