"""A span's kind, model, usage and labels, from its attributes. This runs for every span that is ingested."""

from collections.abc import Sequence

import msgspec

from loupe_core.importers.conventions import anthropic, billing, genai, values
from loupe_core.importers.conventions.base import Attributes, Event
from loupe_core.importers.conventions.corrections import correct
from loupe_core.importers.conventions.plans import KINDS, Plan, plan_for
from loupe_core.schema.spans import Kind, Span


def fill(
    span: Span, attributes: Attributes, *, events: Sequence[Event] = (), version: str | None = None
) -> Kind | None:
    """Write what the attributes say over the span's fields, and return the kind that they claim. Raises BadField.

    `version` is that of the span's instrumentation scope.
    """
    plan = plan_for(attributes, span.name)
    # The preferred name comes last, so it wins. But a 0 does not overwrite a count under another name.
    for field, key, read in plan.fields:
        if (value := read(attributes[key], key)) or (value == 0 and getattr(span, field) is None):
            setattr(span, field, value)
    claimed: Kind | None = None
    for key in plan.kinds:
        if claimed := KINDS[key].get(str(attributes[key]).strip('"').lower()):
            break
    span.kind = claimed or _implied_kind(span, attributes)
    if plan.parameters:
        billing.read_requested_tier(span, attributes[plan.parameters])
    if plan.events:
        wanted = {plan.events[event.name]: event.attributes for event in events if event.name in plan.events}
        attributes = {**attributes, **wanted}
    for refine in plan.refiners:
        refine(span, attributes)
    if plan.exported and claimed:
        span.kind = claimed
    else:
        _finish(span, attributes, plan, version)
    if not span.scope and span.kind in ("llm", "retrieval"):
        span.scope = anthropic.scope_by_name(span.name) or plan.scope
    return claimed


def describe(span: Span, attributes: Attributes, *, version: str | None = None) -> None:
    """Fill the span's unset fields from OpenTelemetry attributes. The kind `other` counts as unset. Raises BadField.

    A kind that is already set changes in two cases. One: the attributes state the same kind, and it is known to be
    wrong. Two: it is `llm` for a tool or an embedding, because Langfuse gives that kind to any span that names a model.
    """
    found = Span(span.format, span.run_id, span.span_id, span.parent_id, name=span.name, scope=span.scope)
    found.error, found.payload = span.error, span.payload
    claimed = fill(found, attributes, version=version)
    mistyped = span.kind == "llm" and found.kind in ("tool", "retrieval")
    if span.kind == "other" or mistyped or (span.kind == claimed and found.kind == "other"):
        span.kind = found.kind
    for field, value in msgspec.structs.asdict(found).items():
        if value is not None and getattr(span, field) is None:
            setattr(span, field, value)
    span.replayed |= found.replayed


def _finish(span: Span, attributes: Attributes, plan: Plan, version: str | None) -> None:
    if plan.host and (span.request_model or span.response_model):
        billing.read_host(span, attributes[plan.host])
    if plan.cost_parts and span.reported_cost_usd is None:
        span.reported_cost_usd = sum(values.cost(attributes[key], key) or 0 for key in plan.cost_parts) or None
    correct(span, total=values.count(attributes[plan.total], plan.total) if plan.total else None, version=version)


def _implied_kind(span: Span, attributes: Attributes) -> Kind:
    """Infer the kind of a span from old versions, which had no operation names.

    An unknown operation is a plain step.
    """
    if genai.OPERATION in attributes:
        return "other"
    model = span.request_model or span.response_model or attributes.get("llm.model_name")
    if model and (span.input_tokens is not None or span.response_model or "gen_ai.system" in attributes):
        return "llm"
    return "tool" if span.tool else "other"
