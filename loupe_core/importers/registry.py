"""Every format. A record goes to the first one that recognises it."""

from loupe_core.importers import bills, langfuse, loupe_jsonl, otlp, score_rows
from loupe_core.schema.traits import Trait, Traits

FORMATS = {
    module.FORMAT.name: module.FORMAT
    for module in (
        loupe_jsonl,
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
