"""Every format."""

from loupe_core.importers.format import Format
from loupe_core.schema.traits import Trait, Traits

FORMATS = {
    format.name: format
    for format in (
        Format(name="sdk", title="Loupe JSONL", version=1, traits=(Trait.RECORDS_RUN_END, Trait.NUMBERS_STEPS)),
        Format(name="langfuse", title="Langfuse", version=1, traits=(Trait.TAGS_RUNS, Trait.UNMARKED_TOOLS)),
        Format(name="otlp", title="OpenTelemetry", version=1, traits=(Trait.TAGS_RUNS,)),
    )
}


def format_versions() -> dict[str, int]:
    return {name: format.version for name, format in FORMATS.items()}


def format_traits() -> Traits:
    return {trait: [name for name, format in FORMATS.items() if trait in format.traits] for trait in Trait}
