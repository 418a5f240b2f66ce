"""Which attributes the store has, so that a misspelt name is an error and never an empty report."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import polars as pl

from loupe_core.schema.dimensions import Dimension, UnknownDimension
from loupe_core.schema.sums import ATTRIBUTE_NAMES
from loupe_core.store import Snapshot


@lru_cache(maxsize=16)
def attribute_names(snapshot: Snapshot) -> tuple[str, ...]:
    rows = snapshot.sums(ATTRIBUTE_NAMES) if snapshot.has_sums else ATTRIBUTE_NAMES.summed(snapshot.runs())
    return tuple(rows.select(pl.col("value").unique().sort()).collect().to_series())


def check_attribute(dimension: Dimension, snapshot: Snapshot) -> None:
    if dimension.attribute and dimension.attribute not in attribute_names(snapshot):
        raise UnknownDimension(dimension.name, attribute_names(snapshot))


@contextmanager
def suggesting_attributes(snapshot: Snapshot) -> Iterator[None]:
    """Give an unknown name a better suggestion than `schema` can, which does not know the store."""
    try:
        yield
    except UnknownDimension as error:
        raise UnknownDimension(error.name, attribute_names(snapshot)) from None
