"""The interface that receives a container's records. Containers find where records end, but do not interpret them."""

from collections.abc import Sequence
from typing import Protocol

from loupe_core.schema.spans import Span


class Receiver(Protocol):
    line: int | None  # The line on which the current record starts. The container sets it.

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
