"""LangSmith's OpenTelemetry exporter. Its own kind comes first, as it calls a prompt template a `chat`."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import count, mapping
from loupe_core.schema.spans import Span

_KIND = "langsmith.span.kind"
_DETAILS = {
    "gen_ai.usage.input_token_details": {
        "cache_read": "cache_read_tokens",
        "cache_creation": "cache_write_tokens",
        "ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    },
    "gen_ai.usage.output_token_details": {"reasoning": "reasoning_tokens"},
}


def _refine(span: Span, attributes: Attributes) -> None:
    for attribute, names in _DETAILS.items():
        for key, number in mapping(attributes.get(attribute)).items():
            if key in names:
                setattr(span, names[key], count(number, f"{attribute} {key}"))
    if span.kind == "llm":
        read_response(span, attributes.get("gen_ai.completion"))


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
    marks=[_KIND, *_DETAILS],
    refine=_refine,
)
