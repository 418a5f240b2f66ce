"""What a format declares about itself."""

from collections.abc import Collection
from dataclasses import dataclass

from loupe_core.schema.traits import Trait


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    title: str
    version: int
    traits: Collection[Trait] = ()
