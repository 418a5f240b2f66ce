"""Read usage whose keys are free text: Langfuse's buckets, and the usage objects of providers and of LangChain.

The same key is a part of the input in one source, and an addition to it in another. The key's name usually shows which.
A stated total overrides the name.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from operator import attrgetter
from typing import Any

import msgspec

from loupe_core.importers.fields import count
from loupe_core.importers.usage_keys import Key, meaning
from loupe_core.schema.spans import COUNTS, Span

_Parts = list[tuple[Key, int]]
_DEEPEST_KEY = 3  # As in `input_token_details.cached_tokens_details.audio_tokens`.
_counts_of = attrgetter(*COUNTS)
# These models' APIs count thinking in the total, but not in the output.
_THINKS_APART = re.compile(r"gemini|gemma|grok", re.IGNORECASE)
# Gemini also counts what its built-in tools fetched in the total alone, and that is not output.
_BUILT_IN_TOOLS = re.compile(rb"google_?[sS]earch|url_?[cC]ontext|code_?[eE]xecution|file_?[sS]earch")


def apply_usage_details(span: Span, details: Mapping[str, Any]) -> bool:
    """Set the span's counts, with cached tokens in the input and reasoning in the output. Raises BadField.

    Counts that the span already had complete these. False if it is left with none: zeros say nothing.
    """
    main: dict[str, int] = {}
    parts: _Parts = []
    buckets = "input" in details
    for name, value in _flat(details):
        if (key := meaning(name, buckets)) and (number := count(value, name[:40])) is not None:
            if key.role == "main":
                main[key.side] = main.get(key.side) or number
            else:
                parts.append((key, number))
    if not any(main.values()) and not any(number for _, number in parts):
        return False

    earlier = msgspec.structs.replace(span) if span.input_tokens or span.output_tokens else None
    if earlier:
        for field in COUNTS:
            setattr(span, field, None)
    span.input_tokens, span.output_tokens, total = main.get("input"), main.get("output"), main.get("total")
    if parts:
        _set_parts(span, parts, buckets=buckets)
        _add_parts_to_main(span, parts, total)
    elif span.input_tokens and len(details) == 2 and total and total > span.input_tokens:
        span.output_tokens = total - span.input_tokens
    elif total and not span.input_tokens and (span.kind == "retrieval" or "embed" in (span.response_model or "")):
        span.input_tokens = total
    if earlier:
        complete(span, earlier)
    if total and total != (span.input_tokens or 0) + (span.output_tokens or 0) and not _is_sum(total, details):
        add_thinking_from_total(span, total)
    return bool(span.input_tokens or span.output_tokens or span.cache_read_tokens or span.cache_write_tokens)


def complete(span: Span, original: Span) -> None:
    """Correct the span's counts from the `original` that they were copied from.

    A copy that is lower has left something out. One that is higher is kept, unless the excess is a known mistake: a
    part that was added twice, or the total given as the output.
    """
    read, written = original.cache_read_tokens or 0, original.cache_write_tokens or 0
    if original.input_tokens and (span.input_tokens or 0) - original.input_tokens in (read, written, read + written):
        span.input_tokens = original.input_tokens
    mistakes = (original.reasoning_tokens, original.input_tokens)
    if original.output_tokens and (span.output_tokens or 0) - original.output_tokens in mistakes:
        span.output_tokens = original.output_tokens
    for field, number in zip(COUNTS, _counts_of(original), strict=True):
        if number is not None and number >= (getattr(span, field) or 0):
            setattr(span, field, number)


def add_thinking_from_total(span: Span, total: int) -> None:
    """Take the part of the total that nothing else explains as thinking, for the models where it can only be that."""
    rest = total - (span.input_tokens or 0) - (span.output_tokens or 0)
    if rest <= 0 or not span.input_tokens or span.reasoning_tokens:
        return
    model = span.response_model or span.request_model or ""
    if _THINKS_APART.search(model) and not _BUILT_IN_TOOLS.search(span.payload or b""):
        span.output_tokens, span.reasoning_tokens = (span.output_tokens or 0) + rest, rest


def _is_sum(total: int, details: Mapping[str, Any]) -> bool:
    """Whether the total is the sum of all other keys, which Langfuse writes when it is given no total."""
    return sum(number for number in details.values() if type(number) is int) == 2 * total


def _set_parts(span: Span, parts: _Parts, *, buckets: bool) -> None:
    by_role: dict[str, _Parts] = {}
    for part in parts:
        by_role.setdefault(part[0].role, []).append(part)
    counts = {role: _sum_of_distinct(found) for role, found in by_role.items()}
    span.cache_read_tokens, span.reasoning_tokens = counts.get("read"), counts.get("reasoning")
    span.cache_write_tokens, span.cache_write_1h_tokens = counts.get("write"), counts.get("write_1h")
    span.web_searches = counts.get("searches")
    if by_lifetime := counts.get("write_5m", 0) + counts.get("write_1h", 0):
        # Beside the counts by lifetime, the plain count is the whole or, among Langfuse's buckets, the rest.
        plain = span.cache_write_tokens or 0
        span.cache_write_tokens = plain + by_lifetime if buckets and plain != by_lifetime else max(plain, by_lifetime)
    for key, number in parts:
        if number and key.tier:
            span.service_tier = key.tier
        if number and key.medium and (field := key.field):
            cached = _cached_bucket(by_role.get("read", []), key.medium) if key.side == "input" else 0
            whole = number + (cached if key.role == "other" and not key.inside else 0)
            setattr(span, field, max(whole, getattr(span, field) or 0))


def _cached_bucket(reads: _Parts, medium: str) -> int:
    """A medium's bucket leaves out its cached tokens, which have a bucket of their own."""
    return max((number for key, number in reads if key.medium == medium and not key.inside), default=0)


