"""Genkit, which names a model `plugin/model` and keeps the usage inside the output."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.responses import read_response
from loupe_core.importers.conventions.values import label, provider
from loupe_core.schema.spans import Span

_KIND = "genkit:metadata:subtype"


def _refine(span: Span, attributes: Attributes) -> None:
    name = label(attributes.get("genkit:name"))
    if span.kind == "tool":
        span.tool = name
    elif span.kind == "agent":
        span.agent = name
    elif name and attributes[_KIND] in ("model", "embedder"):
        plugin, _, model = name.partition("/")
        span.provider, span.request_model = (provider(plugin), model) if model else (None, name)
        read_response(span, attributes.get("genkit:output"))


CONVENTION = Convention(
    kinds={
        _KIND: {
            "model": "llm",
            "flow": "agent",
            **dict.fromkeys(("tool", "tool.v2"), "tool"),
            **dict.fromkeys(("embedder", "retriever", "reranker"), "retrieval"),
        }
    },
    fields={"session": ["genkit:sessionId"]},
    content={"input": ["genkit:input"], "output": ["genkit:output"]},
    marks=[_KIND],
    refine=_refine,
)
