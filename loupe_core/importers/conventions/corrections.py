"""Mistakes in a span's counts that its total, or the library and version that wrote it, reveal."""

import re
from typing import NamedTuple

from loupe_core.importers.usage import add_thinking_from_total
from loupe_core.schema.spans import Span


class _Library(NamedTuple):
    scope: str  # The start of its instrumentation scope.
    providers: tuple[str, ...] = ("",)
    until: tuple[int, ...] | None = None  # The first version that is not known to do it.


# These copy the input count of Anthropic or Bedrock, which leaves out the cache, and state a total that does too.
_INPUT_WITHOUT_CACHE = (
    _Library("openlit.instrumentation.anthropic"),
    _Library("openlit.instrumentation.bedrock"),
    _Library("opentelemetry.instrumentation.bedrock", until=(0, 63)),
    _Library("org.springframework", providers=("anthropic", "bedrock")),
)


def correct(span: Span, *, total: int | None, version: str | None) -> None:
    """`total` is the stated sum of input and output, and `version` that of the instrumentation."""
    cached = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)
    if cached and span.input_tokens is not None and _leaves_out_cache(span, version):
        span.input_tokens += cached
    if total:
        _reconcile(span, total)
    if span.kind == "llm":
        if not span.output_tokens:
            if "embed" in (span.response_model or span.request_model or "").lower():
                span.kind = "retrieval"
            elif span.input_tokens == 0 and not cached:
                span.input_tokens = span.output_tokens = None  # Every call has some input, so the usage was lost.
    elif span.request_model and span.kind == "agent" and not (span.agent or span.parent_id):
        # An agent that is named after its model would become another agent when the model is swapped.
        span.agent = span.service if (span.name or "").endswith(f" {span.request_model}") else None


def _leaves_out_cache(span: Span, version: str | None) -> bool:
    for scope, providers, until in _INPUT_WITHOUT_CACHE:
        if (span.scope or "").startswith(scope) and any(name in (span.provider or "") for name in providers):
            return until is None or tuple(map(int, re.findall(r"\d{1,9}", version or ""))) < until
    return False


def _reconcile(span: Span, total: int) -> None:
    """Where the stated total differs from input plus output, find the counts that explain it."""
    if span.input_tokens is None or span.output_tokens is None:
        if span.kind == "retrieval" and span.input_tokens is None:
            span.input_tokens = total
        return
    rest = total - span.input_tokens - span.output_tokens
    if rest <= 0:
        if span.output_tokens == total > span.input_tokens:  # The total was given as the output.
            span.output_tokens -= span.input_tokens
        return
    read, written, thought = span.cache_read_tokens or 0, span.cache_write_tokens or 0, span.reasoning_tokens or 0
    for cached in (read + written, 0, read, written):
        if rest in (cached, cached + thought):
            span.input_tokens += cached
            span.output_tokens += rest - cached
            return
    add_thinking_from_total(span, total)
