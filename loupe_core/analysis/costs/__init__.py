"""The monthly cost review: what was spent, why that changed, and where to save. `docs/costs.md` gives the methods."""

from loupe_core.analysis.costs.month import default_month, parse_month
from loupe_core.analysis.costs.review import Review, review_month
from loupe_core.analysis.costs.savings import WhatIf, what_if

__all__ = ["Review", "WhatIf", "default_month", "parse_month", "review_month", "what_if"]
