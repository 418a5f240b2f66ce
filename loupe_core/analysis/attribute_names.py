"""Which attributes the store has, so that a misspelt name is an error and never an empty report."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import polars as pl

from loupe_core.schema.dimensions import Dimension, UnknownDimension
from loupe_core.store import Snapshot
from loupe_core.store.files import File, scan


def attribute_names(snapshot: Snapshot) -> list[str]:
    return sorted(set().union(*(_names_in(snapshot.store.root, part) for part in snapshot.parts)))


def check_attribute(dimension: Dimension, snapshot: Snapshot) -> None:
    """The newest part usually has it, so this rarely reads more than one file."""
    names = (_names_in(snapshot.store.root, part) for part in reversed(snapshot.parts))
    if dimension.attribute and not any(dimension.attribute in found for found in names):
        raise UnknownDimension(dimension.name, attribute_names(snapshot))


@contextmanager
def suggesting_attributes(snapshot: Snapshot) -> Iterator[None]:
    """Give an unknown name a better suggestion than `schema` can, which does not know the store."""
    try:
        yield
    except UnknownDimension as error:
        raise UnknownDimension(error.name, attribute_names(snapshot)) from None


@lru_cache(maxsize=1 << 14)
def _names_in(root: Path, part: File) -> frozenset[str]:
    names = pl.col("attributes").map.keys().explode().drop_nulls().unique()
    return frozenset(scan(root, "runs", [part]).select(names).collect().to_series())
