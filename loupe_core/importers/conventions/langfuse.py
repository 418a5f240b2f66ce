"""The attributes that Langfuse's SDKs put on OpenTelemetry spans."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.responses import read_langchain_cost, read_response
from loupe_core.importers.conventions.values import cost, label, mapping
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import Span

_OWN = "langfuse.observation."


def _refine(span: Span, attributes: Attributes) -> None:
    if usage := mapping(attributes.get(f"{_OWN}usage_details")):
        apply_usage_details(span, usage)
        if f"{_OWN}metadata.ls_provider" in attributes:
            read_langchain_cost(span, usage)
    if span.kind == "llm":
        read_response(span, attributes.get(f"{_OWN}output"))
    if costs := mapping(attributes.get(f"{_OWN}cost_details")):
        amounts = {key: cost(value, f"{_OWN}cost_details") or 0 for key, value in costs.items()}
        span.reported_cost_usd = amounts.get("total") or sum(amounts.values()) or span.reported_cost_usd
    if attributes.get(f"{_OWN}level") == "ERROR":
        span.error = label(attributes.get(f"{_OWN}status_message")) or "error"


CONVENTION = Convention(
    kinds={
        f"{_OWN}type": {
            "generation": "llm",
            "tool": "tool",
            "agent": "agent",
            **dict.fromkeys(("embedding", "retriever"), "retrieval"),
            **dict.fromkeys(("chain", "guardrail", "evaluator", "event"), "other"),
        }
    },
    fields={
        "request_model": [f"{_OWN}metadata.ls_model_name"],
        "response_model": [f"{_OWN}model.name", f"{_OWN}model"],
        "provider": [f"{_OWN}metadata.ls_provider"],
        "call_id": [f"{_OWN}metadata.tool_call_id"],
        "run_name": ["langfuse.trace.name"],
        "tags": ["langfuse.trace.tags", "langfuse.tags"],
        "session": ["langfuse.session.id"],
        "user": ["langfuse.user.id", f"{_OWN}metadata.user_id", "langfuse.trace.metadata.user_id"],
        "environment": ["langfuse.environment"],
        "release": ["langfuse.release"],
    },
    parameters=[f"{_OWN}model.parameters"],
    content={"input": [f"{_OWN}input", "langfuse.trace.input"], "output": [f"{_OWN}output", "langfuse.trace.output"]},
    marks=[f"{_OWN}usage_details", f"{_OWN}cost_details", f"{_OWN}level", f"{_OWN}output"],
    refine=_refine,
)
