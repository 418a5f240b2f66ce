"""Every format. A record goes to the first one that recognises it."""

from loupe_core.importers import (
    bills,
    langfuse,
    langsmith,
    litellm,
    loupe_jsonl,
    openai_agents,
    otlp,
    score_rows,
    zipkin,
)
from loupe_core.importers.coding_agents import claude_code, codex
from loupe_core.schema.traits import Trait, Traits

FORMATS = {
    module.FORMAT.name: module.FORMAT
    for module in (
        loupe_jsonl,
        claude_code,
        codex,
        langsmith,
        litellm,
        openai_agents,
        zipkin,
        langfuse,
        otlp,
        score_rows,
        bills,
    )
}


def registry_version() -> int:
    """A number that rises whenever a format is added or its version is raised."""
    return sum(format.version for format in FORMATS.values())


def format_versions() -> dict[str, int]:
    return {name: format.version for name, format in FORMATS.items()}


def format_traits() -> Traits:
    return {trait: [name for name, format in FORMATS.items() if trait in format.traits] for trait in Trait}


def format_title(name: str) -> str:
    """A newer Loupe may have stored a format that this one does not know."""
    return FORMATS[name].title if name in FORMATS else name
