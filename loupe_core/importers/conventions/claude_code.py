"""Claude Code's traces. Its attributes have bare names, so they are read only on its own spans."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.billing import read_served_tier
from loupe_core.importers.conventions.values import cost, count, label
from loupe_core.schema.spans import Kind, Span

_KINDS: dict[str, Kind] = {
    "claude_code.interaction": "agent",
    "claude_code.llm_request": "llm",
    "claude_code.tool": "tool",
    # Two phases of the tool call above them.
    "claude_code.tool.execution": "other",
    "claude_code.tool.blocked_on_user": "other",
}


def _refine(span: Span, attributes: Attributes) -> None:
    span.kind = _KINDS[span.name or ""]
    if attributes.get("success") in (False, "false"):
        span.error = label(attributes.get("error")) or "error"
    if span.kind == "agent":
        span.agent = span.agent or span.service or "claude-code"
    elif span.kind == "llm":
        _read_call(span, attributes)
    else:
        span.tool = span.tool or label(attributes.get("tool_name"))
        span.call_id = span.call_id or label(attributes.get("tool_use_id"))


def _read_call(span: Span, attributes: Attributes) -> None:
    span.request_model = span.request_model or label(attributes.get("model"))
    span.reported_cost_usd = cost(attributes.get("cost_usd"), "cost_usd")
    read_served_tier(span, attributes)
    keys = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
    fresh, output, read, written = (count(attributes.get(key), key) for key in keys)
    if fresh is not None:
        span.input_tokens, span.output_tokens = fresh + (read or 0) + (written or 0), output
        span.cache_read_tokens, span.cache_write_tokens = read, written


def _result(unread: Unread) -> Any:
    return next((event.attributes for event in unread.take_events("tool.output")), None)


CONVENTION = Convention(
    content={
        "arguments": ["tool_input", "full_command"],
        "result": [_result],
        "input": ["user_prompt", "new_context"],
        "output": ["response.model_output"],
    },
    names=list(_KINDS),
    refine=_refine,
)
