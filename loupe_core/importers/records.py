"""Offer each record of a file to the formats, check the spans that come back, and note what was refused."""

from collections.abc import Sequence
from typing import Any, TypeVar

from loupe_core.importers import limits
from loupe_core.importers.bad_fields import BadField, read_despite_bad_fields
from loupe_core.importers.checks import check
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import shown
from loupe_core.importers.format import Format, Read
from loupe_core.importers.registry import FORMATS
from loupe_core.importers.report import FieldNote, Reading
from loupe_core.schema.spans import Span

T = TypeVar("T")

_WRAPPER_DEPTH = 6
_MEMBERS_TRIED = 1000  # A large document of some other kind is not searched to its end.


class NeedsState(Exception):
    """A record depends on earlier ones, which another task is reading."""


class Records:
    """The `Receiver` of one file's container."""

    def __init__(self, reading: Reading, *, name: str, data_only: bool) -> None:
        self.line: int | None = None
        self.foreign = False  # The first error was not a damaged record, but data of an unknown kind.
        self._reading, self._data_only = reading, data_only
        self._bad_in_a_row = 0
        states = {} if reading.states is None else reading.states
        readers = [(format, format.reader(name, states.setdefault(key, {}))) for key, format in FORMATS.items()]
        self._readers = readers
        self._json = [(format, reader.from_json) for format, reader in readers if reader.from_json]
        self._values = [(format, reader.from_value) for format, reader in readers if reader.from_value]
        self._messages = [(format, reader.from_protobuf) for format, reader in readers if reader.from_protobuf]
        self._rows = [(format, reader.from_cells) for format, reader in readers if reader.from_cells]

    def json(self, data: bytes) -> list[Span]:
        if len(data) > limits.RECORD_VALUES and sum(map(data.count, b"[{,:")) > limits.RECORD_VALUES:
            raise limits.OverLimit(limits.TOO_MANY_VALUES)
        if not data.isascii():
            data.decode()  # msgspec does not check the strings that it skips.
        try:
            for entry in self._json:
                if (spans := entry[1](data, self.refuse)) is not None:
                    if entry is not self._json[0]:  # The next record probably has the same format.
                        self._json.sort(key=lambda other: other is not entry)
                    return self._checked(entry[0], spans)
            value = loads(data)
            spans = self._find(value, _WRAPPER_DEPTH)
        except RecursionError:
            raise limits.OverLimit(limits.TOO_DEEP) from None
        if spans is None and value:  # An empty request is {}, and an empty export [].
            self._unknown(value)
        return spans or []

    def protobuf(self, data: bytes) -> list[Span]:
        if (spans := self._offer(self._messages, data)) is None:
            self._reading.has_unknown = True
            self.refuse("a protobuf message is damaged, or is not an OTLP request")
        return spans or []

    def row(self, cells: dict[str, str]) -> list[Span]:
        if (spans := self._offer(self._rows, cells)) is None:
            self._unknown(cells)
        return spans or []

    def is_header(self, cells: Sequence[str]) -> bool:
        return any(reader.is_header(cells) for _, reader in self._readers if reader.is_header)

    def finish(self) -> list[Span]:
        """The spans that readers still hold at the end of the input."""
        used = [(format, reader) for format, reader in self._readers if format.name in self._reading.formats]
        return [
            s for format, reader in used if reader.finish for s in self._checked(format, reader.finish(self.refuse))
        ]

    def refuse(self, text: str) -> None:
        self._reading.add(text, self.line)
        self._bad_in_a_row += not isinstance(text, FieldNote)
        if self._bad_in_a_row == limits.BAD_RECORDS_IN_A_ROW:
            raise Unreadable(limits.TOO_MANY_REFUSED)

    def stray(self, text: str) -> None:
        """A program's log may hold its own lines, JSON or not, between the spans."""
        self._reading.has_unknown = True
        if self._data_only:
            self.foreign |= not self._reading.problems
            self.refuse(text)

    def expect_other_output(self) -> None:
        self._data_only, self.foreign = False, True

    def _offer(self, readers: Sequence[tuple[Format, Read[T]]], record: T) -> list[Span] | None:
        for format, read in readers:
            if (spans := read(record, self.refuse)) is not None:
                return self._checked(format, spans)
        return None

    def _find(self, value: Any, depth: int) -> list[Span] | None:
        """The spans in a value, or under any of its keys: pages, downloads and home-made files all wrap their rows."""
        if isinstance(value, dict) and (spans := self._offer(self._values, value)) is not None:
            return spans
        if not depth or not isinstance(value, dict | list):
            return None
        members = [item for item in (value.values() if isinstance(value, dict) else value) if _may_hold_rows(item)]
        found = [self._find(member, depth - 1) for member in members[:_MEMBERS_TRIED]]
        if all(spans is None for spans in found):
            return None
        found += [self._find(member, depth - 1) for member in members[_MEMBERS_TRIED:]]
        # In a list of rows, any other value is a damaged row. A wrapper's other keys are ignored.
        if isinstance(value, list):
            for member, spans in zip(members, found, strict=True):
                if spans is None and isinstance(member, dict):
                    self._unknown(member)
        return [span for spans in found for span in spans or ()]

    def _unknown(self, value: Any) -> None:
        self.stray(f"{shown(value)} is not a record of any format that Loupe reads; fix or remove it")

    def _checked(self, format: Format, spans: list[Span]) -> list[Span]:
        if format.name not in self._reading.formats:
            self._reading.formats.append(format.name)
            if not format.splittable and self._reading.states is None:
                raise NeedsState
        try:
            for span in spans:
                check(span)
        except BadField:
            reads = (read_despite_bad_fields(check, one, name=format.name_of(one), refuse=self.refuse) for one in spans)
            spans = [span for read in reads for span in read]
        if spans:
            self._bad_in_a_row = 0
        return spans


def _may_hold_rows(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)
