import base64
import copy
import json

import msgspec
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from loupe_core.importers import otlp
from loupe_core.importers.conventions.registry import CONVENTIONS
from loupe_core.importers.report import FieldNote
from tests.support.otel import SPAN_ID, START_NS, TRACE_ID, any_value, never, opened, otlp_span, read, request, says

PARENT_ID = "00f067aa0ba902b7"
START = START_NS // 1000
ATTRIBUTES = {
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": 12,
    "gen_ai.request.temperature": 0.5,
    "gen_ai.request.stream": False,
    "gen_ai.request.stop_sequences": ["", "größe"],
}
SERVICE = {"service.name": "shop"}
SPAN = otlp_span(
    ATTRIBUTES,
    name="chat",
    parentSpanId=PARENT_ID,
    status={"code": 2, "message": "busy"},
    events=[("gen_ai.user.message", {"content": "Hello"})],
)
REQUEST = request(SPAN, resource=SERVICE)


def as_protobuf(document, message):
    """Protobuf's own JSON form has base64 ids."""
    text = json.dumps(document)
    for hex_id in (TRACE_ID, SPAN_ID, PARENT_ID):
        text = text.replace(hex_id, base64.b64encode(bytes.fromhex(hex_id)).decode())
    return ParseDict(json.loads(text), message())


ENVELOPES = {
    "request": REQUEST,
    "base64 ids and enum names": MessageToDict(as_protobuf(REQUEST, TracesData)),
    "snake case": MessageToDict(as_protobuf(REQUEST, TracesData), preserving_proto_field_name=True),
    "tempo": {
        "batches": [
            {
                "resource": REQUEST["resourceSpans"][0]["resource"],
                "instrumentationLibrarySpans": [{"instrumentationLibrary": {"name": "tests"}, "spans": [SPAN]}],
            }
        ]
    },
    "jaeger": {
        "data": [
            {
                "processes": {"p1": {"serviceName": "shop", "tags": []}},
                "spans": [
                    {
                        "traceID": TRACE_ID,
                        "spanID": SPAN_ID,
                        "operationName": "chat",
                        "references": [
                            {"refType": "FOLLOWS_FROM", "traceID": "ab" * 16, "spanID": "cd" * 8},
                            {"refType": "CHILD_OF", "traceID": TRACE_ID, "spanID": PARENT_ID},
                        ],
                        "startTime": START,
                        "duration": 10**6,
                        "processID": "p1",
                        "tags": [
                            {"key": key, "value": value}
                            for key, value in (
                                ATTRIBUTES
                                | {"error": True, "otel.status_description": "busy", "otel.scope.name": "tests"}
                            ).items()
                        ],
                        "logs": [
                            {
                                "fields": [
                                    {"key": "event", "value": "gen_ai.user.message"},
                                    {"key": "content", "value": "Hello"},
                                ]
                            }
                        ],
                    }
                ],
            }
        ]
    },
    "flat": {
        "trace_id": TRACE_ID.upper(),
        "span_id": SPAN_ID,
        "parent_span_id": PARENT_ID,
        "name": "chat",
        "start_time": START_NS,
        "end_time": START_NS + 10**9,
        "attributes": ATTRIBUTES,
        "resource": SERVICE,
        "scope": {"name": "tests"},
        "status": {"code": "ERROR", "message": "busy"},
        "span_events": [{"name": "gen_ai.user.message", "attributes": {"content": "Hello"}}],
    },
    "go console": {
        "Name": "chat",
        "SpanContext": {"TraceID": TRACE_ID, "SpanID": SPAN_ID},
        "Parent": {"TraceID": TRACE_ID, "SpanID": PARENT_ID},
        "StartTime": "2026-11-02T10:00:00.000000000+01:00",
        "EndTime": "2026-11-02T09:00:01Z",
        "Attributes": [{"Key": key, "Value": {"Type": "ANY", "Value": value}} for key, value in ATTRIBUTES.items()],
        "Events": [{"Name": "gen_ai.user.message", "Attributes": [{"Key": "content", "Value": "Hello"}]}],
        "Status": {"Code": "Error", "Description": "busy"},
        "Resource": [{"Key": "service.name", "Value": {"Type": "STRING", "Value": "shop"}}],
        "InstrumentationScope": {"Name": "tests"},
    },
}
READINGS = {name: lambda value=value: otlp.from_value(value, never) for name, value in ENVELOPES.items()} | {
    "typed": lambda: otlp.from_json(json.dumps(REQUEST).encode(), never),
    "protobuf": lambda: otlp.from_protobuf(as_protobuf(REQUEST, TracesData).SerializeToString(), never),
}


