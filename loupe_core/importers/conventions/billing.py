"""Which prices apply to a call: its service tier and its host, where the attributes name them only indirectly."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from loupe_core.importers.conventions.values import label, mapping, tier
from loupe_core.schema.spans import FAST, STANDARD, Span

# The end of a host name, and the provider's id in the price list.
HOSTS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    **dict.fromkeys(("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"), "azure"),
    **dict.fromkeys(("generativelanguage.googleapis.com", "aiplatform.googleapis.com"), "google"),
    **dict.fromkeys(("api.together.xyz", "api.together.ai"), "together"),
    **dict.fromkeys(("api.moonshot.ai", "api.moonshot.cn"), "moonshotai"),
    "api.cerebras.ai": "cerebras",
    "api.cohere.ai": "cohere",
    "api.deepseek.com": "deepseek",
    "api.fireworks.ai": "fireworks",
    "api.groq.com": "groq",
    "api.minimax.io": "minimax",
    "api.mistral.ai": "mistral",
    "api.novita.ai": "novita",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x-ai",
    "api.z.ai": "zai",
    "inference.baseten.co": "baseten",
    "open.bigmodel.cn": "zhipuai",
    "openrouter.ai": "openrouter",
}
_HOST = re.compile(r"(?:\w+://)?([^/:]*)")
_BEDROCK = re.compile(r"bedrock-(runtime|mantle)\.[\w-]+\.(amazonaws\.com|api\.aws)")
_CLIENTS = (None, "openai", "anthropic")  # Instrumentations name the client library, whichever host it calls.
_VERTEX_TIERS = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}


def read_host(span: Span, address: Any) -> None:
    """Take the provider from a host name or a URL."""
    if span.provider in _CLIENTS and isinstance(address, str):
        span.provider = _provider_at(address) or span.provider


def read_requested_tier(span: Span, parameters: Any) -> None:
    """Take the tier from a request's parameters, an object or its text, unless the response has named one."""
    if isinstance(parameters, str) and "ier" not in parameters and "speed" not in parameters:
        return
    requested = _tier_in(mapping(parameters))
    if requested and (not span.service_tier or (requested, span.service_tier) == (FAST, STANDARD)):
        span.service_tier = requested


def read_served_tier(span: Span, fields: Mapping[str, Any]) -> None:
    """Take the tier from a response or its usage. Anthropic's fast mode is in the standard tier: `speed` tells."""
    served = _tier_in(fields)
    if served and (fields.get("speed") or (span.service_tier, served) != (FAST, STANDARD)):
        span.service_tier = served


def _tier_in(fields: Mapping[str, Any]) -> str | None:
    if fields.get("speed") == FAST:
        return FAST
    if named := fields.get("service_tier") or fields.get("serviceTier"):
        return tier(named)
    traffic = fields.get("traffic_type") or fields.get("trafficType")
    return _VERTEX_TIERS.get(traffic) if isinstance(traffic, str) else None


@lru_cache(maxsize=256)
def _provider_at(address: str) -> str | None:
    found = _HOST.match((label(address) or "").lower())
    host = found[1] if found else ""
    if _BEDROCK.fullmatch(host):
        return "aws"
    return next((provider for end, provider in HOSTS.items() if re.search(rf"(^|[.-]){re.escape(end)}$", host)), None)
