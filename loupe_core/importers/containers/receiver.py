"""What a container hands its records to. Containers know where a record ends, and nothing of what it means."""

from collections.abc import Sequence
from typing import Protocol

from loupe_core.schema.spans import Span


class Receiver(Protocol):
    line: int | None  # Where the record that is being handed over starts. The container keeps it up to date.

    def json(self, data: bytes) -> list[Span]:
        """Read one JSON value. Raises ValueError, having done nothing else, when it is not JSON."""

    def protobuf(self, data: bytes) -> list[Span]: ...

    def row(self, cells: dict[str, str]) -> list[Span]: ...

    def is_header(self, cells: Sequence[str]) -> bool: ...

    def refuse(self, text: str) -> None:
        """Report a damaged record."""

    def stray(self, text: str) -> None:
        """Report a line that is not a record at all. That is a problem only in a file that should hold only data."""

    def expect_other_output(self) -> None:
        """Say that the file is a log, whatever its name: stray lines are then no problem."""
