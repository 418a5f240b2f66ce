"""One decoded span object: OTLP/JSON, a console exporter's, a flat list's, or Jaeger's."""

from typing import Any

from loupe_core.importers import fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import dumps, unwrapped
from loupe_core.importers.otlp.records import Origin, Record, refusal, to_span
from loupe_core.importers.otlp.values import Json, attribute_map, folded, microseconds, objects
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_STARTS = {"starttimeunixnano", "starttime", "starttimens"}
# A dataframe of spans, as Phoenix exports it, nests attributes under the first word of their names.
_NAMESPACES = {"llm", "gen_ai", "openinference", "input", "output", "tool", "embedding", "retrieval", "session", "user"}


def is_span(value: Json) -> bool:
    """Whether an object outside any request is a span. A Langfuse row or a log line may carry the same ids."""
    keys = folded(value)
    if "parentobservationid" in keys or _STARTS.isdisjoint(keys):
        return False
    return "spanid" in _context(keys)


def own_origin(value: Json) -> Origin:
    """The resource and scope that a span outside any request carries itself."""
    keys = folded(value)
    resource = _first(keys, "resource", "resourceattributes")
    resource = resource.get("attributes", resource) if isinstance(resource, dict) else resource
    scope = folded(_first(keys, "scope", "instrumentationscope", "instrumentationlibrary"))
    return Origin(attribute_map(resource), scope)


def read_span(value: Any, origin: Origin, refuse: Refuse) -> list[Span]:
    """The span, or nothing when it is refused."""
    try:
        if not isinstance(value, dict):
            raise fields.BadField(f"it is {fields.shown(value)}, not an object")
        return [to_span(parse(value), origin, dumps(value))]
    except (fields.BadField, RecursionError) as fault:
        keys = folded(value)
        refuse(refusal(_context(keys).get("spanid"), _first(keys, "name", "operationname"), fault))
        return []


def parse(value: Json) -> Record:
    """Raises BadField."""
    keys = folded(value)
    if "operationname" in keys:
        return _parse_jaeger(keys)
    context, status = _context(keys), keys.get("status")
    outcome = folded(status) if isinstance(status, dict) else {"code": status}
    parent = folded(_first(keys, "parent", "parentspancontext")).get("spanid")
    return Record(
        context.get("traceid"),
        context.get("spanid"),
        _first(keys, "parentspanid", "parentid") or parent,
        keys.get("name"),
        _time(keys, "startTime"),
        _time(keys, "endTime"),
        _attributes(value, keys),
        _first(outcome, "code", "statuscode") or keys.get("statuscode"),
        _first(outcome, "message", "description") or keys.get("statusmessage"),
        parse_events(_first(keys, "events", "spanevents")),
    )


def parse_events(value: Any) -> list[Event]:
    """A span's events. One with a bad time is still worth reading."""
    return [
        Event(str(keys.get("name") or ""), attribute_map(keys.get("attributes")), event_time(keys))
        for keys in map(folded, objects(value))
    ]


def event_time(keys: Json) -> int | None:
    """When an event or a log record happened, if it says so readably."""
    try:
        return _time(keys, "time") or _time(keys, "observedTime") or _time(keys, "timestamp")
    except fields.BadField:
        return None


def _first(keys: Json, *names: str) -> Any:
    return next((keys[name] for name in names if keys.get(name) is not None), None)


def _context(keys: Json) -> Json:
    dotted = {key.removeprefix("context."): keys[key] for key in ("context.traceid", "context.spanid") if key in keys}
    return dotted or folded(_first(keys, "context", "spancontext")) | keys


def _time(keys: Json, name: str) -> int | None:
    key = name.lower()
    if (nanoseconds := _first(keys, f"{key}unixnano", f"{key}ns")) is not None:
        return microseconds(nanoseconds, f"{name}UnixNano")
    match keys.get(key):
        case [int(seconds), int(nanoseconds)]:  # JavaScript's HrTime
            return seconds * 10**6 + nanoseconds // 1000
        case other:
            return fields.timestamp(other, name)


def _attributes(value: Json, keys: Json) -> Json:
    written = unwrapped(_first(keys, "attributes", "spanattributes"))
    if isinstance(written, list):
        return attribute_map(written)
    columns = {key.removeprefix("attributes."): item for key, item in value.items() if key.startswith("attributes.")}
    attributes: Json = {}
    for key, item in (attribute_map(written) | columns).items():
        nested = (key in _NAMESPACES and isinstance(item, dict)) or (key in columns and key.startswith("llm."))
        attributes |= _flattened(key, item) if nested else {key: item}
    if isinstance(kind := keys.get("spankind"), str) and kind.lower() in ("llm", "tool", "agent", "embedding"):
        attributes.setdefault("openinference.span.kind", kind)
    return attributes


def _flattened(key: str, value: Any) -> Json:
    if isinstance(value, list) and value and len(objects(value)) == len(value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {key: value}
    return {path: leaf for name, item in value.items() for path, leaf in _flattened(f"{key}.{name}", item).items()}


def _parse_jaeger(keys: Json) -> Record:
    """Jaeger keeps the status among the tags, and events as logs with a field named `event`."""
    tags = attribute_map(keys.get("tags"))
    references = [folded(reference) for reference in objects(keys.get("references"))]
    parents = [reference for reference in references if reference.get("traceid") in (None, keys.get("traceid"))]
    parents.sort(key=lambda reference: reference.get("reftype") != "CHILD_OF")
    start = fields.count(keys.get("starttime"), "startTime")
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
    )
