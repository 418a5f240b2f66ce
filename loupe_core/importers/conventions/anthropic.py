"""The spans of Anthropic's own SDKs, beyond the `gen_ai.*` that they write."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.values import count
from loupe_core.schema.spans import Span

_COMPACTION = {f"anthropic.usage.compaction.{field}": field for field in ("input_tokens", "output_tokens")}


def scope_by_name(name: str | None) -> str | None:
    """The SDK writes a twin of every instrumentor's span.

    If an export drops the scope, the name still identifies it.
    """
    return "com.anthropic.sdk.python" if name and name.startswith("anthropic.messages.") else None


def _refine(span: Span, attributes: Attributes) -> None:
    """Compacting a long context is billed with the call, but is not in its usage."""
    for key, field in _COMPACTION.items():
        if more := count(attributes.get(key), key):
            setattr(span, field, (getattr(span, field) or 0) + more)


CONVENTION = Convention(
    fields={
        "service_tier": ["anthropic.response.service_tier"],
        "session": ["anthropic.session.id"],
    },
    usage_prefixes=["anthropic.usage."],
    marks=list(_COMPACTION),
    refine=_refine,
)
