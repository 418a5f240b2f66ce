"""Two rules for every format: a pause is not a failure, and a tool's result can report one."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from loupe_core.importers.conventions.values import decoded, label, structure
from loupe_core.schema.spans import Span

# Exceptions that frameworks raise to wait for a person or to pass control on: those of LangGraph, Pydantic AI,
# Strands, LlamaIndex and CrewAI. Some tracers record only the exception's argument, hence the last two forms.
_PAUSE = re.compile(
    r"([\w.]+\.)?(GraphInterrupt|NodeInterrupt|ParentCommand|ApprovalRequired|CallDeferred|InterruptException"
    r"|WaitingForEvent|HumanFeedbackPending)(:|\(|$)"
    r"|[(\[]*Interrupt\(value="
    r"|Command\((graph|update|goto)="
)
_MAY_BE_FLAGGED = re.compile(rb"is_?[eE]rror.{1,40}?[tT]rue|status.{1,40}?error", re.DOTALL)
_STRUCTURED = re.compile(rb'(\\[nrt]|[\s\\"])*+([{[]|CallToolResult|ToolMessage|_?meta=|content=|null|$)')
# How Python prints MCP's `CallToolResult` and LangChain's `ToolMessage`.
_FLAGGED_REPR = re.compile(
    r"(CallToolResult\(|_?meta=|content=).* is_?[eE]rror=True|(ToolMessage\()?content=.* status='error'\)?$", re.DOTALL
)
_PRINTING = re.compile(r"""[\s"']|\\[nrt]?""")  # What differs between two ways to print one value.
_TOOL_MESSAGE_KEYS = {"tool_call_id", "toolUseId"}
_WRAPPER_KEYS = ("output", "result", "response", "data", "kwargs")
_WRAPPER_DEPTH = 3
_LONGEST_ERROR = 500
_SHORTEST_QUOTE, _QUOTED_START = 8, 40  # In characters. A shorter text may be in an error by chance.


def is_pause(error: str | None) -> bool:
    """Whether an error text, or an exception's type, means that the step is waiting and has not failed."""
    return bool(error and _PAUSE.match(error))


def names_pause(attributes: Mapping[str, Any]) -> bool:
    """Whether the OpenTelemetry attributes of a span, or of its exception, name such an exception."""
    return any(is_pause(label(attributes.get(key))) for key in ("error.type", "exception.type", "exception.message"))


def needs_result(span: Span, result: Any = None) -> bool:
    """Whether `check_result` could change the span. Most tool results are never decoded while ingesting.

    If the result is at hand, as text or as raw JSON, its start can show that the payload need not be searched.
    """
    if span.kind != "tool" or span.error:
        return span.kind == "tool"
    start = result[:40].encode(errors="replace") if type(result) is str else result if type(result) is Raw else None
    if start and not _STRUCTURED.match(start):
        return False
    payload = span.payload or b""
    return b"rror" in payload and bool(_MAY_BE_FLAGGED.search(payload))


def check_result(span: Span, result: Any) -> None:
    """Fail a tool call whose result flags itself as an error, and mark an error text that quotes the result."""
    text = result_text(result)
    if span.error in (None, "error") and _flagged(result):
        span.error = text or "error"
    span.error_is_content = bool(span.error and text and span.error != "error" and _quotes(span.error.strip(), text))


def _quotes(error: str, result: str) -> bool:
    """A library may put its own words before the result, cut it, or print the whole object."""
    if error.startswith(result) or _flagged(error):
        return True
    error, result = _PRINTING.sub("", error[: 2 * _LONGEST_ERROR]), _PRINTING.sub("", result)
    start = result[:_QUOTED_START]
    return (len(start) >= _SHORTEST_QUOTE and start in error) or (
        len(error) >= _SHORTEST_QUOTE and result.startswith(error.rstrip(".…"))
    )


def result_text(result: Any) -> str | None:
    """The part of a failed tool's result that gives the reason, shortened."""
    value = _flagged(result) or decoded(result)
    if isinstance(value, dict):
        value = value.get("error") or value.get("content") or (value.keys() == {"output"} and value["output"]) or value
    if isinstance(value, list):
        value = "\n".join(str(part["text"]) for part in value if isinstance(part, dict) and "text" in part) or value
    return (label(value) or "").strip()[:_LONGEST_ERROR].rstrip() or None if value else None


def _flagged(result: Any, depth: int = _WRAPPER_DEPTH) -> Any:
    """The result, or the one that it wraps, if it is flagged. A bare `status` may be data, so it is not a flag."""
    value = structure(result)
    if not isinstance(value, dict):
        return value if isinstance(value, str) and _FLAGGED_REPR.match(value) else None
    is_message = "tool" in (value.get("type"), value.get("role")) or not _TOOL_MESSAGE_KEYS.isdisjoint(value)
    if value.get("isError") is True or value.get("is_error") is True or (is_message and value.get("status") == "error"):
        return value
    inner = (_flagged(value[key], depth - 1) for key in _WRAPPER_KEYS if depth and key in value)
    return next(filter(None, inner), None)
