"""`loupe sql`."""

from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import print_json, print_table
from loupe_core.cli.query import query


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
    import polars.selectors as cs

    from loupe_core.analysis.sql import run_sql

    rows = query(lambda selection: run_sql(selection, statement), store=store, where=where, tz=tz, prices=prices)
    if as_json:
        print_json(rows.cast({cs.decimal(): float}).to_dicts())
    else:
        headers = [">" * dtype.is_numeric() + name for name, dtype in rows.schema.items()]
        print_table(headers, ([_text(value) for value in row] for row in rows.iter_rows()))


def _text(value: object) -> str:
    return "null" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
