"""Parquet files, the catalog that lists them, and commits. `docs/store.md` describes the format."""

from loupe_core.store.ledger import Source
from loupe_core.store.location import default_store
from loupe_core.store.reader import Snapshot, Store

__all__ = ["Snapshot", "Source", "Store", "default_store"]
