"""The attributes that `loupe export` adds to `gen_ai.*`, so that importing an export gives the same run."""

from typing import Any, get_args

from loupe_core.importers import fields
from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.decoding import loads
from loupe_core.schema.spans import Kind, Span, Unbilled

KIND = "loupe.kind"


def exact_content(attributes: dict[str, Any]) -> dict[str, Any]:
    """Take out the `input` and `output` that were written as JSON, which nothing may convert."""
    found = {}
    for slot in ("input", "output"):
        try:
            found[slot] = loads(str(attributes[f"loupe.{slot}"]))
        except (KeyError, ValueError):
            continue
        del attributes[f"loupe.{slot}"]
    return found


def _refine(span: Span, attributes: Attributes) -> None:
    span.replayed = attributes.get("loupe.replayed") in (True, "true")
    if (unbilled := attributes.get("loupe.unbilled")) in get_args(Unbilled):
        span.unbilled = unbilled
    if "loupe.cost_usd" in attributes:  # Here 0 does mean free.
        span.reported_cost_usd = fields.amount(attributes["loupe.cost_usd"], "loupe.cost_usd")
    if attributes.get("loupe.open") in (True, "true"):
        span.ended_at = None
    _restore_ids(span, attributes)
    if counted_as := fields.text(attributes.get("loupe.counted_as")):
        # Give the spans of one call the same id and different scopes, so that exactly these are matched as twins again.
        span.call_id = counted_as
        span.scope = span.scope if counted_as == span.span_id else span.span_id
        # If the originals are in the store too, all these copies must win. Otherwise the ids would be mixed.
        span.updated_at = span.started_at
    # This span describes the run, and is not a step.
    if (record := attributes.get("loupe.record")) in ("run_start", "run_end"):
        span.format, span.record, span.span_id = "sdk", record, ""


def _restore_ids(span: Span, attributes: Attributes) -> None:
    """Restore the ids that were not valid in OTLP.

    Otherwise a store that read its own export would count runs twice.
    """
    span.run_id = fields.text(attributes.get("loupe.run.id")) or span.run_id
    span.span_id = fields.text(attributes.get("loupe.span_id")) or span.span_id
    if "loupe.parent_id" in attributes:
        span.parent_id = fields.text(attributes["loupe.parent_id"])


CONVENTION = Convention(
    kinds={KIND: {kind: kind for kind in get_args(Kind)}},
    fields={
        "sequence": ["loupe.sequence"],
        "service_tier": ["loupe.service_tier"],
        "cache_write_1h_tokens": ["loupe.usage.cache_write_1h_tokens"],
        "web_searches": ["loupe.usage.web_searches"],
        "run_name": ["loupe.run.name"],
        "tags": ["loupe.run.tags"],
        "parent_run_id": ["loupe.run.parent_run_id"],
        "forked_from_step": ["loupe.run.forked_from_step"],
    },
    marks=[KIND, "loupe.replayed", "loupe.cost_usd"],
    refine=_refine,
)
