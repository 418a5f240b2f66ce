"""OpenLLMetry (Traceloop): its decorators, and the numbered message attributes of its older versions."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.genai import name_workflow
from loupe_core.importers.conventions.values import decoded, label
from loupe_core.schema.spans import Span

_KIND = "traceloop.span.kind"
_PROPERTY = "traceloop.association.properties."


def _refine(span: Span, attributes: Attributes) -> None:
    name = label(attributes.get("traceloop.entity.name"))
    if span.kind == "tool":
        span.tool = span.tool or name or (span.name or "").removesuffix(".tool") or None
    name_workflow(span, name or attributes.get("traceloop.workflow.name"))


def _messages(unread: Unread, prefix: str, role: str) -> list[Any] | None:
    messages = [{"role": role} | item for item in unread.take_list(prefix) or () if isinstance(item, dict)]
    for message in messages:
        blocks = decoded(message.get("content"))
        if isinstance(blocks, list) and blocks and all(_is_block(block) for block in blocks):
            message["content"] = blocks
        if message["role"] == "thinking":
            message |= {"role": "assistant", "content": [{"type": "thinking", "text": message.get("content")}]}
    return messages or None


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and ("type" in value or bool(value.keys() & {"text", "toolUse", "toolResult"}))


CONVENTION = Convention(
    kinds={
        _KIND: {"workflow": "agent", "agent": "agent", "tool": "tool", "handoff": "other"},
        "llm.request.type": {
            **dict.fromkeys(("chat", "completion", "acompletion"), "llm"),
            **dict.fromkeys(("embedding", "aembedding", "rerank"), "retrieval"),
        },
    },
    fields={
        "request_model": ["llm.request.model"],
        "response_model": ["llm.response.model"],
        "input_tokens": ["llm.usage.prompt_tokens"],
        "output_tokens": ["llm.usage.completion_tokens"],
        "session": [f"{_PROPERTY}session_id", f"{_PROPERTY}thread_id"],
        "user": [f"{_PROPERTY}user_id", "llm.user"],
    },
    totals=["llm.usage.total_tokens"],
    usage_prefixes=["llm.usage."],
    hosts=["gen_ai.openai.api_base", "openai.api_base"],
    content={
        "request": [lambda unread: _messages(unread, "gen_ai.prompt", "user")],
        "reply": [lambda unread: _messages(unread, "gen_ai.completion", "assistant")],
        "tools": [lambda unread: unread.take_list("llm.request.functions")],
        "input": ["traceloop.entity.input"],
        "output": ["traceloop.entity.output"],
    },
    marks=[_KIND],
    refine=_refine,
)
