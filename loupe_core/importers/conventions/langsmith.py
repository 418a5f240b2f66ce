"""LangSmith's OpenTelemetry exporter. Its own kind comes first, as it calls a prompt template a `chat`."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.billing import read_requested_tier
from loupe_core.importers.conventions.responses import read_langchain_cost, read_response, read_usage
from loupe_core.importers.conventions.values import mapping
from loupe_core.schema.spans import Span

_KIND = "langsmith.span.kind"
_METADATA = "langsmith.metadata."
_DETAILS = ("input_token_details", "output_token_details")


def _refine(span: Span, attributes: Attributes) -> None:
    """The usage is LangChain's `usage_metadata`. Each wrapper leaves it, or its details, in a different place."""
    details = {name: found for name in _DETAILS if (found := mapping(attributes.get(f"gen_ai.usage.{name}")))}
    if span.kind == "llm":
        read_requested_tier(span, {key: attributes.get(_METADATA + key) for key in ("service_tier", "speed")})
        read_response(span, attributes.get("gen_ai.completion"))
    if usage := mapping(attributes.get(f"{_METADATA}usage_metadata")) | details:
        read_usage(span, usage)
        read_langchain_cost(span, usage)


CONVENTION = Convention(
    kinds={
        _KIND: {
            "llm": "llm",
            "tool": "tool",
            **dict.fromkeys(("embedding", "retriever"), "retrieval"),
            **dict.fromkeys(("prompt", "parser"), "other"),
        }
    },
    fields={
        "provider": ["langsmith.metadata.ls_provider"],
        "session": [f"langsmith.metadata.{key}" for key in ("session_id", "thread_id", "conversation_id")],
        "user": ["langsmith.metadata.user_id"],
    },
    parameters=[f"{_METADATA}ls_invocation_params"],
    marks=[_KIND, *(f"gen_ai.usage.{name}" for name in _DETAILS)],
    refine=_refine,
)
