"""Whether a span failed, and the most useful error text for it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from loupe_core.importers import conventions, failures
from loupe_core.importers.conventions import Event, loupe
from loupe_core.importers.conventions.values import label, mapping
from loupe_core.schema.spans import Span

_TRACEBACK = "Traceback (most recent call last):"
_SAYS_NOTHING = re.compile(r"(tool[_ ])?error|_other|exception|unknown|failed|", re.IGNORECASE).fullmatch


def read_error(span: Span, message: str | None, attributes: Mapping[str, Any], events: Sequence[Event]) -> None:
    """Set the error text of a span that is marked as failed or, if it is a tool call, whose result says so."""
    result = conventions.content("tool", attributes, events).output if span.kind == "tool" else None
    if span.error:
        span.error = _error_text(span.error, message, attributes, events, result)
    if result:
        failures.check_result(span, result)


def _error_text(
    found: str, message: str | None, attributes: Mapping[str, Any], events: Sequence[Event], result: Any
) -> str | None:
    """Choose among the status message, the last exception, what a convention `found`, a tool's result and the type."""
    if message and loupe.KIND in attributes:
        return message
    exception = next((event.attributes for event in reversed(events) if event.name == "exception"), attributes)
    raised = _raised(exception)
    stated = raised if raised and _TRACEBACK in (message or "") else _readable(message or "")
    typed = label(attributes.get("error.type"))
    if any(map(failures.is_pause, (stated, raised, found, typed, label(exception.get("exception.message"))))):
        return None
    if raised and stated and raised.startswith(stated):  # The status names only the type.
        stated = raised
    for text in (stated, raised, found, label(attributes.get("error.message"))):
        if text and not _SAYS_NOTHING(text):
            return text
    return failures.result_text(result) or _http_status(attributes, typed) or stated or "error"


def _raised(exception: Mapping[str, Any]) -> str:
    kind = (label(exception.get("exception.type")) or "").rpartition(".")[2]
    text = label(exception.get("exception.message")) or ""
    return text if text.startswith(kind) else f"{kind}: {text}".removesuffix(": ")


def _readable(message: str) -> str:
    """Cut a traceback down to its cause, and a Python dict to its messages."""
    before, traceback, after = message.partition(_TRACEBACK)
    if traceback:
        return before.strip() or after.strip().rpartition("\n")[2]
    head, brace, tail = message.partition("{'")
    details = mapping(brace + tail)
    details |= mapping(details.get("data"))
    words = [text for key in ("message", "error") if isinstance(text := details.get(key), str)]
    return head + ": ".join(words) if words else message.strip().removesuffix(":")


def _http_status(attributes: Mapping[str, Any], typed: str | None) -> str | None:
    if typed and not typed.isdecimal() and not _SAYS_NOTHING(typed):
        return typed
    code = label(attributes.get("http.response.status_code") or attributes.get("http.status_code")) or typed
    return f"HTTP {code}" if code and code.isdecimal() and code >= "400" else None
