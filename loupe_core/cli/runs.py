"""`loupe runs`."""

from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note, print_json, print_table
from loupe_core.cli.query import query

if TYPE_CHECKING:
    import polars as pl

    from loupe_core.analysis.selection import Selection

_TABLE_ROWS = 50


def runs(
    where: WhereOption = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Only runs with this text in a name, error, input or output.")
    ] = "",
    sort: Annotated[
        str,
        typer.Option(
            metavar="KEY",
            help="Largest first: started, duration, cost, tokens, steps, errors. A to Z: agent, model, outcome.",
        ),
    ] = "started",
    reverse: Annotated[bool, typer.Option("--reverse", help="Turn the order round.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"At most N runs. Default: {_TABLE_ROWS}, or all with --json."),
    ] = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, the latest first.

    \b
    loupe runs --where outcome=failed --sort cost --limit 10
    loupe runs --search "order 4711"
    """
    from loupe_core.analysis.listing import as_models, list_runs, run_rows
    from loupe_core.reports.columns import run_columns

    most = _TABLE_ROWS if limit is None and not as_json else limit

    def find(selection: "Selection") -> "tuple[pl.DataFrame, bool]":
        listing = list_runs(selection, sort=sort, reverse=reverse, search=search, limit=most)
        return run_rows(selection, tuple(listing.run_ids)), listing.is_complete

    rows, is_complete = query(find, store=store, where=where, tz=tz, prices=prices)
    if as_json:
        print_json(as_models(rows))
    elif rows.is_empty():
        note("No run matches.")
    else:
        columns = run_columns(tz)
        cells = ([row["id"], *(text(row) for text in columns.values())] for row in rows.iter_rows(named=True))
        print_table(["Run", *columns], cells)
        if not is_complete:
            note(f"These are the first {rows.height:,}. --limit shows more.")
