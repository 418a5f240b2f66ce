"""Input that reached the store but is missing from its figures. It has no run or date, so no filter applies to it."""

from loupe_core.store import Store
from loupe_core.store.ledger import MissingInput

__all__ = ["MissingInput", "missing_input"]


def missing_input(store: Store) -> MissingInput:
    return store.missing_input()
