"""Zipkin's JSON, version 2. Its tags are read as OpenTelemetry attributes."""

import re

from loupe_core.importers import conventions
from loupe_core.importers.bad_fields import ignoring_bad_fields, read_despite_bad_fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.conventions.values import mapping, plain_count
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, count, text
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.otlp.records import Origin, Record, span_name, to_span
from loupe_core.importers.otlp.values import Json, objects
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Content, Kind, Span
from loupe_core.schema.traits import Trait

NAME = "zipkin"
_OWN_KEYS = ("localEndpoint", "remoteEndpoint", "binaryAnnotations")
# Brave may send a span's name afterwards, in a record with no time and no tags.
_LATE_NAME = {"traceId", "id", "parentId", "name", "kind", "shared", "localEndpoint", "remoteEndpoint"}
# How OpenTelemetry's exporters write an event: `"name":{…}`, `{"name": {…}}` or `name|{…}|0`.
_EVENT = re.compile(r'"?([^"|{]+)(?:": ?|\|)(\{.*\})(?:\|\d+)?', re.DOTALL)


def from_value(row: Json, refuse: Refuse) -> list[Span] | None:
    if "traceId" not in row or "id" not in row:
        return None
    if not (any(key in row for key in _OWN_KEYS) or (type(row.get("timestamp")) is int and "duration" in row)):
        return None
    if row.keys() <= _LATE_NAME:
        return []
    return read_despite_bad_fields(_span, row, name=span_name(row["id"], row.get("name")), refuse=refuse)


def _span(row: Json) -> Span:
    if "binaryAnnotations" in row:
        raise BadField("it is in Zipkin's version 1 format; download the trace from /api/v2")
    record, service = _record(row), mapping(row.get("localEndpoint")).get("serviceName")
    scope = record.attributes.get("otel.scope.name") or record.attributes.get("otel.library.name")
    span = to_span(
        record, Origin({"service.name": service} if service else {}, {"name": scope}, format=NAME), dumps(row)
    )
    if row.get("shared") is True:  # The server's half of a request has the client's id.
        span.parent_id = span.span_id if span.parent_id else None
        span.span_id = f"{span.span_id}-{service or 'server'}" if span.parent_id else span.span_id
    return span


def _record(row: Json) -> Record:
    tags = dict(mapping(row.get("tags")))
    events = [_event(note) for note in objects(row.get("annotations"))]
    start = count(row.get("timestamp"), "timestamp", strict=True)
    start = start or min((event.time for event in events if event.time), default=None)
    error = tags.pop("error", None)  # Its value is the message, which may be empty.
    has_failed = error not in (None, "false", False)
    return Record(
        row["traceId"],
        row["id"],
        row.get("parentId"),
        row.get("name"),
        start,
        start and start + (count(row.get("duration"), "duration") or 0),
        tags,
        "ERROR" if has_failed else tags.get("otel.status_code"),
        error if has_failed and error not in ("true", True) else tags.get("otel.status_description"),
        events,
    )


def _event(note: Json) -> Event:
    value, at = text(note.get("value")) or "", plain_count(note.get("timestamp"))
    if found := _EVENT.fullmatch(value):
        return Event(found[1], mapping(found[2]), at)
    if len(named := mapping(value)) == 1:
        [(name, details)] = named.items()
        return Event(name, mapping(details), at)
    return Event(value, {}, at)


def content(kind: Kind, payload: str) -> Content:
    row = loads(payload)
    record, _ = ignoring_bad_fields(_record, row)
    found = conventions.content(kind, record.attributes, list(record.events))
    found.attributes |= {f"zipkin.{key}": row[key] for key in ("kind", *_OWN_KEYS) if row.get(key)}
    return found


_READER = Reader(from_value=from_value)

FORMAT = Format(
    name=NAME,
    title="Zipkin",
    version=1,
    reader=lambda *_: _READER,
    traits=[Trait.TAGS_RUNS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=lambda stored: [_span(loads(stored.payload))],
)
