"""Where requests go: a file, or an OTLP/HTTP endpoint."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from loupe_core.errors import LoupeError
from loupe_core.outbound.export.otlp import Encoding, encode
from loupe_core.outbound.http import Answer, NoAnswer, check_url, post, shown

Destination = Callable[[ExportTraceServiceRequest], ExportTracePartialSuccess]

_MEDIA_TYPES = {"protobuf": "application/x-protobuf", "json": "application/json"}
_RETRYABLE = (429, 502, 503, 504)
_BACKOFF_SECONDS = (0.5, 1, 2, 4, 8, 15, 15)
_TRIES_WITHOUT_ANSWER = 4  # Fewer attempts, because the usual cause is a wrong address.
_LONGEST_WAIT_SECONDS = 300
_REMEDIES = {
    **dict.fromkeys((401, 403), "Pass its key with --header."),
    **dict.fromkeys((404, 405), "Check the path of --endpoint."),
    413: "Raise its limit on requests to 4 MiB.",
    415: "Try the other --encoding.",
}


@contextmanager
def to_file(path: Path, encoding: Encoding) -> Iterator[Destination]:
    """The file appears whole or not at all."""
    if path.exists() and not path.is_file():
        raise LoupeError(f"{path} is not a regular file. Give --out a file's name, such as runs.pb.")
    if not path.parent.is_dir():
        raise LoupeError(f"There is no folder {path.parent}. Create it, or give --out another path.")
    draft = path.with_name(f"{path.name}.tmp")
    try:
        with draft.open("wb") as file:

            def write(request: ExportTraceServiceRequest) -> ExportTracePartialSuccess:
                file.write(encode(request, encoding))
                return ExportTracePartialSuccess()

            yield write
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Endpoint:
    """A URL with no path gets `/v1/traces`."""

    def __init__(
        self, url: str, encoding: Encoding, headers: Mapping[str, str], *, wait: Callable[[float], None] = time.sleep
    ) -> None:
        check_url(url)
        parts = urlsplit(url)
        self._url = url if parts.path.strip("/") else parts._replace(path="/v1/traces").geturl()
        self._encoding, self._wait = encoding, wait
        self._headers = {**headers, "Content-Type": _MEDIA_TYPES[encoding]}

    def __call__(self, request: ExportTraceServiceRequest) -> ExportTracePartialSuccess:
        answer = self._post_patiently(encode(request, self._encoding))
        url = shown(self._url)
        # Skip this span, so that it does not block all later runs.
        if answer.status == 413 and (span := _only_span(request)):
            message = f"Span {span.span_id.hex()} of trace {span.trace_id.hex()} is too large (413)."
            return ExportTracePartialSuccess(rejected_spans=1, error_message=message)
        if answer.status >= 400:
            remedy = _REMEDIES.get(answer.status, "Exporting again is safe: the ids stay the same.")
            raise LoupeError(f"{url} answered {answer.status} ({_reason(answer)}). {remedy}")
        if answer.headers.get_content_type() == "text/html" and answer.body:
            raise LoupeError(f"{url} answered with a web page, so it kept nothing. {_REMEDIES[404]}")
        partial: ExportTracePartialSuccess = _response(answer).partial_success
        partial.error_message = answer.quote(partial.error_message)
        return partial

    def _post_patiently(self, body: bytes) -> Answer:
        unanswered = 0
        for backoff in _BACKOFF_SECONDS:
            asked = None
            try:
                answer = self._post(body)
                asked = answer.retry_after
                if answer.status not in _RETRYABLE or (asked or 0) > _LONGEST_WAIT_SECONDS:
                    return answer
            except NoAnswer:
                unanswered += 1
                if unanswered == _TRIES_WITHOUT_ANSWER:
                    raise
            self._wait(asked or backoff * random.uniform(0.8, 1.2))
        return self._post(body)

    def _post(self, body: bytes) -> Answer:
        return post(self._url, body, self._headers, timeout_seconds=60)


def _only_span(request: ExportTraceServiceRequest) -> Span | None:
    spans = [span for group in request.resource_spans for span in group.scope_spans[0].spans]
    return spans[0] if len(spans) == 1 else None


def _response(answer: Answer) -> ExportTraceServiceResponse:
    """Some backends answer with a body that is not OTLP. That counts as no rejection."""
    response = ExportTraceServiceResponse()
    with suppress(DecodeError, json_format.ParseError, ValueError):
        if answer.headers.get_content_type() == _MEDIA_TYPES["json"]:
            json_format.Parse(answer.body, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(answer.body)
    return response


def _reason(answer: Answer) -> str:
    """A protobuf error is a `google.rpc.Status`. Its message is field 2, as in the type that is used here."""
    if answer.headers.get_content_type() == _MEDIA_TYPES["protobuf"]:
        with suppress(DecodeError):
            return answer.quote(ExportTracePartialSuccess.FromString(answer.body).error_message) or "no reason given"
    return answer.quote() or "no reason given"