@pytest.mark.parametrize("envelope", READINGS)
def test_every_envelope_gives_the_same_span(envelope):
    [span] = READINGS[envelope]()
    assert (span.run_id, span.span_id, span.parent_id, span.name) == (TRACE_ID, SPAN_ID, PARENT_ID, "chat")
    assert (span.started_at, span.ended_at) == (START, START + 10**6)
    assert (span.kind, span.input_tokens, span.error, span.scope, span.service) == ("llm", 12, "busy", "tests", "shop")
    content = opened(span)
    assert content.input["messages"] == [says("user", "Hello")]
    assert ATTRIBUTES.items() <= content.attributes.items()
    assert content.attributes["otel.resource"]["service.name"] == "shop"


def test_the_python_console_exporter():
    tracer = TracerProvider(resource=Resource(SERVICE), shutdown_on_exit=False).get_tracer("tests")
    start = tracer.start_as_current_span
    with start("run") as parent, pytest.raises(KeyError), start("chat", attributes=ATTRIBUTES) as child:
        raise KeyError("city")
    [span] = otlp.from_value(json.loads(child.to_json()), never)
    assert (span.run_id, span.parent_id) == (f"{parent.context.trace_id:032x}", f"{parent.context.span_id:016x}")
    assert abs(span.started_at - child.start_time / 1000) < 2
    assert (span.input_tokens, span.error, span.service) == (12, "KeyError: 'city'", "shop")


def test_a_row_of_a_phoenix_dataframe():
    row = {
        "context.trace_id": TRACE_ID,
        "context.span_id": SPAN_ID,
        "span_kind": "LLM",
        "start_time": START_NS // 10**6,
        "status_code": "OK",
        "attributes.llm.token_count.prompt": 12.0,
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": "Hello"}],
        "attributes.tool.name": None,
    }
    [span] = otlp.from_value(row, never)
    assert (span.kind, span.started_at, span.input_tokens, span.error) == ("llm", START, 12, None)
    assert opened(span).input["messages"] == [says("user", "Hello")]


@pytest.mark.parametrize(
    "value",
    [
        {"trace_id": TRACE_ID, "span_id": SPAN_ID, "timestamp": 1, "message": "a line of a log"},
        {"traceId": TRACE_ID, "id": SPAN_ID, "startTime": "2026-11-02T09:00:00Z", "type": "SPAN"},
        {"data": [{"id": "1"}]},
        {"batches": [{"size": 3}]},
        [REQUEST],
        "text",
    ],
)
def test_other_json_is_not_claimed(value):
    assert otlp.from_value(value, never) is None
    assert otlp.from_json(json.dumps(value).encode(), never) is None


def test_the_fast_path_leaves_a_request_with_logs_to_the_slow_one():
    assert otlp.from_json(json.dumps(REQUEST | {"resourceLogs": []}).encode(), never) is None


@pytest.mark.parametrize(
    ("written", "parent"), [("", None), ("0" * 16, None), ("Step-1", "Step-1"), ("0xAB" + "0" * 14, "ab" + "0" * 14)]
)
def test_ids(written, parent):
    assert read(parentSpanId=written).parent_id == parent


@pytest.mark.parametrize(
    ("end", "ended_at"), [("0", START), (None, START), (float(START_NS + 2**30), START + 2**30 // 1000)]
)
def test_ends(end, ended_at):
    assert read(endTimeUnixNano=end).ended_at == ended_at


def test_labels_come_from_the_resource():
    span = read(
        resource={"service.name": "unknown_service:python", "service.version": 2, "deployment.environment": "prod"}
    )
    assert (span.service, span.release, span.environment) == (None, "2", "prod")


def test_nothing_is_lost():
    span = read({"mine": {"a": [1]}}, events=[("retry", {"attempt": 2})], links=[{"spanId": PARENT_ID}])
    assert opened(span).attributes == {
        "mine": {"a": [1]},
        "otel.events": [{"name": "retry", "attributes": {"attempt": 2}, "time": None}],
        "otel.links": [{"spanId": PARENT_ID}],
        "otel.resource": {"otel.scope.name": "tests"},
    }


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (SPAN | {"traceId": ""}, f"span '{SPAN_ID}' 'chat': traceId is missing"),
        (SPAN | {"startTimeUnixNano": "soon"}, "startTimeUnixNano is 'soon'"),
        (7, "not an object"),
    ],
)
def test_a_bad_span_costs_only_itself(bad, words):
    document = request(bad, SPAN)
    for reader, given_as in ((otlp.from_json, json.dumps(document).encode()), (otlp.from_value, document)):
        refusals = []
        assert [span.input_tokens for span in reader(given_as, refusals.append)] == [12]
        assert len(refusals) == 1
        assert words in refusals[0]


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def log(event, body):
    return {
        "traceId": TRACE_ID,
        "spanId": SPAN_ID,
        "timeUnixNano": START_NS,
        "eventName": event,
        "body": any_value(body),
    }


