"""Likely gaps and mistakes in a price file or the price list, found in the lines of `charges`."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from loupe_core.analysis.pricing.book import PriceBook
from loupe_core.analysis.pricing.rates import rates_on

# Rates that an entry may leave out, each with the required rate that its list price is scaled by.
_OPTIONAL = {
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "input",
    "input_audio": "input",
    "output_audio": "output",
}
_TOKENS = {key: pl.col(f"{key}_tokens").fill_null(0) for key in _OPTIONAL}
_TOKENS["cache_write"] -= _TOKENS["cache_write_1h"]
_TOKENS["input_audio"] -= pl.col("cache_read_audio_tokens").fill_null(0)
_SMALLEST_USD = 0.005
_TIERS_WITH_OWN_PRICE = ("batch", "flex", "priority", "fast")


@dataclass(frozen=True)
class MissingRate:
    """An entry has no rate for some tokens, so they paid that of ordinary tokens.

    Attributes:
        entry: Its number, from 1.
        key: The rate that it lacks.
        rate: The list's rate, changed in the same proportion as the entry's own rates. None if there is no list price.
        excess_usd: What the tokens cost, minus their cost at `rate`. If there is no `rate`, their whole cost.
    """

    entry: int
    key: str
    rate: float | None
    excess_usd: float


def missing_rates(lines: pl.DataFrame, prices: PriceBook) -> list[MissingRate]:
    """The largest first. `lines` must have a `day`."""
    groups = (
        lines.filter(pl.col("entry").is_not_null())
        .group_by("entry", "provider", "model", "service_tier")
        .agg(pl.col("day").max(), pl.col(f"{key}_rate" for key in _OPTIONAL).first(), **_sums())
        .sort("entry", "provider", "model", "service_tier")
    )
    found: dict[tuple[int, str], list[tuple[float, float | None]]] = defaultdict(list)
    for row in groups.iter_rows(named=True):
        entry = prices.entries[row["entry"] - 1]
        listed = rates_on(row["day"], row["provider"], row["model"] or "", PriceBook(), row["service_tier"])
        for key, base in _OPTIONAL.items():
            if getattr(entry, key) is not None or not row[key]:
                continue
            paid = row[f"{key}_rate"]
            if listed and getattr(listed, base):
                rate = getattr(listed, key) * getattr(entry, base) / getattr(listed, base)
                found[row["entry"], key].append((row[key] * (paid - rate) / 1e6, rate))
            elif key == "cache_read":  # Nearly every provider charges less for these.
                found[row["entry"], key].append((row[key] * paid / 1e6, None))
    missing = (_of_entry(*place, models) for place, models in found.items())
    return sorted((one for one in missing if abs(one.excess_usd) >= _SMALLEST_USD), key=lambda m: -abs(m.excess_usd))


def tiers_at_standard_rates(lines: pl.DataFrame) -> dict[tuple[str, str], float]:
    """Spend by model and service tier, the largest first, where the list has no rates for that tier on the day."""
    by_list = lines.filter(pl.col("listing").is_not_null(), ~pl.col("stated"), pl.col("cost_usd") > 0)
    days = (
        by_list.with_columns(pl.col("service_tier").str.to_lowercase())
        .filter(pl.col("service_tier").is_in(_TIERS_WITH_OWN_PRICE))
        .group_by("day", "provider", "model", "service_tier")
        .agg(pl.col("cost_usd").sum())
    )
    found: dict[tuple[str, str], float] = defaultdict(float)
    for day, provider, model, tier, usd in days.iter_rows():
        standard = rates_on(day, provider, model, PriceBook())
        if standard and standard == rates_on(day, provider, model, PriceBook(), tier):
            found[model, tier] += usd
    return {key: found[key] for key in sorted(found, key=lambda key: (-found[key], key)) if found[key] >= _SMALLEST_USD}


def unused_discounts(prices: PriceBook, *lines: pl.DataFrame) -> list[int]:
    """The numbers of the discounts that hold on a day of `lines` and apply to none of them."""
    used = {number for frame in lines for number in frame["discount"].unique()}
    days = {day for frame in lines for day in frame["day"].unique()}
    numbered = enumerate(prices.discounts, 1)
    return [number for number, discount in numbered if number not in used and any(map(discount.holds_on, days))]


def _sums() -> dict[str, pl.Expr]:
    return {key: tokens.sum() for key, tokens in _TOKENS.items()}


def _of_entry(entry: int, key: str, models: list[tuple[float, float | None]]) -> MissingRate:
    """One entry can price several models. The rate to add is that of the model with the largest excess."""
    models = [(usd, rate) for usd, rate in models if rate is not None] or models
    return MissingRate(entry, key, max(models, key=lambda one: abs(one[0]))[1], sum(usd for usd, _ in models))
