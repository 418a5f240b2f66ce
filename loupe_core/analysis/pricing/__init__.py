"""What calls cost: the user's price file, else the cost that the trace states, else the list price of the day."""

from loupe_core.analysis.pricing.book import PriceBook, load_prices, template
from loupe_core.analysis.pricing.catalogue import find_listing, price_list
from loupe_core.analysis.pricing.costing import (
    ALL_INPUT_USD,
    BILLABLE,
    CLASS_TOKENS,
    CLASS_USD,
    GAPS,
    HAS_TOKENS,
    TOTALS,
    charges,
    cost_totals,
    known_sum,
    with_costs,
)

__all__ = [
    "ALL_INPUT_USD",
    "BILLABLE",
    "CLASS_TOKENS",
    "CLASS_USD",
    "GAPS",
    "HAS_TOKENS",
    "TOTALS",
    "PriceBook",
    "charges",
    "cost_totals",
    "find_listing",
    "known_sum",
    "load_prices",
    "price_list",
    "template",
    "with_costs",
]
