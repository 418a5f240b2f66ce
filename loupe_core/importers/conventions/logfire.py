"""Pydantic AI and Logfire, beyond the `gen_ai.*` that they write."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Event
from loupe_core.importers.conventions.billing import read_requested_tier
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import decoded, label, mapping
from loupe_core.schema.spans import Span

_REPLIES = ("response_data", "gen_ai.output.messages", "gen_ai.response.id")
_LONGEST_STREAM_SECONDS = 86_400


def packed_events(attributes: dict[str, Any]) -> list[Event]:
    """Take out the message events that early versions write as one JSON attribute."""
    items = decoded(attributes.get("events"))
    if not isinstance(items, list) or not all(isinstance(item, dict) and "event.name" in item for item in items):
        return []
    del attributes["events"]
    return [Event(str(item["event.name"]), item) for item in items]


def _refine(span: Span, attributes: Attributes) -> None:
    span_type = attributes.get("logfire.span_type")
    ends_stream = span_type == "log" and "request_data" in attributes and "duration" in attributes
    if span_type in ("pending_span", "log") and not ends_stream:
        span.kind = "other"  # A pending span only says that another span, with the same attributes, has started.
    elif span.kind in ("other", "agent") and "agent_name" in attributes and "model_name" in attributes:
        span.kind = "agent"
        span.agent = span.agent or label(attributes["agent_name"])
        span.request_model = span.request_model or label(attributes["model_name"])
    elif span.kind in ("other", "llm") and (model := label((request := _request(attributes)).get("model"))):
        span.kind, span.request_model = "llm", span.request_model or model
        read_requested_tier(span, request)
        read_response(span, attributes.get("response_data"))
        if ends_stream:
            _start_at_first_chunk(span, attributes["duration"])
        elif span_type == "span" and not (
            span.error or span.input_tokens or any(key in attributes for key in _REPLIES)
        ):
            span.kind = "other"  # It only opened a stream. The log that follows it has the reply, and is the call.


def _request(attributes: Attributes) -> dict[str, Any]:
    return mapping(attributes.get("request_data"))


def _start_at_first_chunk(span: Span, seconds: Any) -> None:
    """A log has no length, but this one says how long the stream was read."""
    if span.started_at and type(seconds) in (int, float) and 0 < seconds < _LONGEST_STREAM_SECONDS:
        span.started_at -= round(seconds * 1e6)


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
