"""What the provider's raw response adds to a span's attributes, where the span recorded it."""

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import msgspec

from loupe_core.importers.conventions.values import label, tier
from loupe_core.importers.fields import BadField
from loupe_core.importers.usage import apply_usage_details, complete
from loupe_core.schema.spans import Span

_ID_KEYS = ("id", "response_id", "responseId")
_MODEL_KEYS = ("model", "model_version", "modelVersion")
_USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage")
_PROVIDER_IDS = ("chatcmpl-", "resp_", "msg_")
_LANGCHAIN_IDS = ("run-", "lc_")  # LangChain makes these up for a message that has no id.


class _Response(TypedDict, total=False):
    """The keys that are decoded. The others, which hold the messages, are skipped."""

    id: Any
    response_id: Any
    responseId: Any
    model: Any
    model_version: Any
    modelVersion: Any
    service_tier: Any
    usage: Any
    usage_metadata: Any
    usageMetadata: Any
    response_metadata: Any
    llm_output: Any
    llmOutput: Any
    generations: Any


_decode = msgspec.json.Decoder(_Response).decode


def read_response(span: Span, response: Any) -> None:
    """Take the id, model, tier and usage from a response, which is an object or its JSON text."""
    if isinstance(response, str) and response.startswith("{"):
        try:
            response = _decode(response)
        except (msgspec.DecodeError, RecursionError):
            return
    if not isinstance(response, dict):
        return
    parts = list(_parts(response))
    usage = next((part[key] for part in parts for key in _USAGE_KEYS if _is_object(part.get(key))), None)
    if not span.call_id:
        # A model's structured answer may have an `id` or a `model` too, but it has no usage beside them.
        ids = (found for part in parts for key in _ID_KEYS if isinstance(found := part.get(key), str))
        span.call_id = next((one for one in ids if _is_response_id(one, has_usage=bool(usage))), None)
    if usage:
        span.response_model = span.response_model or label(_first(parts, _MODEL_KEYS))
        span.service_tier = tier(_first(parts, ("service_tier",))) or span.service_tier
        read_usage(span, usage)


def read_usage(span: Span, usage: dict[str, Any]) -> None:
    """Fill the counts that the span lacks from a provider's usage object, and add what its own counts left out."""
    raw = Span(span.format, "", "", kind=span.kind)
    try:
        apply_usage_details(raw, usage)
    except BadField:
        return
    span.service_tier = tier(usage.get("service_tier")) or span.service_tier
    complete(span, raw)


def _parts(response: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The objects that describe a response. LangChain has several, and the provider's own come first."""
    generation = response.get("generations")
    while isinstance(generation, list) and len(generation) == 1:  # A batch of several prompts has no single response.
        generation = generation[0]
    message = _inside(generation, "message") or response
    message = _inside(message, "kwargs") or message
    inner = (
        _inside(response, "llm_output") or _inside(response, "llmOutput"),
        _inside(message, "response_metadata"),
        _inside(generation, "generation_info"),
    )
    yield from filter(None, inner)
    yield message


def _inside(value: Any, key: str) -> Mapping[str, Any] | None:
    return value[key] if isinstance(value, dict) and _is_object(value.get(key)) else None


def _is_object(value: Any) -> bool:
    return isinstance(value, dict) and bool(value)


def _first(parts: list[Mapping[str, Any]], keys: tuple[str, ...]) -> Any:
    return next((part[key] for part in parts for key in keys if part.get(key)), None)


def _is_response_id(text: str, *, has_usage: bool) -> bool:
    return text.startswith(_PROVIDER_IDS) or (has_usage and bool(text) and not text.startswith(_LANGCHAIN_IDS))