def _add_parts_to_main(span: Span, parts: _Parts, total: int | None) -> None:
    """Add the parts that their names put outside the main counts or, if the total disagrees, those that explain it."""
    inputs, outputs = _outside(span, parts, "input"), _outside(span, parts, "output")
    more_input, more_output = sum(inputs.values()), sum(outputs.values())
    if total and (rest := total - (span.input_tokens or 0) - (span.output_tokens or 0)) != more_input + more_output:
        # A total cannot put a detail of the input outside it (see `_is_sum`), but reasoning may be counted apart.
        readings = product((*_sums(outputs), span.reasoning_tokens or 0), _sums(inputs))
        more_output, more_input = next((pair for pair in readings if sum(pair) == rest), (more_output, more_input))
    if more_input:
        span.input_tokens = (span.input_tokens or 0) + more_input
    if more_output:
        span.output_tokens = (span.output_tokens or 0) + more_output


def _outside(span: Span, parts: _Parts, side: str) -> dict[str, int]:
    """By role, the tokens whose names say that the side's main count leaves them out."""
    known = {"read": span.cache_read_tokens, "write": span.cache_write_tokens, "reasoning": span.reasoning_tokens}
    amounts: dict[str, int] = {}
    for key, number in parts:
        if number and key.side == side and not key.inside:
            role = key.role.partition("_")[0]
            amounts[role] = known.get(role) or amounts.get(role, 0) + number
    return amounts


def _sums(amounts: dict[str, int]) -> list[int]:
    """The sum of each subset: all first, then none, then the others."""
    sizes = (len(amounts), *range(len(amounts)))
    return [sum(chosen) for size in sizes for chosen in combinations(amounts.values(), size)]


def _sum_of_distinct(parts: _Parts) -> int:
    """Of one role, equal counts are one count under two names, and so is a count that is the sum of its media."""
    if len(parts) == 1:
        return parts[0][1]
    inside = max((number for key, number in parts if key.inside), default=0)
    plain = sum({number for key, number in parts if not key.inside and not key.medium})
    media = sum(number for _, number in {(key.medium, n) for key, n in parts if not key.inside and key.medium})
    return max(inside, plain if plain == media else plain + media)


def _flat(details: Mapping[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    for name, value in details.items():
        if isinstance(value, dict):
            if depth < _DEEPEST_KEY:
                yield from _flat(value, f"{prefix}{name}.", depth + 1)
        elif isinstance(value, list):  # Gemini lists its counts by modality.
            for item in value:
                if isinstance(item, dict) and "modality" in item:
                    yield f"{name}.modality.{item['modality']}", item.get("token_count", item.get("tokenCount"))
        elif value is not None:
            yield f"{prefix}{name}", value
