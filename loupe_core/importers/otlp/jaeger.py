"""Jaeger's JSON download. It has tags in place of attributes, and a process in place of a resource."""

from collections.abc import Iterator
from typing import Any

from loupe_core.importers import fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.otlp.records import Origin, Record
from loupe_core.importers.otlp.values import Json, attribute_map, event_time, folded, objects


def is_trace(value: Any) -> bool:
    return isinstance(value, dict) and any("operationName" in span for span in objects(value.get("spans")))


def is_span(keys: Json) -> bool:
    return "operationname" in keys


def spans_of(trace: Json) -> Iterator[tuple[Json, Origin]]:
    processes = attribute_map(trace.get("processes"))
    for span in objects(trace["spans"]):
        process = folded(span.get("process") or processes.get(str(span.get("processID"))))
        resource = attribute_map(process.get("tags")) | {"service.name": process.get("servicename")}
        tags = attribute_map(span.get("tags"))
        scope = {"name": tags.get("otel.scope.name") or tags.get("otel.library.name")}
        yield span, Origin(resource, scope)


def parse(keys: Json) -> Record:
    """Jaeger keeps the status among the tags, and events as logs with a field named `event`."""
    tags = attribute_map(keys.get("tags"))
    references = [folded(reference) for reference in objects(keys.get("references"))]
    parents = [reference for reference in references if reference.get("traceid") in (None, keys.get("traceid"))]
    parents.sort(key=lambda reference: reference.get("reftype") != "CHILD_OF")
    start = fields.count(keys.get("starttime"), "startTime", strict=True)
    events = []
    for log in map(folded, objects(keys.get("logs"))):
        details = dict(attribute_map(log.get("fields")))
        events.append(Event(str(details.pop("event", "")), details, event_time(log)))
    return Record(
        keys.get("traceid"),
        keys.get("spanid"),
        parents[0].get("spanid") if parents else keys.get("parentspanid"),
        keys["operationname"],
        start,
        start and start + (fields.count(keys.get("duration"), "duration") or 0),
        tags,
        "ERROR" if tags.get("error") in (True, "true") else tags.get("otel.status_code"),
        tags.get("otel.status_description"),
        events,
        trace_state=tags.get("w3c.tracestate"),
    )
