"""`loupe sessions` and `loupe session`."""

from functools import partial
from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report

_TABLE_ROWS = 50


def sessions(
    where: WhereOption = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Only sessions with a run that holds this text, as in `loupe runs`.")
    ] = "",
    sort: Annotated[
        str,
        typer.Option(metavar="KEY", help="Largest first: started, duration, cost, runs, failed. A to Z: user, agent."),
    ] = "started",
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the order.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"At most N sessions. Default: {_TABLE_ROWS}, or all with --json."),
    ] = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """List sessions, the latest first. A session is listed, whole, if any of its runs passes the filter.

    \b
    loupe sessions --search ana@example.com --where since=2026-11-24
    loupe sessions --where outcome=failed --sort cost
    """
    from loupe_core.reports.sessions import SessionsReport

    limit = _TABLE_ROWS if limit is None and not as_json else limit
    report = partial(SessionsReport, sort=sort, reverse=reverse, search=search, limit=limit)
    print_report(query(report, store=store, where=where, tz=tz, prices=prices), as_json=as_json)


def session(
    session_id: Annotated[str, typer.Argument(metavar="ID", help="A session's id, or a unique prefix of it.")],
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print one session as a conversation: what the user said and got in each run.

    \b
    loupe session s-043ab4
    """
    from loupe_core.reports.sessions import SessionReport

    report = partial(SessionReport, session_id=session_id)
    print_report(query(report, store=store, tz=tz, prices=prices), as_json=as_json)
