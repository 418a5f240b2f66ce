"""LiteLLM's OpenTelemetry callback.

By default it writes each call's attributes over those of the caller's span, where only the last call's survive. Every
call also gets a `raw_gen_ai_request` span with the provider's request and response, so those are read as the calls.
"""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.genai import OPERATIONS
from loupe_core.importers.conventions.responses import read_usage
from loupe_core.importers.conventions.values import label, mapping, provider, structure, tier
from loupe_core.schema.spans import Span

_RAW = "raw_gen_ai_request"
_USAGE = "metadata.usage_object"


def _raw(attributes: Attributes) -> tuple[str, dict[str, Any]]:
    """The provider and its fields, from attributes like `llm.openai.usage`."""
    names = (key.split(".") for key in attributes if key.endswith((".messages", ".contents", ".usage")))
    owner = next((name[1] for name in names if len(name) == 3 and name[0] == "llm"), "")
    prefix = f"llm.{owner}."
    return owner, {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}


def _refine(span: Span, attributes: Attributes) -> None:
    if span.name != _RAW:
        span.kind = OPERATIONS.get((span.name or "").partition(" ")[0], span.kind)
        read_usage(span, mapping(attributes.get(_USAGE)))
        return
    owner, raw = _raw(attributes)
    if raw:
        span.kind, span.provider = "llm", provider(owner)
        span.response_model = label(raw.get("model") or raw.get("modelVersion"))
        span.call_id = label(raw.get("id") or raw.get("responseId"))
        span.service_tier = tier(raw.get("service_tier"))
        read_usage(span, mapping(raw.get("usage") or raw.get("usageMetadata")))


def _body(unread: Unread, *keys: str) -> dict[str, Any] | None:
    _, raw = _raw(unread.attributes)
    return {key: structure(raw[key]) for key in keys if key in raw} or None


CONVENTION = Convention(
    fields={
        "reported_cost_usd": ["gen_ai.cost.total_cost"],
        "user": ["metadata.user_api_key_end_user_id", "litellm.end_user.id"],
    },
    content={
        "request": [lambda unread: _body(unread, "messages", "contents", "system", "system_instruction", "tools")],
        "reply": [lambda unread: _body(unread, "choices", "candidates", "role", "content")],
    },
    marks=[_USAGE, "litellm.call_id", "hidden_params"],
    names=[_RAW],
    refine=_refine,
)
