"""Builders of OTLP spans and of the OpenAI messages that they should become."""

import json

from loupe_core.importers import otlp

TRACE_ID = "5b8efff798038103d269b633813fc60c"
SPAN_ID = "eee19b7ec3c1b174"
START_NS = 1_793_610_000 * 10**9


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    key = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]
    return {key: str(value) if key == "intValue" else value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def otlp_span(attributes=None, *, name="step", events=(), **fields):
    """`events` are pairs of a name and attributes."""
    return {
        "traceId": TRACE_ID,
        "spanId": SPAN_ID,
        "name": name,
        "startTimeUnixNano": str(START_NS),
        "endTimeUnixNano": str(START_NS + 10**9),
        "attributes": key_values(attributes or {}),
        "events": [{"name": event, "attributes": key_values(details)} for event, details in events],
        **fields,
    }


def request(*spans, scope="tests", version=None, resource=None):
    groups = [{"scope": {"name": scope} | ({"version": version} if version else {}), "spans": list(spans)}]
    return {"resourceSpans": [{"resource": {"attributes": key_values(resource or {})}, "scopeSpans": groups}]}


def never(text):
    raise AssertionError(f"refused: {text}")


def read(attributes=None, *, scope="tests", version=None, resource=None, **fields):
    """The `Span` that one OTLP/JSON span becomes."""
    document = request(otlp_span(attributes, **fields), scope=scope, version=version, resource=resource)
    [span] = otlp.from_json(json.dumps(document).encode(), never)
    return span


def opened(span, logs=()):
    resource = span.resource and span.resource.decode()
    return otlp.content(span.kind, span.payload.decode(), resource, [log.payload.decode() for log in logs])


def usage(span):
    """Input, output, cache reads, cache writes and reasoning."""
    return span.input_tokens, span.output_tokens, span.cache_read_tokens, span.cache_write_tokens, span.reasoning_tokens


def says(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
