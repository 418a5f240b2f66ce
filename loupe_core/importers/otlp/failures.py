"""Whether a span failed, and the most useful words for it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from loupe_core.importers import conventions
from loupe_core.importers.conventions import Event, loupe
from loupe_core.importers.conventions.values import label, mapping
from loupe_core.schema.spans import Span

_TRACEBACK = "Traceback (most recent call last):"
_SAYS_NOTHING = re.compile(r"(tool[_ ])?error|_other|exception|unknown|failed|", re.IGNORECASE).fullmatch
_LONGEST_RESULT = 500


def error_text(span: Span, message: str | None, attributes: Mapping[str, Any], events: Sequence[Event]) -> str:
    """Choose among the status message, the last exception, what a convention found and the error's type."""
    if message and loupe.KIND in attributes:
        return message
    exception = next((event.attributes for event in reversed(events) if event.name == "exception"), attributes)
    raised = _raised(exception)
    stated = raised if raised and _TRACEBACK in (message or "") else _readable(message or "")
    typed = label(attributes.get("error.type"))
    if raised and stated and raised.startswith(stated):  # The status names only the type.
        stated = raised
    for text in (stated, raised, span.error, label(attributes.get("error.message"))):
        if text and not _SAYS_NOTHING(text):
            return text
    return _result(span, attributes, events) or _http_status(attributes, typed) or stated or "error"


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


def _result(span: Span, attributes: Mapping[str, Any], events: Sequence[Event]) -> str | None:
    """A tool that reports failure without raising gives the reason as its result."""
    if span.kind != "tool":
        return None
    result = conventions.content("tool", attributes, events).output
    text = label(result.get("error", result) if isinstance(result, dict) else result) if result else None
    return text and text.strip()[:_LONGEST_RESULT]


def _http_status(attributes: Mapping[str, Any], typed: str | None) -> str | None:
    if typed and not typed.isdecimal() and not _SAYS_NOTHING(typed):
        return typed
    code = label(attributes.get("http.response.status_code") or attributes.get("http.status_code")) or typed
    return f"HTTP {code}" if code and code.isdecimal() and code >= "400" else None
