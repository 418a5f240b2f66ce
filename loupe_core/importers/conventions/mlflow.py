"""MLflow Tracing, which writes every value as JSON."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.billing import read_requested_tier
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import cost, label, mapping
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import Span

_KIND = "mlflow.spanType"


def _refine(span: Span, attributes: Attributes) -> None:
    apply_usage_details(span, mapping(attributes.get("mlflow.chat.tokenUsage")))
    stated = cost(mapping(attributes.get("mlflow.llm.cost")).get("total_cost"), "mlflow.llm.cost")
    span.reported_cost_usd = stated or span.reported_cost_usd
    if span.kind in ("llm", "retrieval"):
        span.request_model = span.request_model or label(attributes.get("model"))
        read_requested_tier(span, {key: label(attributes.get(key)) for key in ("service_tier", "speed")})
        read_response(span, attributes.get("mlflow.spanOutputs"))


CONVENTION = Convention(
    kinds={
        _KIND: {
            **dict.fromkeys(("chat_model", "llm"), "llm"),
            **dict.fromkeys(("embedding", "retriever", "reranker"), "retrieval"),
            **dict.fromkeys(("chain", "parser", "memory", "guardrail", "evaluator", "task"), "other"),
            **dict.fromkeys(("agent", "workflow"), "agent"),
            "tool": "tool",
        }
    },
    fields={
        "response_model": ["mlflow.llm.model"],
        "provider": ["mlflow.llm.provider"],
        "session": ["mlflow.trace.session"],
        "user": ["mlflow.trace.user"],
    },
    parameters=["invocation_params"],
    content={"input": ["mlflow.spanInputs"], "output": ["mlflow.spanOutputs"], "tools": ["mlflow.chat.tools"]},
    marks=[_KIND],
    refine=_refine,
)
