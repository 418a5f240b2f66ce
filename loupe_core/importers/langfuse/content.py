"""What an observation shows when its run is opened."""

from contextlib import suppress
from typing import Any

from loupe_core.importers import conventions, messages
from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.importers.langfuse.metadata import metadata_of, section
from loupe_core.importers.langfuse.rows import column
from loupe_core.schema.spans import Content, Kind

_SHOWN_ELSEWHERE = {"id", "traceId", "parentObservationId", "name", "startTime", "endTime", "input", "output"}


def content(kind: Kind, payload: str) -> Content:
    row = {key: value for key, cell in loads(payload).items() if (value := _decoded(cell)) not in (None, "")}
    columns = {column(key): value for key, value in row.items()}
    given, result = columns.get("input"), columns.get("output")
    metadata = metadata_of(columns.get("metadata"))
    attributes = section(metadata, "attributes")
    recorded = conventions.content(kind, attributes) if attributes else Content()
    if kind == "llm":
        given = messages.as_request(given) or recorded.input or given
        result = messages.as_reply(result) or recorded.output or result
        if isinstance(given, dict) and "messages" in given and not given.get("tools"):
            given["tools"] = _tools(columns.get("tooldefinitions"))
    rest = {key: value for key, value in row.items() if column(key) not in _SHOWN_ELSEWHERE and value not in ({}, [])}
    rest |= messages.unconverted(input=(columns.get("input"), given), output=(columns.get("output"), result))
    if metadata:
        rest = {key: value for key, value in rest.items() if column(key) != "metadata"}
        rest |= {
            f"metadata.{key}": unwrapped(value) for key, value in metadata.items() if not _is_attribute(key, attributes)
        }
    return Content(
        recorded.input if given is None else given,
        recorded.output if result is None else result,
        rest | recorded.attributes,
    )


def _is_attribute(key: str, attributes: dict[str, Any]) -> bool:
    return bool(attributes) and key.partition(".")[0] == "attributes"


def _decoded(cell: Any) -> Any:
    """Most exports hold values as JSON text, and the legacy download holds plain text that way too."""
    value = unwrapped(cell)
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return loads(value)
    return value


def _tools(definitions: Any) -> list[dict[str, Any]] | None:
    """Langfuse stores the offered tools separately from the input, as a map from name to definition."""
    described = {name: metadata_of(definition) for name, definition in metadata_of(definitions).items()}
    return [
        {"type": "function", "function": {"name": name} | {key: unwrapped(value) for key, value in function.items()}}
        for name, function in described.items()
    ] or None
