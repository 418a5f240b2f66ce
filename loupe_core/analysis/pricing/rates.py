"""The rate table: every price that some calls need, looked up once, to be joined to millions of them.

A price depends on the call's names, and on its day, time of day and prompt size. Those three are cut into bands
wherever any of the prices in use changes, so that within a band each model has one set of rates.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import product
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.pricing.book import Entry, PriceBook
from loupe_core.analysis.pricing.catalogue import Listing, Rates, find_listing, list_rates, rates_from

NAMES = ("provider", "model", "service_tier")
RATE_TABLE = pl.Schema(
    {
        **dict.fromkeys(NAMES, pl.String()),
        "band": pl.Int32(),
        "entry": pl.Int32(),  # The number of the price file's entry, from 1. Null for a list price.
        "listing": pl.String(),
        **{f"{name}_rate": pl.Float64() for name in Rates._fields},
    }
)


class _Priced(NamedTuple):
    """One combination of `NAMES`, the days on which it was called, and the prices that may apply."""

    provider: str | None
    model: str | None
    service_tier: str | None
    first: date
    last: date
    listing: Listing | None
    entries: dict[int, Entry]

    def changes(self) -> set[date]:
        days = {day for entry in self.entries.values() for day in (entry.since, entry.until) if day}
        return {day for day in days.union(self.listing.days if self.listing else ()) if self.first < day <= self.last}


@dataclass(frozen=True)
class Bands:
    """Where each band starts, in order. The first of each list is below every call."""

    days: list[date]
    times: list[time]
    sizes: list[int]

    def of_call(self, input_tokens: pl.Expr) -> pl.Expr:
        started = pl.col("started_at")
        day = _passed(started, [datetime.combine(day, time(), UTC) for day in self.days])
        number = (day * len(self.times) + _passed(started.dt.time(), self.times)) * len(self.sizes)
        return (number + _passed(input_tokens, self.sizes)).cast(pl.Int32).alias("band")

    def lie_on_grid(self, size_step: int) -> bool:
        """Whether a call's band follows from its UTC day, and from its size rounded up to a multiple of `size_step`."""
        return len(self.times) == 1 and all(size % size_step == 1 for size in self.sizes[1:])

    def between(self, first: date, last: date) -> Iterator[tuple[int, datetime, int]]:
        """The number of each band that those days touch, and a moment and a prompt size that have its price."""
        within = list(product(self.times, self.sizes))
        for day in range(bisect_right(self.days, first) - 1, bisect_right(self.days, last)):
            for number, (at, size) in enumerate(within, day * len(within)):
                yield number, datetime.combine(max(first, self.days[day]), at, UTC), size


def rate_table(calls: pl.LazyFrame, prices: PriceBook) -> tuple[Bands, pl.LazyFrame]:
    """Scan the names of `calls`, at once, and return their bands and `RATE_TABLE`. No price means no row."""
    started = pl.col("started_at")
    used = calls.group_by(NAMES).agg(first=started.min(), last=started.max()).collect(engine="streaming")
    models = [
        _look_up(provider, model, tier, first.date(), last.date(), prices)
        for provider, model, tier, first, last in used.iter_rows()
    ]
    listings = [model.listing for model in models if model.listing]
    bands = Bands(
        days=sorted({date.min}.union(*(model.changes() for model in models))),
        times=sorted({time()}.union(*(listing.times for listing in listings))),
        sizes=sorted({0} | {size + 1 for listing in listings for size in listing.sizes}),
    )
    rows = [row for model in models if model.listing or model.entries for row in _rows(model, bands)]
    return bands, pl.LazyFrame(rows, schema=RATE_TABLE, orient="row")


def _look_up(
    provider: str | None, model: str | None, tier: str | None, first: date, last: date, prices: PriceBook
) -> _Priced:
    for name in (model or "", prices.aliases.get("model", {}).get(model or "", model or "")):
        listing = find_listing(provider, name) if name else None
        host = provider or (listing.provider if listing else "")
        entries = {number: entry for number, entry in enumerate(prices.entries, 1) if entry.covers(name, host)}
        if listing or entries:
            break
    return _Priced(provider, model, tier, first, last, listing, entries)


def _rows(model: _Priced, bands: Bands) -> Iterator[tuple[object, ...]]:
    names = model[: len(NAMES)]
    for band, moment, size in bands.between(model.first, model.last):
        number = next((number for number, entry in model.entries.items() if entry.holds_on(moment.date())), None)
        if number:
            yield *names, band, number, None, *_entry_rates(model.entries[number])
        elif model.listing and (rates := list_rates(model.listing, model.service_tier, moment, size)):
            yield *names, band, None, model.listing.label(size), *rates


def _entry_rates(entry: Entry) -> Rates:
    return rates_from(lambda name: getattr(entry, name, None))


def _passed(value: pl.Expr, starts: list[datetime] | list[time] | list[int]) -> pl.Expr:
    """The index of the band that `value` is in."""
    return sum(((value >= start).cast(pl.Int32) for start in starts[1:]), pl.lit(0, pl.Int32))
