"""One protobuf request. Its bytes do not name the signal, so traces, logs and metrics are tried in turn."""

import base64
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import dumps
from loupe_core.importers.fields import BadField
from loupe_core.importers.otlp.logs import read_log
from loupe_core.importers.otlp.records import Origin, Record, span_name, to_span
from loupe_core.importers.otlp.values import Json, finite
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span


def read_request(data: bytes, refuse: Refuse) -> list[Span] | None:
    """The request's spans or message logs, or None when the bytes are no request."""
    batches = _parsed(TracesData, data).resource_spans
    spans = [span for batch in batches for group in batch.scope_spans for span in group.spans]
    if any(span.start_time_unix_nano or (len(span.trace_id), len(span.span_id)) == (16, 8) for span in spans):
        return [span for batch in batches for span in _spans(batch, refuse)]

    logged = _parsed(LogsData, data).resource_logs
    groups = [group for batch in logged for group in batch.scope_logs]
    if any(log.time_unix_nano or log.observed_time_unix_nano for group in groups for log in group.log_records):
        return [span for batch in logged for span in _logs(batch, refuse)]

    groups = [group for batch in _parsed(MetricsData, data).resource_metrics for group in batch.scope_metrics]
    if any(metric.WhichOneof("data") for group in groups for metric in group.metrics):
        return []
    empty = not spans and any(batch.resource.attributes or batch.scope_spans for batch in batches)
    return [] if empty or not data else None


def _parsed(message: Any, data: bytes) -> Any:
    try:
        return message.FromString(data)
    except DecodeError:
        return message()


def _spans(batch: Any, refuse: Refuse) -> Iterator[Span]:
    resource = _attributes(batch.resource.attributes)
    for group in batch.scope_spans:
        origin = Origin(resource, {"name": group.scope.name, "version": group.scope.version})
        for span in group.spans:
            record = Record(
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.name,
                span.start_time_unix_nano // 1000,
                span.end_time_unix_nano // 1000,
                _attributes(span.attributes),
                span.status.code,
                span.status.message,
                [Event(e.name, _attributes(e.attributes), e.time_unix_nano // 1000) for e in span.events],
                [_link(link) for link in span.links],
                span.trace_state,
            )
            try:
                yield _read(span, record, origin)
            except (BadField, RecursionError):
                name = span_name(record.span_id, record.name)
                yield from read_despite_bad_fields(_read, span, record, origin, name=name, refuse=refuse)


def _logs(batch: Any, refuse: Refuse) -> Iterator[Span]:
    resource = _attributes(batch.resource.attributes)
    for group in batch.scope_logs:
        for position, log in enumerate(group.log_records):
            yield from read_log(_log(log), position, refuse, resource)


def _read(span: Any, record: Record, origin: Origin) -> Span:
    return to_span(record, origin, dumps(_as_json(span, record)))


def _as_json(span: Any, record: Record) -> Json:
    """The span as OTLP/JSON, but with plain attributes, which are shorter and quicker to write."""
    return {
        "traceId": record.trace_id,
        "spanId": record.span_id,
        "parentSpanId": record.parent_id,
        "name": record.name,
        "kind": span.kind,
        "startTimeUnixNano": span.start_time_unix_nano,
        "endTimeUnixNano": span.end_time_unix_nano,
        "attributes": record.attributes,
        "status": {"code": record.status, "message": record.message},
        "events": [event._asdict() for event in record.events],
        "links": record.links,
        **({"traceState": record.trace_state} if record.trace_state else {}),
    }


def _link(link: Any) -> Json:
    return {"traceId": link.trace_id.hex(), "spanId": link.span_id.hex(), "attributes": _attributes(link.attributes)}


def _log(log: Any) -> Json:
    return {
        "traceId": log.trace_id.hex(),
        "spanId": log.span_id.hex(),
        "eventName": log.event_name,
        "timeUnixNano": log.time_unix_nano or log.observed_time_unix_nano,
        "attributes": _attributes(log.attributes),
        "body": _value(log.body),
    }


def _attributes(pairs: Any) -> Json:
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "double_value":
            return finite(value.double_value)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case name:
            return getattr(value, name)
