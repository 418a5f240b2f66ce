"""A provider's bill against the traces. `docs/bills.md` gives the method."""

from loupe_core.analysis.reconcile.result import (
    CAUSES,
    NoCharges,
    Reconciliation,
    default_bill_month,
    reconcile,
    watched_bills,
)

__all__ = ["CAUSES", "NoCharges", "Reconciliation", "default_bill_month", "reconcile", "watched_bills"]
