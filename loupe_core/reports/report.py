"""What every report offers to the commands."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, get_type_hints

from loupe_core.analysis.selection import Selection
from loupe_core.reports.documents import json_schema
from loupe_core.reports.missing_input import describe_missing_input
from loupe_core.reports.parts import Lines
from loupe_core.reports.table import Table

Block = Lines | Table


class Report(ABC):
    """The answer to one question. The constructor reads the store, so that the methods have nothing left to read.

    Attributes:
        missing_input: What the store could not read. Put it in the document, if that is an object.
        fails_gate: The user asked for a gate, and it failed. The command then exits with 1.
        max_rows: The most rows of each table that the text shows.
    """

    max_rows: ClassVar[int | None] = None

    def __init__(self, selection: Selection) -> None:
        self.missing_input = describe_missing_input(selection.snapshot.store.missing_input())
        self.fails_gate = False

    @abstractmethod
    def document(self) -> Any:
        """The answer for programs. Its return annotation is the source of `schema`."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """The answer for people, in reading order."""

    def messages(self) -> Iterable[str]:
        """Remarks that are not part of the answer, in either form. Commands print them on standard error."""
        return ()

    @classmethod
    def schema(cls) -> dict[str, Any]:
        return json_schema(get_type_hints(cls.document)["return"])
