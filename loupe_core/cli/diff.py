"""`loupe diff`."""

from typing import Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="The run to start from: its id, or a unique prefix of it.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The run to compare with it.")],
    store: StoreOption = None,
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Align two runs step by step, and show where they differ.

    \b
    loupe diff 4f2a91 c07be3
    """
    from loupe_core.reports.diff import DiffReport

    print_report(query(lambda selection: DiffReport(selection, a, b), store=store, prices=prices), as_json=as_json)
