"""What the layers after the importers may know about a format. They never test its name."""

from collections.abc import Collection, Mapping
from enum import Enum, auto

import polars as pl


class Trait(Enum):
    TAGS_RUNS = auto()  # Its runs get the format's name as a tag.
    RECORDS_RUN_END = auto()  # A `run_end` record says how a run ended. Without this trait, the top step does.
    NUMBERS_STEPS = auto()  # Its span ids are step numbers, which repeat in every run.
    UNMARKED_TOOLS = auto()  # It may record a LangGraph tool as a plain step.
    TOOL_TIMES_INCLUDE_WAITS = auto()  # A tool call starts when the model asks for it, not when the tool starts.


Traits = Mapping[Trait, Collection[str]]  # The names of the formats that have each trait.


def has_trait(traits: Traits, trait: Trait) -> pl.Expr:
    """Whether the format of a row of `spans` has this trait."""
    return pl.col("format").is_in(pl.Series(list(traits[trait]), dtype=pl.String).implode())
