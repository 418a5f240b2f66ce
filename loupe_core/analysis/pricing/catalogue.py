"""List prices: from a model's name, as traces spell it, to the rates that genai-prices bundles.

The library is imported on first use, since loading its list takes longer than most reports.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from importlib.metadata import version
from typing import Any, NamedTuple

_ALIASES = {"gcp.gen_ai": "google", "x_ai": "x-ai", "azure_ai": "azure", "azure.ai.inference": "azure"}
_SELF_HOSTED = re.compile(r"ollama|vllm|lm[-_ ]?studio|llama[-_.]?cpp|llamafile|sglang|local")
_OLLAMA_TAG = re.compile(r":(latest|[\d.]+b)\b")  # As in `deepseek-r1:8b`.
# Names that imply a provider, whatever the trace says. Open weights cost what each host asks, so none is here.
_MAKERS = {
    r"(.*[./])?(anthropic|amazon|meta|cohere|mistral|ai21)\.[a-z]": "aws",
    r"(ft:)?gpt-\d|chatgpt-|o\d|text-embedding-(3|ada)": "openai",
    r"claude-": "anthropic",
    r"gemini-|text-embedding-00": "google",
    r"grok-": "x-ai",
}
_PREFIXED = re.compile(r"(?!ft:)([\w-]+)[/:](.+)")  # A fine-tune does not cost what its base model does.
_CONTEXTS = {"batch": {"processing": "batch"}, "fast": {"service_tier": "fast", "speed": "fast"}}


class Rates(NamedTuple):
    """USD per million tokens, and per request."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    reasoning: float
    request: float


@dataclass(frozen=True)
class Listing:
    """A model in the price list, and the points at which its price changes."""

    provider: str
    model: str
    spelling: str  # Finds it again, which its id does not always do.
    assumed: bool  # The trace does not name this provider.
    days: frozenset[date]
    times: frozenset[time]
    sizes: frozenset[int]

    def label(self, input_tokens: int) -> str:
        tier = max((size for size in self.sizes if input_tokens > size), default=None)
        name = f"{self.provider}{' (assumed)' * self.assumed} {self.model}"
        return name if tier is None else f"{name}, prompts over {tier:,} tokens"


def price_list() -> str:
    return f"genai-prices {version('genai-prices')}"


@lru_cache(maxsize=4096)
def find_listing(provider: str | None, model: str) -> Listing | None:
    from genai_prices import Usage, calc_price

    for host, spelling, assumed in _spellings((provider or "").strip().lower(), model.strip().lower()):
        try:
            found = calc_price(Usage(), spelling, provider_id=host)
        except LookupError:
            continue
        return Listing(found.provider.id, found.model.id, spelling, assumed, *_changes(found.model))
    return None


def list_rates(listing: Listing, service_tier: str | None, moment: datetime, input_tokens: int) -> Rates | None:
    """None where the list knows the model but has no rate for tokens, as under a subscription."""
    price = _price(listing, service_tier, moment)
    if not (price.input_mtok or price.output_mtok or price.requests_kcount or listing.spelling.endswith("free")):
        return None

    def rate(key: str, fallback: float = 0.0) -> float:
        value = getattr(price, key)
        if not hasattr(value, "tiers"):
            return fallback if value is None else float(value)
        return float(next((tier.price for tier in reversed(value.tiers) if input_tokens > tier.start), value.base))

    fresh, output = rate("input_mtok"), rate("output_mtok")
    write = rate("cache_write_mtok", fresh)
    return Rates(
        input=fresh,
        cache_read=rate("cache_read_mtok", fresh),
        cache_write=write,
        cache_write_1h=rate("cache_write_1h_mtok", write),
        output=output,
        reasoning=rate("output_reasoning_mtok", output),
        request=rate("requests_kcount") / 1000,
    )


@lru_cache(maxsize=4096)
def _price(listing: Listing, service_tier: str | None, moment: datetime) -> Any:
    from genai_prices import Usage, calc_price

    tier = (service_tier or "").lower()
    context = _CONTEXTS.get(tier, {"service_tier": tier}) if tier else None
    return calc_price(
        Usage(), listing.spelling, provider_id=listing.provider, genai_request_timestamp=moment, price_context=context
    ).model_price


def _spellings(provider: str, model: str) -> Iterator[tuple[str | None, str, bool]]:
    """Each (provider, model, whether the provider is assumed) to try, the most literal first."""
    provider = "" if provider == "litellm" else _ALIASES.get(provider, provider)
    model = model.removeprefix("models/")
    prefixed = _PREFIXED.fullmatch(model)
    prefix, rest = (prefixed[1], prefixed[2].removeprefix("models/")) if prefixed else ("", model)
    if _SELF_HOSTED.search(f"{provider} {prefix}") or (not provider and _OLLAMA_TAG.search(model)):
        return
    is_doubtful = provider.startswith("openai") and "gpt-oss" in model  # Its client is used with any host of these.
    if provider:
        yield provider, model, is_doubtful
    if "." in provider:  # The API follows the host, as in `groq.chat`.
        yield provider.partition(".")[0], model, is_doubtful
    # A prefix names the host only where the provider does not: gateways answer OpenAI's client.
    if prefix and (not provider or provider.startswith((prefix, "openai"))):
        yield _ALIASES.get(prefix, prefix), rest, bool(provider) and not provider.startswith(prefix)
    for name in (model, rest):
        yield from ((maker, name, True) for pattern, maker in _MAKERS.items() if re.match(pattern, name))
    if not provider:
        yield None, model, True


def _changes(model: Any) -> tuple[frozenset[date], frozenset[time], frozenset[int]]:
    """The UTC days, the UTC times of day and the prompt sizes at which any of a model's rates changes."""
    rules = [*(model.prices if isinstance(model.prices, list) else [model]), *(model.price_variants or ())]
    limits = [value for rule in rules if getattr(rule, "constraint", None) for value in vars(rule.constraint).values()]
    rates = [rate for rule in rules for rate in vars(rule.prices).values()]
    return (
        frozenset(limit for limit in limits if isinstance(limit, date)),
        frozenset(limit.replace(tzinfo=None) for limit in limits if isinstance(limit, time)),
        frozenset(tier.start for rate in rates for tier in getattr(rate, "tiers", ())),
    )
