"""Exported spans as OTLP requests, in either encoding."""

import base64
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, Literal

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from loupe_core.importers.decoding import dumps
from loupe_core.importers.fields import EPOCH
from loupe_core.importers.otlp import scores
from loupe_core.outbound.export.attributes import Attributes
from loupe_core.outbound.export.spans import ExportedRun, ExportedSpan

Encoding = Literal["protobuf", "json"]

BATCH_SPANS = 512
BATCH_BYTES = 3 << 20  # Many backends accept at most 4 MiB. A larger span is sent alone.
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def requests(runs: Iterable[ExportedRun]) -> Iterator[ExportTraceServiceRequest]:
    request, count, size, resource = ExportTraceServiceRequest(), 0, 0, None
    for run in runs:
        for span in (_span(run.trace_id, exported) for exported in run.spans):
            span_bytes = span.ByteSize()
            if count and (count == BATCH_SPANS or size + span_bytes > BATCH_BYTES):
                yield request
                request, count, size, resource = ExportTraceServiceRequest(), 0, 0, None
            if run.resource != resource:
                resource, group = run.resource, request.resource_spans.add()
                _add_attributes(group.resource.attributes, resource)
                group.scope_spans.add().scope.name = "agent-loupe"
            request.resource_spans[-1].scope_spans[0].spans.append(span)
            count, size = count + 1, size + span_bytes
    if count:
        yield request


def encode(request: ExportTraceServiceRequest, encoding: Encoding) -> bytes:
    """Encode one request. Requests can be concatenated: JSON ones are lines, and protobuf ones form one request."""
    if encoding == "protobuf":
        return bytes(request.SerializeToString())
    document = MessageToDict(request, use_integers_for_enums=True)
    for group in document["resourceSpans"]:
        for span in group["scopeSpans"][0]["spans"]:
            # OTLP writes ids as hex, unlike standard protobuf JSON.
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64decode(span[key]).hex()
    return dumps(document) + b"\n"


def _span(trace_id: bytes, exported: ExportedSpan) -> Span:
    span = Span(
        trace_id=trace_id,
        span_id=exported.span_id,
        parent_span_id=exported.parent_id,
        name=exported.name,
        kind=Span.SPAN_KIND_CLIENT if exported.is_client else Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=_nanoseconds(exported.started_at),
        end_time_unix_nano=_nanoseconds(exported.ended_at),
        status=Status(code=Status.STATUS_CODE_ERROR, message=exported.error) if exported.error else None,
    )
    _add_attributes(span.attributes, exported.attributes)
    for given_at, attributes in exported.scores:
        event = span.events.add(name=scores.EVENT, time_unix_nano=_nanoseconds(given_at or exported.ended_at))
        _add_attributes(event.attributes, attributes)
    return span


def _nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def _add_attributes(target: Any, attributes: Attributes) -> None:
    for key, value in attributes.items():
        if isinstance(value, list):  # Only tags are lists.
            target.add(key=key, value={"array_value": {"values": [{"string_value": item} for item in value]}})
        elif value is not None:
            setattr(target.add(key=key).value, _VALUE_FIELDS[type(value)], value)
