"""`loupe runs`."""

from functools import partial
from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report

_TABLE_ROWS = 50


def runs(
    where: WhereOption = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="TEXT", help="Only runs with all these words in their names, errors, content or attributes."
        ),
    ] = "",
    score: Annotated[
        str, typer.Option(metavar="TEST", help="Only runs whose score passes, such as 'correctness<0.5' or tone=rude.")
    ] = "",
    sort: Annotated[
        str,
        typer.Option(
            metavar="KEY",
            help="Largest first: started, duration, cost, tokens, steps, errors. A to Z: agent, model, outcome. "
            "Worst first: score:NAME.",
        ),
    ] = "started",
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the order.")] = False,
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
    loupe runs --sort score:correctness --limit 10
    loupe runs --search 'refund "order 4711"'
    """
    from loupe_core.reports.runs import RunsReport

    limit = _TABLE_ROWS if limit is None and not as_json else limit
    report = partial(RunsReport, sort=sort, reverse=reverse, search=search, score=score, limit=limit)
    print_report(query(report, store=store, where=where, tz=tz, prices=prices), as_json=as_json)
