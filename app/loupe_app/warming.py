"""Work that every first visit would wait for, done while the server starts."""

from contextlib import suppress
from importlib import import_module

from loupe_app.context import cached
from loupe_app.settings import Site
from loupe_core.errors import LoupeError
from loupe_core.store.reader import READ_ERRORS


def warm_up(site: Site) -> None:
    """Load the pages and Plotly's parts, and work out the sums that are kept by day."""
    import plotly.graph_objects as go

    from loupe_core.analysis.daily import daily_charges
    from loupe_core.analysis.listing import model_names
    from loupe_core.analysis.swaps import find_swaps
    from loupe_core.reports.alerts import Alerts

    for module in ("loupe_app.shell", "pandas"):  # Streamlit imports pandas to check the type of any data.
        import_module(module)
    go.Figure([go.Bar(), go.Scatter()]).to_json()
    with suppress(LoupeError, *READ_ERRORS):  # A page will get the same error, and report it.
        everything = site.selection()
        for query in (daily_charges, find_swaps, model_names):
            cached(query, everything)
        Alerts(everything, cached)
