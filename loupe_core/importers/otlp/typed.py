"""The fast way through a standard OTLP/JSON request: typed decoding, with each span's own bytes as its payload."""

from typing import Any

import msgspec

from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import BadField
from loupe_core.importers.otlp.records import Origin, Record, to_span
from loupe_core.importers.otlp.spans import parse_events, read_span
from loupe_core.importers.otlp.values import attribute_map, folded, integer, plain
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span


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


class _ScopeSpans(_Json):
    scope: Any = None
    spans: tuple[msgspec.Raw, ...] = ()


class _ResourceSpans(_Json):
    scope_spans: tuple[_ScopeSpans, ...]
    resource: Any = None


class _Request(_Json, forbid_unknown_fields=True):
    resource_spans: tuple[_ResourceSpans, ...]


_decode_request = msgspec.json.Decoder(_Request).decode
_decode_span = msgspec.json.Decoder(_Span).decode
_NO_STATUS = _Status()


def from_json(record: bytes, refuse: Refuse) -> list[Span] | None:
    """Read one standard request. None means that it has another shape, or that only a lenient decoder reads it."""
    spans: list[Span] = []
    refusals: list[str] = []  # Held back, as the caller reads the record again after a None.
    try:
        for batch in _decode_request(record).resource_spans:
            resource = attribute_map(folded(batch.resource).get("attributes"))
            for group in batch.scope_spans:
                origin = Origin(resource, folded(group.scope))
                for raw in group.spans:
                    try:
                        spans.append(to_span(_record(_decode_span(raw)), origin, bytes(raw)))
                    except (BadField, ValueError):
                        spans += read_span(loads(raw), origin, refusals.append)
    except (ValueError, RecursionError):
        return None
    for text in refusals:
        refuse(text)
    return spans


def from_payload(payload: str) -> Record | None:
    """A stored span, if it is a standard one without links."""
    try:
        span = _decode_span(payload)
        return None if span.links or not span.attributes else _record(span)
    except (BadField, ValueError):
        return None


def _record(span: _Span) -> Record:
    status = span.status or _NO_STATUS
    return Record(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        int(span.start_time_unix_nano) // 1000,
        int(span.end_time_unix_nano) // 1000,
        {pair.key: pair.value.string_value or _other(pair.value) for pair in span.attributes},
        status.code,
        status.message,
        parse_events(span.events) if span.events else (),
    )


def _other(value: _Value) -> Any:
    return plain(msgspec.structs.asdict(value)) if value.int_value is None else integer(value.int_value)
