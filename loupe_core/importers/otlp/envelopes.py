"""The decoded objects that spans come in: an OTLP request, Tempo's batches, Jaeger's traces, or none."""

from collections.abc import Iterator
from typing import Any

from loupe_core.importers.fields import shown
from loupe_core.importers.otlp import jaeger
from loupe_core.importers.otlp.logs import read_log
from loupe_core.importers.otlp.records import Origin
from loupe_core.importers.otlp.spans import is_span, own_origin, read_span
from loupe_core.importers.otlp.values import Json, attribute_map, folded, objects
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_SIGNALS = {"resourcespans", "resourcelogs", "resourcemetrics", "resourceprofiles"}
_SCOPES = {"scopespans", "instrumentationlibraryspans"}


def from_value(value: Any, refuse: Refuse) -> list[Span] | None:
    """Read any decoded OpenTelemetry object, or return None when it is not one. Metrics give no spans."""
    keys = folded(value)
    if not _SIGNALS.isdisjoint(keys):
        return [*_spans(keys.get("resourcespans"), refuse), *_logs(keys.get("resourcelogs"), refuse)]
    if any(not _SCOPES.isdisjoint(folded(batch)) for batch in objects(keys.get("batches"))):
        return list(_spans(keys["batches"], refuse))
    if not _SCOPES.isdisjoint(keys):
        return list(_spans([value], refuse))
    if traces := [trace for trace in (value, *objects(keys.get("data"))) if jaeger.is_trace(trace)]:
        return [span for trace in traces for found in jaeger.spans_of(trace) for span in read_span(*found, refuse)]
    return read_span(value, own_origin(value), refuse) if keys and is_span(value) else None


def _spans(batches: Any, refuse: Refuse) -> Iterator[Span]:
    for batch in _groups(batches, "resourceSpans", refuse):
        resource = attribute_map(folded(batch.get("resource")).get("attributes"))
        groups = batch.get("scopespans") or batch.get("instrumentationlibraryspans")
        if not groups:
            _refuse_misplaced(batch, "scopeSpans", refuse)
        for group in _groups(groups, "scopeSpans", refuse):
            if not group.get("spans"):
                _refuse_misplaced(group, "spans", refuse)
            origin = Origin(resource, folded(group.get("scope") or group.get("instrumentationlibrary")))
            for span in _array(group.get("spans"), "spans", refuse):
                yield from read_span(span, origin, refuse)


def _refuse_misplaced(envelope: Json, expected: str, refuse: Refuse) -> None:
    """An envelope that looks empty may have its spans under a wrong key."""
    for key in (key for key, value in envelope.items() if objects(value)):
        refuse(f"the records under {shown(key)} were not read, because OTLP expects {expected} there")


def _array(value: Any, field: str, refuse: Refuse) -> list[Any]:
    if value is not None and not isinstance(value, list):
        refuse(f"{field} is not an array, as OTLP requires; what it holds was left out")
    return value if isinstance(value, list) else []


def _groups(value: Any, field: str, refuse: Refuse) -> list[Json]:
    items = _array(value, field, refuse)
    if len(objects(items)) < len(items):
        refuse(f"{field} has an item that is not an object, as OTLP requires; it was left out")
    return [folded(item) for item in objects(items)]


def _logs(batches: Any, refuse: Refuse) -> Iterator[Span]:
    for batch in map(folded, objects(batches)):
        resource = attribute_map(folded(batch.get("resource")).get("attributes"))
        for group in map(folded, objects(batch.get("scopelogs"))):
            for position, record in enumerate(objects(group.get("logrecords"))):
                yield from read_log(record, position, refuse, resource)
