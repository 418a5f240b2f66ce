"""`loupe show`."""

from functools import partial
from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")],
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print one run as a tree. With --json, every step comes with its input and output.

    \b
    loupe show 4f2a91
    """
    from loupe_core.reports.run import RunReport

    report = partial(RunReport, run_id=run, with_content=as_json)
    print_report(query(report, store=store, tz=tz, prices=prices), as_json=as_json)
