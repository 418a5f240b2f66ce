"""Input that reached the store but is missing from its figures. It has no run or date, so no filter applies to it."""

from dataclasses import dataclass

from loupe_core.store import Store


@dataclass(frozen=True)
class MissingInput:
    refused_paths: tuple[str, ...]  # Source files that were refused, in whole or in part.


def missing_input(store: Store) -> MissingInput:
    return MissingInput(tuple(source.path for source in store.sources(with_problems=True)))
