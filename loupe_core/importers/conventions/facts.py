"""A span's kind, model, usage and labels, from its attributes. This runs for every span that is ingested."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from loupe_core.importers.conventions import anthropic, genai, loupe, values
from loupe_core.importers.conventions.base import Attributes
from loupe_core.importers.conventions.registry import CONVENTIONS
from loupe_core.schema.spans import CONVENTION_SCOPE, Kind, Span

_CONVENTIONS = CONVENTIONS.values()
_SCOPES = {key: CONVENTION_SCOPE + name for name, convention in CONVENTIONS.items() for key in convention.kinds}
_KINDS = {key: kinds for convention in _CONVENTIONS for key, kinds in convention.kinds.items()}
_FIELDS = [
    (name, key, values.READERS.get(name, values.label))
    for convention in _CONVENTIONS
    for name, keys in convention.fields.items()
    for key in keys
]
_TOTALS = [key for convention in _CONVENTIONS for key in convention.totals]
_MARKS = [key for convention in _CONVENTIONS for key in convention.marks]
_KNOWN = frozenset([*_KINDS, *(key for _, key, _ in _FIELDS), *_TOTALS, *_MARKS])
_NAMES = frozenset(name for convention in _CONVENTIONS for name in convention.names)


class _Plan(NamedTuple):
    """The rows of the tables that apply to spans with one set of attribute names."""

    kinds: list[str]
    fields: list[tuple[str, str, Callable[[Any, str], Any]]]
    total: str | None
    refiners: list[Callable[[Span, Attributes], None]]
    exported: bool
    scope: str  # For a model call that has none.


@lru_cache(maxsize=2048)
def _plan(keys: frozenset[str], name: str | None) -> _Plan:
    kinds = [key for key in _KINDS if key in keys]
    return _Plan(
        kinds,
        [row for row in reversed(_FIELDS) if row[1] in keys],
        next((key for key in _TOTALS if key in keys), None),
        [c.refine for c in _CONVENTIONS if c.refine and (name in c.names or not keys.isdisjoint(c.marks))],
        loupe.KIND in keys,
        _SCOPES[kinds[0] if kinds else genai.OPERATION],
    )


def fill(span: Span, attributes: Attributes) -> Kind | None:
    """Write what the attributes say over the span's fields, and return the kind that they claim. Raises BadField."""
    name = span.name
    plan = _plan(_KNOWN.intersection(attributes), name if name in _NAMES else None)
    kinds, fields, total, refiners, exported, scope = plan
    # The best name comes last, so it wins; but a 0 under one name does not undo a count under another.
    for field, key, read in fields:
        if (value := read(attributes[key], key)) or (value == 0 and getattr(span, field) is None):
            setattr(span, field, value)
    claimed: Kind | None = None
    for key in kinds:
        if claimed := _KINDS[key].get(str(attributes[key]).strip('"').lower()):
            break
    span.kind = claimed or _implied_kind(span, attributes)
    for refine in refiners:
        refine(span, attributes)
    if exported and claimed:
        span.kind = claimed
    else:
        if total:
            _reconcile(span, values.count(attributes[total], total))
        _correct(span)
    if not span.scope and span.kind in ("llm", "retrieval"):
        span.scope = anthropic.scope_by_name(name) or scope
    return claimed


def describe(span: Span, attributes: Attributes) -> None:
    """Fill the span's unset fields from OpenTelemetry attributes. The kind `other` is unset. Raises BadField.

    A kind that is set changes where the attributes claim the same one and it is known to be false. So does `llm`
    for a tool or an embedding, since Langfuse gives that to any span that names a model.
    """
    found = Span(span.format, span.run_id, span.span_id, span.parent_id, name=span.name, scope=span.scope)
    claimed = fill(found, attributes)
    mistyped = span.kind == "llm" and found.kind in ("tool", "retrieval")
    if span.kind == "other" or mistyped or (span.kind == claimed and found.kind == "other"):
        span.kind = found.kind
    for field, value in msgspec.structs.asdict(found).items():
        if getattr(span, field) is None:
            setattr(span, field, value)
    span.replayed |= found.replayed


def _implied_kind(span: Span, attributes: Attributes) -> Kind:
    """The kind of a span from before operations had names. An operation that is not known is a plain step."""
    if genai.OPERATION in attributes:
        return "other"
    model = span.request_model or span.response_model or attributes.get("llm.model_name")
    if model and (span.input_tokens is not None or span.response_model or "gen_ai.system" in attributes):
        return "llm"
    return "tool" if span.tool else "other"


def _reconcile(span: Span, total: int | None) -> None:
    """Where the stated total exceeds input plus output, add what accounts for the rest."""
    if span.input_tokens is None or span.output_tokens is None:
        if span.kind == "retrieval" and span.input_tokens is None:
            span.input_tokens = total
        return
    rest = (total or 0) - span.input_tokens - span.output_tokens
    if rest <= 0:
        return
    cached, thought = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0), span.reasoning_tokens or 0
    if rest in (cached, cached + thought):
        span.input_tokens += cached
        span.output_tokens += rest - cached
    elif rest == thought:
        span.output_tokens += thought


def _correct(span: Span) -> None:
    """Undo what instrumentations of every convention get wrong."""
    if span.kind == "llm":
        if not span.output_tokens:
            if "embed" in (span.response_model or span.request_model or "").lower():
                span.kind = "retrieval"
            elif span.input_tokens == 0 and not span.cache_read_tokens and not span.cache_write_tokens:
                span.input_tokens = span.output_tokens = None  # No call is free of input: the usage was lost.
    elif span.request_model and span.kind == "agent" and not (span.agent or span.parent_id):
        # Named after its model, an agent would become another one when the model is swapped.
        span.agent = span.service if (span.name or "").endswith(f" {span.request_model}") else None
