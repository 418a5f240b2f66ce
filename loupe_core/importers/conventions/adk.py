"""Google's Agent Development Kit, beyond the `gen_ai.*` that it writes."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.responses import read_response
from loupe_core.schema.spans import Span

_OWN = "gcp.vertex.agent."
# The first sums up parallel calls that have their own spans; the second is a handoff.
_NO_TOOLS = ("(merged tools)", "transfer_to_agent")


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind == "tool" and span.tool in _NO_TOOLS:
        span.kind = "other"
    elif span.request_model:
        # Some versions name Gemini as the provider whatever the model.
        if span.provider in ("gemini", "vertex_ai") and "gem" not in span.request_model:
            span.provider = None
        read_response(span, attributes.get(f"{_OWN}llm_response"))


CONVENTION = Convention(
    fields={"session": [f"{_OWN}session_id"]},
    content={
        "request": [f"{_OWN}llm_request"],
        "reply": [f"{_OWN}llm_response"],
        "arguments": [f"{_OWN}tool_call_args"],
        "result": [f"{_OWN}tool_response"],
    },
    marks=[f"{_OWN}event_id", f"{_OWN}llm_response", "gen_ai.tool.name"],
    refine=_refine,
)
