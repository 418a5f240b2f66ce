"""Strands Agents, beyond the `gen_ai.*` that it writes."""

from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.schema.spans import Span

_STATUSES = ("tool.status", "gen_ai.tool.status")


def _refine(span: Span, attributes: Attributes) -> None:
    """Some versions give a failed tool the span status OK."""
    if any(attributes.get(key) == "error" for key in _STATUSES):
        span.error = "error"


CONVENTION = Convention(
    content={"system": ["system_prompt"], "result": ["tool.result"]}, marks=_STATUSES, refine=_refine
)
