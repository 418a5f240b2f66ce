"""In every format, a bad optional field costs that field and gives a note. The rest of the span is kept."""

import json

import msgspec
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from loupe_core import import_any
from loupe_core.importers import limits, read_content
from tests.support.otel import otlp_span, request
from tests.support.trace_files import NOON_US, clean, facts, lines, observation, read, request_bytes, step, table

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.output_tokens": 10}


def sdk(**fields):
    return lines([step(**{"model": "gpt-4o", "input_tokens": 100, "output_tokens": 10} | fields)])


def otlp(attributes=None, **fields):
    return json.dumps(request(otlp_span(CHAT | (attributes or {}), **fields)))


def protobuf(cost):
    message = ExportTraceServiceRequest.FromString(request_bytes(1))
    message.resource_spans[0].scope_spans[0].spans[0].attributes.add(key="gen_ai.usage.cost").value.double_value = cost
    return message.SerializeToString()


def jaeger(duration):
    span = {"traceID": "a1", "spanID": "b2", "operationName": "work", "startTime": NOON_US, "duration": duration}
    return json.dumps({"data": [{"spans": [span]}]})


def langfuse(**fields):
    return lines([observation(**fields)])


# The words of the note, a file with the bad field, and the same file without it.
CASES = [
    ("input_tokens is 1,000,000,000,000", sdk(input_tokens=10**12), sdk(input_tokens=None)),
    ("cache_read_tokens", sdk(cache_read_tokens=2**64), sdk()),
    ("output_tokens is -1", sdk(output_tokens=-1), sdk(output_tokens=None)),
    ("output_tokens is 1.5", sdk(output_tokens=1.5), sdk(output_tokens=None)),
    ("the cost", sdk(cost_usd=1e9), sdk()),
    ("cost_usd is 'NaN'", sdk(cost_usd=float("nan")), sdk()),
    ("end time is 9999-01-01", sdk(ended_at="9999-01-01T00:00:00Z"), sdk(ended_at=None)),
    ("parent_idx is 'top'", sdk(parent_idx="top"), sdk()),
    ("gen_ai.usage.cost is -1.0", otlp({"gen_ai.usage.cost": -1.0}), otlp()),
    ("gen_ai.usage.input_tokens is 'many'", otlp({"gen_ai.usage.input_tokens": "many"}), otlp()),
    ("endTimeUnixNano is 'later'", otlp(endTimeUnixNano="later"), otlp(endTimeUnixNano="0")),
    ("parentSpanId is [1]", otlp(parentSpanId=[1]), otlp()),
    ("gen_ai.usage.cost is -2.0", protobuf(-2), protobuf(0)),
    ("duration is -5", jaeger(-5), jaeger(0)),
    ("totalCost is -1", langfuse(totalCost=-1), langfuse(totalCost=None)),
    ("updatedAt is 'never'", langfuse(updatedAt="never"), langfuse()),
    ("endTime is 'later'", langfuse(endTime="later"), langfuse(endTime=observation()["startTime"])),
    ("usageDetails is 7", langfuse(usageDetails=7), langfuse(usageDetails=None)),
    ("totalCost is '0,25'", table([observation(totalCost="0,25")]), langfuse(totalCost=None)),
    (
        "thousands",
        table([observation(usageDetails={"input": "1.000", "output": 10})]),
        langfuse(usageDetails={"output": 10}),
    ),
]


@pytest.mark.parametrize(("words", "bad", "good"), CASES, ids=[words for words, *_ in CASES])
def test_the_span_is_read_as_if_the_field_were_absent(words, bad, good):
    spans, reading = read(bad)
    [note] = reading.bad_fields
    assert (facts(spans), reading.problems) == (facts(clean(good)), [])
    assert words in note.text
    assert note.text.endswith("the field was ignored")
    assert "loupe.not_converted" not in read_content(spans[0].format, "llm", spans[0].payload.decode()).attributes


def test_a_bad_attribute_in_langfuse_metadata_does_not_hide_the_others():
    attributes = {"gen_ai.usage.input_tokens": -1, "gen_ai.provider.name": "openai"}
    [span] = clean(langfuse(metadata={"attributes": attributes}))
    assert msgspec.structs.asdict(span).items() >= {"provider": "openai", "input_tokens": 100}.items()


def test_many_bad_fields_neither_stop_the_file_nor_hide_a_refusal(monkeypatch):
    monkeypatch.setattr(limits, "BAD_RECORDS_IN_A_ROW", 10)
    bad = [otlp_span(CHAT | {"gen_ai.usage.cost": -1.0})] * 30
    spans, reading = read(json.dumps(request(*bad, otlp_span(traceId=""))))
    assert (len(spans), len(reading.bad_fields), reading.more_bad_fields) == (30, 20, 10)
    assert ["traceId is missing" in problem.text for problem in reading.problems] == [True]


def test_import_any_has_no_report_and_so_raises():
    with pytest.raises(ValueError, match="line 1: step 0 of run 'r': cost_usd is -1"):
        import_any(sdk(cost_usd=-1))
