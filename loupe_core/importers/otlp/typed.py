"""The fast way through a standard OTLP/JSON request: typed decoding, with each span's own bytes as its payload."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import BadField
from loupe_core.importers.otlp.records import Origin, Record, to_span
from loupe_core.importers.otlp.spans import parse_events, read_span
from loupe_core.importers.otlp.values import attribute_map, folded, integer, plain
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_NULL = msgspec.Raw(b"null")


class _Json(msgspec.Struct, rename="camel", gc=False):
    pass


class _Value(_Json, forbid_unknown_fields=True):
    string_value: str | None = None
    int_value: int | str | None = None
    double_value: Any = None
    bool_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None


class _Attribute(_Json):
    key: str
    value: _Value


class _Event(_Json, forbid_unknown_fields=True):
    name: str
    time_unix_nano: int | str
    attributes: tuple[_Attribute, ...] = ()
    dropped_attributes_count: Any = None


class _Status(_Json, forbid_unknown_fields=True):
    code: int | str | None = None
    message: str | None = None


class _Span(_Json):
    trace_id: str
    span_id: str
    start_time_unix_nano: int | str
    end_time_unix_nano: int | str
    parent_span_id: str | None = None
    name: str | None = None
    attributes: tuple[_Attribute, ...] = ()
    status: _Status | None = None
    events: Any = None
    links: Any = None
    trace_state: Any = None


class _StoredSpan(_Span, forbid_unknown_fields=True):
    """A span with standard fields only. Any other field may be another spelling, which `spans.parse` reads."""

    kind: Any = None
    flags: Any = None
    dropped_attributes_count: Any = None
    dropped_events_count: Any = None
    dropped_links_count: Any = None


class _ProtobufPayload(_Json, forbid_unknown_fields=True):
    """What `protobuf.py` stores for a span."""

    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    kind: int
    start_time_unix_nano: int
    end_time_unix_nano: int
    attributes: dict[str, Any]
    status: _Status
    events: list[Any]
    links: list[Any]
    trace_state: str | None = None


class _ScopeSpans(_Json):
    spans: tuple[msgspec.Raw, ...]
    scope: msgspec.Raw = _NULL


class _ResourceSpans(_Json):
    scope_spans: tuple[_ScopeSpans, ...]
    resource: msgspec.Raw = _NULL


class _Request(_Json, forbid_unknown_fields=True):
    resource_spans: tuple[_ResourceSpans, ...]


_decode_request = msgspec.json.Decoder(_Request).decode
_decode_span = msgspec.json.Decoder(_Span).decode
_decode_stored = msgspec.json.Decoder(_StoredSpan).decode
_decode_protobuf_payload = msgspec.json.Decoder(_ProtobufPayload).decode
_EVENTS = list[_Event]
_NO_STATUS = _Status()


def from_json(record: bytes, refuse: Refuse) -> list[Span] | None:
    """Read one standard request. None means that it has another shape, or that only a lenient decoder reads it."""
    spans: list[Span] = []
    # Reported only at the end, because the caller reads the record again if this returns None.
    refusals: list[str] = []
    try:
        for batch in _decode_request(record).resource_spans:
            for group in batch.scope_spans:
                origin = _origin(bytes(batch.resource), bytes(group.scope))
                for raw in group.spans:
                    try:
                        spans.append(to_span(_standard(_decode_span(raw)), origin, bytes(raw)))
                    except (BadField, ValueError):
                        spans += read_span(loads(raw), origin, refusals.append)
    except (ValueError, RecursionError):
        return None
    for text in refusals:
        refuse(text)
    return spans


@lru_cache(maxsize=256)
def _origin(resource: bytes, scope: bytes) -> Origin:
    """Most requests repeat the resource and the scope of an earlier one."""
    return Origin(attribute_map(folded(loads(resource)).get("attributes")), folded(loads(scope)))


def from_payload(payload: str | bytes) -> Record | None:
    """A stored span, if it is standard OTLP/JSON or came as protobuf."""
    with suppress(ValueError):
        return _standard(_decode_stored(payload))
    with suppress(ValueError):
        span = _decode_protobuf_payload(payload)
        return _record(span, span.attributes)
    return None


def _standard(span: _Span) -> Record:
    return _record(span, {pair.key: pair.value.string_value or _other(pair.value) for pair in span.attributes})


def _events(events: Any) -> list[Event]:
    try:
        return [
            Event(
                event.name,
                {pair.key: pair.value.string_value or _other(pair.value) for pair in event.attributes},
                int(event.time_unix_nano) // 1000 or None,
            )
            for event in msgspec.convert(events, _EVENTS)
        ]
    except ValueError:
        return parse_events(events)


def _record(span: _Span | _ProtobufPayload, attributes: dict[str, Any]) -> Record:
    status = span.status or _NO_STATUS
    return Record(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        int(span.start_time_unix_nano) // 1000,
        int(span.end_time_unix_nano) // 1000,
        attributes,
        status.code,
        status.message,
        _events(span.events) if span.events else (),
        span.links,
        span.trace_state,
    )


def _other(value: _Value) -> Any:
    if value.int_value is not None:
        return integer(value.int_value)
    return plain(msgspec.structs.asdict(value)) if value.double_value is None else value.double_value
