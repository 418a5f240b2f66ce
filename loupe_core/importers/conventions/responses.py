"""What a provider's own response, where a span keeps it, adds to the span's attributes."""

from typing import Any

import msgspec

from loupe_core.importers.conventions.values import label, tier
from loupe_core.importers.fields import BadField
from loupe_core.importers.usage import apply_usage_details, complete
from loupe_core.schema.spans import Span

_RESPONSE_IDS = ("chatcmpl-", "resp_", "msg_")


class _Response(msgspec.Struct):
    id: Any = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    usage_metadata: Any = None


_decode = msgspec.json.Decoder(_Response).decode


def read_response(span: Span, text: Any) -> None:
    """Take the id, model, tier and usage from JSON text of a response, without building its messages."""
    if not isinstance(text, str) or not text.startswith("{"):
        return
    try:
        response = _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return
    # A model's structured answer may have an `id` or a `model` too, but it has no usage beside them.
    usage = response.usage or response.usage_metadata
    if isinstance(response.id, str) and response.id.startswith(_RESPONSE_IDS):
        span.call_id = span.call_id or response.id
    if isinstance(usage, dict):
        span.response_model = span.response_model or label(response.model)
        span.service_tier = tier(response.service_tier) or span.service_tier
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
