"""`loupe dimensions`."""

from loupe_core.cli.options import JsonOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def dimensions(
    where: WhereOption = None, store: StoreOption = None, tz: TzOption = "UTC", as_json: JsonOption = False
) -> None:
    """What you can filter and group by, with how many runs have each, and its most common values.

    \b
    loupe dimensions --where agent=support-bot
    """
    from loupe_core.reports.dimensions import DimensionsReport

    print_report(query(DimensionsReport, store=store, where=where, tz=tz), as_json=as_json)
