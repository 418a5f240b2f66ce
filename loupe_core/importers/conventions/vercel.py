"""The Vercel AI SDK up to version 6. Version 7 writes `gen_ai.*`."""

import re
from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.billing import read_served_tier
from loupe_core.importers.conventions.responses import read_usage
from loupe_core.importers.conventions.values import cost, count, decoded, mapping
from loupe_core.schema.spans import Kind, Span

_OPERATION = "ai.operationId"
_METADATA = "ai.response.providerMetadata"
_CALLS = {
    "ai.generatetext": "dogenerate",
    "ai.generateobject": "dogenerate",
    "ai.streamtext": "dostream",
    "ai.streamobject": "dostream",
}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_CALLS, "agent"),
    **dict.fromkeys((f"{outer}.{inner}" for outer, inner in _CALLS.items()), "llm"),
    **dict.fromkeys(("ai.embed", "ai.embed.doembed", "ai.embedmany", "ai.embedmany.doembed"), "retrieval"),
    **dict.fromkeys(("ai.rerank", "ai.rerank.dorerank"), "retrieval"),
    "ai.toolcall": "tool",
}
_PROVIDER_COUNTS = {
    "cacheReadInputTokens": "cache_read_tokens",
    "cachedPromptTokens": "cache_read_tokens",
    "cacheCreationInputTokens": "cache_write_tokens",
    "cacheWriteInputTokens": "cache_write_tokens",
    "reasoningTokens": "reasoning_tokens",
}
_GATEWAYS = ("gateway", "openrouter")  # These state what they charged.
_VERSION_5 = re.compile(r"(?:^|\s)ai/5\.")


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind != "llm":
        return
    raw: dict[str, Any] = {}
    for provider, found in mapping(attributes.get(_METADATA)).items():
        facts = mapping(found)
        usage = mapping(facts.get("usage") or facts.get("usageMetadata"))
        for key, number in (facts | usage).items():
            if (name := _PROVIDER_COUNTS.get(key)) and getattr(span, name) is None:
                setattr(span, name, count(number, f"{_METADATA} {key}"))
        read_served_tier(span, facts)
        if provider in _GATEWAYS and (stated := (facts | usage).get("cost")) is not None:
            span.reported_cost_usd = cost(stated, f"{_METADATA} cost")
        if provider in ("anthropic", "google", "vertex"):
            raw = usage
    if raw:
        read_usage(span, raw)
    elif span.input_tokens is not None and _leaves_out_cache(span, attributes):
        span.input_tokens += (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)


def _leaves_out_cache(span: Span, attributes: Attributes) -> bool:
    """Before version 6, the input count was the provider's own, and Anthropic's and Bedrock's exclude the cache.

    Version 5 names itself in its requests, and only version 4 lists cache reads in the provider's metadata.
    """
    agent, metadata = attributes.get("ai.request.headers.user-agent"), attributes.get(_METADATA)
    if not (_VERSION_5.search(str(agent)) or (not agent and "cacheReadInputTokens" in str(metadata))):
        return False
    return any(name in (span.provider or "") for name in ("anthropic", "bedrock"))


def _reply(unread: Unread) -> Any:
    def take(*keys: str) -> Any:
        return next((unread.attributes.pop(key) for key in keys if key in unread.attributes), None)

    reply = {
        "content": take("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"),
        "reasoning_content": take("ai.response.reasoning"),
    }
    if isinstance(decoded(unread.attributes.get("ai.response.toolCalls")), list):
        reply["tool_calls"] = decoded(take("ai.response.toolCalls"))
    return {"role": "assistant"} | {k: v for k, v in reply.items() if v} if any(reply.values()) else None


def _metadata(*names: str) -> list[str]:
    return [f"ai.telemetry.metadata.{name}" for name in names]


CONVENTION = Convention(
    kinds={_OPERATION: _KINDS},
    fields={
        "request_model": ["ai.model.id"],
        "response_model": ["ai.response.model"],
        "provider": ["ai.model.provider"],
        "input_tokens": ["ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"],
        "output_tokens": ["ai.usage.outputTokens", "ai.usage.completionTokens"],
        "cache_read_tokens": ["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
        "cache_write_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
        "reasoning_tokens": ["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"],
        "tool": ["ai.toolCall.name"],
        "call_id": ["ai.response.id", "ai.toolCall.id"],
        "agent": ["ai.telemetry.functionId"],
        "session": _metadata("sessionId", "session_id", "threadId", "conversationId"),
        "user": _metadata("userId", "user_id"),
        "tags": _metadata("tags"),
    },
    totals=["ai.usage.totalTokens"],
    content={
        "request": ["ai.prompt.messages", "ai.prompt"],
        "reply": [_reply],
        "tools": ["ai.prompt.tools"],
        "arguments": ["ai.toolCall.args", "ai.toolCall.input"],
        "result": ["ai.toolCall.result", "ai.toolCall.output"],
        "input": ["ai.value", "ai.values"],
    },
    marks=[_OPERATION],
    refine=_refine,
)
