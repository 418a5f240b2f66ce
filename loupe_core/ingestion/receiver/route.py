"""`POST /v1/traces`, with the status codes and bodies of the OTLP/HTTP specification."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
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

# Before and after decompression. An SDK's batch of 512 spans with long prompts outgrows the specification's 20 MiB.
BODY_LIMIT = 64 << 20
PROTOBUF, JSON = "application/x-protobuf", "application/json"
_NO_SPANS = "The body holds no spans. Send an OTLP trace request, with its spans in resourceSpans[].scopeSpans[].spans."


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


def traces_route(inbox: Inbox) -> Route:
    """Requests are checked and stored one at a time, off the event loop, so that pages stay responsive."""
    turn = asyncio.Lock()

    async def receive(request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        compression = request.headers.get("content-encoding", "").strip().lower()
        try:
            if media_type not in _ENCODINGS or compression not in ("", "identity", "gzip"):
                raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Send {PROTOBUF} or {JSON}, plain or with gzip.")
            body = await _body(request)
            async with turn:
                answer = await run_in_threadpool(_accept, inbox, body, _ENCODINGS[media_type], compression == "gzip")
        except _Refusal as refusal:
            return _failure(refusal, media_type)
        if media_type == JSON:
            return JSONResponse(MessageToDict(answer))
        return Response(answer.SerializeToString(), media_type=PROTOBUF)

    return Route("/v1/traces", receive, methods=["POST"])


def _failure(refusal: _Refusal, media_type: str) -> Response:
    """The body is a `google.rpc.Status` with only its message, field 2: on the wire, the same as this message."""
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
    may_be_empty: bool  # OTLP allows a trace request without spans.


def _as_frame(body: bytes) -> _Request:
    batches = ExportTraceServiceRequest.FromString(body).resource_spans
    has_spans = any(group.spans for batch in batches for group in batch.scope_spans)
    return _Request(len(body).to_bytes(4) + body if has_spans else b"", may_be_empty=not has_spans)


def _as_line(body: bytes) -> _Request:
    """Any JSON object that the importers read from a file is accepted here too."""
    request: Any = loads(body)
    if not isinstance(request, dict):
        raise ValueError("it is not a JSON object")
    line = body.translate(None, b"\r\n").strip() + b"\n"  # Valid JSON has line breaks only as white space.
    return _Request(line, may_be_empty=not request or "resourceSpans" in request or "resource_spans" in request)


class _Encoding(NamedTuple):
    parse: Callable[[bytes], _Request]  # Raises for a body that is not in this encoding.
    suffix: str


_ENCODINGS = {PROTOBUF: _Encoding(_as_frame, ".pb"), JSON: _Encoding(_as_line, ".jsonl")}


def _accept(inbox: Inbox, body: bytes, encoding: _Encoding, is_gzip: bool) -> ExportTraceServiceResponse:
    """Store the request. It is first read as the ingest will read it, so that the answer says what is kept."""
    try:
        if is_gzip:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_LIMIT + 1)
            _check_size(len(body))
        record, may_be_empty = encoding.parse(body)
    except (OSError, EOFError, zlib.error, DecodeError, ValueError, RecursionError) as error:
        raise _Refusal(HTTPStatus.BAD_REQUEST, f"The body is not an OTLP trace request: {error}") from None

    reading = Reading()
    kept = sum(1 for _ in read_spans(io.BytesIO(record), reading, name=f"request{encoding.suffix}"))
    problems = [*reading.problems, *reading.bad_fields] if reading.format else []
    reasons = "; ".join(dict.fromkeys(problem.text for problem in problems[:3]))
    if not kept and (reading.problems or not may_be_empty):
        raise _Refusal(HTTPStatus.BAD_REQUEST, reasons or _NO_SPANS)
    try:
        if kept:
            inbox.append(record, suffix=encoding.suffix)
    except OSError as error:
        raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"Loupe cannot write to its store: {error.strerror}") from None
    rejected = len(reading.problems) + reading.more_problems  # With none, OTLP takes the message for a warning.
    partial = ExportTracePartialSuccess(rejected_spans=rejected, error_message=reasons) if reasons else None
    return ExportTraceServiceResponse(partial_success=partial)
