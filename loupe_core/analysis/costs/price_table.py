"""Which price each model's calls were given, and where it came from."""

from itertools import product

import polars as pl

from loupe_core.analysis.costs.breakdown import COST, highest_first
from loupe_core.analysis.pricing import PriceBook, find_listing

FAR_FROM_LIST = 0.1  # A stated cost that differs from the list price by more than this share is pointed out.


def price_table(lines: pl.DataFrame) -> pl.DataFrame:
    """One row for each model and price. `source` is `file`, `trace`, `list`, or null where there is no price.

    On a `trace` row the rates are the list's, and `gap` is how far the stated cost is from them, if that is far.
    """
    source = (
        pl.when("stated")
        .then(pl.lit("trace"))
        .when(pl.col("entry").is_not_null())
        .then(pl.lit("file"))
        .when(pl.col("listing").is_not_null())
        .then(pl.lit("list"))
    )
    rates = ("input_rate", "cache_read_rate", "cache_write_rate", "output_rate")
    rated = pl.col("rated_usd")
    gap = pl.col("cost_usd").filter(rated > 0).sum() / rated.filter(rated > 0).sum() - 1
    table = lines.group_by("model", source.alias("source"), "entry", "listing", "service_tier", *rates).agg(
        *COST,
        pl.col("calls").sum(),
        first_day=pl.col("day").min(),
        last_day=pl.col("day").max(),
        gap=gap.fill_nan(None),
    )
    far = pl.when(pl.col("gap").abs() > FAR_FROM_LIST).then("gap")
    ordered = table.with_columns(gap=far, model_usd=pl.col("cost_usd").sum().over("model"))
    return highest_first(ordered, "model", "first_day", "source", "service_tier", *rates, by="model_usd").drop(
        "model_usd"
    )


def near_misses(lines: pl.DataFrame, prices: PriceBook) -> dict[int, str]:
    """Entries that match a model's name in the price list but not its name in the traces, each with that name."""
    listed = lines.filter(pl.col("listing").is_not_null()).select("model", "provider", "day").unique().sort(pl.all())
    misses = {}
    for (model, provider, day), (number, entry) in product(listed.rows(), enumerate(prices.entries, 1)):
        if entry.holds_on(day) and (listing := find_listing(provider, model)):
            host = provider or listing.provider
            if entry.covers(listing.model, host) and not entry.covers(model, host):
                misses[number] = model
    return misses
