"""One decoded span object: OTLP/JSON, or an entry of a console exporter or a flat list."""

from typing import Any

from loupe_core.importers import fields
from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import dumps, unwrapped
from loupe_core.importers.otlp import jaeger, phoenix
from loupe_core.importers.otlp.records import Origin, Record, span_name, to_span
from loupe_core.importers.otlp.values import Json, attribute_map, event_time, first, folded, objects, time_of
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_STARTS = {"starttimeunixnano", "starttime", "starttimens"}


def is_span(value: Json) -> bool:
    """Whether an object outside any request is a span. A Langfuse row or a log line may carry the same ids."""
    keys = folded(value)
    if "parentobservationid" in keys or _STARTS.isdisjoint(keys):
        return False
    return "spanid" in _context(keys)


def own_origin(value: Json) -> Origin:
    """The resource and scope that a span outside any request carries itself."""
    keys = folded(value)
    resource = first(keys, "resource", "resourceattributes")
    resource = resource.get("attributes", resource) if isinstance(resource, dict) else resource
    scope = folded(first(keys, "scope", "instrumentationscope", "instrumentationlibrary"))
    return Origin(attribute_map(resource), scope)


def read_span(value: Any, origin: Origin, refuse: Refuse) -> list[Span]:
    """The span, or nothing when it is refused."""
    try:
        return [_read(value, origin)]
    except (fields.BadField, RecursionError):
        keys = folded(value)
        name = span_name(_context(keys).get("spanid"), first(keys, "name", "operationname"))
        return read_despite_bad_fields(_read, value, origin, name=name, refuse=refuse)


def _read(value: Any, origin: Origin) -> Span:
    if not isinstance(value, dict):
        raise fields.BadField(f"it is {fields.shown(value)}, not an object")
    return to_span(parse(value), origin, dumps(value))


def parse(value: Json) -> Record:
    """Raises BadField."""
    keys = folded(value)
    if jaeger.is_span(keys):
        return jaeger.parse(keys)
    context, status = _context(keys), keys.get("status")
    outcome = folded(status) if isinstance(status, dict) else {"code": status}
    parent = folded(first(keys, "parent", "parentspancontext")).get("spanid")
    return Record(
        context.get("traceid"),
        context.get("spanid"),
        first(keys, "parentspanid", "parentid") or parent,
        keys.get("name"),
        time_of(keys, "startTime", strict=True),
        time_of(keys, "endTime"),
        _attributes(value, keys),
        first(outcome, "code", "statuscode") or keys.get("statuscode"),
        first(outcome, "message", "description") or keys.get("statusmessage"),
        parse_events(first(keys, "events", "spanevents")),
        keys.get("links"),
        context.get("tracestate"),
    )


def parse_events(value: Any) -> list[Event]:
    """A span's events. One with a bad time is still worth reading."""
    return [
        Event(str(keys.get("name") or ""), attribute_map(keys.get("attributes")), event_time(keys))
        for keys in map(folded, objects(value))
    ]


def _context(keys: Json) -> Json:
    return phoenix.ids(keys) or folded(first(keys, "context", "spancontext")) | keys


def _attributes(value: Json, keys: Json) -> Json:
    written = unwrapped(first(keys, "attributes", "spanattributes"))
    if isinstance(written, list):
        return attribute_map(written)
    return phoenix.attributes(value, attribute_map(written), kind=keys.get("spankind"))
