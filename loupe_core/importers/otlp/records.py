"""One span from any envelope, and its conversion to a `Span`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from loupe_core.importers import conventions, fields
from loupe_core.importers.attributes import describe, from_attributes, of_resource
from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.failures import needs_result
from loupe_core.importers.otlp.failures import read_error
from loupe_core.importers.otlp.possible_calls import names_model_or_tokens
from loupe_core.importers.otlp.sampling import sample_rate
from loupe_core.importers.otlp.scores import FIRST_ANNOTATIONS, read_scores
from loupe_core.importers.otlp.values import Json, identifier
from loupe_core.schema.spans import Span

SCOPE_KEYS = {"name": "otel.scope.name", "version": "otel.scope.version"}  # The scope is stored with the resource.
_ERROR = (2, "2", "STATUS_CODE_ERROR", "ERROR", "Error", "error", "StatusCode.ERROR")
_OK = (1, "1", "STATUS_CODE_OK", "OK", "Ok", "ok", "StatusCode.OK")


class Record(msgspec.Struct, gc=False):
    """A span with plain attributes, and times in microseconds."""

    trace_id: Any
    span_id: Any
    parent_id: Any
    name: Any
    start: int | None
    end: int | None
    attributes: Json
    status: Any = None
    message: Any = None
    events: Sequence[Event] = ()
    links: Any = None
    trace_state: Any = None


class Origin:
    """The resource and the instrumentation scope that a group of spans shares."""

    def __init__(self, resource: Json, scope: Json, *, format: str = "otlp") -> None:
        self.scope, self.version = fields.text(scope.get("name")), fields.text(scope.get("version"))
        about_scope = {stored_as: scope[key] for key, stored_as in SCOPE_KEYS.items() if scope.get(key)}
        self.json = dumps(resource | about_scope) if resource or about_scope else None
        self.labels = _labels(self.json or b"{}", format)


@lru_cache(maxsize=256)
def _labels(resource: bytes, format: str) -> Span:
    """What a resource says about each of its spans. Most requests repeat the resource of an earlier one."""
    labels = Span(format, "", "", resource_attributes=of_resource(resource))
    with suppress(fields.BadField):  # Only text is taken from a resource, and any text is valid.
        conventions.fill(labels, loads(resource))
    if (labels.service or "").startswith("unknown_service"):  # What an SDK writes when it is given no name.
        labels.service = None
    return labels


_shared_id = lru_cache(maxsize=64)(identifier)  # The spans of a trace mostly come together.


def to_span(record: Record, origin: Origin, payload: bytes) -> Span:
    """Raises BadField."""
    shared_id = _shared_id if type(record.trace_id) is str else identifier
    run_id, span_id = shared_id(record.trace_id, "traceId"), identifier(record.span_id, "spanId")
    start, attributes, labels = record.start, record.attributes, origin.labels
    if not (run_id and span_id and start):
        raise fields.BadField(
            f"{'traceId' if not run_id else 'spanId' if not span_id else 'the start time'} is missing"
        )
    span = Span(
        labels.format,
        run_id,
        span_id,
        identifier(record.parent_id, "parentSpanId"),
        name=fields.text(record.name),
        started_at=start,
        ended_at=record.end or start,
        scope=origin.scope,
        tags=labels.tags,
        service=labels.service,
        environment=labels.environment,
        release=labels.release,
        session=labels.session,
        user=labels.user,
        resource_attributes=labels.resource_attributes,
        payload=payload,
        resource=origin.json,
    )
    if record.trace_state:
        span.sample_rate = sample_rate(str(record.trace_state))
    status = record.status
    if (status and status in _ERROR) or (attributes.get("error.type") and status not in _OK):
        span.error = "error"
    claimed = conventions.fill(span, attributes, events=record.events, version=origin.version)
    if span.kind == "other" and not claimed and names_model_or_tokens(attributes, record.events):
        span.possible_call = True
    if scalars := from_attributes(attributes):
        describe(span, scalars)
    if span.error or (span.kind == "tool" and needs_result(span)):
        read_error(span, fields.text(record.message), attributes, record.events)
    if record.events or not FIRST_ANNOTATIONS.isdisjoint(attributes):
        read_scores(span, attributes, record.events, record.links)
    return span


def span_name(span_id: Any, name: Any) -> str:
    """How a message names a span."""
    return f"span {' '.join(fields.shown(part) for part in (span_id, name) if part) or 'without an id'}"
