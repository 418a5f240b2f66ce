"""`loupe swaps`."""

from functools import partial
from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report
from loupe_core.cli.verdicts import (
    AdjustOption,
    GateOption,
    MarginOption,
    MarkdownOption,
    MetricOption,
    check_format,
    criteria_of,
)


def swaps(
    of: Annotated[
        str, typer.Option("--of", metavar="DIMENSION", help="What changed: model, prompt, release or another.")
    ] = "model",
    where: WhereOption = None,
    margin: MarginOption = None,
    metric: MetricOption = None,
    adjust: AdjustOption = None,
    fail_on_regression: GateOption = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    markdown: MarkdownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find model swaps and roll-outs, and judge whether each did harm.

    Dates in --where choose the swaps; each is still judged on the weeks around it.

    \b
    loupe swaps --where since=2026-11-01 --fail-on-regression
    loupe swaps --of prompt
    """
    from loupe_core.reports.swaps import SwapsReport

    check_format(markdown=markdown, as_json=as_json)
    report = partial(SwapsReport, criteria=criteria_of(margin, metric, adjust), of=of, gate=fail_on_regression)
    print_report(query(report, store=store, where=where, tz=tz, prices=prices), as_json=as_json, as_markdown=markdown)
