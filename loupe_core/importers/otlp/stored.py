"""Read the payload of a stored span: to show its content, or to migrate it."""

from collections.abc import Sequence
from functools import lru_cache

from loupe_core.importers import conventions
from loupe_core.importers.bad_fields import ignoring_bad_fields
from loupe_core.importers.decoding import loads
from loupe_core.importers.format import Stored
from loupe_core.importers.otlp.logs import as_events, read_log
from loupe_core.importers.otlp.records import SCOPE_KEYS, Origin, Record, to_span
from loupe_core.importers.otlp.spans import parse
from loupe_core.importers.otlp.typed import from_payload
from loupe_core.schema.spans import Content, Kind, Span


def content(kind: Kind, payload: str, resource: str | None = None, logs: Sequence[str] = ()) -> Content:
    """A span's input and output. Its status, links and resource are shown as attributes that start with `otel.`."""
    record, _ = ignoring_bad_fields(_record, payload)
    found = conventions.content(kind, record.attributes, [*record.events, *as_events(logs)])
    rest = {
        "otel.status_description": record.message,
        "otel.links": record.links,
        "otel.resource": resource and loads(resource),
    }
    found.attributes |= {key: item for key, item in rest.items() if item}
    return found


def read_again(stored: Stored) -> list[Span]:
    payload = stored.payload
    if stored.record == "log":
        log = loads(payload)
        ids = {"traceId": stored.run_id, "spanId": stored.span_id}
        return read_log(log | ids | {"eventName": log["name"]}, log["position"], lambda _: None)
    return [to_span(_record(payload), _origin(stored.resource), payload)]


def _record(payload: str | bytes) -> Record:
    return from_payload(payload) or parse(loads(payload))


@lru_cache(maxsize=256)
def _origin(resource: bytes | None) -> Origin:
    attributes = loads(resource or "{}")
    scope = {key: attributes.pop(stored_as, None) for key, stored_as in SCOPE_KEYS.items()}
    return Origin(attributes, scope)
