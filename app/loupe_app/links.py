"""Moved to `address.py`."""

from loupe_app import address
from loupe_app.address import current_filter, current_params, href
from loupe_core.reports.links import Value

__all__ = ["current_filter", "current_params", "href", "set_params"]


def set_params(**params: Value) -> None:
    address.set_params(params)
