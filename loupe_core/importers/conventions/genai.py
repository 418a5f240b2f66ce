"""OpenTelemetry's GenAI conventions, current and older, with the spellings that frameworks have added to them."""

from typing import Any

from loupe_core.importers.conventions.base import Attributes, Convention, Event, Unread
from loupe_core.importers.conventions.values import decoded, label
from loupe_core.importers.messages import plain_content
from loupe_core.schema.spans import Kind, Span

OPERATION = "gen_ai.operation.name"
OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "responses", "response"), "llm"),
    **dict.fromkeys(("chat.completions", "chat.streaming_completions"), "llm"),  # Semantic Kernel
    **dict.fromkeys(("text.completions", "text.streaming_completions", "text_completions"), "llm"),
    "call_llm": "llm",  # any-agent
    **dict.fromkeys(("embeddings", "embedding", "retrieval", "rerank", "vectordb", "vector_db_retrieve"), "retrieval"),
    "execute_tool": "tool",
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "invoke_graph", "invoke_swarm", "agent", "workflow"), "agent"),
}
# Attributes that some versions put on an event or a log record instead of the span.
CARRIED_BY_EVENTS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
    "gen_ai.prompt",
    "gen_ai.completion",
)
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}


def name_workflow(span: Span, name: Any) -> None:
    """Use a workflow's name as the agent name, unless it is the default name of the OpenAI Agents SDK."""
    if span.kind == "agent" and not span.agent and (name := label(name)) and name.lower() != "agent workflow":
        span.agent = name


def _refine(span: Span, attributes: Attributes) -> None:
    name_workflow(span, attributes.get("gen_ai.workflow.name"))


def _usage(*names: str) -> list[str]:
    return [f"gen_ai.usage.{name}" for name in names]


def _fields(event: Event) -> dict[str, Any]:
    """An event's own fields. The oldest versions pack them into one JSON attribute."""
    packed = decoded(event.attributes.get("gen_ai.event.content"))
    fields = event.attributes | (packed if isinstance(packed, dict) else {})
    return {key: value for key, value in fields.items() if "." not in key}


def _message(fields: dict[str, Any], role: str) -> Any:
    message = decoded(fields.get("message", fields))
    if not isinstance(message, dict):
        return {"role": role, "content": message}
    message = {"role": role} | message
    if isinstance(blocks := decoded(message.get("content")), list) and all(isinstance(b, dict) for b in blocks):
        message["content"] = blocks
    if role == "tool" and "id" in message:
        message["tool_call_id"] = message.pop("id")
    return message


def _messages_in_events(unread: Unread) -> list[Any] | None:
    events = unread.take_events(*_MESSAGE_EVENTS)
    return [_message(_fields(event), _MESSAGE_EVENTS[event.name]) for event in events] or None


def _choice_in_events(unread: Unread) -> Any:
    choice = next((event for event in unread.events if event.name == "gen_ai.choice"), None)
    if choice is None:
        return None
    unread.events.remove(choice)
    return _message(_fields(choice), "assistant")


def _arguments_in_events(unread: Unread) -> Any:
    return next((event.attributes.get("content") for event in unread.take_events("gen_ai.tool.message")), None)


def _result_in_events(unread: Unread) -> Any:
    choice = _choice_in_events(unread)
    return choice and plain_content(choice.get("content"))


CONVENTION = Convention(
    kinds={OPERATION: OPERATIONS},
    fields={
        "request_model": ["gen_ai.request.model"],
        "response_model": ["gen_ai.response.model"],
        "provider": ["gen_ai.provider.name", "gen_ai.system"],
        "service_tier": [
            f"{owner}.{side}.service_tier"
            for side in ("response", "request")
            for owner in ("openai", "gen_ai.openai", "gen_ai")
        ],
        "input_tokens": [*_usage("input_tokens", "prompt_tokens"), "gen_ai.response.prompt_tokens"],
        "output_tokens": [*_usage("output_tokens", "completion_tokens"), "gen_ai.response.completion_tokens"],
        "cache_read_tokens": _usage("cache_read.input_tokens", "cache_read_input_tokens"),
        "cache_write_tokens": _usage(
            "cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"
        ),
        "reasoning_tokens": _usage("reasoning.output_tokens", "reasoning_tokens", "experimental.reasoning_tokens"),
        "reported_cost_usd": _usage("cost", "total_cost"),
        "tool": ["gen_ai.tool.name"],
        "agent": ["gen_ai.agent.name"],
        "call_id": ["gen_ai.response.id", "gen_ai.tool.call.id"],
        "session": ["session.id", "gen_ai.conversation.id", "gen_ai.session.id"],
        "user": ["user.id", "enduser.id", "gen_ai.user.id", "gen_ai.request.user", "enduser.pseudo.id", "user_id"],
        "service": ["service.name"],
        "environment": ["deployment.environment.name", "deployment.environment"],
        "release": ["service.version"],
    },
    totals=_usage("total_tokens"),
    usage_prefixes=_usage(""),
    cost_parts=_usage("input_cost", "output_cost"),
    hosts=["server.address"],
    content={
        "request": ["gen_ai.input.messages", _messages_in_events],
        "reply": ["gen_ai.output.messages", _choice_in_events],
        "system": ["gen_ai.system_instructions"],
        "tools": ["gen_ai.tool.definitions"],
        "arguments": ["gen_ai.tool.call.arguments", _arguments_in_events],
        "result": ["gen_ai.tool.call.result", _result_in_events],
        "input": ["gen_ai.prompt", "gen_ai.input.messages", "gen_ai.retrieval.query.text"],
        "output": ["gen_ai.completion", "gen_ai.output.messages", "gen_ai.retrieval.documents"],
    },
    marks=["gen_ai.workflow.name"],
    refine=_refine,
)
