"""`loupe swaps`."""

from functools import partial

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report
from loupe_core.cli.verdicts import GateOption, MarginOption, MarkdownOption, MetricOption, check_format, criteria_of


def swaps(
    where: WhereOption = None,
    margin: MarginOption = None,
    metric: MetricOption = None,
    fail_on_regression: GateOption = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    markdown: MarkdownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find model swaps, and judge each on the runs before and after.

    Dates in --where choose the swaps; each is still judged on the weeks around it.

    \b
    loupe swaps --where since=2026-11-01 --fail-on-regression
    """
    from loupe_core.reports.swaps import SwapsReport

    check_format(markdown=markdown, as_json=as_json)
    report = partial(SwapsReport, criteria=criteria_of(margin, metric), gate=fail_on_regression)
    print_report(query(report, store=store, where=where, tz=tz, prices=prices), as_json=as_json, as_markdown=markdown)
