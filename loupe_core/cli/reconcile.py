"""`loupe reconcile`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def reconcile(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Cost or usage exports. Default: the bills in the ingested folders."),
    ] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Default: the bill's last full month.")] = None,
    project_by: Annotated[
        str | None,
        typer.Option(
            metavar="DIMENSION", help="What names the bill's projects in the traces. Default: the best match."
        ),
    ] = None,
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain why a provider's bill differs from the traces.

    \b
    loupe reconcile invoice.csv --month 2026-11
    loupe reconcile openai-costs.csv openai-usage.csv
    """
    from loupe_core.analysis.costs import parse_month
    from loupe_core.reports.reconcile import ReconcileReport

    first_day = None if month is None else parse_month(month)
    build = partial(ReconcileReport, files=files or (), month=first_day, project_by=project_by)
    print_report(query(build, store=store, where=where, tz=tz, prices=prices), as_json=as_json)
