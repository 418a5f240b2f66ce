"""The rate table: every price that some calls need, looked up once, to be joined to millions of them.

A price depends on the call's names, and on its day, time of day and prompt size. Those three are cut into bands
wherever any of the prices in use changes, so that within a band each model has one set of rates.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.pricing.book import Discount, Entry, PriceBook
from loupe_core.analysis.pricing.catalogue import Listing, Rates, billed_by, find_listing, list_rates, rates_from
from loupe_core.analysis.pricing.names import provider_id
from loupe_core.schema.sums import SIZE_STEP, SLOT

NAMES = ("provider", "model", "service_tier")
RATE_TABLE = pl.Schema(
    {
        **dict.fromkeys(NAMES, pl.String()),
        "band": pl.Int32(),
        "entry": pl.Int32(),  # The number of the price file's entry, from 1. Null for a list price.
        "discount": pl.Int32(),  # The number of the discount that was taken off the list price, from 1.
        "listing": pl.String(),
        **{f"{name}_rate": pl.Float64() for name in Rates._fields},
    }
)


class Price(NamedTuple):
    """The rates of one call, and where they come from, as in `RATE_TABLE`."""

    entry: int | None
    discount: int | None
    listing: str | None
    rates: Rates


class _Priced(NamedTuple):
    """One combination of `NAMES`, the days on which it was called, and the prices that may apply."""

    provider: str | None
    model: str | None
    service_tier: str | None
    first: date
    last: date
    listing: Listing | None
    entries: dict[int, Entry]
    discounts: dict[int, Discount]

    def changes(self) -> set[date]:
        rules = (*self.entries.values(), *self.discounts.values())
        days = {day for rule in rules for day in (rule.since, rule.until) if day}
        return {day for day in days.union(self.listing.days if self.listing else ()) if self.first < day <= self.last}


@dataclass(frozen=True)
class Bands:
    """Where each band starts, in order. The first value of each list is lower than that of any call."""

    days: list[date]
    times: list[time]
    sizes: list[int]

    def of_call(self) -> pl.Expr:
        started = pl.col("started_at")
        day = _passed(started, [datetime.combine(day, time(), UTC) for day in self.days])
        number = (day * len(self.times) + _passed(started.dt.time(), self.times)) * len(self.sizes)
        return (number + _passed(pl.col("prompt_size"), self.sizes)).cast(pl.Int32).alias("band")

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
        for provider, model, tier, first, last in used.drop_nulls("first").iter_rows()
    ]
    listings = [model.listing for model in models if model.listing]
    bands = Bands(
        days=sorted({date.min}.union(*(model.changes() for model in models))),
        times=sorted({time()}.union(*(listing.times for listing in listings))),
        sizes=sorted({0} | {size + 1 for listing in listings for size in listing.sizes}),
    )
    rows = [row for model in models if model.listing or model.entries for row in _rows(model, bands)]
    return bands, pl.LazyFrame(rows, schema=RATE_TABLE, orient="row")


def fits_sums(usage: pl.LazyFrame, prices: PriceBook) -> bool:
    """Whether the calls in each of these stored sums have one price. Nearly all prices change only between two sums."""
    for provider, model, tier, sizes in usage.group_by(NAMES).agg(pl.col("prompt_size").unique()).collect().iter_rows():
        if listing := _look_up(provider, model, tier, date.min, date.max, prices).listing:
            has_odd_time = any(timedelta(minutes=at.minute, seconds=at.second) % SLOT for at in listing.times)
            if has_odd_time or any(size - SIZE_STEP < start < size for size in sizes for start in listing.sizes):
                return False
    return True


def rates_on(day: date, provider: str | None, model: str, prices: PriceBook, tier: str | None = None) -> Rates | None:
    """A model's rates for a short prompt at the start of a UTC day."""
    price = _price(_look_up(provider, model, tier, day, day, prices), datetime.combine(day, time(), UTC), 0)
    return price.rates if price else None


def _look_up(
    provider: str | None, model: str | None, tier: str | None, first: date, last: date, prices: PriceBook
) -> _Priced:
    entries_of_tier = [(number, entry) for number, entry in enumerate(prices.entries, 1) if entry.covers_tier(tier)]
    for name in (model or "", prices.aliases.get("model", {}).get(model or "", model or "")):
        listing = find_listing(provider, name) if name else None
        host = provider or (listing.provider if listing else "")
        entries = {number: entry for number, entry in entries_of_tier if entry.covers(name, host)}
        if listing or entries:
            break
    discounts = {
        number: discount
        for number, discount in enumerate(prices.discounts, 1)
        if listing and _is_discounted(discount, provider, name, listing) and discount.covers_tier(tier)
    }
    return _Priced(provider, model, tier, first, last, listing, entries, discounts)


def _is_discounted(discount: Discount, provider: str | None, model: str, listing: Listing) -> bool:
    """A contract is with the provider that sends the bill, and covers a model under any of its names."""
    biller = billed_by(provider, model) or ""
    providers = [biller, provider] if provider and provider_id(provider) == biller else [biller]
    return any(discount.covers(*names) for names in product((model, listing.model), providers))


def _rows(model: _Priced, bands: Bands) -> Iterator[tuple[object, ...]]:
    for band, moment, size in bands.between(model.first, model.last):
        if price := _price(model, moment, size):
            yield *model[: len(NAMES)], band, price.entry, price.discount, price.listing, *price.rates


def _price(model: _Priced, moment: datetime, size: int) -> Price | None:
    for number, entry in model.entries.items():
        if entry.holds_on(moment.date()):
            return Price(number, None, None, _entry_rates(entry))
    if not model.listing or not (rates := list_rates(model.listing, model.service_tier, moment, size)):
        return None
    label = model.listing.label(size)
    for number, discount in model.discounts.items():
        if discount.holds_on(moment.date()):
            reduced = Rates(*(rate * (100 - discount.percent) / 100 for rate in rates))
            return Price(None, number, f"{label}, {discount.percent:g}% off", reduced)
    return Price(None, None, label, rates)


def _entry_rates(entry: Entry) -> Rates:
    return rates_from(lambda name: getattr(entry, name, None))


def _passed(value: pl.Expr, starts: list[datetime] | list[time] | list[int]) -> pl.Expr:
    """The index of the band that `value` is in."""
    return sum(((value >= start).cast(pl.Int32) for start in starts[1:]), pl.lit(0, pl.Int32))
