"""The tokens and the cost of an observation, from the newest column that has them."""

from loupe_core.importers.fields import amount
from loupe_core.importers.langfuse.rows import Row, mapping
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import Span


def apply_tokens(span: Span, row: Row) -> None:
    """Read the first column that is not all zeros. Langfuse writes zeros when it got no usage."""
    details = row.usage_details
    if type(details) is dict and len(details) == 2 and not (row.unit or row.usage or span.input_tokens):
        given, answered = details.get("input"), details.get("output")
        if type(given) is int and type(answered) is int and given > 0 and answered > 0:  # The fast path, for most rows.
            span.input_tokens, span.output_tokens = given, answered
            return
    old = mapping(row.usage, "usage") if row.usage else {}
    if (row.unit or old.get("unit") or "TOKENS") != "TOKENS":  # Characters, seconds or images.
        return
    for field, cell in (("usageDetails", row.usage_details), ("providedUsageDetails", row.provided_usage_details)):
        if cell and apply_usage_details(span, mapping(cell, field)):
            return
    if not apply_usage_details(span, old):
        sums = {"input": row.prompt_tokens or row.input_usage, "output": row.completion_tokens or row.output_usage}
        apply_usage_details(span, sums)


def stated_cost(row: Row) -> float | None:
    """None for 0, which is what Langfuse writes for a model that it has no price for."""
    details = mapping(row.cost_details, "costDetails") if row.cost_details else {}
    return (
        amount(details.get("total"), "costDetails.total")
        or amount(row.calculated_total_cost, "calculatedTotalCost")
        or amount(row.total_cost, "totalCost")
        or sum(amount(part, f"costDetails.{key[:40]}") or 0 for key, part in details.items())
        or None
    )