def test_log_records_give_a_span_its_messages_once_and_in_order():
    document = logs(
        log("gen_ai.system.message", {"content": "Be brief."}),
        log("gen_ai.user.message", '{"content": "Hello"}'),
        log("", "cache warmed"),
        log("gen_ai.choice", {"index": 0, "message": {"content": "Hi"}}),
    )
    found = otlp.from_value(document, never)
    assert [(record.record, record.span_id) for record in found] == [("log", SPAN_ID)] * 3
    again = otlp.from_protobuf(as_protobuf(document, LogsData).SerializeToString(), never)
    assert again == found
    content = opened(read(ATTRIBUTES), [*reversed(found), *again])
    assert content.input["messages"] == [says("system", "Be brief."), says("user", "Hello")]
    assert content.output == says("assistant", "Hi")


def test_metrics_are_no_fault():
    metric = {"name": "sixteen.bytes.ok", "sum": {"dataPoints": [{"asInt": 1}]}}
    document = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}
    assert otlp.from_value(document, never) == []
    assert otlp.from_protobuf(as_protobuf(document, MetricsData).SerializeToString(), never) == []


@pytest.mark.parametrize(
    "data", [b"\nnot protobuf at all", b"\n\x00", as_protobuf(REQUEST, TracesData).SerializeToString()[:-9]]
)
def test_other_bytes_are_no_protobuf(data):
    assert otlp.from_protobuf(data, never) is None


def test_a_protobuf_nan_stays_valid_json():
    data = as_protobuf(request(otlp_span({"score": 0.5})), TracesData)
    data.resource_spans[0].scope_spans[0].spans[0].attributes[0].value.double_value = float("nan")
    [span] = otlp.from_protobuf(data.SerializeToString(), never)
    assert opened(span).attributes["score"] == "NaN"


KINDS = [
    {key: value} for convention in CONVENTIONS.values() for key, values in convention.kinds.items() for value in values
]
KEYS = sorted(
    {
        key
        for c in CONVENTIONS.values()
        for keys in (c.marks, c.totals, *c.content.values())
        for key in keys
        if isinstance(key, str)
    }
    | {"llm.input_messages.0.message", "llm.input_messages.0.message.contents", "gen_ai.prompt.0.role", "events"}
)
ODD = st.sampled_from(
    [None, "", "x", '"', "{", "{'a': {1}}", '{"usage": {"input": []}}', "[[]]", -1, 1.5, True, [], [{}], {"a": 1}]
)


@settings(max_examples=300)
@given(st.sampled_from(KINDS), st.dictionaries(st.sampled_from(KEYS), ODD, min_size=4))
def test_odd_attributes_never_cost_the_span(kind, attributes):
    refusals = []
    spans = otlp.from_value(ENVELOPES["flat"] | {"attributes": attributes | kind}, refusals.append)
    assert (len(spans), [text for text in refusals if not isinstance(text, FieldNote)]) == (1, [])
    for span in spans:
        assert span.error
        msgspec.convert(msgspec.structs.asdict(span), type(span))
        msgspec.json.encode(opened(span))


@settings(max_examples=300)
@given(st.sampled_from(sorted(ENVELOPES)), st.data(), ODD)
def test_a_damaged_envelope_never_raises(envelope, data, odd):
    node = document = copy.deepcopy(ENVELOPES[envelope])
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = odd
    slow = otlp.from_value(document, [].append)
    fast = otlp.from_json(json.dumps(document).encode(), [].append)
    for span in slow or ():
        msgspec.convert(msgspec.structs.asdict(span), type(span))
        opened(span)
    if fast is not None:
        assert [msgspec.structs.replace(s, payload=None) for s in fast] == [
            msgspec.structs.replace(s, payload=None) for s in slow
        ]
