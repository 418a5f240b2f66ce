"""LiteLLM, through its own OpenTelemetry callback and through those for Langfuse and MLflow.

By default it writes each call's attributes over those of the caller's span, where only the last call's survive. Every
call also gets a span with the provider's raw request and response, so those are read as the calls. That span is
named `raw_gen_ai_request` unless the caller chose a name, so it is recognised by its attributes.
"""

import re
from typing import Any

from loupe_core.importers.conventions import billing
from loupe_core.importers.conventions.base import Attributes, Convention, Unread
from loupe_core.importers.conventions.genai import OPERATION, OPERATIONS
from loupe_core.importers.conventions.responses import read_response, read_usage
from loupe_core.importers.conventions.values import cost, is_true, label, mapping, provider, structure
from loupe_core.schema.spans import Span

_RAW_KEY = re.compile(r"llm\.(\w+)\.(messages|contents|usage|usageMetadata)")
_RAW_OBJECTS = ("usage", "usageMetadata", "tool_usage")
_USAGE = "metadata.usage_object"
_CACHE_HIT = "litellm.cache_hit"
_CALL_TYPE = "litellm.call_type"
_OWN_SPAN = (_USAGE, _CACHE_HIT, _CALL_TYPE, "litellm.call_id", "hidden_params")
_IN_LANGFUSE = "langfuse.observation.metadata."
# Where the other callbacks put LiteLLM's log fields, by the key of its cost. A bare `cache_hit` could mean anything.
_LOG_PREFIXES = {"response_cost": "", f"{_IN_LANGFUSE}litellm_response_cost": _IN_LANGFUSE}
# These return a stored response again, with the usage of the call that created it.
_REREAD = re.compile(r"(litellm-)?a?(get|cancel)_responses")
_RETRIEVAL = re.compile(r"embed|rerank|search")


def read_log_fields(span: Span, fields: Attributes, prefix: str = "") -> None:
    """Read the fields of LiteLLM's own log, which Langfuse keeps as metadata and MLflow as attributes."""
    _mark_unbilled(span, fields.get(f"{prefix}cache_hit"), fields.get(f"{prefix}call_type"), span.name)
    billing.read_host(span, fields.get(f"{prefix}api_base"))
    stated = fields.get(f"{prefix}litellm_response_cost", fields.get("response_cost"))
    span.reported_cost_usd = span.reported_cost_usd or cost(stated, "response_cost")


def _refine(span: Span, attributes: Attributes) -> None:
    if any(key in attributes for key in _OWN_SPAN):
        _read_request(span, attributes)
    elif span.kind == "other":
        _read_raw(span, attributes)
    for key, prefix in _LOG_PREFIXES.items():
        if key in attributes and span.kind in ("llm", "retrieval"):
            read_log_fields(span, attributes, prefix)


def _read_request(span: Span, attributes: Attributes) -> None:
    operation = label(attributes.get(_CALL_TYPE) or attributes.get(OPERATION)) or ""
    read_usage(span, mapping(attributes.get(_USAGE)))
    cache_hit = attributes.get(_CACHE_HIT)
    if cache_hit is None or span.reported_cost_usd is None:  # Older versions state these only here.
        hidden = mapping(attributes.get("hidden_params"))
        stated = cost(hidden.get("response_cost"), "hidden_params response_cost")
        span.reported_cost_usd = span.reported_cost_usd or stated
        cache_hit = bool(hidden.get("cache_key") and not stated) if cache_hit is None else cache_hit
    _mark_unbilled(span, cache_hit, operation)
    if span.kind == "other" and span.request_model and (span.input_tokens or span.reported_cost_usd or span.unbilled):
        span.kind = "retrieval" if _RETRIEVAL.search(operation) else "llm"  # It has a name for each of its many APIs.
    span.kind = OPERATIONS.get((span.name or "").partition(" ")[0], span.kind)
    served = label(attributes.get("litellm.provider.model"))
    if served and not served.endswith(span.request_model or ""):  # The request named an alias.
        span.response_model = span.response_model or served


def _mark_unbilled(span: Span, cache_hit: Any, *operations: Any) -> None:
    if is_true(cache_hit):
        span.unbilled = "cached"
    elif any(_REREAD.fullmatch(label(operation) or "") for operation in operations):
        span.unbilled = "reread"


def _read_raw(span: Span, attributes: Attributes) -> None:
    owner, raw = _raw(attributes)
    if raw:
        span.kind, span.provider = "llm", provider(owner)
        span.response_model = label(raw.get("model") or raw.get("modelVersion"))
        billing.read_requested_tier(span, raw)
        read_response(span, raw | {key: mapping(raw.get(key)) for key in _RAW_OBJECTS})


def _raw(attributes: Attributes) -> tuple[str, dict[str, Any]]:
    """The provider and its fields, from attributes like `llm.openai.usage`."""
    owner = next((found[1] for found in map(_RAW_KEY.fullmatch, attributes) if found), "")
    prefix = f"llm.{owner}."
    return owner, {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}


def _body(unread: Unread, *keys: str) -> dict[str, Any] | None:
    _, raw = _raw(unread.attributes)
    return {key: structure(raw[key]) for key in keys if key in raw} or None


CONVENTION = Convention(
    fields={
        "reported_cost_usd": ["gen_ai.cost.total_cost", "litellm.cost.total", "llm.response.cost"],
        "user": ["metadata.user_api_key_end_user_id", "litellm.end_user.id"],
    },
    content={
        "request": [lambda unread: _body(unread, "messages", "contents", "system", "system_instruction", "tools")],
        "reply": [lambda unread: _body(unread, "choices", "candidates", "role", "content")],
    },
    marks=[*_OWN_SPAN, *_LOG_PREFIXES],
    mark_pattern=_RAW_KEY,
    refine=_refine,
)
