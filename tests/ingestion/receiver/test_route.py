"""`POST /v1/traces` on a real `loupe serve`."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from loupe_core import open_store
from loupe_core.ingestion.receiver.route import BODY_LIMIT, JSON, PROTOBUF
from loupe_core.outbound.http import post
from loupe_core.store import Store
from tests.support.browser import eventually, serve
from tests.support.otel import key_values


@dataclass
class Server:
    url: str
    store: Path

    def post(self, body, media_type=JSON, **headers):
        return post(self.url, body, {"Content-Type": media_type, **headers}, timeout_seconds=60)

    def wait_for(self, run_id, *, steps):
        def arrived():
            counts = Store(self.store).read(lambda snapshot: snapshot.runs().filter(id=run_id).collect()["steps"])
            return counts.to_list() == [steps]

        eventually(arrived)
        return open_store(self.store).trace(run_id)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with serve("--store", store) as url:
        yield Server(f"{url}/v1/traces", store)


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def span(trace, number=1, **fields):
    times = {"startTimeUnixNano": str(time.time_ns()), "endTimeUnixNano": str(time.time_ns())}
    return {"traceId": trace * 32, "spanId": f"{number:016x}", "name": "größe\nzwei", **times, **fields}


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_opentelemetry_sdk_needs_only_the_endpoint(server, compression):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(server.url, compression=compression)))
    tracer = provider.get_tracer("test")
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 1000}
    with tracer.start_as_current_span("planner") as root, tracer.start_as_current_span("chat", attributes=call):
        pass
    provider.shutdown()

    trace = server.wait_for(f"{root.get_span_context().trace_id:032x}", steps=2)
    assert [(step.kind, step.parent_idx) for step in trace.steps] == [("other", None), ("llm", 0)]
    assert trace.run.total_cost_usd == pytest.approx(0.0025)


def test_pretty_json_is_stored_and_its_segment_then_goes(server):
    body = json.dumps(request(span("a")), indent=2, ensure_ascii=False).encode()
    answer = server.post(gzip.compress(body), f"{JSON}; charset=utf-8", **{"Content-Encoding": "gzip"})
    assert (answer.status, answer.headers["Content-Type"], answer.body) == (200, JSON, b"{}")
    assert server.wait_for("a" * 32, steps=1).steps[0].name == "größe\nzwei"
    eventually(lambda: not any((server.store / "inbox").glob("received-*")))


def test_parallel_and_repeated_requests_count_once(server):
    bodies = [json.dumps(request(span("b", number))).encode() for number in range(1, 41)]
    with ThreadPoolExecutor(8) as pool:
        assert {answer.status for answer in pool.map(server.post, bodies * 2)} == {200}
    assert len(server.wait_for("b" * 32, steps=40).steps) == 40


def test_a_bad_span_is_a_partial_success(server):
    answer = server.post(json.dumps(request(span("c"), span("c", 2, startTimeUnixNano="soon"))).encode())
    partial = json.loads(answer.body)["partialSuccess"]
    assert (answer.status, partial["rejectedSpans"]) == (200, "1")
    assert "soon" in partial["errorMessage"]
    server.wait_for("c" * 32, steps=1)


def test_a_bad_field_is_a_warning(server):
    answer = server.post(json.dumps(request(span("1", endTimeUnixNano="later"))).encode())
    partial = json.loads(answer.body)["partialSuccess"]
    assert (answer.status, list(partial), "later" in partial["errorMessage"]) == (200, ["errorMessage"], True)
    server.wait_for("1" * 32, steps=1)


def test_json_that_is_read_from_a_file_is_stored_too(server):
    assert server.post(json.dumps({"batches": request(span("2"))["resourceSpans"]}).encode()).status == 200
    server.wait_for("2" * 32, steps=1)


def test_a_partial_success_in_protobuf(server):
    message = ExportTraceServiceRequest()
    spans = message.resource_spans.add().scope_spans.add().spans
    spans.add(trace_id=b"\xdd" * 16, span_id=b"1" * 8, name="good", start_time_unix_nano=time.time_ns())
    spans.add(trace_id=b"\xdd" * 16, span_id=b"2" * 8, name="no start")
    answer = server.post(message.SerializeToString(), PROTOBUF)
    assert (answer.status, answer.headers["Content-Type"]) == (200, PROTOBUF)
    assert ExportTraceServiceResponse.FromString(answer.body).partial_success.rejected_spans == 1


@pytest.mark.parametrize(
    ("body", "media_type", "reply"),
    [
        (b"", PROTOBUF, b""),
        (b"\x0a\x00", PROTOBUF, b""),
        (b"{}", JSON, b"{}"),
        (b'{"resourceSpans": [], "newField": 1}', JSON, b"{}"),
        (json.dumps(request()).encode(), JSON, b"{}"),
    ],
)
def test_an_empty_request_succeeds(server, body, media_type, reply):
    answer = server.post(body, media_type)
    assert (answer.status, answer.body) == (200, reply)


GZIP = {"Content-Encoding": "gzip"}
BAD_REQUESTS = {
    "cut JSON": (b'{"resourceSpans": [', JSON, {}, 400),
    "UTF-16": (json.dumps(request(span("f"))).encode("utf-16"), JSON, {}, 400),
    "array": (b"[1]", JSON, {}, 400),
    "wrong shape": (b'{"resourceSpans": "many"}', JSON, {}, 400),
    "other JSON": (b'{"traces": [{"name": "x"}]}', JSON, {}, 400),
    "metrics": (b'{"resourceMetrics": [{"scopeMetrics": []}]}', JSON, {}, 400),
    "no scope": (json.dumps({"resourceSpans": [{"spans": [span("f")]}]}).encode(), JSON, {}, 400),
    "wrong key": (json.dumps({"resourceSpans": [{"scopeSpans": [{"span": [span("f")]}]}]}).encode(), JSON, {}, 400),
    "deep": (b"[" * 200_000, JSON, {}, 400),
    "only bad spans": (json.dumps(request({"name": "no ids"})).encode(), JSON, {}, 400),
    "no protobuf": (b"\xff\xff\xff", PROTOBUF, {}, 400),
    "no gzip": (b"{}", JSON, GZIP, 400),
    "cut gzip": (gzip.compress(b"{}")[:-9], JSON, GZIP, 400),
    "large inside": (gzip.compress(bytes(1 << 20)) * ((BODY_LIMIT >> 20) + 1), PROTOBUF, GZIP, 413),
    "text": (b"{}", "text/plain", {}, 415),
    "brotli": (b"{}", JSON, {"Content-Encoding": "br"}, 415),
}


@pytest.mark.parametrize(("body", "media_type", "headers", "status"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_request_gets_a_status_message(server, body, media_type, headers, status):
    answer = server.post(body, media_type, **headers)
    assert answer.status == status
    assert json.loads(answer.body)["message"] if media_type == JSON else Status.FromString(answer.body).message


def test_a_body_past_the_limit_is_answered(server):
    assert server.post(bytes(BODY_LIMIT + 1), PROTOBUF).status == 413


def test_a_store_that_cannot_be_written_asks_for_a_retry(server):
    lock = server.store / "inbox" / ".lock"
    lock.unlink(missing_ok=True)
    lock.mkdir()
    try:
        assert server.post(json.dumps(request(span("e"))).encode()).status == 503
    finally:
        lock.rmdir()


def test_scores_arrive_as_logs_and_other_logs_are_accepted(server):
    url = server.url.replace("/traces", "/logs")
    provider = LoggerProvider()
    provider.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(url)))
    result = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5, "gen_ai.response.id": "resp"}
    provider.get_logger("judge").emit(event_name="gen_ai.evaluation.result", attributes=result)
    provider.shutdown()

    def send(*records):
        body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()
        return post(url, body, {"Content-Type": JSON}, timeout_seconds=60)

    def score(value):
        attributes = {"gen_ai.evaluation.name": "check", "gen_ai.evaluation.score.value": value}
        return {"eventName": "gen_ai.evaluation.result", "traceId": "e" * 32, "attributes": key_values(attributes)}

    assert send({"body": {"stringValue": "started"}}).status == 200
    assert "4/5" in json.loads(send(score(1), score("4/5")).body)["partialSuccess"]["errorMessage"]

    def stored():
        return Store(server.store).read(lambda snapshot: snapshot.scores().select("name", "value").collect().rows())

    eventually(lambda: sorted(stored()) == [("check", 1), ("tone", 0.5)])


def test_claude_code_calls_arrive_as_logs(server):
    provider = LoggerProvider(resource=Resource({"service.name": "claude-code"}))
    provider.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(server.url.replace("/traces", "/logs"))))
    call = {"event.name": "api_request", "session.id": "coding", "model": "claude-haiku-4-5", "input_tokens": 77}
    provider.get_logger("com.anthropic.claude_code.events").emit(body="claude_code.api_request", attributes=call)
    provider.shutdown()

    def stored():
        return Store(server.store).read(lambda snapshot: snapshot.runs().filter(session="coding").collect())

    eventually(lambda: stored().select("agent", "total_input_tokens").rows() == [("claude-code", 77)])
