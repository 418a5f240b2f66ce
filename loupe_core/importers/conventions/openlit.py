"""OpenLIT, beyond the `gen_ai.*` that it writes."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.values import label
from loupe_core.schema.spans import Span

_TOTAL = "gen_ai.client.token.usage"
# These two copy the provider's own input count, which excludes the cache. The one for LangChain includes it.
_WITHOUT_CACHE = ("openlit.instrumentation.anthropic", "openlit.instrumentation.bedrock")


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind != "llm":
        return
    # A chat span also names the tools that the model asked for, and their call ids.
    span.tool, span.call_id = None, label(attributes.get("gen_ai.response.id"))
    if span.input_tokens is not None and (span.scope or "").startswith(_WITHOUT_CACHE):
        span.input_tokens += (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)


CONVENTION = Convention(
    fields={
        "cache_write_tokens": ["gen_ai.usage.prompt_tokens_details.cache_creation_tokens"],
        "environment": ["gen_ai.environment"],
    },
    content={"arguments": ["gen_ai.tool.args", "gen_ai.tool.input"], "result": ["gen_ai.tool.output"]},
    marks=[_TOTAL],
    refine=_refine,
)
