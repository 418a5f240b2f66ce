"""What a format is: how to recognise and read its records, and what the rest of Loupe may know about it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from loupe_core.importers.fields import shown
from loupe_core.importers.report import Refuse, State
from loupe_core.schema.spans import Content, Kind, Record, Span
from loupe_core.schema.traits import Trait

T = TypeVar("T")

# Returns None for a record of another format, and an empty list for one of its own that has nothing to store.
Read = Callable[[T, Refuse], list[Span] | None]


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Reads the records of one file in their order. A format sets only the functions that it needs.

    Attributes:
        from_value: Reads a decoded JSON object or Parquet row, also one that is nested in a wrapper.
        from_json: A faster way to read a JSON record. If it returns None, `from_value` gets the record.
        from_protobuf: Reads one protobuf message.
        is_header: Says whether a CSV line is a header of this format.
        from_cells: Reads a CSV row, given by column name.
        finish: Returns the spans that the reader still holds when the input ends. The file may grow later.
    """

    from_value: Read[dict[str, Any]] | None = None
    from_json: Read[bytes] | None = None
    from_protobuf: Read[bytes] | None = None
    is_header: Callable[[Sequence[str]], bool] | None = None
    from_cells: Read[dict[str, str]] | None = None
    finish: Callable[[Refuse], list[Span]] | None = None


class Stored(NamedTuple):
    """A row of `spans/`, with what is needed to read its payload again."""

    record: Record
    run_id: str
    span_id: str
    payload: bytes
    resource: bytes | None


def name_by_id(span: Span) -> str:
    return f"{span.record} {shown(span.span_id or span.run_id)}"


@dataclass(frozen=True, kw_only=True)
class Format:
    """One kind of input. A format that stores nothing needs only the first four fields.

    Attributes:
        name: Stored with each record, and shown by `loupe sources`. It must never change.
        title: The name for people.
        version: Raise it when a file would give other records. Stores then read this format's files again.
        reader: Makes a reader from a file's name and the format's state for that file.
        splittable: Whether pieces of a file can be read in parallel. Set it to False if a record depends on earlier
            ones. The reader can then write JSON values to its state, and gets them back when the file has grown.
            The state must hold no prompts or outputs, because `prune` does not erase it.
        traits: What later stages must know.
        content: Converts a stored step for display. It gets the kind, the payload, the resource and the log records.
        read_again: Returns what today's importer makes of a stored record, for a migration. It may raise BadField or
            ValueError, or return nothing: the record then stays as it is.
        name_of: Names a record in a message.
    """

    name: str
    title: str
    version: int
    reader: Callable[[str, State], Reader]
    splittable: bool = True
    traits: Collection[Trait] = ()
    content: Callable[[Kind, str, str | None, Sequence[str]], Content] = lambda *_: Content()
    read_again: Callable[[Stored], list[Span]] = lambda _: []
    name_of: Callable[[Span], str] = name_by_id
