"""Token counts under free-text keys: Langfuse's buckets, and the usage objects of OpenAI, Anthropic and Gemini.

The same key means a part of the input in one source and an addition to it in another. The names usually tell which,
and a stated total overrules them.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import msgspec

from loupe_core.importers.fields import count
from loupe_core.schema.spans import TOKENS, Span

# Names in snake case, without "tokens" or "token_count". Of several names for one count, the first met is taken.
_MAIN = {
    **dict.fromkeys(("input", "prompt"), "input"),
    **dict.fromkeys(("output", "completion", "candidates", "response"), "output"),
    "total": "total",
}
_INPUT_WORDS = {"input", "prompt"}
_OUTPUT_WORDS = {"output", "completion", "candidates"}
_MEDIA = {"text", "audio", "image", "video"}
_NO_TOKENS = {
    *("cost", "price", "usd", "seconds", "minutes", "ms", "time", "duration", "total", "miss"),
    *("characters", "chars", "bytes", "images", "videos", "files", "pages", "requests", "queries", "calls"),
}


class _Key(NamedTuple):
    """What a key counts."""

    side: str  # input, output or total
    role: str  # main, read, write, write_5m, write_1h, reasoning or other
    inside: bool = False  # By its name, it is a part of its side's main count.
    medium: str = ""


def apply_usage_details(span: Span, details: Mapping[str, Any]) -> bool:
    """Set the span's token counts, with cached tokens in the input and reasoning in the output. Raises BadField.

    Counts that the span had already complete these. False if it is left with none, as zeros say nothing.
    """
    main: dict[str, int] = {}
    extras: list[tuple[_Key, int]] = []
    buckets = "input" in details
    for name, value in _flat(details):
        if (key := _meaning(name, buckets)) and (number := count(value, name[:40])) is not None:
            if key.role == "main":
                main[key.side] = main.get(key.side) or number
            else:
                extras.append((key, number))
    if not any(main.values()) and not any(number for _, number in extras):
        return False

    earlier = msgspec.structs.replace(span) if span.input_tokens or span.output_tokens else None
    if earlier:
        for field in TOKENS:
            setattr(span, field, None)
    span.input_tokens, span.output_tokens, total = main.get("input"), main.get("output"), main.get("total")
    if extras:
        _apply_extras(span, extras, total, buckets=buckets)
    elif span.input_tokens and len(details) == 2 and total and total > span.input_tokens:
        span.output_tokens = total - span.input_tokens
    elif total and not span.input_tokens and (span.kind == "retrieval" or "embed" in (span.response_model or "")):
        span.input_tokens = total
    if earlier:
        complete(span, earlier)
    return bool(span.input_tokens or span.output_tokens or span.cache_read_tokens or span.cache_write_tokens)


def complete(span: Span, original: Span) -> None:
    """Fill the span's gaps from the account that its counts were copied from, and undo what the copying did."""
    span.input_tokens = _whole(span.input_tokens, _cached(span), original.input_tokens, _cached(original))
    span.output_tokens = _whole(
        span.output_tokens, span.reasoning_tokens, original.output_tokens, original.reasoning_tokens
    )
    for field in TOKENS:
        if not getattr(span, field) and (number := getattr(original, field)) is not None:
            setattr(span, field, number)


def _cached(span: Span) -> int:
    return (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)


def _whole(copied: int | None, copied_part: int | None, original: int | None, part: int | None) -> int | None:
    """A copy may leave the part out, or name it and have it added or taken away once too often."""
    if original and part and part <= original and (copied_part == part or copied == original - part):
        return original
    return copied


def _apply_extras(span: Span, extras: list[tuple[_Key, int]], total: int | None, *, buckets: bool) -> None:
    def tally(role: str) -> int | None:
        return _sum_of_distinct([(key, number) for key, number in extras if key.role == role])

    span.cache_read_tokens, span.reasoning_tokens = tally("read"), tally("reasoning")
    span.cache_write_1h_tokens = tally("write_1h")
    span.cache_write_tokens = tally("write")
    if by_lifetime := (tally("write_5m") or 0) + (span.cache_write_1h_tokens or 0):
        # Beside the counts by lifetime, the plain one is the whole or, among Langfuse's buckets, the rest.
        plain = span.cache_write_tokens or 0
        span.cache_write_tokens = plain + by_lifetime if buckets and plain != by_lifetime else max(plain, by_lifetime)

    known = {"read": span.cache_read_tokens, "write": span.cache_write_tokens, "reasoning": span.reasoning_tokens}

    def additions(side: str) -> tuple[int, int, int]:
        """What may be missing from a main count: all that its name puts outside, nothing, or only the known parts."""
        keys = [(key, number) for key, number in extras if key.side == side and not key.inside]
        parts = sum(known.get(role) or 0 for role in {key.role.partition("_")[0] for key, _ in keys})
        return parts + sum(number for key, number in keys if key.role == "other"), 0, parts

    # The first reading is that of the names. A total that is the sum of every key does not put a detail of the input
    # outside it, as Langfuse writes that when it is given none; but some providers do count reasoning apart.
    readings = list(product((*additions("output"), span.reasoning_tokens or 0), additions("input")))
    rest = total and total - (span.input_tokens or 0) - (span.output_tokens or 0)
    more_output, more_input = next((pair for pair in readings if total and sum(pair) == rest), readings[0])
    if more_input:
        span.input_tokens = (span.input_tokens or 0) + more_input
    if more_output:
        span.output_tokens = (span.output_tokens or 0) + more_output


def _sum_of_distinct(counts: list[tuple[_Key, int]]) -> int | None:
    """Equal counts of one role and medium are one count under two names; others are buckets."""
    if not counts:
        return None
    inside = max((number for key, number in counts if key.inside), default=0)
    return max(inside, sum(number for _, number in {(key.medium, n) for key, n in counts if not key.inside}))


def _flat(details: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in details.items():
        if isinstance(value, dict):
            if not prefix:
                yield from _flat(value, f"{name}.")
        elif not isinstance(value, list):
            yield f"{prefix}{name}", value


@lru_cache(maxsize=1024)
def _meaning(name: str, buckets: bool) -> _Key | None:
    """None for a key that counts no tokens, such as `web_search_queries`. Langfuse's `buckets` do not overlap."""
    spelled = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    words = {word for word in spelled if word not in ("token", "tokens", "count")}
    if len(words) == 1 and (side := _MAIN.get(next(iter(words)))):
        return _Key(side, "main")
    if words & _NO_TOKENS or {"no", "cache"} <= words:
        return None
    # OpenAI's `*_details`, Gemini's `cached_content` and DeepSeek's `cache_hit` break a main count down.
    inside = "details" in words or (not buckets and bool(words & {"content", "hit"} or words == {"cached"}))
    medium = min(words & _MEDIA, default="")
    if words & {"cache", "cached", "ephemeral"}:
        if not words & {"creation", "write", "ephemeral"}:
            return _Key("input", "read", inside, medium)
        return _Key("input", "write_1h" if words & {"1h", "1hr"} else "write_5m" if "5m" in words else "write", inside)
    if words & {"reasoning", "thoughts", "thinking"}:
        return _Key("output", "reasoning", inside)
    if inside or not words & (_INPUT_WORDS | _OUTPUT_WORDS):
        return None
    return _Key("input" if words & _INPUT_WORDS else "output", "other")
