"""What calls cost: the user's price file, else the cost that the trace states, else the list price of the day."""

from loupe_core.analysis.pricing.book import PriceBook, load_prices
from loupe_core.analysis.pricing.costing import charges, cost_totals, with_costs

__all__ = ["PriceBook", "charges", "cost_totals", "load_prices", "with_costs"]
