"""`loupe compare`."""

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


def compare(
    baseline: Annotated[str, typer.Option("--baseline", metavar="FILTER", help="The runs to judge against.")],
    candidate: Annotated[str, typer.Option("--candidate", metavar="FILTER", help="The runs to judge.")],
    where: WhereOption = None,
    margin: MarginOption = None,
    metric: MetricOption = None,
    adjust: AdjustOption = None,
    pair_by: Annotated[
        str | None,
        typer.Option(metavar="DIMENSION", help="Compare each task with itself, by an id such as attr.task.id."),
    ] = None,
    fail_on_regression: GateOption = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    markdown: MarkdownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Judge one set of runs against another.

    \b
    loupe compare --baseline release=2.3.0 --candidate release=2.4.0 --fail-on-regression
    loupe compare --where agent=support-bot --baseline until=2026-11-01 --candidate since=2026-11-01
    loupe compare --baseline tag=main --candidate tag=branch --pair-by attr.task.id
    """
    from loupe_core.reports.compare import CompareReport

    check_format(markdown=markdown, as_json=as_json)
    criteria = criteria_of(margin, metric, adjust, pair_by)
    report = query(
        lambda selection: CompareReport(selection, baseline, candidate, criteria, gate=fail_on_regression),
        store=store,
        where=where,
        tz=tz,
        prices=prices,
    )
    print_report(report, as_json=as_json, as_markdown=markdown)
