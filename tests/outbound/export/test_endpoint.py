import time
from email.utils import formatdate

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from loupe_core import ingest
from loupe_core.errors import LoupeError
from loupe_core.outbound.export.destinations import Endpoint
from loupe_core.outbound.export.otlp import BATCH_BYTES
from tests.support.cli import loupe
from tests.support.loopback import Reply, json_reply, scripted_server
from tests.support.records import llm, run, step, write

PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    ingest(write(folder / "runs.jsonl", run("one", llm())), folder / "store")
    return folder / "store"


def send(server, waits):
    Endpoint(server.url, "protobuf", {}, wait=waits.append)(ExportTraceServiceRequest())


def test_protobuf_goes_to_the_standard_path_with_the_headers(store):
    with scripted_server(Reply()) as server:
        result = loupe("export", "--store", store, "--endpoint", server.url, "--header", "Authorization=Basic YQ==")
    [request] = server.requests
    assert (result.status, result.out) == (0, f"Exported 1 run (2 spans) to {server.url}.\n")
    assert (request.path, request.headers["Authorization"]) == ("/v1/traces", "Basic YQ==")
    assert request.headers["Content-Type"] == PROTOBUF["Content-Type"]
    assert len(ExportTraceServiceRequest.FromString(request.body).resource_spans[0].scope_spans[0].spans) == 2


def test_json_goes_to_a_named_path(store):
    with scripted_server(json_reply({"an answer": "of its own"})) as server:
        result = loupe("export", "--store", store, "--endpoint", f"{server.url}/otel", "--encoding", "json", "--json")
    [request] = server.requests
    assert result.json == {"runs": 1, "spans": 2, "rejected_spans": 0, "messages": []}
    assert (request.path, request.headers["Content-Type"]) == ("/otel", "application/json")
    assert request.json()["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["kind"] == 3


PARTIAL = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})


@pytest.mark.parametrize(
    "reply",
    [
        Reply(PARTIAL.SerializeToString(), headers=PROTOBUF),
        json_reply({"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}),
    ],
)
def test_a_partial_success_is_a_finding_and_is_not_sent_again(store, reply):
    with scripted_server(reply) as server:
        result = loupe("export", "--store", store, "--endpoint", server.url)
    assert (result.status, len(server.requests)) == (1, 1)
    assert "too old" in result.err and "rejected 1 span" in result.err


def test_retries_back_off_unless_the_server_says_how_long():
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    told = [Reply(status=429, headers={"Retry-After": value}) for value in ("7", in_a_minute)]
    waits = []
    with scripted_server(Reply(status=502), None, Reply(status=503), Reply(status=504), *told, Reply()) as server:
        send(server, waits)
    assert waits == pytest.approx([0.5, 1, 2, 4, 7, 60], rel=0.25)
    assert (waits[4], len(server.requests)) == (7, 7)


@pytest.mark.parametrize(
    ("reply", "tries", "message"),
    [
        (Reply(b"busy", 503), 8, r"503 \(busy\)"),
        (Reply(status=429, headers={"Retry-After": "86400"}), 1, "429"),
        (None, 4, "No answer"),
        (Reply(status=500), 1, "500"),
        (Reply(Status(code=3, message="bad id").SerializeToString(), 400, PROTOBUF), 1, r"400 \(bad id\)"),
        (Reply(status=401), 1, "--header"),
        (Reply(status=413), 1, "Raise its limit"),
        (Reply(status=415), 1, "--encoding"),
        (Reply(b"<p>Sign in", headers={"Content-Type": "text/html"}), 1, "web page"),
    ],
)
def test_giving_up_says_why(reply, tries, message):
    with scripted_server(reply) as server, pytest.raises(LoupeError, match=message):
        send(server, [])
    assert len(server.requests) == tries


def test_a_pause_of_no_time_is_still_a_pause():
    waits = []
    with scripted_server(Reply(status=503, headers={"Retry-After": "0"}), Reply()) as server:
        send(server, waits)
    assert waits == pytest.approx([0.5], rel=0.25)


def test_a_span_that_is_too_large_does_not_stop_the_rest(tmp_path):
    records = run("one", step("other", "huge", output="x" * BATCH_BYTES), llm(1, 2))
    ingest(write(tmp_path / "runs.jsonl", records), tmp_path / "store")
    with scripted_server(Reply(), Reply(status=413), Reply()) as server:
        result = loupe("export", "--store", tmp_path / "store", "--endpoint", server.url, "--json")
    assert (result.status, result.json["rejected_spans"], len(server.requests)) == (1, 1, 3)


@pytest.mark.parametrize("status", [200, 401])
def test_a_key_that_the_backend_repeats_is_not_printed(store, status):
    reply = json_reply({"partialSuccess": {"errorMessage": "expired: secret-1, secret-2"}}, status)
    with scripted_server(reply) as server:
        options = ("--endpoint", f"{server.url}?key=secret-1", "--header", "Authorization=Bearer secret-2")
        result = loupe("export", "--store", store, *options)
    assert server.requests[0].path == "/v1/traces?key=secret-1"
    assert "expired: ***, ***" in result.err and "secret" not in result.out + result.err


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(store, status):
    with (
        scripted_server(Reply()) as elsewhere,
        scripted_server(Reply(status=status, headers={"Location": elsewhere.url})) as server,
    ):
        result = loupe("export", "--store", store, "--endpoint", server.url)
    assert (result.status, elsewhere.requests) == (2, [])
    assert f"redirects to {elsewhere.url}" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--endpoint URL or --out FILE"),
        (["--endpoint", "{url}", "--out", "runs.pb"], "--endpoint URL or --out FILE"),
        (["--out", "."], "not a regular file"),
        (["--out", "nowhere/runs.pb"], "no folder nowhere"),
        (["--endpoint", "http://:secret@127.0.0.1"], "no password"),
        (["--endpoint", "no-scheme"], "must be http://"),
        (["--endpoint", "{url}", "--header", "secret"], "NAME=VALUE"),
        (["--endpoint", "{url}", "--header", "Key=secret\nmore"], "does not allow"),
    ],
)
def test_a_wrong_option_is_one_line_that_quotes_no_key(store, options, message):
    with scripted_server(Reply()) as server:
        result = loupe("export", "--store", store, *(option.format(url=server.url) for option in options))
    assert (result.status, server.requests, result.err.count("\n")) == (2, [], 1)
    assert message in result.err and "secret" not in result.err
