"""Token counts under free-text keys: Langfuse's buckets, and the usage objects of OpenAI, Anthropic and Gemini.

The same key means a part of the input in one source and an addition to it in another. The names usually tell which,
and a stated total overrules them.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from loupe_core.importers.fields import count
from loupe_core.spans import Span

# Names in snake case, without "tokens" or "token_count". Of several names for one count, the first met is taken.
_MAIN = {
    **dict.fromkeys(("input", "prompt"), "input"),
    **dict.fromkeys(("output", "completion", "candidates", "response"), "output"),
    "total": "total",
}
_INPUT_WORDS = {"input", "prompt"}
_OUTPUT_WORDS = {"output", "completion", "candidates"}
_NO_TOKENS = {"cost", "price", "usd", "seconds", "ms", "time", "duration", "characters", "requests", "queries", "miss"}


class _Key(NamedTuple):
    """What a key counts."""

    side: str  # input, output or total
    role: str  # main, read, write, write_5m, write_1h, reasoning or other
    inside: bool = False  # By its name, it is a part of its side's main count.


def apply_usage_details(span: Span, details: Mapping[str, Any]) -> None:
    """Set the span's token counts, with cached tokens in the input and reasoning in the output. Raises BadField."""
    main: dict[str, int] = {}
    extras: list[tuple[_Key, int]] = []
    buckets = "input" in details
    for name, value in _flat(details):
        if (key := _meaning(name, buckets)) and (number := count(value, name[:40])) is not None:
            if key.role == "main":
                main[key.side] = main.get(key.side) or number
            else:
                extras.append((key, number))
    span.input_tokens, span.output_tokens = main.get("input"), main.get("output")
    if extras:
        _apply_extras(span, extras, main.get("total"))
    elif span.input_tokens and len(details) == 2 and main.get("total", 0) > span.input_tokens:
        span.output_tokens = main["total"] - span.input_tokens
    elif not span.input_tokens and (span.kind == "retrieval" or "embed" in (span.response_model or "")):
        span.input_tokens = main.get("total", span.input_tokens)


def _apply_extras(span: Span, extras: list[tuple[_Key, int]], total: int | None) -> None:
    def tally(role: str) -> int | None:
        return _sum_of_distinct([(key, number) for key, number in extras if key.role == role])

    span.cache_read_tokens, span.reasoning_tokens = tally("read"), tally("reasoning")
    span.cache_write_1h_tokens = tally("write_1h")
    written, by_lifetime = tally("write"), (tally("write_5m") or 0) + (span.cache_write_1h_tokens or 0)
    # Beside the counts by lifetime, the plain one is their sum or, where Langfuse has subtracted them, the rest.
    span.cache_write_tokens = max(written or 0, by_lifetime) if by_lifetime else written

    def outside(side: str, *, trust_names: bool) -> int:
        keys = [(key, number) for key, number in extras if key.side == side and not (trust_names and key.inside)]
        roles = {key.role.partition("_")[0] for key, _ in keys}
        known = {"read": span.cache_read_tokens, "write": span.cache_write_tokens, "reasoning": span.reasoning_tokens}
        return sum(known.get(role) or 0 for role in roles) + sum(n for key, n in keys if key.role == "other")

    more_input, more_output = outside("input", trust_names=True), outside("output", trust_names=True)
    if total:
        rest = total - (span.input_tokens or 0) - (span.output_tokens or 0)
        # A total that is the sum of every key proves nothing, as Langfuse writes that when it is given none.
        readings = [(more_input, more_output), (0, 0), (0, more_output), (more_input, 0)]
        readings.append((0, outside("output", trust_names=False)))
        more_input, more_output = next((pair for pair in readings if sum(pair) == rest), readings[0])
    if more_input:
        span.input_tokens = (span.input_tokens or 0) + more_input
    if more_output:
        span.output_tokens = (span.output_tokens or 0) + more_output


def _sum_of_distinct(counts: list[tuple[_Key, int]]) -> int | None:
    """Equal counts of one role are one count under two names; unequal ones are buckets, such as text and audio."""
    if not counts:
        return None
    inside = max((number for key, number in counts if key.inside), default=0)
    return max(inside, sum({number for key, number in counts if not key.inside}))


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
    if words & _NO_TOKENS or "total" in words or {"no", "cache"} <= words:
        return None
    # OpenAI's `*_details`, Gemini's `cached_content` and DeepSeek's `cache_hit` break a main count down.
    inside = "details" in words or (not buckets and bool(words & {"content", "hit"} or words == {"cached"}))
    if words & {"cache", "cached"}:
        if not words & {"creation", "write"}:
            return _Key("input", "read", inside)
        return _Key("input", "write_1h" if "1h" in words else "write_5m" if "5m" in words else "write", inside)
    if words & {"reasoning", "thoughts", "thinking"}:
        return _Key("output", "reasoning", inside)
    if "ephemeral" in words:
        return _Key("input", "write_1h" if "1h" in words else "write_5m", inside)
    if inside or not words & (_INPUT_WORDS | _OUTPUT_WORDS):
        return None
    return _Key("input" if words & _INPUT_WORDS else "output", "other")
