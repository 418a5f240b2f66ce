"""What calls cost: the user's price file, else the cost that the trace states, else the list price of the day."""

from loupe_core.analysis.pricing.book import Discount, PriceBook, discount_table, load_prices, template
from loupe_core.analysis.pricing.catalogue import Rates, billed_by, find_listing, price_list
from loupe_core.analysis.pricing.costing import (
    ALL_INPUT_USD,
    CLASS_TOKENS,
    CLASS_USD,
    GAPS,
    TOTALS,
    charges,
    cost_totals,
    known_sum,
    summed_charges,
    with_costs,
)
from loupe_core.analysis.pricing.names import provider_id
from loupe_core.analysis.pricing.rates import fits_sums, rates_on

__all__ = [
    "ALL_INPUT_USD",
    "CLASS_TOKENS",
    "CLASS_USD",
    "GAPS",
    "TOTALS",
    "Discount",
    "PriceBook",
    "Rates",
    "billed_by",
    "charges",
    "cost_totals",
    "discount_table",
    "find_listing",
    "fits_sums",
    "known_sum",
    "load_prices",
    "price_list",
    "provider_id",
    "rates_on",
    "summed_charges",
    "template",
    "with_costs",
]
