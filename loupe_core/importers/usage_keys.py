"""What the name of a usage count means, however a library spells it."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from loupe_core.schema.spans import COUNTS

Role = Literal["main", "read", "write", "write_5m", "write_1h", "reasoning", "tier", "other", "searches"]

# Names are compared as sets of lower-case words, without these.
_UNITS = {"token", "tokens", "count"}
_MAIN = {
    **dict.fromkeys(("input", "prompt"), "input"),
    **dict.fromkeys(("output", "completion", "candidates", "response"), "output"),
    "total": "total",
}
_INPUT = {"input", "prompt"}
_OUTPUT = {"output", "completion", "candidates"}
_CACHE = {"cache", "cached", "ephemeral"}
_WRITE = {"creation", "write", "ephemeral"}
_ONE_HOUR = {"1h", "1hr"}
_REASONING = {"reasoning", "thoughts", "thinking"}
_TIERS = {"priority", "flex"}
_MEDIA = {"text", "audio", "image", "video"}
_VERTEX_MODALITIES = {"1": "text", "2": "image", "3": "video", "4": "audio"}
_WEB_SEARCHES = re.compile(r"(.* )?(web search(es| requests| queries| calls)?|num search queries)")
_NOT_TOKENS = {
    *("cost", "price", "usd", "seconds", "minutes", "ms", "time", "duration", "total", "miss"),
    *("characters", "chars", "bytes", "images", "videos", "files", "pages", "requests", "queries", "calls"),
}
_KNOWN_WORDS = {"details", "read", "hit", "content"}.union(
    _UNITS, _INPUT, _OUTPUT, _CACHE, _WRITE, _ONE_HOUR, _REASONING, _MEDIA
)
_FIELDS = {
    "read": "cache_read_tokens",
    "write": "cache_write_tokens",
    "write_1h": "cache_write_1h_tokens",
    "reasoning": "reasoning_tokens",
    "searches": "web_searches",
}


class Key(NamedTuple):
    """What a key counts. The role `tier` is the tokens of a service tier that are neither cached nor reasoning."""

    side: str  # input, output or total
    role: Role
    inside: bool = False  # Its name says that it is a part of its side's main count.
    medium: str = ""
    tier: str = ""

    @property
    def field(self) -> str | None:
        """The field of `Span` that holds this count, if it is a part that has one."""
        if not self.medium:
            return _FIELDS.get(self.role)
        whole = {"read": "cache_read", "other": self.side}.get(self.role)
        return name if (name := f"{whole}_{self.medium}_tokens") in COUNTS else None


@lru_cache(maxsize=1024)
def meaning(name: str, buckets: bool = False) -> Key | None:
    """None for a key that Loupe has no use for, such as `input_seconds`. Langfuse's `buckets` do not overlap."""
    spelled = _words(name)
    if _WEB_SEARCHES.fullmatch(" ".join(spelled)):
        return Key("", "searches", inside=True)
    words = set(spelled) - _UNITS
    if len(words) == 1 and (side := _MAIN.get(next(iter(words)))):
        return Key(side, "main")
    if words & _NOT_TOKENS or {"no", "cache"} <= words:
        return None
    # OpenAI's `*_details`, Gemini's `cached_content` and DeepSeek's `cache_hit` break a main count down.
    inside = "details" in words or (not buckets and bool(words & {"content", "hit"} or words == {"cached"}))
    # So do OpenTelemetry's counts by medium, such as `image.output_tokens`, which Langfuse copies under that name.
    inside = inside or ("." in name and name.partition(".")[0] in _MEDIA)
    medium = _VERTEX_MODALITIES.get(spelled[-1], "") if "modality" in words else ""
    medium, tier = medium or min(words & _MEDIA, default=""), min(words & _TIERS, default="")
    if words & _CACHE:
        return Key("input", _cache_role(words), inside, medium, tier)
    if words & _REASONING:
        return Key("output", "reasoning", inside, tier=tier)
    side = "input" if words & _INPUT else "output" if words & _OUTPUT or (inside and "response" in words) else None
    if not side or (inside and not (medium or tier)):
        return None
    return Key(side, "tier" if tier else "other", inside, medium, tier)


def part_field(name: str) -> str | None:
    """The field for an attribute that no convention lists. Every word must be known, so a ratio or a limit is none."""
    key = meaning(name)
    return key.field if key and (key.role == "searches" or _KNOWN_WORDS.issuperset(_words(name))) else None


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _cache_role(words: set[str]) -> Role:
    if not words & _WRITE:
        return "read"
    return "write_1h" if words & _ONE_HOUR else "write_5m" if "5m" in words else "write"
