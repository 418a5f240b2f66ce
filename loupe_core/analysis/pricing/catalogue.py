"""List prices: from a model's name, as traces spell it, to the rates that genai-prices bundles.

The library is imported on first use, since loading its list takes longer than most reports.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from importlib.metadata import version
from typing import Any, NamedTuple

from loupe_core.analysis.pricing.names import candidates, provider_id

_CONTEXTS = {"batch": {"processing": "batch"}, "fast": {"service_tier": "fast", "speed": "fast"}}


class Rates(NamedTuple):
    """USD per million tokens, but the last two are per search and per request."""

    input: float
    input_audio: float
    input_image: float
    input_video: float
    cache_read: float
    cache_read_audio: float
    cache_read_image: float
    cache_write: float
    cache_write_1h: float
    output: float
    output_audio: float
    output_image: float
    output_video: float
    reasoning: float
    web_search: float
    request: float


# For each rate, its key in the price list, and the rates whose price applies if it has none: the first that is stated.
_RATES = {
    "input": ("input_mtok",),
    **{f"input_{medium}": (f"input_{medium}_mtok", "input") for medium in ("audio", "image", "video")},
    "cache_read": ("cache_read_mtok", "input"),
    "cache_read_audio": ("cache_audio_read_mtok", "cache_read", "input_audio", "input"),
    "cache_read_image": ("cache_image_read_mtok", "cache_read", "input_image", "input"),
    "cache_write": ("cache_write_mtok", "input"),
    "cache_write_1h": ("cache_write_1h_mtok", "cache_write", "input"),
    "output": ("output_mtok",),
    **{f"output_{medium}": (f"output_{medium}_mtok", "output") for medium in ("audio", "image", "video")},
    "reasoning": ("output_reasoning_mtok", "output"),
    "web_search": ("web_searches_kcount",),
    "request": ("requests_kcount",),
}


def rates_from(stated: Callable[[str], float | None]) -> Rates:
    """Complete the rates that a price states by name. Its fees are per thousand."""
    rates = {}
    for name, (key, *fallbacks) in _RATES.items():
        rate = next((rate for rate in map(stated, (name, *fallbacks)) if rate is not None), 0.0)
        rates[name] = rate / 1000 if key.endswith("_kcount") else rate
    return Rates(**rates)


@dataclass(frozen=True)
class Listing:
    """A model in the price list, and the days, times and prompt sizes at which its price changes."""

    provider: str  # Whose price it is.
    host: str  # The provider under which it was found.
    model: str
    spelling: str  # A name that finds this model in the list. Its id does not always do that.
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

    for host, spelling, assumed in candidates(provider or "", model):
        try:
            found = calc_price(Usage(), spelling, provider_id=host)
        except LookupError:
            continue
        owner, found_at = _owner(found.provider, found.model), found.provider.id
        return Listing(owner, found_at, found.model.id, spelling, assumed or owner != found_at, *_changes(found.model))
    return None


@lru_cache(maxsize=4096)
def billed_by(provider: str | None, model: str | None) -> str | None:
    """The id of the provider that sends the bill. Gateways and OpenAI's client are used with every provider."""
    named = provider_id(provider or "")
    listing = find_listing(provider, model) if model and named in ("", "openai", "litellm") else None
    return listing.host if listing else named or None


def _owner(provider: Any, model: Any) -> str:
    """Whose price it is. For most models on Azure, and some on Vertex, the list only has that of their maker."""
    from genai_prices.data_snapshot import get_snapshot

    makers = [one for one in get_snapshot().providers if one.id in (provider.fallback_model_providers or ())]
    return str(next((one for one in makers if any(model is listed for listed in one.models)), provider).id)


def list_rates(listing: Listing, service_tier: str | None, moment: datetime, input_tokens: int) -> Rates | None:
    """None where the list knows the model but has no rate for tokens, as under a subscription."""
    price = _price(listing, service_tier, moment)
    if not (price.input_mtok or price.output_mtok or price.requests_kcount or listing.spelling.endswith("free")):
        return None

    def stated(name: str) -> float | None:
        value = getattr(price, _RATES[name][0])
        if not hasattr(value, "tiers"):
            return None if value is None else float(value)
        return float(next((tier.price for tier in reversed(value.tiers) if input_tokens > tier.start), value.base))

    return rates_from(stated)


@lru_cache(maxsize=4096)
def _price(listing: Listing, service_tier: str | None, moment: datetime) -> Any:
    from genai_prices import Usage, calc_price

    tier = (service_tier or "").lower()
    context = _CONTEXTS.get(tier, {"service_tier": tier}) if tier else None
    return calc_price(
        Usage(), listing.spelling, provider_id=listing.provider, genai_request_timestamp=moment, price_context=context
    ).model_price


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
