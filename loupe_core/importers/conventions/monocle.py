"""Monocle, which numbers the entities of a span and keeps its usage and content in events."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.values import decoded, label, mapping, provider, structure
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import Span

_MARK = "monocle_apptrace.version"
_USAGE = "monocle.usage"
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}


def _refine(span: Span, attributes: Attributes) -> None:
    name = label(attributes.get("entity.1.name"))
    if span.kind == "tool":
        span.tool = name
    elif span.kind == "agent":
        span.agent = name
    elif span.kind in ("llm", "retrieval"):
        _read_call(span, attributes)


def _read_call(span: Span, attributes: Attributes) -> None:
    for entity in ("entity.1", "entity.2"):
        family, _, rest = (label(attributes.get(f"{entity}.type")) or "").partition(".")
        if family == "inference":
            span.provider = provider(rest)
        elif family == "model":
            span.request_model = label(attributes.get(f"{entity}.name"))
    usage = mapping(attributes.get(_USAGE))
    if span.provider == "anthropic" and "cache_read_input_tokens" in usage:
        usage = usage | {"total_tokens": None}  # It is only input plus output, and both leave out the cache.
    apply_usage_details(span, usage)


def _take(unread: Unread, event: str, *keys: str) -> Any:
    if _MARK not in unread.attributes:
        return None
    for found in unread.events:
        if found.name == event and (key := next((key for key in keys if key in found.attributes), None)):
            rest = found._replace(attributes={k: v for k, v in found.attributes.items() if k != key})
            unread.events = [rest if one is found else one for one in unread.events if one is not found or rest[1]]
            return found.attributes[key]
    return None


def _input(unread: Unread) -> Any:
    """A model call's messages are a list of JSON texts like `{"user": "Hello"}`."""
    value = _take(unread, "data.input", "input")
    items = structure(value)
    if not isinstance(items, list):
        return value
    if unread.kind == "llm":
        return [_message(item, "user") for item in items]
    return items[0] if len(items) == 1 else items


def _output(unread: Unread) -> Any:
    value = _take(unread, "data.output", "response", "output")
    return _message(value, "assistant") if value and unread.kind == "llm" else value


def _message(item: Any, default_role: str) -> Any:
    fields = decoded(item)
    if not isinstance(fields, dict) or len(fields) != 1:
        return {"role": default_role, "content": item}
    [(role, content)] = fields.items()
    if role == "tools" and isinstance(content, list):
        calls = [mapping(call) for call in content]
        named = [{"id": c.get("tool_id"), "name": c.get("tool_name"), "args": c.get("tool_arguments")} for c in calls]
        return {"role": "assistant", "tool_calls": named}
    return {"role": _ROLES.get(role, role), "content": content}


CONVENTION = Convention(
    kinds={
        "span.type": {
            **dict.fromkeys(("inference", "inference.framework", "inference.modelapi"), "llm"),
            **dict.fromkeys(("embedding", "embedding.modelapi", "retrieval"), "retrieval"),
            **dict.fromkeys(("workflow", "agentic.turn", "agentic.request", "agentic.invocation"), "agent"),
            "agentic.tool.invocation": "tool",
        }
    },
    fields={"session": ["scope.agentic.session"]},
    hosts=["entity.1.inference_endpoint"],
    events={"metadata": _USAGE},
    content={"input": [_input], "output": [_output]},
    marks=[_MARK],
    refine=_refine,
)
