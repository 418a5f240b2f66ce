"""OpenInference, the convention of Arize Phoenix: its instrumentors cover CrewAI, smolagents, DSPy and many more."""

import re
from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import label, mapping
from loupe_core.importers.messages import as_request
from loupe_core.schema.spans import Span

_KIND = "openinference.span.kind"
_PARAMETERS = "llm.invocation_parameters"
# CrewAI puts a new id in the name of every run, which would make each its own agent.
_UNNAMED_CREW = re.compile(r"(Crew|Flow)_[0-9a-f-]{36}\.kickoff")
_HELPER = re.compile(r"\w+\._[a-z]\w*")
_LLAMA_INDEX_CALL = re.compile(r".*(chat|complete)")


def _refine(span: Span, attributes: Attributes) -> None:
    name = span.name or ""
    if span.kind == "tool" and not span.tool and name.partition(" ")[0].lower() == "handoff":
        span.kind = "other"
    if unnamed := _UNNAMED_CREW.fullmatch(name):
        span.agent = span.agent or unnamed[1]
    if not span.user and "user_id" in str(metadata := attributes.get("metadata")):
        span.user = label(mapping(metadata).get("user_id"))
    if span.kind == "llm":
        read_response(span, attributes.get("output.value"))
        if attributes.get("input.value") == "{}" and _is_reread(span, attributes):
            span.unbilled = "reread"
    # This is the model that answered in some integrations, and the one asked for in others.
    model = label(attributes.get("llm.model_name"))
    if span.request_model and model != span.request_model:
        span.response_model = span.response_model or model
    span.request_model = span.request_model or model or label(_parameters(attributes).get("model"))
    if span.kind == "llm" and span.input_tokens is None and _is_helper(span, attributes):
        span.kind = "other"


def _parameters(attributes: Attributes) -> dict[str, Any]:
    return mapping(attributes.get(_PARAMETERS))


def _is_reread(span: Span, attributes: Attributes) -> bool:
    """A request with no body fetches a stored response. One that ran in the background has its usage only here."""
    return (span.call_id or "").startswith("resp_") and not mapping(attributes.get("output.value")).get("background")


def _is_helper(span: Span, attributes: Attributes) -> bool:
    """LlamaIndex gives the kind LLM to every method of a model's class, also to those that send nothing."""
    if any(key.startswith(("llm.input_messages.", "llm.output_messages.", "llm.prompts")) for key in attributes):
        return False
    name = span.name or ""
    return bool(
        _HELPER.fullmatch(name) or ("llama_index" in (span.scope or "") and not _LLAMA_INDEX_CALL.fullmatch(name))
    )


def _inner(items: Any, *wrappers: str) -> list[Any]:
    """Each list item is wrapped in a key that repeats what it is: `tool_calls.0.tool_call.id`."""
    if not isinstance(items, list):
        return []
    return [next((item[key] for key in wrappers if key in item), item) for item in items if isinstance(item, dict)]


def _messages(unread: Unread, prefix: str) -> list[Any] | None:
    messages = [message for message in _inner(unread.take_list(prefix), "message") if isinstance(message, dict)]
    for message in messages:
        calls = _inner(message.pop("tool_calls", None), "tool_call")
        parts = []
        for item in _inner(message.pop("contents", None)):
            if "tool_call" in item:
                calls.append(item["tool_call"])
            elif isinstance(part := item.get("message_content"), dict):
                parts.append(_part(part))
        if "function_call_name" in message:
            calls.append({"name": message["function_call_name"], "args": message.get("function_call_arguments_json")})
        text = message.get("content")
        if parts and text and not any(part.get("type") == "text" for part in parts):
            parts.append({"type": "text", "text": text})
        message |= {"parts": parts or text, "tool_calls": calls, "content": parts or text}
        if message.get("tool_call_id"):  # Anthropic's results keep the role `user`.
            message["role"] = "tool"
    return messages or None


def _part(part: dict[str, Any]) -> dict[str, Any]:
    image = mapping(mapping(part.get("image")).get("image"))
    return {"type": "image_url", "image_url": image} if image else part


def _request(unread: Unread) -> Any:
    """The flattened messages, unless the raw request has more: an SDK's limit on attributes drops some of them."""
    messages = _messages(unread, "llm.input_messages")
    raw = messages and as_request(unread.attributes.get("input.value"))
    return raw if raw and messages and len(raw["messages"]) > len(messages) else messages


def _tools(unread: Unread) -> list[Any] | None:
    return [mapping(tool).get("json_schema") for tool in _inner(unread.take_list("llm.tools"), "tool")] or None


def _documents(unread: Unread) -> list[Any] | None:
    return _inner(unread.take_list("retrieval.documents"), "document") or None


CONVENTION = Convention(
    kinds={
        _KIND: {
            "llm": "llm",
            "tool": "tool",
            "agent": "agent",
            **dict.fromkeys(("embedding", "retriever", "reranker"), "retrieval"),
            **dict.fromkeys(("chain", "guardrail", "evaluator", "prompt"), "other"),
        }
    },
    fields={
        "request_model": ["llm.request.model_name", "embedding.model_name"],
        "response_model": ["llm.response.model_name"],
        "provider": ["llm.provider", "llm.system"],
        "input_tokens": ["llm.token_count.prompt"],
        "output_tokens": ["llm.token_count.completion"],
        "cache_read_tokens": ["llm.token_count.prompt_details.cache_read"],
        "cache_write_tokens": ["llm.token_count.prompt_details.cache_write"],
        "reasoning_tokens": ["llm.token_count.completion_details.reasoning"],
        "reported_cost_usd": ["llm.cost.total"],
        "tool": ["tool.name"],
        "call_id": ["tool.id", "tool_call.id", "llm.response.id"],
        "agent": ["agent.name"],
        "tags": ["tag.tags"],
    },
    totals=["llm.token_count.total"],
    usage_prefixes=["llm.token_count."],
    cost_parts=["llm.cost.prompt", "llm.cost.completion"],
    parameters=[_PARAMETERS],
    content={
        "request": [_request],
        "reply": [lambda unread: _messages(unread, "llm.output_messages")],
        "tools": [_tools],
        "input": ["input.value", "llm.prompts"],
        "output": [_documents, "output.value"],
    },
    marks=[_KIND, "llm.model_name"],
    refine=_refine,
)
