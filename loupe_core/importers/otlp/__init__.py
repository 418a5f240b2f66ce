"""OpenTelemetry spans in any envelope. `refuse` is told of each bad span, and the others are kept."""

from collections.abc import Sequence

from loupe_core.importers import conventions
from loupe_core.importers.decoding import loads
from loupe_core.importers.otlp.envelopes import from_value
from loupe_core.importers.otlp.logs import as_events
from loupe_core.importers.otlp.spans import parse
from loupe_core.importers.otlp.typed import from_json, from_payload
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Content, Kind, Span

__all__ = ["content", "from_json", "from_protobuf", "from_value"]


def from_protobuf(data: bytes, refuse: Refuse) -> list[Span] | None:
    """Read one protobuf request, or return None when the bytes are none. Logs and metrics are no fault."""
    from loupe_core.importers.otlp.protobuf import read_request  # Only a protobuf file pays for loading the library.

    return read_request(data, refuse)


def content(kind: Kind, payload: str, resource: str | None = None, logs: Sequence[str] = ()) -> Content:
    """A stored span's input and output. What is no attribute of its own is kept under names that start `otel.`."""
    record, links = from_payload(payload), None
    if record is None:
        value = loads(payload)
        record, links = parse(value), value.get("links")
    found = conventions.content(kind, record.attributes, [*record.events, *as_events(logs)])
    rest = {
        "otel.status_description": record.message,
        "otel.links": links,
        "otel.resource": resource and loads(resource),
    }
    found.attributes |= {key: item for key, item in rest.items() if item}
    return found
