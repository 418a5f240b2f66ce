"""From a provider and a model, as traces spell them, to the names to look for in the price list."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_ALIASES = {"gcp.gen_ai": "google", "cohere_chat": "cohere"}
_AZURE = re.compile(r"azure|az\.ai")  # Tested first, since most of its names also contain `openai`.
_SELF_HOSTED = re.compile(r"ollama|vllm|lm[-_ ]?studio|llama[-_.]?cpp|llamafile|sglang|local")
_OLLAMA_TAG = re.compile(r":(latest|[\d.]+b)\b")  # As in `deepseek-r1:8b`.
# Model names that imply a provider, whatever the trace says. Open-weight models are not listed: each host has its own
# price.
_MAKERS = {
    r"(.*[./])?([a-z]+|ai21)\.[a-z]": "aws",  # Bedrock's ids start with the maker and a dot.
    r"(ft:)?gpt-\d|gpt-(audio|image|realtime)|chatgpt-|o\d|text-embedding-(3|ada)": "openai",
    r"claude-": "anthropic",
    r"gemini-|text-embedding-00": "google",
    r"grok-": "x-ai",
    r"deepseek-(chat|reasoner)$": "deepseek",
    r"[a-z]+(stral|xtral)-.*latest$": "mistral",
    r"sonar": "perplexity",
    r"accounts/fireworks/": "fireworks",
}
# Text that is not part of a model's id: Google's resource path, and Claude Code's choice of context window.
_DECORATION = re.compile(r"(projects/[^/]+/locations/[^/]+/)?publishers/[^/]+/models/|^models/|\[\d+[km]\]$")
_PREFIXED = re.compile(r"(?!ft:)([\w-]+)[/:](.+)")  # Not for fine-tuned models, which have their own prices.


class Candidate(NamedTuple):
    provider: str | None  # None lets the price list choose by the model's name.
    model: str
    assumed: bool  # The trace does not name this provider.


def candidates(provider: str, model: str) -> Iterator[Candidate]:
    """The names to try, the most literal first."""
    provider, model = provider.strip().lower(), _DECORATION.sub("", model.strip().lower())
    provider = "" if provider == "litellm" else provider
    prefixed = _PREFIXED.fullmatch(model)
    prefix, rest = (prefixed[1], prefixed[2].removeprefix("models/")) if prefixed else ("", model)
    if _SELF_HOSTED.search(f"{provider} {prefix}") or (not provider and _OLLAMA_TAG.search(model)):
        return
    provider, prefix = _listed_as(provider), _listed_as(prefix)
    if provider:  # OpenAI's client is used with any host of its open weights.
        yield Candidate(provider, model, provider.startswith("openai") and "gpt-oss" in model)
    # A prefix names the host only where the provider does not. Gateways are called with OpenAI's client.
    if prefix and (not provider or provider.startswith((prefix, "openai"))):
        yield Candidate(prefix, rest, bool(provider) and not provider.startswith(prefix))
    for name in (model, rest):
        yield from (Candidate(maker, name, True) for pattern, maker in _MAKERS.items() if re.match(pattern, name))
    if not provider:
        yield Candidate(None, model, True)


def provider_id(provider: str) -> str:
    """One name for all spellings of a provider: `aws` for `aws.bedrock` and `Amazon Bedrock`."""
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    name = _listed_as(provider.strip().lower())
    found = find_provider_by_id(get_snapshot().providers, name) if name else None
    return found.id if found else name


def _listed_as(provider: str) -> str:
    """The list's id for `fireworks_ai`, `togetherai.chat` and their like. Any other name stays as it is."""
    if _AZURE.match(provider):
        return "azure"
    ids = _ids_by_stem()
    return _ALIASES.get(provider) or ids.get(_stem(provider)) or ids.get(_stem(provider.partition(".")[0]), provider)


def _stem(provider: str) -> str:
    return re.sub(r"[^a-z0-9]", "", provider).removesuffix("ai") + "ai"


@cache
def _ids_by_stem() -> dict[str, str]:
    from genai_prices.data_snapshot import get_snapshot

    return {_stem(provider.id): provider.id for provider in get_snapshot().providers}
