"""Caveats about what the total is made of: sampled traffic, and likely mistakes in the price file."""

import polars as pl

from loupe_core.analysis.pricing.checks import MissingRate
from loupe_core.analysis.sampling import whole_usd
from loupe_core.reports.formatting import percent, some, usd
from loupe_core.schema.settings import Sampling

_TOKENS = {
    "cache_read": "cache reads",
    "cache_write": "cache writes",
    "cache_write_1h": "one-hour cache writes",
    "input_audio": "audio input",
    "output_audio": "audio output",
}


def sampling_note(agents: pl.DataFrame, traced_usd: float | None) -> list[str]:
    """`agents` are the rows of `sampled_agents`."""
    parts = [
        f"{row['agent']} traces {percent(row['rate'])} of its traffic, "
        f"so its {usd(row['cost_usd'])} is about {usd(row['whole_usd'])} in all"
        for row in agents.iter_rows(named=True)
    ]
    whole = usd(whole_usd(agents, traced_usd))
    return [f"With the traffic that sampling left out, spend is about {whole}: {some(parts, '; ')}."] if parts else []


def unmatched_sampling_note(setting: Sampling) -> str:
    return (
        f"The [[sampling]] entry for {setting.where or 'all runs'} matches no run, so its rate is not used. "
        "Check its filter in loupe.toml."
    )


def standard_rates_note(spend: dict[tuple[str, str], float]) -> list[str]:
    """`spend` is by model and service tier."""
    parts = [f"{usd(amount)} of {model} in the {tier} tier" for (model, tier), amount in spend.items()]
    note = (
        "Some calls are priced at standard rates, as the price list has none for their service tier on that day: "
        f"{some(parts, '; ')}. The bill may differ. Add a [[price]] entry with that service_tier."
    )
    return [note] if parts else []


def unused_discount_note(number: int) -> str:
    return (
        f"Discount {number} of the price file applies to no call of this review. "
        "Check its provider and model, and that no [[price]] entry or earlier discount covers them."
    )


def missing_rate_note(missing: MissingRate) -> str:
    entry, key, amount = f"Entry {missing.entry} of the price file", missing.key, usd(abs(missing.excess_usd))
    if missing.rate is None:
        return (
            f"{entry} has no {key} rate, so {_TOKENS[key]} cost {amount} at the full input rate. "
            f"Add the line {key} = RATE to it."
        )
    return (
        f"Spend may be {amount} too {'high' if missing.excess_usd > 0 else 'low'}. {entry} has no rate for "
        f"{_TOKENS[key]}. Add the line {key} = {round(missing.rate, 6):g} to it, or use a [[discount]] instead, "
        "which keeps every rate of the list."
    )
