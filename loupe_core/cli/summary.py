"""`loupe summary`."""

from functools import partial

from loupe_core.cli.options import ByOption, JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def summary(
    where: WhereOption = None,
    by: ByOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Totals, failing tools, latency and cost by model.

    \b
    loupe summary --where agent=support-bot,since=2026-11-01
    loupe summary --by attr.tenant.id,agent
    """
    from loupe_core.reports.summary import SummaryReport

    report = partial(SummaryReport, by=by or ())
    print_report(query(report, store=store, where=where, tz=tz, prices=prices), as_json=as_json)
