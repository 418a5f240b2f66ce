"""`loupe sql`."""

from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def sql(
    statement: Annotated[str, typer.Argument(metavar="QUERY", help="A SELECT in Polars' SQL dialect.")],
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run SQL over the tables runs and steps, with their costs.

    \b
    loupe sql "SELECT model, sum(cost_usd) AS usd FROM steps GROUP BY model"
    """
    from loupe_core.reports.sql import SqlReport

    report = query(lambda selection: SqlReport(selection, statement), store=store, where=where, tz=tz, prices=prices)
    print_report(report, as_json=as_json)
