"""Offer each record of a file to the formats, check the spans that come back, and note what was refused."""

from collections.abc import Callable, Sequence
from typing import Any

from loupe_core.importers import langfuse, limits, loupe_jsonl, otlp
from loupe_core.importers.checks import check
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import BadField, shown
from loupe_core.importers.report import Reading, Refuse
from loupe_core.schema.spans import Format, Span

_Reader = Callable[[Any, Refuse], list[Span] | None]
_WRAPPER_DEPTH = 6
_MEMBERS_TRIED = 1000  # A large document of some other kind is not searched to its end.


class Records:
    """The `Receiver` of one file's container."""

    def __init__(self, reading: Reading, *, name: str, data_only: bool) -> None:
        self.line: int | None = None
        self.foreign = False  # The first fault was no damaged record, but something else altogether.
        self._reading, self._data_only = reading, data_only
        self._bad_in_a_row = 0
        self._langfuse = langfuse.Langfuse(name)
        self._fast: list[tuple[Format, _Reader]] = [
            ("otlp", otlp.from_json),
            ("sdk", loupe_jsonl.from_json),
            ("langfuse", self._langfuse.from_json),
        ]
        self._thorough: list[tuple[Format, _Reader]] = [
            ("sdk", loupe_jsonl.from_value),
            ("langfuse", self._langfuse.from_value),
            ("otlp", otlp.from_value),
        ]

    def json(self, data: bytes) -> list[Span]:
        if len(data) > limits.RECORD_VALUES and sum(map(data.count, b"[{,:")) > limits.RECORD_VALUES:
            raise limits.OverLimit(limits.TOO_MANY_VALUES)
        if not data.isascii():
            data.decode()  # msgspec does not check the strings that it skips.
        try:
            for entry in self._fast:
                if (spans := entry[1](data, self.refuse)) is not None:
                    if entry is not self._fast[0]:
                        self._fast.sort(key=lambda other: other is not entry)
                    return self._checked(entry[0], spans)
            value = loads(data)
            spans = self._find(value, _WRAPPER_DEPTH)
        except RecursionError:
            raise limits.OverLimit(limits.TOO_DEEP) from None
        if spans is None and value:  # An empty request is {}, and an empty export [].
            self._unknown(value)
        return spans or []

    def protobuf(self, data: bytes) -> list[Span]:
        if (spans := otlp.from_protobuf(data, self.refuse)) is None:
            self.refuse("a protobuf message is damaged, or is no OTLP request")
            return []
        return self._checked("otlp", spans)

    def row(self, cells: dict[str, str]) -> list[Span]:
        if (spans := self._langfuse.from_cells(cells, self.refuse)) is None:
            self._unknown(cells)
            return []
        return self._checked("langfuse", spans)

    def is_header(self, cells: Sequence[str]) -> bool:
        return langfuse.is_header(cells)

    def refuse(self, text: str) -> None:
        self._reading.add(text, self.line)
        self._bad_in_a_row += 1
        if self._bad_in_a_row == limits.BAD_RECORDS_IN_A_ROW:
            raise Unreadable(limits.TOO_MANY_REFUSED)

    def stray(self, text: str) -> None:
        """A program's log may hold its own lines, JSON or not, between the spans."""
        if self._data_only:
            self.foreign |= not self._reading.problems
            self.refuse(text)

    def _find(self, value: Any, depth: int) -> list[Span] | None:
        """The spans in a value, or under any of its keys: pages, downloads and home-made files all wrap their rows."""
        if isinstance(value, dict):
            for format, read in self._thorough:
                if (spans := read(value, self.refuse)) is not None:
                    return self._checked(format, spans)
        if not depth or not isinstance(value, dict | list):
            return None
        members = [item for item in (value.values() if isinstance(value, dict) else value) if _may_hold_rows(item)]
        found = [self._find(member, depth - 1) for member in members[:_MEMBERS_TRIED]]
        if all(spans is None for spans in found):
            return None
        found += [self._find(member, depth - 1) for member in members[_MEMBERS_TRIED:]]
        if isinstance(value, list):  # Among rows, anything else is a damaged row. A wrapper's other keys are its own.
            for member, spans in zip(members, found, strict=True):
                if spans is None and isinstance(member, dict):
                    self._unknown(member)
        return [span for spans in found for span in spans or ()]

    def _unknown(self, value: Any) -> None:
        self.stray(f"{shown(value)} is no record of OpenTelemetry, Langfuse or Loupe JSONL; mend or delete it")

    def _checked(self, format: Format, spans: list[Span]) -> list[Span]:
        if self._reading.format is None:
            self._reading.format = format
        kept = []
        for span in spans:
            try:
                check(span)
            except BadField as error:
                self.refuse(f"{_called(span)}: {error}")
            else:
                kept.append(span)
                self._bad_in_a_row = 0
        return kept


def _may_hold_rows(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _called(span: Span) -> str:
    if span.record not in ("span", "log"):
        return f"{span.record} {shown(span.run_id)}"
    if span.format == "sdk":
        return f"step {span.sequence} of run {shown(span.run_id)}"
    return f"{'observation' if span.format == 'langfuse' else span.record} {shown(span.span_id)}"
