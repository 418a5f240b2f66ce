"""OpenLIT, beyond the `gen_ai.*` that it writes."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.values import label
from loupe_core.schema.spans import Span

_TOTAL = "gen_ai.client.token.usage"


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind != "llm":
        return
    # A chat span also names the tools that the model asked for, and their call ids.
    span.tool, span.call_id = None, label(attributes.get("gen_ai.response.id"))


CONVENTION = Convention(
    fields={"environment": ["gen_ai.environment"]},
    content={"arguments": ["gen_ai.tool.args", "gen_ai.tool.input"], "result": ["gen_ai.tool.output"]},
    marks=[_TOTAL],
    refine=_refine,
)
