"""Spend by day, from which most figures of cost are added up."""

import polars as pl

from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.pricing import summed_charges
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import usage
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.tables import IS_RETRIEVAL

_KINDS = (IS_RETRIEVAL.alias("embedding"), pl.col("sample_rate"))


def daily_charges(selection: Selection, by: tuple[Dimension, ...] = (AGENT,)) -> pl.DataFrame:
    """`summed_charges` by `day`, `embedding`, `sample_rate` and the dimensions, and always by model too."""
    return kept_by_day(_charges, selection, by)


def _charges(selection: Selection, by: tuple[Dimension, ...]) -> pl.DataFrame:
    dimensions = (pl.col(one.name) for one in by)
    keys = [PART_DAY, selection.day("run_started_at"), *dimensions, *_KINDS]
    lines = summed_charges(usage(selection, *by), selection.prices, by=keys).collect()
    return lines.sort("cost_usd")  # Groups come in a random order, which would change the last digits of their total.
