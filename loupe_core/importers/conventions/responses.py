"""What the provider's raw response adds to a span's attributes, where the span recorded it."""

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import msgspec

from loupe_core.importers.conventions.billing import read_served_tier
from loupe_core.importers.conventions.values import label, plain_count
from loupe_core.importers.fields import BadField
from loupe_core.importers.usage import apply_usage_details, complete
from loupe_core.schema.spans import TOKENS, Span

_ID_KEYS = ("id", "response_id", "responseId")
_MODEL_KEYS = ("model", "model_version", "modelVersion")
_USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage")
_TELLING_KEYS = frozenset(
    (*_ID_KEYS, *_USAGE_KEYS, "generations", "kwargs", "llm_output", "llmOutput", "response_metadata")
)
_WEB_SEARCH = "web_search_call"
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
    tool_usage: Any
    response_metadata: Any
    llm_output: Any
    llmOutput: Any
    generations: Any


_decode = msgspec.json.Decoder(_Response).decode
_decode_all = msgspec.json.Decoder().decode


def read_response(span: Span, response: Any) -> None:
    """Take the id, model, tier and usage from a response, which is an object or its JSON text."""
    if isinstance(response, str) and response.startswith("{"):
        try:
            response = (_decode_all if _WEB_SEARCH in response else _decode)(response)
        except (msgspec.DecodeError, RecursionError):
            return
    if not isinstance(response, dict) or _TELLING_KEYS.isdisjoint(response):  # Most outputs are only a message.
        return
    parts = list(_parts(response))
    usages = [(key, part[key]) for part in parts for key in _USAGE_KEYS if _is_object(part.get(key))]
    if not span.call_id:
        # A model's structured answer may have an `id` or a `model` too, but it has no usage beside them.
        ids = (found for part in parts for key in _ID_KEYS if isinstance(found := part.get(key), str))
        span.call_id = next((one for one in ids if _is_response_id(one, has_usage=bool(usages))), None)
    if not usages:
        return
    span.response_model = span.response_model or label(_first(parts, _MODEL_KEYS))
    for part in parts:
        read_served_tier(span, part)
    for key, usage in usages:
        read_usage(span, usage)
        if key == "usage_metadata":
            read_langchain_cost(span, usage)
    if "output" in response or "tool_usage" in response:
        span.web_searches = _web_searches(response) or span.web_searches


def read_usage(span: Span, usage: dict[str, Any]) -> None:
    """Correct and complete the span's counts, tier and stated cost from a provider's usage object."""
    try:
        raw = _counts(span, usage)
        for iteration in usage["iterations"] if isinstance(usage.get("iterations"), list) else ():
            if isinstance(iteration, dict) and iteration.get("type") == "compaction":
                _add(raw, _counts(span, iteration))  # Anthropic bills it, but leaves it out of the top-level counts.
    except BadField:
        return
    span.service_tier = raw.service_tier or span.service_tier
    read_served_tier(span, usage)
    complete(span, raw)
    # OpenRouter states its charge. With the customer's own key (BYOK), that is only its fee.
    if span.reported_cost_usd is None and not usage.get("is_byok"):
        span.reported_cost_usd = _positive(usage.get("cost"))


def read_langchain_cost(span: Span, usage: Mapping[str, Any]) -> None:
    """LangChain adds a `total_cost` of 0 to the usage of an answer from its own cache."""
    if (stated := usage.get("total_cost")) in (0, "0"):
        span.unbilled = "cached"
    span.reported_cost_usd = span.reported_cost_usd or _positive(stated)


def _counts(span: Span, usage: dict[str, Any]) -> Span:
    found = Span(span.format, "", "", kind=span.kind)
    apply_usage_details(found, usage)
    return found


def _add(usage: Span, more: Span) -> None:
    for field in TOKENS:
        if number := getattr(more, field):
            setattr(usage, field, (getattr(usage, field) or 0) + number)


def _positive(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 < value < 2**53 else None


def _web_searches(response: Mapping[str, Any]) -> int | None:
    """Those of OpenAI's Responses API. Opening a page is an item of the same type, but has no fee."""
    if stated := _inside(response.get("tool_usage"), "web_search"):
        return plain_count(stated.get("num_requests"))
    items = output if isinstance(output := response.get("output"), list) else []
    actions = (_inside(item, "action") for item in items if isinstance(item, dict) and item.get("type") == _WEB_SEARCH)
    return sum(action.get("type") == "search" for action in actions if action)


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
