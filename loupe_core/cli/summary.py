"""`loupe summary`."""

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def summary(
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Totals, failing tools, latency and cost by model.

    \b
    loupe summary --where agent=support-bot,since=2026-11-01
    """
    from loupe_core.reports.summary import SummaryReport

    print_report(query(SummaryReport, store=store, where=where, tz=tz, prices=prices), as_json=as_json)
