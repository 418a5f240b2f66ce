"""Pydantic AI and Logfire, beyond the `gen_ai.*` that they write."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Event
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import decoded, label, mapping
from loupe_core.schema.spans import Span


def packed_events(attributes: dict[str, Any]) -> list[Event]:
    """Take out the message events that early versions write as one JSON attribute."""
    items = decoded(attributes.get("events"))
    if not isinstance(items, list) or not all(isinstance(item, dict) and "event.name" in item for item in items):
        return []
    del attributes["events"]
    return [Event(str(item["event.name"]), item) for item in items]


def _refine(span: Span, attributes: Attributes) -> None:
    if attributes.get("logfire.span_type") in ("pending_span", "log"):
        span.kind = "other"  # A pending span announces another, with the same attributes, that has just begun.
    elif span.kind in ("other", "agent") and "agent_name" in attributes and "model_name" in attributes:
        span.kind = "agent"
        span.agent = span.agent or label(attributes["agent_name"])
        span.request_model = span.request_model or label(attributes["model_name"])
    elif span.kind in ("other", "llm") and (model := label(mapping(attributes.get("request_data")).get("model"))):
        span.kind, span.request_model = "llm", span.request_model or model
        read_response(span, attributes.get("response_data"))


CONVENTION = Convention(
    fields={"reported_cost_usd": ["operation.cost"], "tags": ["logfire.tags"]},
    content={
        "request": ["request_data", "pydantic_ai.all_messages"],
        "reply": ["response_data"],
        "arguments": ["tool_arguments"],
        "result": ["tool_response"],
        "output": ["final_result"],
    },
    marks=["logfire.span_type", "agent_name", "request_data"],
    refine=_refine,
)
