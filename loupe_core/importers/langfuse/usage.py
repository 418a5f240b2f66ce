"""The tokens and the cost of an observation, from the newest column that has them."""

import msgspec

from loupe_core.importers.checks import COUNTS
from loupe_core.importers.fields import amount
from loupe_core.importers.langfuse.rows import Row, mapping
from loupe_core.importers.usage import apply_usage_details
from loupe_core.spans import Span


def apply_tokens(span: Span, row: Row) -> None:
    """Langfuse's own counts replace those that the span has from its attributes, which only add the cache split."""
    known = msgspec.structs.replace(span) if span.input_tokens or span.output_tokens else None
    if known:
        for field in COUNTS:
            setattr(span, field, None)
    if not _apply_columns(span, row):
        # Langfuse writes zeros where it was told nothing.
        for field in COUNTS:
            setattr(span, field, getattr(known, field, None))
    elif known:
        _add_parts(span, known)


def _apply_columns(span: Span, row: Row) -> bool:
    old = mapping(row.usage, "usage") if row.usage else {}
    if (row.unit or old.get("unit") or "TOKENS") != "TOKENS":  # Characters, seconds or images.
        return False
    for field, cell in (("usageDetails", row.usage_details), ("providedUsageDetails", row.provided_usage_details)):
        if cell and _apply(span, mapping(cell, field)):
            return True
    sums = {"input": row.prompt_tokens or row.input_usage, "output": row.completion_tokens or row.output_usage}
    return _apply(span, old) or _apply(span, sums)


def _apply(span: Span, details: dict[str, object]) -> bool:
    if not any(details.values()):
        return False
    apply_usage_details(span, details)
    return bool(span.input_tokens or span.output_tokens or span.cache_read_tokens)


def _add_parts(span: Span, known: Span) -> None:
    cached = (known.cache_read_tokens or 0) + (known.cache_write_tokens or 0)
    if not (span.cache_read_tokens or span.cache_write_tokens) and known.input_tokens in (
        span.input_tokens,
        (span.input_tokens or 0) + cached,
    ):
        span.input_tokens = known.input_tokens
    if span.input_tokens == known.input_tokens:
        for field in ("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"):
            setattr(span, field, getattr(span, field) or getattr(known, field))
    if span.output_tokens == known.output_tokens:
        span.reasoning_tokens = span.reasoning_tokens or known.reasoning_tokens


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
