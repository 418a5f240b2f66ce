"""`POST /v1/traces` and `/v1/logs`, with the status codes and bodies of the OTLP/HTTP specification."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from loupe_core.importers import Reading, read_spans
from loupe_core.importers.decoding import loads
from loupe_core.ingestion.receiver.inbox import Inbox

# The limit applies before and after decompression. A batch of 512 spans with long prompts can exceed the 20 MiB of the
# specification.
BODY_LIMIT = 64 << 20
PROTOBUF, JSON = "application/x-protobuf", "application/json"


class _Signal(NamedTuple):
    """Traces or logs. OTLP names the parts of both in the same way."""

    path: str
    request: Any
    response: Any
    plural: str  # As in `resourceSpans` and `scopeSpans`.
    records: str  # The field of a scope that holds them.
    if_empty: str


_SIGNALS = (
    _Signal(
        "/v1/traces",
        ExportTraceServiceRequest,
        ExportTraceServiceResponse,
        "spans",
        "spans",
        "The body holds no spans. Send an OTLP trace request, with its spans in resourceSpans[].scopeSpans[].spans.",
    ),
    _Signal(
        "/v1/logs",
        ExportLogsServiceRequest,
        ExportLogsServiceResponse,
        "logs",
        "log_records",
        "The body holds no logs. Send an OTLP logs request, with its records in resourceLogs[].scopeLogs[].logRecords.",
    ),
)


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


def otlp_routes(inbox: Inbox) -> list[Route]:
    """Requests are checked and stored one at a time, off the event loop, so that pages stay responsive."""
    turn = asyncio.Lock()
    return [_route(inbox, signal, turn) for signal in _SIGNALS]


def _route(inbox: Inbox, signal: _Signal, turn: asyncio.Lock) -> Route:
    async def receive(request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        compression = request.headers.get("content-encoding", "").strip().lower()
        try:
            if media_type not in _ENCODINGS or compression not in ("", "identity", "gzip"):
                raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Send {PROTOBUF} or {JSON}, plain or with gzip.")
            body = await _body(request)
            async with turn:
                encoding, is_gzip = _ENCODINGS[media_type], compression == "gzip"
                answer = await run_in_threadpool(_accept, inbox, body, signal, encoding, is_gzip)
        except _Refusal as refusal:
            return _failure(refusal, media_type)
        if media_type == JSON:
            return JSONResponse(MessageToDict(answer))
        return Response(answer.SerializeToString(), media_type=PROTOBUF)

    return Route(signal.path, receive, methods=["POST"])


def _failure(refusal: _Refusal, media_type: str) -> Response:
    """The body is a `google.rpc.Status` with only its message (field 2). The type used here has the same encoding."""
    if media_type == JSON:
        return JSONResponse({"message": refusal.message}, refusal.status)
    status = ExportTracePartialSuccess(error_message=refusal.message)
    return Response(status.SerializeToString(), refusal.status, media_type=PROTOBUF)


async def _body(request: Request) -> bytes:
    """Bytes past the limit are read and dropped. A client that is cut off would get no answer, and send again."""
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size <= BODY_LIMIT:
                chunks.append(chunk)
            elif size > 4 * BODY_LIMIT:
                break
    except ClientDisconnect:
        raise _Refusal(HTTPStatus.BAD_REQUEST, "The body was cut short.") from None
    _check_size(size)
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > BODY_LIMIT:
        message = f"The body is larger than {BODY_LIMIT >> 20} MiB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."
        raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


class _Request(NamedTuple):
    record: bytes  # As it is appended to a segment.
    may_be_empty: bool  # OTLP allows a request without records, and Loupe has no use for most logs.


def _as_frame(body: bytes, signal: _Signal) -> _Request:
    batches = getattr(signal.request.FromString(body), f"resource_{signal.plural}")
    groups = (group for batch in batches for group in getattr(batch, f"scope_{signal.plural}"))
    if not any(getattr(group, signal.records) for group in groups):
        return _Request(b"", may_be_empty=True)
    return _Request(len(body).to_bytes(4) + body, may_be_empty=signal.plural == "logs")


def _as_line(body: bytes, signal: _Signal) -> _Request:
    """Any JSON object that the importers read from a file is accepted here too."""
    request: Any = loads(body)
    if not isinstance(request, dict):
        raise ValueError("it is not a JSON object")
    line = body.translate(None, b"\r\n").strip() + b"\n"  # Valid JSON has line breaks only as white space.
    keys = (f"resource{signal.plural.title()}", f"resource_{signal.plural}")
    return _Request(line, may_be_empty=not request or any(key in request for key in keys))


class _Encoding(NamedTuple):
    parse: Callable[[bytes, _Signal], _Request]  # Raises for a body that is not in this encoding.
    suffix: str


_ENCODINGS = {PROTOBUF: _Encoding(_as_frame, ".pb"), JSON: _Encoding(_as_line, ".jsonl")}


def _accept(inbox: Inbox, body: bytes, signal: _Signal, encoding: _Encoding, is_gzip: bool) -> Any:
    """Store the request. It is first read as the ingest will read it, so that the answer says what is kept."""
    try:
        if is_gzip:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_LIMIT + 1)
            _check_size(len(body))
        record, may_be_empty = encoding.parse(body, signal)
    except (OSError, EOFError, zlib.error, DecodeError, ValueError, RecursionError) as error:
        raise _Refusal(HTTPStatus.BAD_REQUEST, f"The body is not an OTLP request for {signal.path}: {error}") from None

    reading = Reading()
    kept = sum(1 for _ in read_spans(io.BytesIO(record), reading, name=f"request{encoding.suffix}"))
    problems = [*reading.problems, *reading.bad_fields] if reading.format else []
    reasons = "; ".join(dict.fromkeys(problem.text for problem in problems[:3]))
    if not kept and (reading.problems or not may_be_empty):
        raise _Refusal(HTTPStatus.BAD_REQUEST, reasons or signal.if_empty)
    try:
        if kept:
            inbox.append(record, suffix=encoding.suffix)
    except OSError as error:
        raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"Loupe cannot write to its store: {error.strerror}") from None
    rejected = len(reading.problems) + reading.more_problems  # With none, OTLP takes the message for a warning.
    partial = {f"rejected_{signal.records}": rejected, "error_message": reasons} if reasons else None
    return signal.response(partial_success=partial)
